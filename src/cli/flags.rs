//! Between the text of flags and the library's settings, which checks their values itself.

use std::ops::Range;
use std::path::{Path, PathBuf};

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use strum::{EnumMessage, VariantArray};

use crate::error::spell;
use crate::frames::Axes;
use crate::io::Format;

type Parsed<T> = Result<T, String>;

/// One of an enum's variants, with their documentation as help.
pub fn choice<T>() -> impl TypedValueParser<Value = T>
where
    T: VariantArray + EnumMessage + Into<&'static str> + Copy + Send + Sync,
{
    let possible =
        T::VARIANTS.iter().map(|&variant| PossibleValue::new(variant.into()).help(variant.get_documentation()));
    PossibleValuesParser::new(possible)
        .map(|name| *T::VARIANTS.iter().find(|&&own| own.into() == name).expect("clap has checked it"))
}

/// One of the formats that results can be written in.
pub fn format() -> impl TypedValueParser<Value = Format> {
    let names = [PossibleValue::new("npy"), PossibleValue::new("tiff").alias("tif"), "png".into(), "csv".into()];
    PossibleValuesParser::new(names).try_map(|name| Format::of(&Path::new("results").with_extension(name)))
}

/// Axis letters, checked before any file is opened.
pub fn axes(text: &str) -> crate::error::Result<String> {
    text.parse::<Axes>().map(|_| text.to_owned())
}

/// `FROM:TO`, counted from 0 and without `TO`; either may be left out. A lone `N` is `0:N`.
pub fn range(text: &str) -> Parsed<Range<usize>> {
    let (from, to) = text.split_once(':').unwrap_or(("", text));
    let end = |text: &str, default| if text.is_empty() { Some(default) } else { text.trim().parse().ok() };
    let range = end(from, 0).zip(end(to, usize::MAX)).map(|(from, to)| from..to);
    range.filter(|range| !range.is_empty()).ok_or("give FROM:TO, counted from 0, such as 100:600".into())
}

/// Where `deconvolve` writes.
pub enum Destination<'a> {
    /// The main result alone.
    File(&'a PathBuf),
    Folder(&'a PathBuf),
}

impl<'a> Destination<'a> {
    /// A file if the path ends in an extension that is written, and is no folder already.
    pub fn of(path: &'a PathBuf) -> Self {
        let named_like_a_folder =
            path.as_os_str().as_encoded_bytes().last().is_some_and(|&last| std::path::is_separator(last.into()));
        match Format::of(path) {
            Ok(format) if format.is_written() && !path.is_dir() && !named_like_a_folder => Self::File(path),
            _ => Self::Folder(path),
        }
    }
}

/// A message of the library's, with each setting that it names spelt as its flag: `` `sign_flip=never` `` as
/// `--sign-flip never`.
pub fn as_flags(message: &str) -> String {
    spell(message, |name, value| {
        format!("--{}{}", name.replace('_', "-"), value.map_or(String::new(), |value| format!(" {value}")))
    })
}
