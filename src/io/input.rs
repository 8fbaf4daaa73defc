//! A file opened for reading, in any of our formats.

use std::ops::Range;
use std::path::{Path, PathBuf};

use super::format::Format;
use super::names::some_of;
use super::{hdf5, npy, picture, segy, table, tiff, wav};
use crate::error::{At, Error, Result, refuse_unused};
use crate::frames::{
    Array, ArrayExt, Axes, AxisKind, Described, Labels, Layout, Signal, Source, Stack, check_region, check_values,
    coordinates, read_all,
};

/// A source whose errors name its file, and whose values are finite or missing.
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
        Self::open_dataset(path, None)
    }

    /// As [`open`](Self::open), but where a `dataset` is named, that array of an HDF5 file, an archive or an OME-TIFF.
    ///
    /// # Errors
    /// Also if there is no such array.
    pub fn open_dataset(path: &Path, dataset: Option<&str>) -> Result<Self> {
        if path.metadata().at(path)?.len() == 0 {
            return Err(Error::file(path, "the file is empty; copy or save it again"));
        }
        let format = Format::of(path)?;
        let has_one = !matches!(format, Format::Npz | Format::Hdf5 | Format::Tiff);
        refuse_unused(&[("dataset", dataset.is_some() && has_one)], "a file of this format holds one array")?;
        let source = match format {
            Format::Npy => npy::open(path),
            Format::Npz => npy::open_archive(path, dataset),
            Format::Hdf5 => hdf5::open(path, dataset),
            Format::Segy => segy::open(path),
            Format::Tiff => {
                tiff::open(&[path.to_owned()], dataset).map(|one| one.expect("one file is an image by itself"))
            }
            Format::Png | Format::Jpeg => picture::open(path),
            Format::Csv | Format::Tsv => table::open(path),
            Format::Wav => wav::open(path),
        };
        Self::new(path, format, source.map_err(|error| error.about(path))?)
    }

    pub(super) fn new(path: &Path, format: Format, source: Box<dyn Source>) -> Result<Self> {
        let layout = source.layout();
        layout.check().map_err(|error| error.about(path))?;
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

    /// What a user should know of how the file was read.
    pub fn remarks(&self) -> Vec<String> {
        let notes = &self.layout.notes;
        let name = |column: &Labels| {
            if column.name.is_empty() { "one without a name".into() } else { format!("{:?}", column.name) }
        };
        let labels = (!notes.labels.is_empty())
            .then(|| format!("columns that are no traces: {}", some_of(notes.labels.iter().map(name))));
        let numbered = notes.names.first().filter(|name| name.parse::<f64>().is_ok());
        let numbered = numbered.map(|name| format!("the row with {name} is taken for the columns' names"));
        notes.dataset.iter().map(|name| format!("the array is {name:?}")).chain(labels).chain(numbered).collect()
    }

    /// Whether it is a table, whose columns lie along the first axis.
    pub fn is_table(&self) -> bool {
        matches!(self.format, Format::Csv | Format::Tsv)
    }

    /// The shape of the [`matrix`](Self::matrix).
    pub fn matrix_shape(&self) -> Vec<usize> {
        if self.is_table() { self.layout.shape.iter().rev().copied().collect() } else { self.layout.shape.clone() }
    }

    /// The whole array as a matrix is written: a table's rows are its rows.
    ///
    /// # Errors
    /// As [`Source::read`].
    pub fn matrix(&self) -> Result<Signal> {
        let all = read_all(self)?;
        if !self.is_table() {
            return Ok(Signal::new(all, self.layout.clone()));
        }
        Ok(Signal::new(all.moved(1, 0), Layout::default()))
    }

    /// As [`matrix`](Self::matrix), but a table of one row or one column is a trace.
    ///
    /// # Errors
    /// As [`Source::read`].
    pub fn kernel(&self) -> Result<Signal> {
        if self.is_table() && self.layout.shape.contains(&1) {
            return Ok(Signal::new(read_all(self)?.reshaped(&[self.layout.size()]), Layout::default()));
        }
        self.matrix()
    }

    /// The array as one common signal `[channels, ...extent]`, as deconvolution writes it.
    ///
    /// # Errors
    /// If its axes describe none, or it cannot be read.
    pub fn common(&self) -> Result<Array> {
        let traces = self.is_table() && self.layout.shape[0] > 1;
        let layout = Layout {
            axes: if traces { Some(Axes::standard(0, 2, false)) } else { self.layout.axes.clone() },
            ..self.layout.clone()
        };
        common_of(&Described { source: self, layout }).map_err(|error| error.about(&self.path))
    }
}

/// A source as one common signal `[channels, ...extent]`.
///
/// # Errors
/// If its axes describe none, or it cannot be read.
pub fn common_of(source: &dyn Source) -> Result<Array> {
    source.layout().check()?;
    let axes = source.layout().picture_axes();
    let axes = if let [AxisKind::T, AxisKind::Y, ..] = axes[..] { axes.with_first(AxisKind::Z) } else { axes };
    Ok(Stack::with_axes(source, axes)?.read(0..1)?.part(0))
}

impl Source for Input {
    fn layout(&self) -> Layout {
        self.layout.clone()
    }

    fn read(&self, range: Range<usize>) -> Result<Vec<f32>> {
        let read = || {
            let values = self.source.read(range.clone())?;
            check_values(&values, |index| coordinates(range.start + index, &self.layout.shape)).map(|()| values)
        };
        read().map_err(|error| error.about(&self.path))
    }

    fn read_region(&self, region: &[Range<usize>]) -> Result<Array> {
        let checked = |part: Array| check_region(&part, region).map(|()| part);
        self.source.read_region(region).and_then(checked).map_err(|error| error.about(&self.path))
    }
}
