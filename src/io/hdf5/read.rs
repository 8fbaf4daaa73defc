//! One array of a file, read a region at a time.

use std::ops::Range;
use std::path::Path;

use hdf5_reader::error::Error as Hdf5Error;
use hdf5_reader::{Dataset, OpenOptions, SliceInfo, SliceInfoElem};

use super::chunks::{are_misplaced, options};
use super::contents::{self, arrays, size};
use super::value::{Value, number};
use crate::error::{Error, Result, require};
use crate::frames::{Array, ArrayExt, Layout, Notes, Source, describe, lengths, read_regions};
use crate::io::dataset::choose;

/// The most values of an array. One that was never written takes no room in its file.
const LARGEST: u64 = 1 << 42;

struct Stored {
    layout: Layout,
    dataset: Dataset,
    /// Which of the stored axes the layout has.
    kept: Vec<usize>,
}

fn damaged(cause: Hdf5Error) -> Error {
    Error::Data(format!(
        "it is damaged, or stored in a way that is not read ({cause}); h5repack -f GZIP=1 makes a plain copy"
    ))
}

/// Opens the array with the path `wanted`, or else the main one.
pub fn open(path: &Path, wanted: Option<&str>) -> Result<Box<dyn Source>> {
    let file = contents::open(path, OpenOptions::default()).map_err(|cause| {
        Error::Data(format!("not an HDF5 file, or a damaged one ({cause}); MATLAB saves one with '-v7.3'"))
    })?;
    let wanted = wanted.map(|name| name.trim_matches('/'));
    let name = if let Some(name) = wanted.filter(|name| file.dataset(name).is_ok()) {
        name.to_owned()
    } else {
        let mut arrays = arrays(&file).map_err(damaged)?;
        arrays.swap_remove(choose(&arrays, wanted)?).0
    };
    let dataset = file.dataset(&name).map_err(damaged)?;
    let number = number(dataset.dtype());
    let number = number.ok_or_else(|| Error::Data(format!("its array {name:?} does not hold real numbers")))?;
    let shape: Vec<usize> = dataset.shape().iter().map(|&length| length as usize).collect();
    require!(size(&dataset) <= LARGEST, "its array of {} is over the limit of {LARGEST} values", describe(&shape));

    require!(
        !are_misplaced(&file, &dataset),
        "its array has room to grow sideways, which is not read; copy it with h5py, without maxshape"
    );

    // A MATLAB vector has a second axis.
    let is_matlab = dataset.attribute("MATLAB_class").is_ok();
    let kept: Vec<usize> = (0..shape.len()).filter(|&axis| !(is_matlab && shape[axis] == 1)).collect();
    let layout = Layout {
        shape: kept.iter().map(|&axis| shape[axis]).collect(),
        axes: contents::axes(&file, &name, &dataset).filter(|_| !is_matlab),
        depth: number.depth(),
        notes: Notes { dataset: Some(name.clone()), ..Notes::default() },
    };
    let file = contents::open(path, options(&dataset, number)).map_err(damaged)?;
    Ok(Box::new(Stored { layout, dataset: file.dataset(&name).map_err(damaged)?, kept }))
}

impl Source for Stored {
    fn layout(&self) -> Layout {
        self.layout.clone()
    }

    fn read(&self, range: Range<usize>) -> Result<Vec<f32>> {
        read_regions(self, &self.layout.shape, range)
    }

    fn read_region(&self, region: &[Range<usize>]) -> Result<Array> {
        let mut selections = vec![SliceInfoElem::Index(0); self.dataset.ndim()];
        for (&axis, range) in self.kept.iter().zip(region) {
            selections[axis] = SliceInfoElem::Slice { start: range.start as u64, end: range.end as u64, step: 1 };
        }
        let values = self.dataset.read_slice::<Value>(&SliceInfo { selections }).map_err(damaged)?;
        Ok(Array::new(&lengths(region), values.into_raw_vec_and_offset().0.into_iter().map(|value| value.0).collect()))
    }
}
