//! A convolutional hourglass that finds the noise in a picture.

use burn::tensor::Tensor;
use burn::tensor::activation::relu;
use serde::{Deserialize, Serialize};

use crate::compute::{conv3x3, interleaved};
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

    /// Prepares `noisy` pictures `[count, height, width]` with noise levels `sigmas` `[count, 1, 1]`.
    /// Their `guide` is their [`brightness`] or, for a guided hourglass, the generator's fit, with all
    /// in the generator's units.
    pub fn view(&self, noisy: Tensor<3>, sigmas: Tensor<3>, guide: Tensor<3>) -> Views {
        let [count, height, width] = noisy.dims();
        let [rows, columns] = [height, width].map(|length| length.next_multiple_of(self.cell()));
        let padded =
            |plane: Tensor<3>| plane.pad([(0, 0), (0, rows - height), (0, columns - width)], 0.0).flatten(0, 2);
        // The constant tells the picture from its padding. The factors bring all to about 1.
        let (detail, ones) = ((noisy - guide.clone()) * (sigmas.clone().recip() * 0.4), guide.ones_like());
        let features = if self.guided {
            interleaved([detail, ones.clone(), guide * 3.0, ones * (sigmas * 3.0)].map(padded))
        } else {
            interleaved([detail, ones].map(padded))
        };
        Views { features: features.reshape([count, rows, columns, self.features()]), extent: [height, width] }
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
    pub(crate) fn noise(&self, noisy: Tensor<3>, sigmas: Tensor<3>, guide: Tensor<3>) -> Tensor<3> {
        let found = self.hourglass.noise(&self.weights, &self.hourglass.view(noisy, sigmas.clone(), guide));
        // Gaussian noise is never larger, whatever a network says of a picture unlike any it knows.
        found.clamp(-5.0, 5.0) * sigmas
    }
}

/// The local brightness of pictures `[count, height, width]`.
pub fn brightness(pictures: &Array) -> Array {
    [2, 1, 2]
        .iter()
        .fold(pictures.box_blurred(1, BRIGHTNESS_RADIUS), |blurred, &axis| blurred.box_blurred(axis, BRIGHTNESS_RADIUS))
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
