//! One blur kernel `[side, side]` in host memory. Places in it are counted from its middle, rows first.

use ndarray::{Array2, Ix2};

use crate::frames::filter::cubic;
use crate::frames::{Array, ArrayExt};

/// A Gaussian of this standard deviation.
pub fn bell(width: f32) -> Array {
    let radius = (2.0 * width).round() as usize;
    let squared = |at: &[usize]| (at[0].abs_diff(radius).pow(2) + at[1].abs_diff(radius).pow(2)) as f32;
    normalised(Array::from_fn(&[2 * radius + 1; 2], |at| (-squared(at) / (2.0 * width * width)).exp()))
}

/// With a sum of 1.
pub fn normalised(kernel: Array) -> Array {
    let sum = kernel.sum().max(f32::MIN_POSITIVE);
    kernel / sum
}

fn taps(kernel: &Array) -> impl Iterator<Item = ([f32; 2], f32)> {
    let side = kernel.shape()[0];
    let place = move |i: usize| [i / side, i % side].map(|i| i as f32 - (side / 2) as f32);
    kernel
        .values()
        .into_owned()
        .into_iter()
        .enumerate()
        .filter(|&(_, tap)| tap != 0.0)
        .map(move |(i, tap)| (place(i), tap))
}

pub fn centroid(kernel: &Array) -> [f32; 2] {
    [0, 1].map(|axis| taps(kernel).map(|(at, tap)| tap * at[axis]).sum())
}

/// The `frames` `[count, height, width]`, each moved back by its kernel's centroid to the nearest pixel.
pub fn centred(frames: &Array, kernels: &Array) -> Array {
    let moved = |(frame, kernel): (Array, Array)| {
        frame.window(&centroid(&kernel).map(|shift| shift.round() as isize), frame.shape())
    };
    Array::stack(&frames.parts().zip(kernels.parts()).map(moved).collect::<Vec<_>>())
}

/// The standard deviations along its longest axis and across it.
pub fn widths(kernel: &Array) -> [f32; 2] {
    let centre = centroid(kernel);
    let [yy, xx, xy] = [(0, 0), (1, 1), (0, 1)]
        .map(|(a, b)| taps(kernel).map(|(at, tap)| tap * (at[a] - centre[a]) * (at[b] - centre[b])).sum::<f32>());
    [1.0, -1.0].map(|sign| (yy.midpoint(xx) + sign * ((yy - xx) / 2.0).hypot(xy)).max(0.0).sqrt())
}

/// The root mean square distance from the centroid.
pub fn spread(kernel: &Array) -> f32 {
    let [long, short] = widths(kernel);
    long.hypot(short)
}

/// The first and the last place along each axis, without the faintest of its light.
pub fn bounds(kernel: &Array) -> [[f32; 2]; 2] {
    /// The share that is left out at each end.
    const FAINTEST: f32 = 0.005;
    let radius = (kernel.shape()[0] / 2) as f32;
    [0, 1].map(|axis| {
        let profile = kernel.sum_axis(ndarray::Axis(1 - axis));
        let sums: Vec<f32> =
            profile.iter().scan(0.0, |sum, light| Some(std::mem::replace(sum, *sum + light) + light)).collect();
        let passes = |share: f32| sums.iter().take_while(|&&sum| sum < share).count() as f32 - radius;
        [FAINTEST, 1.0 - FAINTEST].map(passes)
    })
}

/// The kernel, enlarged by a `ratio` and with its centroid at a `place`, in a box of this `side`. The interpolation is
/// cubic, so that it is not blurred, and can leave negative taps.
pub fn moved(kernel: &Array, ratio: f32, place: [f32; 2], side: usize) -> Array {
    let (old, from) = (kernel.shape()[0], centroid(kernel));
    let [down, across] = [0, 1].map(|axis| {
        let mut weights = Array2::zeros((side, old));
        for i in 0..side {
            let source = (i as f32 - (side / 2) as f32 - place[axis]) / ratio + from[axis] + (old / 2) as f32;
            for (j, weight) in (source.floor() as isize - 1..).zip(cubic(source - source.floor())) {
                if let Some(own) = weights.get_mut((i, j as usize)) {
                    *own = weight;
                }
            }
        }
        weights
    });
    let kernel = kernel.view().into_dimensionality::<Ix2>().expect("a kernel has two axes");
    normalised(down.dot(&kernel).dot(&across.t()).into_dyn())
}

/// Without the connected parts that hold next to none of its light. A camera's track is unbroken.
pub fn without_specks(mut kernel: Array, share: f32) -> Array {
    let (side, taps) = (kernel.shape()[0], kernel.values_mut());
    let (mut visited, mut parts) = (vec![false; taps.len()], Vec::new());
    for first in 0..taps.len() {
        let (mut part, mut open) = (Vec::new(), vec![first]);
        while let Some(i) = open.pop() {
            if taps[i] > 0.0 && !std::mem::replace(&mut visited[i], true) {
                let around = |i: usize| i.saturating_sub(1)..side.min(i + 2);
                open.extend(around(i / side).flat_map(|y| around(i % side).map(move |x| y * side + x)));
                part.push(i);
            }
        }
        parts.extend((!part.is_empty()).then(|| (part.iter().map(|&i| taps[i]).sum::<f32>(), part)));
    }
    let least = parts.iter().map(|(light, _)| *light).fold(0.0, f32::max).min(share);
    parts.into_iter().filter(|(light, _)| *light < least).flat_map(|(_, part)| part).for_each(|i| taps[i] = 0.0);
    normalised(kernel)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::testing::assert_close;

    #[test]
    fn a_moved_kernel_has_its_centroid_where_it_was_put_and_grows_by_the_ratio() {
        let larger = moved(&bell(2.0), 1.5, [2.25, -1.5], 25);
        assert_close(&centroid(&larger), &[2.25, -1.5], 0.01);
        assert_close(&widths(&larger), &widths(&bell(2.0)).map(|width| 1.5 * width), 0.02);
    }

    #[test]
    fn a_speck_goes_and_a_diagonal_track_stays() {
        let track =
            Array::from_fn(&[5, 5], |at| if at[0] == at[1] { [0.5, 0.01, 0.01, 0.01, 0.47][at[0]] } else { 0.0 });
        let mut speckled = track.clone();
        speckled[[0, 4]] = 0.02;
        assert_close(&without_specks(speckled, 0.03).values(), &track.values(), 1e-6);
    }
}
