//! The 3×3 convolution of a network, with channels last, as a differentiable operation.

use burn::tensor::Tensor;
use pulp::Simd;
use rayon::prelude::*;

use super::custom::attach;
use super::host::lend;
use super::{on_cpu, tensor};

/// The CPU kernel takes layers whose outputs are a multiple of this many channels.
pub const CHANNEL_STEP: usize = 16;

/// Pixels computed together: with two vectors of channels each, they fill AVX2's 16 registers.
const PIXELS: usize = 6;

/// Correlates pictures, taken as zero beyond their edges, with 3×3 filters.
///
/// # Shapes
/// - `pictures`: `[count, height, width, inputs]`
/// - `weights`: `[3 · 3 · inputs, outputs]`
/// - result: `[count, height, width, outputs]`
pub fn conv3x3(pictures: Tensor<4>, weights: Tensor<2>) -> Tensor<4> {
    let (input, filters) = (pictures.clone().without_autodiff(), weights.clone().without_autodiff());
    let output = forward(input.clone(), filters.clone());
    attach([pictures.flatten(0, 3), weights.flatten(0, 1)], output, move |which, upstream| {
        let ([count, height, width, inputs], outputs) = (input.dims(), filters.dims()[1]);
        if which == 0 {
            let turned = filters.clone().reshape([9, inputs, outputs]).flip([0]).swap_dims(1, 2);
            forward(upstream, turned.reshape([9 * outputs, inputs])).flatten(0, 3)
        } else {
            // One product per picture, summed, gives a GPU far more to do at once than one long one.
            let upstream = upstream.reshape([count, height * width, outputs]);
            patches(input.clone()).swap_dims(1, 2).matmul(upstream).sum_dim(0).flatten(0, 2)
        }
    })
}

fn forward(pictures: Tensor<4>, weights: Tensor<2>) -> Tensor<4> {
    if on_cpu(&pictures.device()) && weights.dims()[1].is_multiple_of(CHANNEL_STEP) {
        direct(&pictures, &weights)
    } else {
        plain(pictures, weights)
    }
}

fn plain(pictures: Tensor<4>, weights: Tensor<2>) -> Tensor<4> {
    let ([count, height, width, _], [taps, outputs]) = (pictures.dims(), weights.dims());
    patches(pictures).reshape([count * height * width, taps]).matmul(weights).reshape([count, height, width, outputs])
}

/// Each pixel's neighbourhood: `[count, height · width, 3 · 3 · channels]`.
fn patches(pictures: Tensor<4>) -> Tensor<3> {
    let [count, height, width, channels] = pictures.dims();
    let padded = pictures.reshape([count, height, width * channels]).pad([(0, 0), (1, 1), (channels, channels)], 0.0);
    let windows = padded.unfold::<4, _>(2, 3 * channels, channels).unfold::<5, _>(1, 3, 1);
    windows.swap_dims(3, 4).reshape([count, height * width, 9 * channels])
}

fn direct(pictures: &Tensor<4>, weights: &Tensor<2>) -> Tensor<4> {
    let ([count, height, width, inputs], outputs) = (pictures.dims(), weights.dims()[1]);
    let (source, weights, line) = (lend(pictures), lend(weights), width * inputs);
    let padded_line = (width.next_multiple_of(PIXELS) + 2) * inputs;
    let mut result = vec![0.0; count * height * width * outputs];
    let rows = result.par_chunks_mut(width * outputs).enumerate().with_min_len(1 + 1024 / width);
    rows.for_each_init(
        || vec![0.0; 3 * padded_line],
        |lines, (row, output)| {
            for (dy, padded) in lines.chunks_exact_mut(padded_line).enumerate() {
                if (1..=height).contains(&(row % height + dy)) {
                    padded[inputs..][..line].copy_from_slice(&source[(row + dy - 1) * line..][..line]);
                } else {
                    padded.fill(0.0);
                }
            }
            pulp::Arch::new().dispatch(Row { lines, weights: &weights, output, inputs, outputs });
        },
    );
    tensor(result, [count, height, width, outputs], &pictures.device())
}

/// One row of output, from the three padded input rows around it.
struct Row<'a> {
    lines: &'a [f32],
    weights: &'a [f32],
    output: &'a mut [f32],
    inputs: usize,
    outputs: usize,
}

impl pulp::WithSimd for Row<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let lanes = size_of::<S::f32s>() / size_of::<f32>();
        let paired = self.outputs / (2 * lanes) * 2 * lanes;
        for channel in (0..paired).step_by(2 * lanes) {
            self.channels::<S, 2>(simd, channel, lanes);
        }
        if paired < self.outputs {
            self.channels::<S, 1>(simd, paired, lanes);
        }
    }
}

impl Row<'_> {
    /// Computes `V` vectors of channels, from `channel` on, for every pixel.
    #[inline(always)]
    fn channels<S: Simd, const V: usize>(&mut self, simd: S, channel: usize, lanes: usize) {
        let (span, line) = (3 * self.inputs, self.lines.len() / 3);
        let filters: Vec<[S::f32s; V]> = (self.weights.chunks_exact(self.outputs))
            .map(|tap| {
                std::array::from_fn(|v| {
                    bytemuck::pod_read_unaligned(bytemuck::cast_slice(&tap[channel + v * lanes..][..lanes]))
                })
            })
            .collect();
        for (group, pixels) in self.output.chunks_mut(PIXELS * self.outputs).enumerate() {
            let mut sums = [[simd.splat_f32s(0.0); V]; PIXELS];
            for dy in 0..3 {
                let filters = &filters[dy * span..][..span];
                let inputs: [&[f32]; PIXELS] = std::array::from_fn(|pixel| {
                    &self.lines[dy * line + (group * PIXELS + pixel) * self.inputs..][..span]
                });
                for tap in 0..span {
                    for pixel in 0..PIXELS {
                        let value = simd.splat_f32s(inputs[pixel][tap]);
                        for v in 0..V {
                            sums[pixel][v] = simd.mul_add_e_f32s(value, filters[tap][v], sums[pixel][v]);
                        }
                    }
                }
            }
            for (pixel, sums) in pixels.chunks_exact_mut(self.outputs).zip(sums) {
                pixel[channel..][..V * lanes].copy_from_slice(bytemuck::cast_slice(&sums));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use burn::tensor::module::conv2d;
    use burn::tensor::ops::ConvOptions;

    use super::*;
    use crate::compute::testing::{assert_close, assert_gradient, devices, noise};
    use crate::compute::values;

    #[test]
    fn it_matches_burn_s_convolution_and_finite_differences() {
        for device in devices() {
            for (shape, outputs) in [([2, 5, 7, 3], 48), ([1, 1, 2, 16], 16), ([2, 4, 3, 16], 4)] {
                let pictures = tensor(noise(&shape, 1).values, shape, &device);
                let weights = tensor(noise(&[9 * shape[3], outputs], 2).values, [9 * shape[3], outputs], &device);
                let filters = weights.clone().reshape([3, 3, shape[3], outputs]).permute([3, 2, 0, 1]);
                let options = ConvOptions::new([1, 1], [1, 1], [1, 1], 1);
                let expected =
                    conv2d(pictures.clone().permute([0, 3, 1, 2]), filters, None, options).permute([0, 2, 3, 1]);
                assert_close(&values(conv3x3(pictures.clone(), weights.clone())), &values(expected), 1e-5);
                assert_gradient(&pictures, |pictures| conv3x3(pictures, weights.clone()).square().sum());
                assert_gradient(&weights, |weights| conv3x3(pictures.clone(), weights).square().sum());
            }
        }
    }
}
