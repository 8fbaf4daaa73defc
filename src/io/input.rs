//! A file opened for reading, in any of our formats.

use std::ops::Range;
use std::path::{Path, PathBuf};

use super::{Format, npy, picture, table, tiff, wav};
use crate::error::{At, Error, Result};
use crate::frames::{Layout, Source, coordinates, describe};

/// The most axes of an array: a hyperstack of colour pictures has six.
const MOST_AXES: usize = 8;

/// The largest value whose square, summed over a frame, still fits an `f32`.
const LARGEST_VALUE: f32 = 1e16;

/// A source whose errors name its file, and whose values are all finite.
pub struct Input {
    /// The file, or the first of several.
    pub path: PathBuf,
    /// Its format.
    pub format: Format,
    pub(super) layout: Layout,
    pub(super) source: Box<dyn Source>,
}

impl Input {
    /// Opens a file by its extension. Large files are read only as their values are asked for.
    ///
    /// # Errors
    /// If the file is missing, empty, damaged or in a format that we do not read.
    pub fn open(path: &Path) -> Result<Self> {
        if path.metadata().at(path)?.len() == 0 {
            return Err(Error::file(path, "the file is empty; copy or save it again"));
        }
        let format = Format::of(path)?;
        let source = match format {
            Format::Npy => npy::open(path),
            Format::Npz => npy::open_archive(path),
            Format::Tiff => tiff::open(path),
            Format::Png | Format::Jpeg => picture::open(path),
            Format::Csv | Format::Tsv => table::open(path),
            Format::Wav => wav::open(path),
        };
        let source = source.map_err(|error| error.about(path))?;
        let layout = source.layout();
        if layout.size() == 0 || !(1..=MOST_AXES).contains(&layout.shape.len()) {
            let shape = describe(&layout.shape);
            return Err(Error::file(
                path,
                format!("its shape is [{shape}], but an array needs 1 to {MOST_AXES} axes and at least one value"),
            ));
        }
        Ok(Self { path: path.to_owned(), format, layout, source })
    }

    /// Reads the array with these axes, if given, whatever its metadata says.
    ///
    /// # Errors
    /// If there is not one letter per axis.
    pub fn with_axes(self, axes: Option<&str>) -> Result<Self> {
        let Some(axes) = axes else { return Ok(self) };
        Ok(Self { layout: self.layout.with_axes(axes).map_err(|error| error.about(&self.path))?, ..self })
    }
}

impl Source for Input {
    fn layout(&self) -> Layout {
        self.layout.clone()
    }

    fn read(&self, range: Range<usize>) -> Result<Vec<f32>> {
        let values = self.source.read(range.clone()).map_err(|error| error.about(&self.path))?;
        let usable = |value: &f32| value.abs() <= LARGEST_VALUE;
        // A fold has no early exit, so it vectorises.
        if values.iter().fold(true, |all, value| all & usable(value)) {
            return Ok(values);
        }
        let index = values.iter().position(|value| !usable(value)).unwrap_or_default();
        let (value, at) = (values[index], coordinates(range.start + index, &self.layout.shape));
        Err(Error::file(
            &self.path,
            format!("the value at {at:?} is {value:e}; replace it by a finite number within ±{LARGEST_VALUE:e}"),
        ))
    }
}

/// A file that had to be read whole.
pub(super) struct Loaded {
    pub layout: Layout,
    pub values: Vec<f32>,
}

impl Source for Loaded {
    fn layout(&self) -> Layout {
        self.layout.clone()
    }

    fn read(&self, range: Range<usize>) -> Result<Vec<f32>> {
        Ok(self.values[range].to_vec())
    }
}
