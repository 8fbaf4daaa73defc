//! Reading and writing arrays a part at a time, so that none has to fit in memory.

use std::ops::Range;

use super::array::{Array, ArrayExt};
use super::index::{coordinates, flat_index, lengths};
use super::layout::Layout;
use crate::error::Result;

/// The most values that are read at once to cut a region out of them: 16 MB.
const LONGEST_RUN: usize = 1 << 22;

/// A gap of more values than this is sought over, and a shorter one read through. It is longer than
/// any picture's row, so that a compressed page is asked for once.
const LONGEST_GAP: usize = 1 << 16;

/// An array that can be read in parts, from several threads at once. NaN is a missing sample.
pub trait Source: Send + Sync {
    /// The array's shape and metadata.
    fn layout(&self) -> Layout;

    /// The values in `range`, which counts values in C order.
    ///
    /// # Errors
    /// If the underlying file is damaged, or holds an infinite value.
    fn read(&self, range: Range<usize>) -> Result<Vec<f32>>;

    /// The values in a range of each axis. By default they are cut out of a few runs.
    ///
    /// # Errors
    /// As [`read`](Self::read).
    fn read_region(&self, region: &[Range<usize>]) -> Result<Array> {
        read_runs(&|run| self.read(run), &self.layout().shape, region)
    }
}

/// A region of an array of this `shape`, whose runs of values `read` gives.
fn read_runs(
    read: &dyn Fn(Range<usize>) -> Result<Vec<f32>>,
    shape: &[usize],
    region: &[Range<usize>],
) -> Result<Array> {
    let offset = |corner: fn(&Range<usize>) -> usize| flat_index(&region.iter().map(corner).collect::<Vec<_>>(), shape);
    let (run, wanted) = (offset(|range| range.start)..offset(|range| range.end - 1) + 1, lengths(region));
    if run.len() == wanted.iter().product::<usize>() {
        return Ok(Array::new(&wanted, read(run)?));
    }
    let outer = wanted.iter().position(|&length| length > 1).unwrap_or_default();
    let stride: usize = shape[outer + 1..].iter().product();
    if run.len() <= LONGEST_RUN && wanted[outer] * stride - run.len() <= LONGEST_GAP {
        // Begun at the region's corner, the run has the source's strides.
        let (mut values, strided) = (read(run)?, [&[wanted[outer]], &shape[outer + 1..]].concat());
        values.resize(wanted[outer] * stride, 0.0);
        return Ok(Array::new(&strided, values).resampled(&wanted[outer..], |_, i| i).reshaped(&wanted));
    }
    let Range { start, end } = region[outer];
    let half = |part| read_runs(read, shape, &[&region[..outer], &[part], &region[outer + 1..]].concat());
    let halves = [half(start..start.midpoint(end))?, half(start.midpoint(end)..end)?];
    Ok(Array::new(&wanted, halves.map(Array::into_values).concat()))
}

/// The values in `range` of a `source` of this `shape` that reads regions, as the fewest that make it up.
///
/// # Errors
/// As [`Source::read`].
pub fn read_regions(source: &dyn Source, shape: &[usize], mut range: Range<usize>) -> Result<Vec<f32>> {
    let mut values = Vec::with_capacity(range.len());
    while !range.is_empty() {
        let (at, stride) = (coordinates(range.start, shape), |axis: usize| shape[axis + 1..].iter().product::<usize>());
        let fits = |&axis: &usize| range.start.is_multiple_of(stride(axis)) && stride(axis) <= range.len();
        let along = (0..shape.len()).find(fits).expect("one value is a region");
        let span = |axis: usize| match axis.cmp(&along) {
            std::cmp::Ordering::Less => at[axis]..at[axis] + 1,
            std::cmp::Ordering::Equal => at[axis]..shape[axis].min(at[axis] + range.len() / stride(axis)),
            std::cmp::Ordering::Greater => 0..shape[axis],
        };
        let part = source.read_region(&(0..shape.len()).map(span).collect::<Vec<_>>())?;
        range.start += part.len();
        values.extend(part.into_values());
    }
    Ok(values)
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

/// Reads a whole source into memory.
///
/// # Errors
/// As [`Source::read`].
pub fn read_all(source: &dyn Source) -> Result<Array> {
    let layout = source.layout();
    Ok(Array::new(&layout.shape, source.read(0..layout.size())?))
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn any_region_holds_the_right_values_and_skips_long_gaps() {
        let mut random = rand::rngs::Xoshiro256PlusPlus::seed_from_u64(0);
        for shape in [&[7][..], &[5, 6, 3], &[3, 1, 400, 500], &[2100, 2100]].repeat(5) {
            let range = |&length: &usize| {
                let start = random.random_range(0..length);
                start..random.random_range(start..length) + 1
            };
            let region: Vec<Range<usize>> = shape.iter().map(range).collect();
            let expected = Array::from_fn(&lengths(&region), |at| {
                at.iter().zip(&region).zip(shape).fold(0, |index, ((i, part), length)| index * length + part.start + i)
                    as f32
            });
            let found = read_runs(&|run| Ok(run.map(|index| index as f32).collect()), shape, &region).unwrap();
            assert!(found == expected, "{shape:?}, {region:?}");
        }
        let read = Cell::new(0);
        let count = |run: Range<usize>| {
            read.set(read.get() + run.len());
            Ok(vec![0.0; run.len()])
        };
        read_runs(&count, &[100, 1000, 1000], &[0..100, 5..15, 5..15]).unwrap();
        assert_eq!(read.get(), 100 * 9010);
    }
}
