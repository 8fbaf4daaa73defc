//! A convolutional hourglass that finds the noise in a picture.

use burn::tensor::activation::relu;
use burn::tensor::{Device, Tensor};
use serde::{Deserialize, Serialize};

use crate::compute::{conv3x3, tensor};
use crate::frames::Array;

/// The radius of the two box blurs that find a picture's local brightness. It is wide enough to
/// leave the network the slow part of the noise as well.
const BRIGHTNESS_RADIUS: usize = 8;

/// A refiner's architecture. It has no biases.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hourglass {
    /// Whether it is also shown a generator's fit.
    pub guided: bool,
    /// Channels at half the resolution, a quarter, and so on.
    pub widths: Vec<usize>,
    /// Residual blocks at each level: on the way down and, but for the last level, up again.
    pub blocks: Vec<usize>,
}

/// An hourglass with its weights.
#[derive(Clone, Debug)]
pub struct Refiner {
    pub(crate) hourglass: Hourglass,
    /// Each `[inputs, outputs]`, in the order of [`Hourglass::shapes`].
    pub(crate) weights: Vec<Tensor<2>>,
}

/// Pictures as the network sees them: in units of their noise, about a smooth or fitted guide, so
/// that the data's units and offset never reach it.
#[derive(Clone)]
pub struct Views {
    /// `[count, height, width, features]`, padded with zeros to whole cells of the coarsest level.
    features: Tensor<4>,
    extent: [usize; 2],
}

impl Hourglass {
    /// The shape `[inputs, outputs]` of each weight, in the order of use, and whether it ends a
    /// residual branch.
    pub fn shapes(&self) -> Vec<([usize; 2], bool)> {
        let blocks = |level: usize| {
            let shape = [9 * self.widths[level], self.widths[level]];
            [(shape, false), (shape, true)].repeat(self.blocks[level])
        };
        let mut shapes = vec![([9 * 4 * self.features(), self.widths[0]], false)];
        shapes.extend(blocks(0));
        for level in 1..self.widths.len() {
            shapes.push(([4 * self.widths[level - 1], self.widths[level]], false));
            shapes.extend(blocks(level));
        }
        for level in (1..self.widths.len()).rev() {
            shapes.push(([self.widths[level], 4 * self.widths[level - 1]], true));
            shapes.extend(blocks(level - 1));
        }
        shapes.push(([self.widths[0], 4], true));
        shapes
    }

    fn features(&self) -> usize {
        if self.guided { 4 } else { 2 }
    }

    /// The side, in pixels, of one cell of the coarsest level.
    pub fn cell(&self) -> usize {
        1 << self.widths.len()
    }

    /// Prepares `noisy` pictures `[count, height, width]` with noise levels `sigmas`. A guided
    /// hourglass needs the generator's `fitted` pictures, and all in the generator's units.
    pub fn view(&self, noisy: &Array, sigmas: &[f32], fitted: Option<&Array>, device: &Device) -> Views {
        let (count, height, width) = (noisy.shape[0], noisy.shape[1], noisy.shape[2]);
        let shape = [count, height.next_multiple_of(self.cell()), width.next_multiple_of(self.cell()), self.features()];
        let brightness;
        let guide = match fitted {
            Some(fitted) => fitted,
            None => {
                brightness = [1, 2, 1, 2]
                    .iter()
                    .fold(noisy.clone(), |picture, &axis| picture.box_blurred(axis, BRIGHTNESS_RADIUS));
                &brightness
            }
        };
        let mut features = vec![0.0; shape.iter().product()];
        for (row, (noisy, guide)) in noisy.values.chunks(width).zip(guide.values.chunks(width)).enumerate() {
            let (picture, y) = (row / height, row % height);
            let line = &mut features[(picture * shape[1] + y) * shape[2] * shape[3]..];
            for (pixel, (noisy, guide)) in line.chunks_exact_mut(shape[3]).zip(noisy.iter().zip(guide)) {
                // The constant tells the picture from its padding. The factors bring all to about 1.
                let all = [0.4 * (noisy - guide) / sigmas[picture], 1.0, 3.0 * guide, 3.0 * sigmas[picture]];
                pixel.copy_from_slice(&all[..shape[3]]);
            }
        }
        Views { features: tensor(features, shape, device), extent: [height, width] }
    }

    /// The noise `[count, height, width]` in the pictures, in units of their noise levels.
    pub fn noise(&self, weights: &[Tensor<2>], views: &Views) -> Tensor<3> {
        let mut weights = weights.iter().cloned();
        let mut next = || weights.next().expect("there is a weight for each of the shapes");
        let blocks = |level: usize, input: Tensor<4>, next: &mut dyn FnMut() -> Tensor<2>| {
            (0..self.blocks[level]).fold(input, |x, _| conv3x3(relu(conv3x3(x.clone(), next())), next()) + x)
        };
        let mut x = blocks(0, conv3x3(fold_pixels(views.features.clone()), next()), &mut next);
        let mut skips = Vec::new();
        for level in 1..self.widths.len() {
            skips.push(x.clone());
            x = blocks(level, mix(fold_pixels(x), next()), &mut next);
        }
        for (level, skip) in skips.into_iter().enumerate().rev() {
            x = blocks(level, unfold_pixels(mix(x, next())) + skip, &mut next);
        }
        let [height, width] = views.extent;
        unfold_pixels(mix(x, next())).squeeze_dim::<3>(3).narrow(1, 0, height).narrow(2, 0, width)
    }
}

impl Refiner {
    /// The noise in `noisy` pictures, in their units; see [`Hourglass::view`].
    pub(crate) fn noise(&self, noisy: &Array, sigmas: &[f32], fitted: Option<&Array>) -> Array {
        let device = self.weights[0].device();
        let found = self.hourglass.noise(&self.weights, &self.hourglass.view(noisy, sigmas, fitted, &device));
        // Gaussian noise is never larger, whatever a network says of a picture unlike any it knows.
        let scaled = found.clamp(-5.0, 5.0) * tensor(sigmas.to_vec(), [sigmas.len(), 1, 1], &device);
        Array::new(&noisy.shape, crate::compute::values(scaled))
    }
}

/// A 1×1 convolution.
fn mix(pictures: Tensor<4>, weights: Tensor<2>) -> Tensor<4> {
    let ([count, height, width, inputs], outputs) = (pictures.dims(), weights.dims()[1]);
    let mixed = pictures.reshape([count, height * width, inputs]).matmul(weights.unsqueeze());
    mixed.reshape([count, height, width, outputs])
}

/// Halves the resolution by moving each 2×2 cell into the channels.
fn fold_pixels(pictures: Tensor<4>) -> Tensor<4> {
    let [count, height, width, channels] = pictures.dims();
    let cells = pictures.reshape([count * height / 2, 2, width / 2, 2 * channels]).swap_dims(1, 2);
    cells.reshape([count, height / 2, width / 2, 4 * channels])
}

/// Undoes [`fold_pixels`].
fn unfold_pixels(pictures: Tensor<4>) -> Tensor<4> {
    let [count, height, width, channels] = pictures.dims();
    let lines = pictures.reshape([count * height, width, 2, channels / 2]).swap_dims(1, 2);
    lines.reshape([count, 2 * height, 2 * width, channels / 4])
}
