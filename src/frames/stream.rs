//! Reading and writing arrays a part at a time, so that none has to fit in memory.

use std::ops::Range;

use super::{Array, Layout};
use crate::error::Result;

/// An array that can be read in parts, from several threads at once.
pub trait Source: Send + Sync {
    /// The array's shape and metadata.
    fn layout(&self) -> Layout;

    /// The values in `range`, which counts values in C order.
    ///
    /// # Errors
    /// If the underlying file is damaged, or holds a value that is not finite.
    fn read(&self, range: Range<usize>) -> Result<Vec<f32>>;
}

/// Takes an array's values in C order, a part at a time.
pub trait Sink {
    /// Appends `values`.
    ///
    /// # Errors
    /// If they cannot be stored.
    fn write(&mut self, values: &[f32]) -> Result<()>;
}

impl Sink for Vec<f32> {
    fn write(&mut self, values: &[f32]) -> Result<()> {
        self.extend_from_slice(values);
        Ok(())
    }
}

/// Discards what it is given.
impl Sink for () {
    fn write(&mut self, _: &[f32]) -> Result<()> {
        Ok(())
    }
}

impl Source for Array {
    fn layout(&self) -> Layout {
        Layout::new(&self.shape)
    }

    fn read(&self, range: Range<usize>) -> Result<Vec<f32>> {
        Ok(self.values[range].to_vec())
    }
}

/// Reads a whole source into memory.
///
/// # Errors
/// As [`Source::read`].
pub fn read_all(source: &dyn Source) -> Result<Array> {
    let layout = source.layout();
    Ok(Array::new(&layout.shape, source.read(0..layout.size())?))
}
