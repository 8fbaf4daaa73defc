//! Telling formats by their extensions.

use std::path::Path;

use crate::error::{Error, Result};
use crate::frames::Notes;

/// A file format that is read and, but for `Npz` and `Hdf5`, written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names are the formats'")]
pub enum Format {
    Npy,
    Npz,
    Tiff,
    Png,
    Jpeg,
    Csv,
    Tsv,
    Wav,
    Hdf5,
    Segy,
}

/// Formats that people bring and we do not read: their extensions, name, and a way out.
const FOREIGN: [(&str, &str, &str); 6] = [
    (
        "cr2 cr3 nef arw dng raf orf rw2 pef srw raw",
        "camera RAW",
        "convert it to 16-bit TIFF, for example with dcraw -4 -T",
    ),
    (
        "heic heif avif webp gif bmp",
        "a picture format",
        "convert it to PNG, for example with ImageMagick's magick IN OUT.png",
    ),
    ("nd2 czi lif lsm oib ims dcm fits fit", "an instrument's own format", "open it in Fiji and save it as TIFF"),
    ("mp4 mov avi mkv", "video", "write its frames to a folder, for example with ffmpeg -i IN frames/%d.png"),
    ("xlsx xls ods", "a spreadsheet", "save the sheet as CSV"),
    ("su", "Seismic Unix's format", "convert it to SEG-Y, for example with segyhdrs and segywrite"),
];

impl Format {
    /// The format that the path's extension names, in any letter case.
    ///
    /// # Errors
    /// If it names none of ours; the message says how to convert the well-known others.
    pub fn of(path: &Path) -> Result<Self> {
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        Ok(match extension.as_str() {
            "npy" => Self::Npy,
            "npz" => Self::Npz,
            "tif" | "tiff" | "btf" | "tf8" => Self::Tiff,
            "png" => Self::Png,
            "jpg" | "jpeg" => Self::Jpeg,
            "csv" | "txt" => Self::Csv,
            "tsv" => Self::Tsv,
            "wav" => Self::Wav,
            "h5" | "hdf5" | "hdf" | "he5" | "nwb" | "mat" => Self::Hdf5,
            "sgy" | "segy" => Self::Segy,
            _ => {
                let foreign = FOREIGN.iter().find(|(extensions, ..)| extensions.split(' ').any(|own| own == extension));
                return Err(Error::file(
                    path,
                    match foreign {
                        Some((_, name, advice)) => {
                            format!(".{extension} is {name}, which unsmear does not handle; {advice}")
                        }
                        None => "its extension is not one of npy, npz, tif, png, jpg, csv, tsv, txt, wav, h5, nwb, mat and sgy".into(),
                    },
                ));
            }
        })
    }

    /// The format for the results of someone who brought this one.
    #[must_use]
    pub fn for_results(self) -> Self {
        match self {
            Self::Npy | Self::Npz | Self::Hdf5 => Self::Npy,
            Self::Segy => Self::Segy,
            Self::Tiff => Self::Tiff,
            Self::Png | Self::Jpeg => Self::Png,
            Self::Csv | Self::Tsv | Self::Wav => Self::Csv,
        }
    }

    /// Whether files of this format are written.
    pub fn is_written(self) -> bool {
        !matches!(self, Self::Npz | Self::Hdf5)
    }

    /// This format for an array with these `notes`, unless it needs headers that they lack.
    #[must_use]
    pub fn holding(self, notes: &Notes) -> Self {
        if self == Self::Segy && notes.trace_headers.is_none() { Self::Npy } else { self }
    }

    /// A file's name in this format.
    pub fn name(self, stem: &str) -> String {
        format!("{stem}.{}", self.extension())
    }

    /// The usual extension.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Npy => "npy",
            Self::Npz => "npz",
            Self::Tiff => "tif",
            Self::Png => "png",
            Self::Jpeg => "jpg",
            Self::Csv => "csv",
            Self::Tsv => "tsv",
            Self::Wav => "wav",
            Self::Hdf5 => "h5",
            Self::Segy => "sgy",
        }
    }
}
