//! What Python hands over, as the library's sources. `_arrays.py` has the other side.

use std::ops::Range;
use std::path::PathBuf;

use numpy::{PyReadonlyArray1, PyReadonlyArrayDyn};
use pyo3::prelude::*;
use unsmear::frames::{Array, ArrayExt, Depth, Described, Layout, Source, check_region, read_regions};
use unsmear::io::{Buffer, Input, open_frames};
use unsmear::prior::Checkpoint;
use unsmear::request::load_prior;
use unsmear::{Error, Result, refuse_unused};

use crate::call::{Call, Watcher};

/// An array. `kind` is NumPy's letter for its type.
#[derive(FromPyObject)]
pub enum Given<'py> {
    /// In C order, where it is read without the interpreter.
    Memory {
        buffer: PyReadonlyArray1<'py, u8>,
        shape: Vec<usize>,
        kind: char,
        big_endian: bool,
    },
    /// `read` gives the float32 values in a start and a stop along each axis.
    Sliced {
        read: Py<PyAny>,
        shape: Vec<usize>,
        kind: char,
        itemsize: usize,
    },
    Files {
        paths: Vec<PathBuf>,
    },
}

/// The same, for other threads.
pub enum Lent<'a> {
    Memory(&'a [u8], &'a [usize], char, bool),
    Sliced(&'a Py<PyAny>, &'a [usize], Depth),
    Files(&'a [PathBuf]),
}

impl Given<'_> {
    pub fn lend(&self) -> PyResult<Lent<'_>> {
        Ok(match self {
            Self::Memory { buffer, shape, kind, big_endian } => {
                Lent::Memory(buffer.as_slice()?, shape, *kind, *big_endian)
            }
            Self::Sliced { read, shape, kind, itemsize } => Lent::Sliced(read, shape, Depth::of(*kind, *itemsize)),
            Self::Files { paths } => Lent::Files(paths),
        })
    }
}

pub fn lend<'a>(given: &'a Option<Given>) -> PyResult<Option<Lent<'a>>> {
    given.as_ref().map(Given::lend).transpose()
}

impl<'a> Lent<'a> {
    pub fn open(&self, call: &'a Call) -> Result<Box<dyn Source + 'a>> {
        Ok(match *self {
            Self::Memory(bytes, shape, kind, big_endian) => Box::new(Buffer::new(bytes, shape, kind, big_endian)?),
            Self::Sliced(read, shape, depth) => {
                let layout = Layout { depth, ..Layout::new(shape) };
                layout.check()?;
                Box::new(Sliced { read, layout, watcher: &call.watcher })
            }
            Self::Files(paths) => Box::new(open_frames(paths, None)?),
        })
    }

    /// The one file that it is, where a table is read in a way of its own.
    pub fn file(&self) -> Result<Option<Input>> {
        if let Self::Files([path]) = self { Input::open(path).map(Some) } else { Ok(None) }
    }

    /// Hands it to a `job` as the input, which `axes` and `dataset` speak of.
    pub fn as_input<T>(&self, call: &'a Call, job: impl FnOnce(&dyn Source) -> Result<T>) -> Result<T> {
        let dataset = call.reading.dataset.as_deref();
        let source = if let Self::Files(paths) = self {
            Box::new(open_frames(paths, dataset)?)
        } else {
            refuse_unused(&[("dataset", dataset.is_some())], "the input is no file")?;
            self.open(call)?
        };
        let layout = match &call.reading.axes {
            Some(axes) => source.layout().with_axes(axes)?,
            None => source.layout(),
        };
        job(&Described { source: &*source, layout })
    }
}

struct Sliced<'a> {
    read: &'a Py<PyAny>,
    layout: Layout,
    watcher: &'a Watcher,
}

impl Source for Sliced<'_> {
    fn layout(&self) -> Layout {
        self.layout.clone()
    }

    fn read(&self, range: Range<usize>) -> Result<Vec<f32>> {
        read_regions(self, &self.layout.shape, range)
    }

    fn read_region(&self, region: &[Range<usize>]) -> Result<Array> {
        let (ends, shape): (Vec<_>, Vec<_>) =
            region.iter().map(|range| ((range.start, range.end), range.len())).unzip();
        let read = |py: Python| -> PyResult<Vec<f32>> {
            Ok(self.read.bind(py).call1((ends,))?.extract::<PyReadonlyArrayDyn<f32>>()?.as_slice()?.to_vec())
        };
        let values = Python::attach(read).map_err(|error| self.watcher.raise(error))?;
        if values.len() != shape.iter().product::<usize>() {
            return Err(Error::Data("a slice of it does not have the shape that was asked for".into()));
        }
        let part = Array::new(&shape, values);
        check_region(&part, region).map(|()| part)
    }
}

/// A prior: a checkpoint's name and bytes, or a built-in one's name, or a file.
#[derive(FromPyObject)]
pub enum Prior {
    Loaded { name: String, checkpoint: pyo3::pybacked::PyBackedBytes },
    Named(PathBuf),
}

impl Prior {
    pub fn load(&self, call: &Call) -> Result<Checkpoint> {
        match self {
            Self::Loaded { name, checkpoint } => Checkpoint::from_bytes(name, checkpoint, &call.context.device),
            Self::Named(name) => load_prior(name, &call.context),
        }
    }
}
