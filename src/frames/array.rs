//! Arrays in host memory, and what signal processing adds to `ndarray`'s own operations.

use std::borrow::Cow;
use std::ops::Range;

use ndarray::{Axis, Slice};

use super::index::{coordinates, flat_index, for_each_index};
use super::stats;

/// Values with any number of axes.
pub type Array = ndarray::ArrayD<f32>;

/// Operations on an [`Array`]. They take any memory layout, and return C order, which is the order
/// of files and tensors.
pub trait ArrayExt: Sized {
    /// An array of these values, in C order.
    ///
    /// # Panics
    /// If their number does not match the shape.
    fn new(shape: &[usize], values: Vec<f32>) -> Self;

    /// An array whose values are a function of their coordinates.
    fn from_fn(shape: &[usize], value: impl FnMut(&[usize]) -> f32) -> Self;

    /// Arrays of one shape, along a new first axis.
    fn stack(parts: &[Self]) -> Self;

    /// The values in C order; a copy only if they are stored in another.
    fn values(&self) -> Cow<'_, [f32]>;

    /// The same, to be changed.
    fn values_mut(&mut self) -> &mut [f32];

    /// The same, owned.
    fn into_values(self) -> Vec<f32>;

    /// The `index`-th part along the first axis.
    #[must_use]
    fn part(&self, index: usize) -> Self;

    /// Every part along the first axis.
    fn parts(&self) -> impl Iterator<Item = Self>;

    /// Some of the parts along the first axis, together.
    #[must_use]
    fn parts_in(&self, parts: &Range<usize>) -> Self;

    /// The mean along the first axis.
    #[must_use]
    fn mean_part(&self) -> Self;

    /// The same values in another shape.
    #[must_use]
    fn reshaped(self, shape: &[usize]) -> Self;

    /// The array with its axes in a new order: axis `i` of the result is axis `order[i]` of this.
    #[must_use]
    fn permuted(self, order: &[usize]) -> Self;

    /// The array with axis `from` moved to position `to`.
    #[must_use]
    fn moved(self, from: usize, to: usize) -> Self;

    /// Each value combined with the one in the same place of `other`, which is repeated if shorter.
    #[must_use]
    fn zip(self, other: &Self, combine: impl Fn(f32, f32) -> f32) -> Self;

    /// An array of this `shape` whose position `i` along an axis is position `source(axis, i)` here.
    #[must_use]
    fn resampled(&self, shape: &[usize], source: impl Fn(usize, usize) -> usize) -> Self;

    /// The part of this `shape` that begins at `corner`, wrapping around the edges.
    #[must_use]
    fn window(&self, corner: &[isize], shape: &[usize]) -> Self;

    /// As [`window`](Self::window), but mirrored at the edges.
    #[must_use]
    fn mirrored(&self, corner: &[isize], shape: &[usize]) -> Self;

    /// The middle part, at most `side` long along each axis.
    #[must_use]
    fn middle(&self, side: usize) -> Self;

    /// The array in the first corner of a larger one of zeros.
    #[must_use]
    fn padded(&self, shape: &[usize]) -> Self;

    /// A small centred array on a grid of this `shape`, with its centre at the origin, as circular
    /// convolution wants a kernel.
    #[must_use]
    fn at_origin(&self, shape: &[usize]) -> Self;

    /// The part of this `shape` that is centred on the origin; it undoes [`at_origin`](Self::at_origin).
    #[must_use]
    fn around_origin(&self, shape: &[usize]) -> Self;

    /// The array scaled to length 1, unless it is zero.
    #[must_use]
    fn unit(self) -> Self;

    /// The coordinates of the largest value.
    fn peak(&self) -> Vec<usize>;

    /// Whether any sample is missing.
    fn has_gaps(&self) -> bool;

    /// 1 where there is a sample, and 0 where it is missing.
    #[must_use]
    fn seen(&self) -> Self;
}

impl ArrayExt for Array {
    fn new(shape: &[usize], values: Vec<f32>) -> Self {
        Self::from_shape_vec(shape, values).expect("the values fill the shape")
    }

    fn from_fn(shape: &[usize], mut value: impl FnMut(&[usize]) -> f32) -> Self {
        let mut values = Vec::with_capacity(shape.iter().product());
        for_each_index(shape, |at| values.push(value(at)));
        Self::new(shape, values)
    }

    fn stack(parts: &[Self]) -> Self {
        let shape = [&[parts.len()], parts[0].shape()].concat();
        Self::new(&shape, parts.iter().map(Self::values).collect::<Vec<_>>().concat())
    }

    fn values(&self) -> Cow<'_, [f32]> {
        self.as_slice().map_or_else(|| self.iter().copied().collect(), Cow::Borrowed)
    }

    fn values_mut(&mut self) -> &mut [f32] {
        if !self.is_standard_layout() {
            *self = self.as_standard_layout().into_owned();
        }
        self.as_slice_mut().expect("it is in C order")
    }

    fn into_values(mut self) -> Vec<f32> {
        let length = self.values_mut().len();
        let (mut values, offset) = self.into_raw_vec_and_offset();
        values.drain(..offset.unwrap_or(0));
        values.truncate(length);
        values
    }

    fn part(&self, index: usize) -> Self {
        self.index_axis(Axis(0), index).as_standard_layout().into_owned()
    }

    fn parts(&self) -> impl Iterator<Item = Self> {
        (0..self.shape()[0]).map(|index| self.part(index))
    }

    fn parts_in(&self, parts: &Range<usize>) -> Self {
        self.slice_axis(Axis(0), Slice::from(parts.clone())).as_standard_layout().into_owned()
    }

    fn mean_part(&self) -> Self {
        let (mut mean, weight) = (Self::zeros(&self.shape()[1..]), 1.0 / self.shape()[0] as f32);
        self.outer_iter().for_each(|part| mean.scaled_add(weight, &part));
        mean
    }

    fn reshaped(self, shape: &[usize]) -> Self {
        Self::new(shape, self.into_values())
    }

    fn permuted(self, order: &[usize]) -> Self {
        let shape: Vec<usize> = order.iter().map(|&axis| self.shape()[axis]).collect();
        if order.iter().filter(|&&axis| self.shape()[axis] > 1).is_sorted() {
            return self.reshaped(&shape);
        }
        gather(&self, &shape, |axis| order[axis], |_, i| i)
    }

    fn moved(self, from: usize, to: usize) -> Self {
        let mut order: Vec<usize> = (0..self.ndim()).filter(|&axis| axis != from).collect();
        order.insert(to, from);
        self.permuted(&order)
    }

    fn zip(mut self, other: &Self, combine: impl Fn(f32, f32) -> f32) -> Self {
        let other = other.values();
        for part in self.values_mut().chunks_mut(other.len()) {
            part.iter_mut().zip(other.iter()).for_each(|(value, &other)| *value = combine(*value, other));
        }
        self
    }

    fn resampled(&self, shape: &[usize], source: impl Fn(usize, usize) -> usize) -> Self {
        gather(self, shape, |axis| axis, source)
    }

    fn window(&self, corner: &[isize], shape: &[usize]) -> Self {
        self.resampled(shape, |axis, i| (corner[axis] + i as isize).rem_euclid(self.shape()[axis] as isize) as usize)
    }

    fn mirrored(&self, corner: &[isize], shape: &[usize]) -> Self {
        self.resampled(shape, |axis, i| {
            let period = 2 * self.shape()[axis];
            let folded = (corner[axis] + i as isize).rem_euclid(period as isize) as usize;
            folded.min(period - 1 - folded)
        })
    }

    fn middle(&self, side: usize) -> Self {
        let shape: Vec<usize> = self.shape().iter().map(|&length| length.min(side)).collect();
        self.resampled(&shape, |axis, i| i + (self.shape()[axis] - shape[axis]) / 2)
    }

    fn padded(&self, shape: &[usize]) -> Self {
        let mut larger = Self::zeros(shape);
        larger.slice_each_axis_mut(|axis| Slice::from(..self.len_of(axis.axis))).assign(self);
        larger
    }

    fn at_origin(&self, shape: &[usize]) -> Self {
        let (mut grid, values) = (vec![0.0; shape.iter().product()], self.values());
        for_each_index(self.shape(), |at| {
            let index = (at.iter().zip(self.shape()).zip(shape))
                .fold(0, |index, ((&i, &side), &length)| index * length + (i + length * side - side / 2) % length);
            grid[index] += values[flat_index(at, self.shape())];
        });
        Self::new(shape, grid)
    }

    fn around_origin(&self, shape: &[usize]) -> Self {
        self.window(&shape.iter().map(|&side| -(side as isize / 2)).collect::<Vec<_>>(), shape)
    }

    fn unit(self) -> Self {
        let length = stats::dot(&self.values(), &self.values()).sqrt() as f32;
        self / length.max(f32::MIN_POSITIVE)
    }

    fn peak(&self) -> Vec<usize> {
        coordinates(stats::argmax(self.iter().copied()), self.shape())
    }

    fn has_gaps(&self) -> bool {
        // A fold has no early exit, so it vectorises.
        self.fold(false, |any, value| any | value.is_nan())
    }

    fn seen(&self) -> Self {
        self.mapv(|value| f32::from(!value.is_nan()))
    }
}

/// An array of this `shape` whose position `i` along an axis is position `source(axis, i)` along the
/// axis `along(axis)` of `array`.
fn gather(
    array: &Array,
    shape: &[usize],
    along: impl Fn(usize) -> usize,
    source: impl Fn(usize, usize) -> usize,
) -> Array {
    let offsets = |axis: usize| {
        let stride: usize = array.shape()[along(axis) + 1..].iter().product();
        (0..shape[axis]).map(|i| source(axis, i) * stride).collect()
    };
    let offsets: Vec<Vec<usize>> = (0..shape.len()).map(offsets).collect();
    let (all, mut values, last) = (array.values(), Vec::with_capacity(shape.iter().product()), shape.len() - 1);
    let unbroken = offsets[last].windows(2).all(|pair| pair[1] == pair[0] + 1);
    for_each_index(&shape[..last], |at| {
        let row = &all[at.iter().zip(&offsets).map(|(&i, offsets)| offsets[i]).sum::<usize>()..];
        match offsets[last].first() {
            Some(&first) if unbroken => values.extend_from_slice(&row[first..][..offsets[last].len()]),
            _ => values.extend(offsets[last].iter().map(|&offset| row[offset])),
        }
    });
    Array::new(shape, values)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn counting(shape: &[usize]) -> Array {
        Array::from_fn(shape, |at| flat_index(at, shape) as f32)
    }

    #[test]
    fn moving_an_axis_transposes() {
        assert_eq!(counting(&[2, 3]).moved(1, 0), Array::new(&[3, 2], vec![0., 3., 1., 4., 2., 5.]));
    }

    #[test]
    fn a_window_wraps_around() {
        assert_eq!(counting(&[2, 3]).window(&[1, -1], &[2, 2]).into_values(), [5., 3., 2., 0.]);
    }

    #[test]
    fn a_kernel_goes_to_the_origin_and_back() {
        let kernel = counting(&[3, 5]);
        let grid = kernel.at_origin(&[8, 7]);
        assert_eq!(grid[[0, 0]], kernel[[1, 2]]);
        assert_eq!(grid.around_origin(&[3, 5]), kernel);
    }

    #[test]
    fn any_memory_layout_gives_its_values_in_c_order() {
        assert_eq!(counting(&[2, 3]).reversed_axes().window(&[0, 1], &[2, 1]).into_values(), [3., 4.]);
        assert_eq!(counting(&[2, 3]).reversed_axes().into_values(), [0., 3., 1., 4., 2., 5.]);
        assert_eq!(counting(&[3, 2]).index_axis_move(Axis(0), 1).into_values(), [2., 3.]);
    }
}
