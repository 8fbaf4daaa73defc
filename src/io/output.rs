//! A file being written, in any of our formats.

use std::path::Path;

use super::encoder::{Encoder, Written};
use super::format::Format;
use super::staged::Staged;
use super::{npy, picture, segy, table, tiff, wav};
use crate::error::{At, Error, Result};
use crate::frames::{Layout, Sink};

/// For formats that need every value before they can write the first.
struct Whole<F>(Vec<f32>, F);

impl<F: FnOnce(Vec<f32>) -> Written> Encoder for Whole<F> {
    fn write(&mut self, values: &[f32]) -> Written {
        self.0.extend_from_slice(values);
        Ok(())
    }

    fn finish(self: Box<Self>) -> Written {
        (self.1)(self.0)
    }
}

/// A sink that writes an array to a [`Staged`] file.
pub struct Output {
    staged: Staged,
    encoder: Box<dyn Encoder>,
}

impl Output {
    /// Begins an array of this layout, in the format of the path's extension.
    ///
    /// # Errors
    /// If the format cannot hold such an array, or nothing can be written there.
    pub fn create(path: &Path, layout: &Layout) -> Result<Self> {
        let format = Format::of(path)?;
        let staged = Staged::new(path)?;
        let (file, owned) = (staged.handle()?, layout.clone());
        let encoder: Box<dyn Encoder> = match format {
            Format::Npy => Box::new(npy::Writer::new(file, layout).at(path)?),
            Format::Npz | Format::Hdf5 => {
                return Err(Error::file(path, "this format is read but not written; use .npy"));
            }
            Format::Segy => Box::new(segy::Writer::new(file, layout).at(path)?),
            Format::Tiff => tiff::writer(file, layout).at(path)?,
            Format::Png | Format::Jpeg => Box::new(picture::Writer::new(file, layout, format).at(path)?),
            Format::Csv | Format::Tsv => {
                Box::new(Whole(Vec::new(), move |values: Vec<f32>| table::write(file, &owned, &values, format)))
            }
            Format::Wav => {
                let spec = wav::spec(layout).at(path)?;
                Box::new(Whole(Vec::new(), move |values: Vec<f32>| wav::write(file, spec, values)))
            }
        };
        Ok(Self { staged, encoder })
    }

    /// Completes the file, which then only has to be committed.
    ///
    /// # Errors
    /// If the rest cannot be written.
    pub fn finish(self) -> Result<Staged> {
        self.encoder.finish().at(self.staged.path())?;
        Ok(self.staged)
    }
}

impl Sink for Output {
    fn write(&mut self, values: &[f32]) -> Result<()> {
        self.encoder.write(values).at(self.staged.path())
    }
}

/// Stages a whole array.
///
/// # Errors
/// As [`Output::create`].
pub fn stage_array(path: &Path, layout: &Layout, values: &[f32]) -> Result<Staged> {
    let mut output = Output::create(path, layout)?;
    output.write(values)?;
    output.finish()
}
