//! The 3×3 convolution of a network, with channels last, as a differentiable operation.

use std::ops::Range;
use std::sync::OnceLock;

use burn::tensor::activation::relu;
use burn::tensor::{Device, Tensor};

use super::chunks::ranges;
use super::custom::attach;
use super::device::{largest_tensor, on_cpu};
use super::host::{lend, tensor, values, vector};
use super::winograd::{CHANNEL_STEP, Points, correlate, filter_gradient};

/// Correlates pictures, taken as zero beyond their edges, with 3×3 filters.
///
/// # Shapes
/// - `pictures`: `[count, height, width, inputs]`
/// - `weights`: `[3 · 3 · inputs, outputs]`
/// - result: `[count, height, width, outputs]`
pub fn conv3x3(pictures: Tensor<4>, weights: Tensor<2>) -> Tensor<4> {
    let (input, filters) = (pictures.clone().without_autodiff(), weights.clone().without_autodiff());
    let output = Filters::new(filters.clone()).apply(input.clone(), Then::Nothing);
    attach([pictures.flatten(0, 3), weights.flatten(0, 1)], output, move |which, upstream| {
        let ([count, height, width, inputs], outputs) = (input.dims(), filters.dims()[1]);
        if which == 0 {
            let turned = filters.clone().reshape([9, inputs, outputs]).flip([0]).swap_dims(1, 2);
            Filters::new(turned.reshape([9 * outputs, inputs])).apply(upstream, Then::Nothing).flatten(0, 3)
        } else if suits_winograd(&input.device(), [inputs, outputs]) {
            vector(filter_gradient(&lend(&input), input.dims(), &lend(&upstream)), &input.device())
        } else {
            // One product per picture, summed, gives a GPU far more to do at once than one long one.
            let upstream = upstream.reshape([count, height * width, outputs]);
            let of_some = |some: Range<usize>| {
                let patches = patches(input.clone().narrow(0, some.start, some.len()));
                patches.swap_dims(1, 2).matmul(upstream.clone().narrow(0, some.start, some.len())).sum_dim(0)
            };
            let most = largest_tensor(&input.device()) / (9 * height * width * inputs);
            ranges(count, most).into_iter().map(of_some).reduce(Tensor::add).expect("there is a picture").flatten(0, 2)
        }
    })
}

fn suits_winograd(device: &Device, channels: [usize; 2]) -> bool {
    on_cpu(device) && channels.iter().all(|count| count.is_multiple_of(CHANNEL_STEP))
}

/// What follows a convolution. [`Filters`] do it as they store their result, which saves a pass and a copy.
#[allow(clippy::large_enum_variant, reason = "there is one at a time")]
pub enum Then {
    Nothing,
    Relu,
    Add(Tensor<4>),
}

impl Then {
    pub fn after(self, convolved: Tensor<4>) -> Tensor<4> {
        match self {
            Self::Nothing => convolved,
            Self::Relu => relu(convolved),
            Self::Add(other) => convolved + other,
        }
    }
}

/// The weights of [`conv3x3`] where no gradient is wanted. They are transformed once, however often they are used,
/// which on a small picture is most of the work.
#[derive(Debug)]
pub struct Filters {
    weights: Tensor<2>,
    points: OnceLock<Points>,
}

impl Filters {
    pub fn new(weights: Tensor<2>) -> Self {
        Self { weights, points: OnceLock::new() }
    }

    fn points(&self) -> &Points {
        self.points.get_or_init(|| Points::new(&lend(&self.weights), self.weights.dims()[1]))
    }

    /// Transforms them now, if they would be at their first use.
    pub fn prepare(&self) {
        let [taps, outputs] = self.weights.dims();
        if suits_winograd(&self.weights.device(), [taps / 9, outputs]) {
            self.points();
        }
    }

    pub fn apply(&self, pictures: Tensor<4>, then: Then) -> Tensor<4> {
        let ([count, height, width, inputs], outputs) = (pictures.dims(), self.weights.dims()[1]);
        if !suits_winograd(&pictures.device(), [inputs, outputs]) {
            let most = largest_tensor(&pictures.device());
            return then.after(plain(pictures, &self.weights, most));
        }
        let least = if matches!(then, Then::Relu) { 0.0 } else { f32::NEG_INFINITY };
        let mut result =
            if let Then::Add(other) = then { values(other) } else { vec![0.0; count * height * width * outputs] };
        correlate(&lend(&pictures), pictures.dims(), self.points(), &mut result, least);
        tensor(result, [count, height, width, outputs], &pictures.device())
    }
}

/// As one matrix product, or as several of which none needs more than `most` values.
fn plain(pictures: Tensor<4>, weights: &Tensor<2>, most: usize) -> Tensor<4> {
    let (shape @ [count, height, width, _], [taps, outputs]) = (pictures.dims(), weights.dims());
    let axis = if count > 1 { 0 } else { 1 + usize::from(width > height) };
    if count * height * width * taps <= most || (axis > 0 && shape[axis] < 4) {
        let product = patches(pictures).reshape([count * height * width, taps]).matmul(weights.clone());
        return product.reshape([count, height, width, outputs]);
    }
    // Each half of a picture needs one line of the other.
    let (half, halo) = (shape[axis] / 2, axis.min(1));
    let first = plain(pictures.clone().narrow(axis, 0, half + halo), weights, most).narrow(axis, 0, half);
    let second = plain(pictures.narrow(axis, half - halo, shape[axis] - half + halo), weights, most);
    Tensor::cat(vec![first, second.narrow(axis, halo, shape[axis] - half)], axis)
}

/// Each pixel's neighbourhood: `[count, height · width, 3 · 3 · channels]`.
fn patches(pictures: Tensor<4>) -> Tensor<3> {
    let [count, height, width, channels] = pictures.dims();
    let padded = pictures.reshape([count, height, width * channels]).pad([(0, 0), (1, 1), (channels, channels)], 0.0);
    let windows = padded.unfold::<4, _>(2, 3 * channels, channels).unfold::<5, _>(1, 3, 1);
    windows.swap_dims(3, 4).reshape([count, height * width, 9 * channels])
}

#[cfg(test)]
mod tests {
    use burn::tensor::module::conv2d;
    use burn::tensor::ops::ConvOptions;

    use super::*;
    use crate::compute::testing::{assert_close, assert_gradient, devices, gpus, launches, noise};
    use crate::frames::ArrayExt;

    #[test]
    fn on_a_gpu_a_layer_takes_few_launches_for_any_number_of_pictures() {
        for (device, count) in gpus().flat_map(|device| [(device.clone(), 1), (device, 40)]) {
            let pictures = Tensor::ones([count, 20, 20, 16], &device);
            let filters = Filters::new(Tensor::ones([9 * 16, 16], &device));
            let each = launches(|| filters.apply(pictures, Then::Relu));
            assert!((1..=8).contains(&each), "{each} for {count} pictures");
        }
    }

    #[test]
    fn it_matches_burn_s_convolution_and_finite_differences() {
        for device in devices() {
            for (shape, outputs) in [([2, 21, 23, 16], 48), ([1, 1, 2, 16], 16), ([2, 4, 3, 3], 4)] {
                let pictures = tensor(noise(&shape, 1).into_values(), shape, &device);
                let weights =
                    tensor(noise(&[9 * shape[3], outputs], 2).into_values(), [9 * shape[3], outputs], &device);
                let filters = weights.clone().reshape([3, 3, shape[3], outputs]).permute([3, 2, 0, 1]);
                let options = ConvOptions::new([1, 1], [1, 1], [1, 1], 1);
                let expected =
                    conv2d(pictures.clone().permute([0, 3, 1, 2]), filters, None, options).permute([0, 2, 3, 1]);
                let expected = values(expected);
                assert_close(&values(conv3x3(pictures.clone(), weights.clone())), &expected, 1e-5);
                assert_close(&values(plain(pictures.clone(), &weights, 30_000)), &expected, 1e-5);
                let (convolved, filters) = (conv3x3(pictures.clone(), weights.clone()), Filters::new(weights.clone()));
                for then in [|_| Then::Relu, |like: Tensor<4>| Then::Add(like.sin())] {
                    let fused = filters.apply(pictures.clone(), then(convolved.clone()));
                    assert_close(&values(fused), &values(then(convolved.clone()).after(convolved.clone())), 1e-6);
                }
                assert_gradient(&pictures, |pictures| conv3x3(pictures, weights.clone()).square().sum());
                assert_gradient(&weights, |weights| conv3x3(pictures.clone(), weights).square().sum());
            }
        }
    }
}
