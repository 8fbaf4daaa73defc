//! Three-tap filters along one axis, outside the autodiff graph.

use burn::tensor::Tensor;

use super::device::on_cpu;
use super::host::{lend, tensor};
use super::simd::vectorised;

/// The sum of each sample's predecessor along an `axis`, itself and its successor, weighted by `taps`
/// and wrapping around. `frames` are `[count, size]`, each of this `shape`.
pub fn stencil(frames: &Tensor<2>, shape: &[usize], axis: usize, taps: [f32; 3]) -> Tensor<2> {
    let (length, stride) = (shape[axis], shape[axis + 1..].iter().product::<usize>());
    if length == 1 {
        return frames.clone() * taps.iter().sum::<f32>();
    }
    if !on_cpu(&frames.device()) {
        return plain(frames, [length, stride], taps);
    }
    let (values, last) = (lend(frames), (length - 1) * stride);
    let mut filtered = Vec::with_capacity(values.len());
    vectorised(
        #[inline(always)]
        || {
            for block in values.chunks_exact(length * stride) {
                extend(&mut filtered, taps, [&block[last..], block, &block[stride..]]);
                extend(&mut filtered, taps, [block, &block[stride..], &block[2 * stride..]]);
                extend(&mut filtered, taps, [&block[last - stride..], &block[last..], block]);
            }
        },
    );
    tensor(filtered, frames.dims(), &frames.device())
}

/// Appends the weighted sums of three runs, as far as the shortest goes.
#[inline(always)]
fn extend(filtered: &mut Vec<f32>, [u, v, w]: [f32; 3], [before, own, after]: [&[f32]; 3]) {
    filtered.extend(before.iter().zip(own).zip(after).map(|((a, b), c)| u * a + v * b + w * c));
}

fn plain(frames: &Tensor<2>, [length, stride]: [usize; 2], [before, own, after]: [f32; 3]) -> Tensor<2> {
    let lines = frames.clone().reshape([-1, length as i64, stride as i64]);
    let from = |first: usize| {
        Tensor::cat(vec![lines.clone().narrow(1, first, length - first), lines.clone().narrow(1, 0, first)], 1)
    };
    (from(length - 1) * before + lines.clone() * own + from(1) * after).reshape(frames.dims())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::testing::{assert_close, devices, noise};
    use crate::compute::{rows, values};
    use crate::frames::ArrayExt;

    #[test]
    fn it_wraps_around_within_each_frame_on_every_device() {
        let frames = noise(&[2, 5, 1, 2, 7], 1);
        for (device, axis) in devices().into_iter().flat_map(|device| (0..4).map(move |axis| (device.clone(), axis))) {
            let moved = |by: isize| {
                frames.window(&[0, 1, 2, 3, 4].map(|own| by * isize::from(own == axis + 1)), frames.shape())
            };
            let expected = moved(-1) * 0.5 - &frames + moved(1) * 2.0;
            let found = stencil(&rows(frames.clone(), &device), &frames.shape()[1..], axis, [0.5, -1.0, 2.0]);
            assert_close(&values(found), &expected.values(), 1e-6);
        }
    }
}
