//! Telling formats by their extensions.

use std::path::Path;

use crate::error::{Error, Result};

/// A file format that is read and, but for `Npz`, written.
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
}

/// Formats that people bring and we do not read: their extensions, name, and a way out.
const FOREIGN: [(&str, &str, &str); 7] = [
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
    (
        "h5 hdf5 hdf mat nwb",
        "HDF5 or MATLAB",
        "save the array as .npy, for example with h5py or scipy.io and numpy.save",
    ),
    ("nd2 czi lif lsm oib ims dcm fits fit", "an instrument's own format", "open it in Fiji and save it as TIFF"),
    ("mp4 mov avi mkv", "video", "write its frames to a folder, for example with ffmpeg -i IN frames/%d.png"),
    ("xlsx xls ods", "a spreadsheet", "save the sheet as CSV"),
    ("sgy segy su", "SEG-Y", "save the traces as .npy, for example with segyio and numpy.save"),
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
            _ => {
                let foreign = FOREIGN.iter().find(|(extensions, ..)| extensions.split(' ').any(|own| own == extension));
                return Err(Error::file(
                    path,
                    match foreign {
                        Some((_, name, advice)) => {
                            format!(".{extension} is {name}, which unsmear does not handle; {advice}")
                        }
                        None => "its extension is not one of npy, npz, tif, png, jpg, csv, tsv, txt and wav".into(),
                    },
                ));
            }
        })
    }

    /// The format for the results of someone who brought this one.
    #[must_use]
    pub fn for_results(self) -> Self {
        match self {
            Self::Npy | Self::Npz => Self::Npy,
            Self::Tiff => Self::Tiff,
            Self::Png | Self::Jpeg => Self::Png,
            Self::Csv | Self::Tsv | Self::Wav => Self::Csv,
        }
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
        }
    }
}
