//! Positions in C order.

use std::ops::Range;

/// The coordinates of the `index`-th value.
pub fn coordinates(mut index: usize, shape: &[usize]) -> Vec<usize> {
    let mut at = vec![0; shape.len()];
    for (i, &length) in at.iter_mut().zip(shape).rev() {
        (*i, index) = (index % length, index / length);
    }
    at
}

/// The inverse of [`coordinates`].
pub fn flat_index(coordinates: &[usize], shape: &[usize]) -> usize {
    coordinates.iter().zip(shape).fold(0, |index, (i, length)| index * length + i)
}

/// The shape of a region.
pub fn lengths(region: &[Range<usize>]) -> Vec<usize> {
    region.iter().map(Range::len).collect()
}

/// Visits all coordinates in order, without the allocation that each of `ndarray::indices` may make.
pub fn for_each_index(shape: &[usize], mut visit: impl FnMut(&[usize])) {
    let mut at = vec![0; shape.len()];
    for _ in 0..shape.iter().product() {
        visit(&at);
        for (i, &length) in at.iter_mut().zip(shape).rev() {
            *i += 1;
            if *i < length {
                break;
            }
            *i = 0;
        }
    }
}
