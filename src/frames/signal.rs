//! Sources in memory: any of `ndarray`'s arrays, bare or with a layout.

use std::ops::Range;

use ndarray::{ArrayBase, Axis, Data, Dimension, Slice};

use super::array::{Array, ArrayExt};
use super::index::coordinates;
use super::layout::Layout;
use super::stream::Source;
use crate::error::{Error, Result};

/// The largest value whose square, summed over a frame, still fits an `f32`.
const LARGEST_VALUE: f32 = 1e16;

/// An array with what is known about it: its axes, its depth and its calibration.
#[derive(Clone, Debug)]
pub struct Signal {
    layout: Layout,
    array: Array,
}

impl Signal {
    /// The array as `layout` describes it. The shape is the array's own.
    pub fn new(array: Array, layout: Layout) -> Self {
        Self { layout: Layout { shape: array.shape().to_vec(), ..layout }, array }
    }

    /// The array with its axes named, by one letter each.
    ///
    /// # Errors
    /// As [`Layout::with_axes`].
    pub fn with_axes(array: Array, letters: &str) -> Result<Self> {
        Ok(Self { layout: array.layout().with_axes(letters)?, array })
    }
}

impl From<Signal> for Array {
    fn from(signal: Signal) -> Self {
        signal.array
    }
}

impl Source for Signal {
    fn layout(&self) -> Layout {
        self.layout.clone()
    }

    fn read(&self, range: Range<usize>) -> Result<Vec<f32>> {
        self.array.read(range)
    }

    fn read_region(&self, region: &[Range<usize>]) -> Result<Array> {
        self.array.read_region(region)
    }
}

/// A source with other axes or notes than its own.
pub struct Described<'a> {
    /// It gives the values.
    pub source: &'a dyn Source,
    /// Of the same shape.
    pub layout: Layout,
}

impl Source for Described<'_> {
    fn layout(&self) -> Layout {
        self.layout.clone()
    }

    fn read(&self, range: Range<usize>) -> Result<Vec<f32>> {
        self.source.read(range)
    }

    fn read_region(&self, region: &[Range<usize>]) -> Result<Array> {
        self.source.read_region(region)
    }
}

impl<S: Data<Elem = f32> + Send + Sync, D: Dimension> Source for ArrayBase<S, D> {
    fn layout(&self) -> Layout {
        Layout::new(self.shape())
    }

    fn read(&self, range: Range<usize>) -> Result<Vec<f32>> {
        let values = if let Some(values) = self.as_slice() {
            values[range.clone()].to_vec()
        } else {
            let size = self.len() / self.shape()[0];
            let parts = self.slice_axis(Axis(0), Slice::from(range.start / size..));
            parts.iter().skip(range.start % size).take(range.len()).copied().collect()
        };
        check_values(&values, |index| coordinates(range.start + index, self.shape())).map(|()| values)
    }

    fn read_region(&self, region: &[Range<usize>]) -> Result<Array> {
        let part = self.slice_each_axis(|axis| Slice::from(region[axis.axis.0].clone()));
        let part = part.as_standard_layout().into_owned().into_dyn();
        check_region(&part, region).map(|()| part)
    }
}

/// Checks the `part` of an array that lies in a `region`.
///
/// # Errors
/// If a value is infinite or huge.
pub fn check_region(part: &Array, region: &[Range<usize>]) -> Result<()> {
    let place = |index| coordinates(index, part.shape()).iter().zip(region).map(|(i, own)| own.start + i).collect();
    check_values(&part.values(), place)
}

/// Refuses infinite and huge values, naming the `place` of the first.
pub fn check_values(values: &[f32], place: impl Fn(usize) -> Vec<usize>) -> Result<()> {
    let wild = |value: &f32| value.abs() > LARGEST_VALUE;
    // A fold has no early exit, so it vectorises.
    if !values.iter().fold(false, |any, value| any | wild(value)) {
        return Ok(());
    }
    let index = values.iter().position(wild).unwrap_or_default();
    Err(Error::Data(format!(
        "the value at {:?} is {:e}; replace it by a finite number within ±{LARGEST_VALUE:e}, or by NaN if it is missing",
        place(index),
        values[index]
    )))
}
