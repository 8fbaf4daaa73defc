//! A small array in host memory.

/// Values in C order, with their shape.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Array {
    /// The length of each axis.
    pub shape: Vec<usize>,
    /// As many values as the shape's product.
    pub values: Vec<f32>,
}

impl Array {
    /// # Panics
    /// If the number of values does not match the shape.
    pub fn new(shape: &[usize], values: Vec<f32>) -> Self {
        assert_eq!(shape.iter().product::<usize>(), values.len(), "values do not fill {shape:?}");
        Self { shape: shape.to_vec(), values }
    }

    /// An array of zeros.
    pub fn zeros(shape: &[usize]) -> Self {
        Self::new(shape, vec![0.0; shape.iter().product()])
    }

    /// An array whose values are a function of their coordinates.
    pub fn from_fn(shape: &[usize], mut value: impl FnMut(&[usize]) -> f32) -> Self {
        let mut values = Vec::with_capacity(shape.iter().product());
        for_each_index(shape, |at| values.push(value(at)));
        Self::new(shape, values)
    }

    /// Arrays of one shape, along a new first axis.
    pub fn stack(parts: &[Self]) -> Self {
        let shape = [&[parts.len()], &parts[0].shape[..]].concat();
        Self::new(&shape, parts.iter().map(|part| &part.values[..]).collect::<Vec<_>>().concat())
    }

    /// The value at these coordinates.
    pub fn at(&self, coordinates: &[usize]) -> f32 {
        self.values[flat_index(coordinates, &self.shape)]
    }

    /// The `index`-th part along the first axis.
    #[must_use]
    pub fn part(&self, index: usize) -> Self {
        let size = self.values.len() / self.shape[0];
        Self::new(&self.shape[1..], self.values[index * size..][..size].to_vec())
    }

    /// Some of the parts along the first axis, together.
    #[must_use]
    pub fn slice(&self, parts: &std::ops::Range<usize>) -> Self {
        let size = self.values.len() / self.shape[0];
        Self::new(
            &[&[parts.len()], &self.shape[1..]].concat(),
            self.values[parts.start * size..parts.end * size].to_vec(),
        )
    }

    /// Every part along the first axis.
    pub fn parts(&self) -> impl Iterator<Item = Self> {
        (0..self.shape[0]).map(|index| self.part(index))
    }

    /// The same values in another shape.
    #[must_use]
    pub fn reshaped(self, shape: &[usize]) -> Self {
        Self::new(shape, self.values)
    }

    /// Each value through `change`.
    #[must_use]
    pub fn map(mut self, mut change: impl FnMut(f32) -> f32) -> Self {
        self.values.iter_mut().for_each(|value| *value = change(*value));
        self
    }

    /// The array with its axes in a new order: axis `i` of the result is axis `order[i]` of this.
    #[must_use]
    pub fn permuted(self, order: &[usize]) -> Self {
        let shape: Vec<usize> = order.iter().map(|&axis| self.shape[axis]).collect();
        if order.iter().filter(|&&axis| self.shape[axis] > 1).is_sorted() {
            return self.reshaped(&shape);
        }
        let offsets: Vec<Vec<usize>> =
            (order.iter()).map(|&axis| (0..self.shape[axis]).map(|i| i * self.stride(axis)).collect()).collect();
        self.gather(&offsets)
    }

    /// The array with axis `from` moved to position `to`.
    #[must_use]
    pub fn moved(self, from: usize, to: usize) -> Self {
        let mut order: Vec<usize> = (0..self.shape.len()).filter(|&axis| axis != from).collect();
        order.insert(to, from);
        self.permuted(&order)
    }

    /// The part of this `shape` that begins at `corner`, wrapping around the edges.
    #[must_use]
    pub fn window(&self, corner: &[isize], shape: &[usize]) -> Self {
        self.resampled(shape, |axis, i| (corner[axis] + i as isize).rem_euclid(self.shape[axis] as isize) as usize)
    }

    /// The middle part, at most `side` long along each axis.
    #[must_use]
    pub fn middle(&self, side: usize) -> Self {
        let shape: Vec<usize> = self.shape.iter().map(|&length| length.min(side)).collect();
        self.resampled(&shape, |axis, i| i + (self.shape[axis] - shape[axis]) / 2)
    }

    /// The array in the first corner of a larger one of zeros.
    #[must_use]
    pub fn padded(&self, shape: &[usize]) -> Self {
        let (mut larger, last) = (Self::zeros(shape), shape.len() - 1);
        let mut lines = self.values.chunks_exact(self.shape[last]);
        for_each_index(&self.shape[..last], |at| {
            let line = lines.next().unwrap_or_default();
            larger.values[flat_index(at, shape) * shape[last]..][..line.len()].copy_from_slice(line);
        });
        larger
    }

    /// Each value combined with the one in the same place of `other`, which is repeated if shorter.
    #[must_use]
    pub fn zip(mut self, other: &Self, combine: impl Fn(f32, f32) -> f32) -> Self {
        for part in self.values.chunks_mut(other.values.len()) {
            part.iter_mut().zip(&other.values).for_each(|(value, &other)| *value = combine(*value, other));
        }
        self
    }

    /// The array scaled to length 1, unless it is zero.
    #[must_use]
    pub fn unit(self) -> Self {
        let length = super::stats::dot(&self.values, &self.values).sqrt() as f32;
        self.map(|value| value / length.max(f32::MIN_POSITIVE))
    }

    /// As [`window`](Self::window), but mirrored at the edges.
    #[must_use]
    pub fn mirrored(&self, corner: &[isize], shape: &[usize]) -> Self {
        self.resampled(shape, |axis, i| {
            let folded = (corner[axis] + i as isize).rem_euclid(2 * self.shape[axis] as isize) as usize;
            folded.min(2 * self.shape[axis] - 1 - folded)
        })
    }

    /// An array of this `shape` whose position `i` along an axis is position `source(axis, i)` here.
    #[must_use]
    pub fn resampled(&self, shape: &[usize], source: impl Fn(usize, usize) -> usize) -> Self {
        let offsets: Vec<Vec<usize>> = (0..shape.len())
            .map(|axis| (0..shape[axis]).map(|i| source(axis, i) * self.stride(axis)).collect())
            .collect();
        self.gather(&offsets)
    }

    /// A small centred array on a grid of this `shape`, with its centre at the origin, as circular
    /// convolution wants a kernel. [`around_origin`](Self::around_origin) undoes it.
    #[must_use]
    pub fn at_origin(&self, shape: &[usize]) -> Self {
        let mut grid = Self::zeros(shape);
        let mut values = self.values.iter();
        for_each_index(&self.shape, |at| {
            let index = (at.iter().zip(&self.shape).zip(shape))
                .fold(0, |index, ((&i, &side), &length)| index * length + (i + length * side - side / 2) % length);
            grid.values[index] += values.next().unwrap_or(&0.0);
        });
        grid
    }

    /// The part of this `shape` that is centred on the origin.
    #[must_use]
    pub fn around_origin(&self, shape: &[usize]) -> Self {
        self.window(&shape.iter().map(|&side| -(side as isize / 2)).collect::<Vec<_>>(), shape)
    }

    /// The mean along the first axis.
    #[must_use]
    pub fn mean_part(&self) -> Self {
        let mut mean = Self::zeros(&self.shape[1..]);
        let weight = 1.0 / self.shape[0] as f32;
        for part in self.values.chunks_exact(mean.values.len()) {
            mean.values.iter_mut().zip(part).for_each(|(sum, value)| *sum += value * weight);
        }
        mean
    }

    /// The mean of the values within `radius` along one axis, as far as they lie inside.
    #[must_use]
    pub fn box_blurred(&self, axis: usize, radius: usize) -> Self {
        let (length, stride) = (self.shape[axis], self.stride(axis));
        let mut values = Vec::with_capacity(self.values.len());
        let span = |i: usize| (i.saturating_sub(radius), length.min(i + radius + 1));
        let spans: Vec<_> =
            (0..length).map(span).map(|(from, to)| (from * stride, to * stride, 1.0 / (to - from) as f64)).collect();
        let mut sums = vec![0.0; (length + 1) * stride];
        for block in self.values.chunks_exact(length * stride) {
            if stride == 1 {
                // The same sums, kept in a register.
                let mut total = 0.0;
                for (sum, &value) in sums[1..].iter_mut().zip(block) {
                    total += f64::from(value);
                    *sum = total;
                }
                values.extend(spans.iter().map(|&(from, to, weight)| ((sums[to] - sums[from]) * weight) as f32));
                continue;
            }
            for (i, &value) in block.iter().enumerate() {
                sums[i + stride] = sums[i] + f64::from(value);
            }
            for &(from, to, weight) in &spans {
                let ends = sums[to..][..stride].iter().zip(&sums[from..]);
                values.extend(ends.map(|(last, first)| ((last - first) * weight) as f32));
            }
        }
        Self::new(&self.shape, values)
    }

    /// The coordinates of the largest value.
    pub fn peak(&self) -> Vec<usize> {
        coordinates(super::stats::argmax(self.values.iter().copied()), &self.shape)
    }

    fn stride(&self, axis: usize) -> usize {
        self.shape[axis + 1..].iter().product()
    }

    /// Picks the values at every sum of one offset per axis.
    fn gather(&self, offsets: &[Vec<usize>]) -> Self {
        let shape: Vec<usize> = offsets.iter().map(Vec::len).collect();
        let mut values = Vec::with_capacity(shape.iter().product());
        let last = offsets.len() - 1;
        let unbroken = offsets[last].windows(2).all(|pair| pair[1] == pair[0] + 1);
        for_each_index(&shape[..last], |at| {
            let row = &self.values[at.iter().zip(offsets).map(|(&i, offsets)| offsets[i]).sum::<usize>()..];
            match offsets[last].first() {
                Some(&first) if unbroken => values.extend_from_slice(&row[first..][..offsets[last].len()]),
                _ => values.extend(offsets[last].iter().map(|&offset| row[offset])),
            }
        });
        Self::new(&shape, values)
    }
}

fn for_each_index(shape: &[usize], mut visit: impl FnMut(&[usize])) {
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

/// The coordinates of the `index`-th value in C order.
pub(crate) fn coordinates(mut index: usize, shape: &[usize]) -> Vec<usize> {
    let mut at = vec![0; shape.len()];
    for (i, &length) in at.iter_mut().zip(shape).rev() {
        (*i, index) = (index % length, index / length);
    }
    at
}

/// The inverse of [`coordinates`].
pub(crate) fn flat_index(coordinates: &[usize], shape: &[usize]) -> usize {
    coordinates.iter().zip(shape).fold(0, |index, (i, length)| index * length + i)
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
    fn a_box_blur_averages_what_lies_inside() {
        assert_eq!(counting(&[2, 3]).box_blurred(1, 1).values, [0.5, 1., 1.5, 3.5, 4., 4.5]);
        assert_eq!(counting(&[2, 3]).box_blurred(0, 5).values, [1.5, 2.5, 3.5, 1.5, 2.5, 3.5]);
    }

    #[test]
    fn a_window_wraps_around() {
        assert_eq!(counting(&[2, 3]).window(&[1, -1], &[2, 2]).values, [5., 3., 2., 0.]);
    }

    #[test]
    fn a_kernel_goes_to_the_origin_and_back() {
        let kernel = counting(&[3, 5]);
        let grid = kernel.at_origin(&[8, 7]);
        assert_eq!(grid.values[0], kernel.at(&[1, 2]));
        assert_eq!(grid.around_origin(&[3, 5]), kernel);
    }
}
