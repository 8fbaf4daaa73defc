//! Local filters in host memory.

use std::collections::VecDeque;

use ndarray::Axis;

use super::array::{Array, ArrayExt};

/// The mean of the values within `radius` along one axis, as far as they lie inside.
pub fn box_blurred(array: &Array, axis: usize, radius: usize) -> Array {
    let (length, stride) = (array.shape()[axis], array.shape()[axis + 1..].iter().product::<usize>());
    let mut values = Vec::with_capacity(array.len());
    let span = |i: usize| (i.saturating_sub(radius), length.min(i + radius + 1));
    let spans: Vec<_> = (0..length).map(span).map(|(from, to)| (from, to, 1.0 / (to - from) as f64)).collect();
    let (mut sums, mut ends) = (vec![0.0; length + 1], [(); 2].map(|()| vec![0.0; stride]));
    for block in array.values().chunks_exact(length * stride) {
        if stride == 1 {
            let mut total = 0.0;
            for (sum, &value) in sums[1..].iter_mut().zip(block) {
                total += f64::from(value);
                *sum = total;
            }
            values.extend(spans.iter().map(|&(from, to, weight)| ((sums[to] - sums[from]) * weight) as f32));
            continue;
        }
        // Of whole lines only two such sums are held: up to the box, and up to its end.
        ends.iter_mut().for_each(|sums| sums.fill(0.0));
        let mut reached = [0; 2];
        for &(from, to, weight) in &spans {
            for ((sums, reached), end) in ends.iter_mut().zip(&mut reached).zip([from, to]) {
                for line in block[*reached * stride..end * stride].chunks_exact(stride) {
                    sums.iter_mut().zip(line).for_each(|(sum, &value)| *sum += f64::from(value));
                }
                *reached = end;
            }
            values.extend(ends[1].iter().zip(&ends[0]).map(|(last, first)| ((last - first) * weight) as f32));
        }
    }
    Array::new(array.shape(), values)
}

/// Means over boxes of this `radius` in the last `rank` axes.
pub fn box_mean(array: &Array, rank: usize, radius: usize) -> Array {
    let first = array.ndim() - rank;
    (first + 1..array.ndim())
        .fold(box_blurred(array, first, radius), |blurred, axis| box_blurred(&blurred, axis, radius))
}

/// A Gaussian blur of standard deviation `width` along one axis, mirrored at the edges.
pub fn gaussian_blurred(array: &Array, axis: usize, width: f32) -> Array {
    let radius = (3.0 * width).ceil() as usize;
    let bell = |i: usize| (-(i as f32 - radius as f32).powi(2) / (2.0 * width * width).max(f32::MIN_POSITIVE)).exp();
    let total: f32 = (0..=2 * radius).map(bell).sum();
    correlated(array, axis, &(0..=2 * radius).map(|i| bell(i) / total).collect::<Vec<_>>())
}

/// The same along each of the last `rank` axes.
pub fn gaussian_mean(array: &Array, rank: usize, width: f32) -> Array {
    let first = array.ndim() - rank;
    (first + 1..array.ndim())
        .fold(gaussian_blurred(array, first, width), |blurred, axis| gaussian_blurred(&blurred, axis, width))
}

/// The correlation with an odd number of `taps` along one axis, mirrored about the first and the last sample.
pub fn correlated(array: &Array, axis: usize, taps: &[f32]) -> Array {
    let (length, stride) = (array.shape()[axis], array.shape()[axis + 1..].iter().product::<usize>());
    let (radius, period) = (taps.len() / 2, (2 * length - 2).max(1));
    let source = |i: usize| {
        let folded = (i + radius * (period - 1)) % period;
        folded.min(period - folded) * stride
    };
    let (mut result, mut padded) = (Array::zeros(array.shape()), Vec::new());
    for (block, sums) in
        array.values().chunks_exact(length * stride).zip(result.values_mut().chunks_exact_mut(length * stride))
    {
        padded.clear();
        padded.extend((0..radius).flat_map(|i| &block[source(i)..][..stride]));
        padded.extend_from_slice(block);
        padded.extend((length + radius..length + 2 * radius).flat_map(|i| &block[source(i)..][..stride]));
        for (i, tap) in taps.iter().enumerate() {
            sums.iter_mut().zip(&padded[i * stride..]).for_each(|(sum, value)| *sum += tap * value);
        }
    }
    result
}

/// Means over squares of `by × by` in the last two axes; what is left over at the far edges is dropped.
pub fn binned(array: Array, by: usize) -> Array {
    if by == 1 {
        return array;
    }
    let (leading, &[height, width]) = array.shape().split_last_chunk().expect("pictures have two axes");
    let (mut small, values) = (Array::zeros([leading, &[height / by, width / by]].concat()), array.values());
    for (row, sums) in small.values_mut().chunks_exact_mut((width / by).max(1)).enumerate() {
        let top = row / (height / by) * height + row % (height / by) * by;
        for line in values[top * width..][..by * width].chunks_exact(width) {
            sums.iter_mut()
                .zip(line.chunks_exact(by))
                .for_each(|(sum, block)| *sum += block.iter().sum::<f32>() / (by * by) as f32);
        }
    }
    small
}

/// One sample's share in another, along one axis.
#[derive(Clone, Copy, Debug)]
pub struct Tap {
    pub to: usize,
    pub from: usize,
    pub weight: f32,
}

/// The array with an `axis` of a new `length`, whose samples are sums over the `taps`.
pub fn mixed(array: &Array, axis: usize, length: usize, taps: &[Tap]) -> Array {
    let (old, stride) = (array.shape()[axis], array.shape()[axis + 1..].iter().product::<usize>());
    let mut shape = array.shape().to_vec();
    shape[axis] = length;
    let mut result = Array::zeros(shape);
    for (block, sums) in
        array.values().chunks_exact(old * stride).zip(result.values_mut().chunks_exact_mut(length * stride))
    {
        if stride == 1 {
            taps.iter().for_each(|tap| sums[tap.to] += tap.weight * block[tap.from]);
            continue;
        }
        for tap in taps {
            let line = sums[tap.to * stride..][..stride].iter_mut().zip(&block[tap.from * stride..]);
            line.for_each(|(sum, value)| *sum += tap.weight * value);
        }
    }
    result
}

/// As [`binned`], for any factor of at least 1: a sample on the line between two squares is shared between them.
pub fn shrunk(array: &Array, by: f32) -> Array {
    let along = |array: &Array, axis: usize| {
        let (length, short) = (array.shape()[axis], (array.shape()[axis] as f32 / by) as usize);
        let taps = |to: usize| {
            let (start, end) = (to as f32 * by, (to + 1) as f32 * by);
            (start as usize..length.min(end.ceil() as usize)).map(move |from| Tap {
                to,
                from,
                weight: (end.min(from as f32 + 1.0) - start.max(from as f32)) / (end - start),
            })
        };
        mixed(array, axis, short, &(0..short).flat_map(taps).collect::<Vec<_>>())
    };
    along(&along(array, array.ndim() - 2), array.ndim() - 1)
}

/// The largest value within `radius` along one axis, as far as that lies inside.
fn largest(mut array: Array, axis: usize, radius: usize) -> Array {
    let mut falling: VecDeque<(usize, f32)> = VecDeque::new();
    for mut line in array.lanes_mut(Axis(axis)) {
        let radius = radius.min(line.len());
        falling.clear();
        for next in 0..line.len() + radius {
            if let Some(&value) = line.get(next) {
                falling.truncate(falling.iter().rposition(|&(_, older)| older > value).map_or(0, |last| last + 1));
                falling.push_back((next, value));
            }
            falling.pop_front_if(|(first, _)| *first + 2 * radius < next);
            if next >= radius {
                line[next - radius] = falling[0].1;
            }
        }
    }
    array
}

/// The largest value in a box of this `radius` in the last `rank` axes.
pub fn dilated(array: Array, rank: usize, radius: usize) -> Array {
    (array.ndim() - rank..array.ndim()).fold(array, |array, axis| largest(array, axis, radius))
}

/// The morphological opening in the last `rank` axes: the array without the peaks that a box of this `radius` does not fit in.
pub fn opened(array: &Array, rank: usize, radius: usize) -> Array {
    dilated(-dilated(-array, rank, radius), rank, radius)
}

/// What a chequerboard of 3×3 squares of this `side` shows in the last two axes, in the units of white noise. No lens passes one of
/// single pixels, so that is noise.
pub fn chequerboard(array: &Array, side: usize) -> Array {
    let mut taps = vec![0.0; 2 * side + 1];
    (taps[0], taps[side], taps[2 * side]) = (1.0, -2.0, 1.0);
    [2, 1].into_iter().fold(array / 6.0, |array, back| correlated(&array, array.ndim() - back, &taps))
}

/// Catmull and Rom's weights for the four samples around a point that is `t` past the second.
#[inline(always)]
pub fn cubic(t: f32) -> [f32; 4] {
    [t * (t * (2.0 - t) - 1.0), t * t * (3.0 * t - 5.0) + 2.0, t * (t * (4.0 - 3.0 * t) + 1.0), t * t * (t - 1.0)]
        .map(|weight| weight / 2.0)
}

/// The array with each missing sample replaced by the mean of the smallest box around it, in the
/// last `rank` axes, that holds any; or by 0. It is a first guess, for work that cannot skip samples.
pub fn filled(mut array: Array, rank: usize) -> Array {
    if !array.has_gaps() {
        return array;
    }
    let (known, seen) = (array.mapv(|value| if value.is_nan() { 0.0 } else { value }), array.seen());
    let longest = array.shape()[array.ndim() - rank..].iter().max().map_or(1, |length| length.next_power_of_two());
    for radius in (0..=longest.ilog2()).map(|power| 1 << power) {
        let means = box_mean(&known, rank, radius)
            .zip(&box_mean(&seen, rank, radius), |sum, share| if share > 0.0 { sum / share } else { f32::NAN });
        array = array.zip(&means, |value, mean| if value.is_nan() { mean } else { value });
        if !array.has_gaps() {
            return array;
        }
    }
    array.mapv_into(|value| if value.is_nan() { 0.0 } else { value })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_box_blur_averages_what_lies_inside() {
        let counting = Array::new(&[2, 3], vec![0., 1., 2., 3., 4., 5.]);
        assert_eq!(box_blurred(&counting, 1, 1).into_values(), [0.5, 1., 1.5, 3.5, 4., 4.5]);
        assert_eq!(box_blurred(&counting, 0, 5).into_values(), [1.5, 2.5, 3.5, 1.5, 2.5, 3.5]);
    }

    #[test]
    fn a_correlation_mirrors_the_edges() {
        let counting = Array::new(&[2, 3], vec![0., 1., 2., 3., 4., 5.]);
        assert_eq!(correlated(&counting, 1, &[1., 0., 10.]).into_values(), [11., 20., 11., 44., 53., 44.]);
        assert_eq!(correlated(&counting, 0, &[1., 0., 0., 10., 0.]).into_values(), [30., 41., 52., 3., 14., 25.]);
    }

    #[test]
    fn an_opening_removes_narrow_peaks_and_keeps_steps() {
        let line = Array::new(&[10], vec![1., 1., 9., 8., 1., 1., 5., 5., 5., 2.]);
        assert_eq!(opened(&line, 1, 1).into_values(), [1., 1., 1., 1., 1., 1., 5., 5., 5., 2.]);
    }

    #[test]
    fn a_gap_is_filled_from_its_own_frame() {
        let mut values = vec![f32::NAN; 10];
        (values[0], values[4]) = (2.0, 6.0);
        assert_eq!(filled(Array::new(&[2, 5], values), 1).into_values(), [2., 2., 4., 6., 6., 0., 0., 0., 0., 0.]);
    }

    #[test]
    fn shrinking_shares_a_sample_between_two_squares() {
        let ramp = Array::from_fn(&[3, 3], |at| (3 * at[1]) as f32);
        assert!(shrunk(&ramp, 1.5).iter().zip([1., 5., 1., 5.]).all(|(own, expected)| (own - expected).abs() < 1e-5));
    }
}
