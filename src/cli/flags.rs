//! Checking the values of flags, so that nothing further in has to.

use std::ops::Range;

use unsmear::io::Format;

type Parsed<T> = Result<T, String>;

/// A whole number from 1 to `MOST`.
pub fn count<const MOST: usize>(text: &str) -> Parsed<usize> {
    text.parse().ok().filter(|count| (1..=MOST).contains(count)).ok_or(format!("give a whole number from 1 to {MOST}"))
}

fn number(text: &str, allowed: std::ops::RangeInclusive<f32>, wanted: &str) -> Parsed<f32> {
    text.parse().ok().filter(|value| allowed.contains(value)).ok_or(format!("give a number {wanted}"))
}

pub fn non_negative(text: &str) -> Parsed<f32> {
    number(text, 0.0..=1e15, "from 0 to 1e15")
}

pub fn positive(text: &str) -> Parsed<f32> {
    number(text, 1e-9..=1e9, "from 1e-9 to 1e9")
}

pub fn at_least_one(text: &str) -> Parsed<f32> {
    number(text, 1.0..=1e9, "from 1 to 1e9")
}

pub fn share(text: &str) -> Parsed<f32> {
    number(text, 1e-6..=1.0, "above 0 and at most 1")
}

/// Axis letters. tifffile's `S` is `C`, and `N` and `I` count frames like `T`.
pub fn axes(text: &str) -> Parsed<String> {
    let axes = text.to_uppercase().replace('S', "C").replace(['N', 'I'], "T");
    let valid = axes.contains('X')
        && axes.chars().all(|axis| axis == 'T' || ("ZYXC".contains(axis) && axes.matches(axis).count() == 1));
    valid
        .then_some(axes)
        .ok_or("give one letter per axis, X among them: T frames, Z Y X space, C channels (such as TYX or YXC)".into())
}

/// `FROM:TO`, counted from 0 and without `TO`; either may be left out. A lone `N` is `0:N`.
pub fn range(text: &str) -> Parsed<Range<usize>> {
    let (from, to) = text.split_once(':').unwrap_or(("", text));
    let end = |text: &str, default| if text.is_empty() { Some(default) } else { text.trim().parse().ok() };
    let range = end(from, 0).zip(end(to, usize::MAX)).map(|(from, to)| from..to);
    range.filter(|range| !range.is_empty()).ok_or("give FROM:TO, counted from 0, such as 100:600".into())
}

/// The formats that results can be written in.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Written {
    Npy,
    #[value(alias = "tif")]
    Tiff,
    Png,
    Csv,
}

impl Written {
    /// The format that suits someone who brought this one.
    pub fn like(input: Format) -> Self {
        match input {
            Format::Npy | Format::Npz => Self::Npy,
            Format::Tiff => Self::Tiff,
            Format::Png | Format::Jpeg => Self::Png,
            Format::Csv | Format::Tsv | Format::Wav => Self::Csv,
        }
    }

    /// A file's name in this format.
    pub fn name(self, stem: &str) -> String {
        format!("{stem}.{}", [Format::Npy, Format::Tiff, Format::Png, Format::Csv][self as usize].extension())
    }
}
