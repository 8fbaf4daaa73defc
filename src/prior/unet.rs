//! A U-Net without biases that finds the noise in a picture.

use burn::module::{Module, Param};
use burn::tensor::Tensor;
use burn::tensor::activation::relu;
use serde::{Deserialize, Serialize};

use crate::compute::{conv3x3, interleaved};

/// What bring the inputs to about 1: a picture's detail in noise levels, and a guide and a noise level
/// in a generator's units. Checkpoints were trained with these, so they are part of the format.
const DETAIL_SCALE: f32 = 0.4;
const GUIDE_SCALE: f32 = 3.0;

/// Gaussian noise passes this many of its levels once in two million samples. So no more is taken away,
/// whatever the network says of a picture unlike any that it knows.
const LARGEST_NOISE: f32 = 5.0;

/// A U-Net's shape.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Architecture {
    /// Whether it is also shown a generator's fit.
    pub guided: bool,
    /// Channels at half the resolution, a quarter, and so on.
    pub widths: Vec<usize>,
    /// Residual blocks at each level: on the way down and, but for the last level, up again.
    pub blocks: Vec<usize>,
}

/// A refiner's network. Pictures have their channels last, and each weight is `[inputs, outputs]`, as
/// Muon wants it. The fields are in the order of use, which is a checkpoint's.
#[derive(Module, Debug)]
pub struct UNet {
    /// From the features down to the coarsest level.
    down: Vec<Level>,
    up: Vec<Level>,
    /// To the four pixels of a cell of the finest level.
    head: Param<Tensor<2>>,
    #[module(skip)]
    pub(crate) architecture: Architecture,
}

/// A change of resolution, and the blocks after it.
#[derive(Module, Debug)]
struct Level {
    entry: Param<Tensor<2>>,
    blocks: Vec<ResidualBlock>,
}

#[derive(Module, Debug)]
struct ResidualBlock {
    first: Param<Tensor<2>>,
    second: Param<Tensor<2>>,
}

/// Pictures as the network sees them: in units of their noise, about a smooth or fitted guide, so
/// that the data's units and offset never reach it.
#[derive(Clone)]
pub struct Features {
    /// `[count, height, width, features]`, padded with zeros to whole cells of the coarsest level.
    planes: Tensor<4>,
    extent: [usize; 2],
}

impl Architecture {
    fn features(&self) -> usize {
        if self.guided { 4 } else { 2 }
    }

    /// The side, in pixels, of one cell of the coarsest level.
    pub fn cell(&self) -> usize {
        1 << self.widths.len()
    }

    /// The network whose weights `make` gives, in the order of use, from each one's shape and whether it
    /// ends a residual branch.
    pub fn build<E>(self, mut make: impl FnMut([usize; 2], bool) -> Result<Tensor<2>, E>) -> Result<UNet, E> {
        let mut weight = |shape, ends_branch| make(shape, ends_branch).map(Param::from_tensor);
        let mut level = |level: usize, entry: [usize; 2], ends_branch: bool| {
            let (entry, shape) = (weight(entry, ends_branch)?, [9 * self.widths[level], self.widths[level]]);
            let block = |_| Ok(ResidualBlock { first: weight(shape, false)?, second: weight(shape, true)? });
            Ok(Level { entry, blocks: (0..self.blocks[level]).map(block).collect::<Result<_, E>>()? })
        };
        let (widths, depth) = (&self.widths, self.widths.len());
        let inputs = |level: usize| 4 * if level == 0 { 9 * self.features() } else { widths[level - 1] };
        let down = (0..depth).map(|i| level(i, [inputs(i), widths[i]], false)).collect::<Result<_, E>>()?;
        let up = (1..depth).rev().map(|i| level(i - 1, [widths[i], inputs(i)], true)).collect::<Result<_, E>>()?;
        Ok(UNet { down, up, head: weight([widths[0], 4], true)?, architecture: self })
    }

    /// Prepares `noisy` pictures `[count, height, width]` with noise levels `sigmas` `[count, 1, 1]`.
    /// Their `guide` is their local brightness or, for a guided network, the generator's fit, with all
    /// in the generator's units.
    pub fn view(&self, noisy: Tensor<3>, sigmas: Tensor<3>, guide: Tensor<3>) -> Features {
        let [count, height, width] = noisy.dims();
        let [rows, columns] = [height, width].map(|length| length.next_multiple_of(self.cell()));
        let padded =
            |plane: Tensor<3>| plane.pad([(0, 0), (0, rows - height), (0, columns - width)], 0.0).flatten(0, 2);
        // The constant tells the picture from its padding.
        let (detail, ones) = ((noisy - guide.clone()) * (sigmas.clone().recip() * DETAIL_SCALE), guide.ones_like());
        let planes = if self.guided {
            interleaved([detail, ones.clone(), guide * GUIDE_SCALE, ones * (sigmas * GUIDE_SCALE)].map(padded))
        } else {
            interleaved([detail, ones].map(padded))
        };
        Features { planes: planes.reshape([count, rows, columns, self.features()]), extent: [height, width] }
    }
}

impl UNet {
    /// The noise `[count, height, width]` in the pictures, in units of their noise levels.
    pub(crate) fn forward(&self, features: &Features) -> Tensor<3> {
        let (top, mut skips) = (&self.down[0], Vec::new());
        let mut x = top.forward(conv3x3(pixel_unshuffle(features.planes.clone()), top.entry.val()));
        for level in &self.down[1..] {
            skips.push(x.clone());
            x = level.forward(conv1x1(pixel_unshuffle(x), level.entry.val()));
        }
        for (level, skip) in self.up.iter().zip(skips.into_iter().rev()) {
            x = level.forward(pixel_shuffle(conv1x1(x, level.entry.val())) + skip);
        }
        let [height, width] = features.extent;
        pixel_shuffle(conv1x1(x, self.head.val())).squeeze_dim::<3>(3).narrow(1, 0, height).narrow(2, 0, width)
    }

    /// The noise in `noisy` pictures, in their units; see [`Architecture::view`].
    pub(crate) fn noise(&self, noisy: Tensor<3>, sigmas: Tensor<3>, guide: Tensor<3>) -> Tensor<3> {
        let found = self.forward(&self.architecture.view(noisy, sigmas.clone(), guide));
        found.clamp(-LARGEST_NOISE, LARGEST_NOISE) * sigmas
    }
}

impl Level {
    fn forward(&self, input: Tensor<4>) -> Tensor<4> {
        self.blocks
            .iter()
            .fold(input, |x, block| conv3x3(relu(conv3x3(x.clone(), block.first.val())), block.second.val()) + x)
    }
}

fn conv1x1(pictures: Tensor<4>, weights: Tensor<2>) -> Tensor<4> {
    let ([count, height, width, inputs], outputs) = (pictures.dims(), weights.dims()[1]);
    let mixed = pictures.reshape([count, height * width, inputs]).matmul(weights.unsqueeze());
    mixed.reshape([count, height, width, outputs])
}

/// Halves the resolution by moving each 2×2 cell into the channels.
fn pixel_unshuffle(pictures: Tensor<4>) -> Tensor<4> {
    let [count, height, width, channels] = pictures.dims();
    let cells = pictures.reshape([count * height / 2, 2, width / 2, 2 * channels]).swap_dims(1, 2);
    cells.reshape([count, height / 2, width / 2, 4 * channels])
}

/// Undoes [`pixel_unshuffle`].
fn pixel_shuffle(pictures: Tensor<4>) -> Tensor<4> {
    let [count, height, width, channels] = pictures.dims();
    let lines = pictures.reshape([count * height, width, 2, channels / 2]).swap_dims(1, 2);
    lines.reshape([count, 2 * height, 2 * width, channels / 4])
}
