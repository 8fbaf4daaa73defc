//! A U-Net without biases that finds the noise in a picture.

use std::collections::HashMap;
use std::sync::Arc;

use burn::module::{Module, Param, ParamId};
use burn::tensor::Tensor;
use serde::{Deserialize, Serialize};

use crate::compute::{Filters, Then, conv3x3, in_bands, swapped};

/// A U-Net's shape.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Architecture {
    /// Whether it is also shown a generator's fit.
    pub guided: bool,
    /// Whether it sees three colours together, and is shown the noise's grain. Format 1 has no such network.
    #[serde(default)]
    pub colours: bool,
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

/// Pictures as the network sees them; `view.rs` makes them.
#[derive(Clone)]
pub struct Features {
    /// `[count, rows, columns, features]` of cells of 2×2 pixels, padded with zeros to whole cells of the
    /// coarsest level.
    pub cells: Tensor<4>,
    /// The pictures' own height and width.
    pub extent: [usize; 2],
}

impl Architecture {
    /// The values that it is shown for each 2×2 pixels.
    pub fn features(&self) -> usize {
        match (self.guided, self.colours) {
            (true, _) => 16,
            (_, true) => 32,
            _ => 8,
        }
    }

    /// The planes in which it finds noise.
    pub fn planes(&self) -> usize {
        if self.colours { 3 } else { 1 }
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
        let inputs = |level: usize| if level == 0 { 9 * self.features() } else { 4 * widths[level - 1] };
        let down = (0..depth).map(|i| level(i, [inputs(i), widths[i]], false)).collect::<Result<_, E>>()?;
        let up = (1..depth).rev().map(|i| level(i - 1, [widths[i], inputs(i)], true)).collect::<Result<_, E>>()?;
        Ok(UNet { down, up, head: weight([widths[0], 4 * self.planes()], true)?, architecture: self })
    }
}

/// Applies some 3×3 filters.
type Convolve<'a> = &'a dyn Fn(Tensor<4>, &Param<Tensor<2>>, Then) -> Tensor<4>;

/// A trained network, which is only applied and so keeps its filters ready. Its clones share them.
#[derive(Clone, Debug)]
pub struct Frozen {
    network: UNet,
    filters: Arc<HashMap<ParamId, Filters>>,
}

impl Frozen {
    /// Of these weights.
    pub fn new(network: UNet) -> Self {
        let blocks = network.down.iter().chain(&network.up).flat_map(|level| &level.blocks);
        let all = blocks.flat_map(|block| [&block.first, &block.second]).chain([&network.down[0].entry]);
        let filters = Arc::new(all.map(|weights| (weights.id, Filters::new(weights.val()))).collect());
        Self { network, filters }
    }

    /// Makes its filters ready now, which a job can do beside other work.
    pub(crate) fn prepare(&self) {
        self.filters.values().for_each(Filters::prepare);
    }

    /// Its weights.
    pub fn network(&self) -> &UNet {
        &self.network
    }

    pub(crate) fn architecture(&self) -> &Architecture {
        &self.network.architecture
    }

    /// As [`UNet::forward`].
    pub(crate) fn forward(&self, features: &Features) -> Tensor<4> {
        self.network.through(features, &|x, weights, then| self.filters[&weights.id].apply(x, then))
    }
}

impl UNet {
    /// The noise `[count, height, width, planes]` in the pictures. With no biases, it scales as the features do.
    pub(crate) fn forward(&self, features: &Features) -> Tensor<4> {
        self.through(features, &|x, weights, then| then.after(conv3x3(x, weights.val())))
    }

    fn through(&self, features: &Features, conv: Convolve) -> Tensor<4> {
        let (top, mut skips) = (&self.down[0], Vec::new());
        let mut x = top.forward(conv(features.cells.clone(), &top.entry, Then::Nothing), conv);
        for level in &self.down[1..] {
            let ([count, height, width, _], entry) = (x.dims(), level.entry.val());
            skips.push(x.clone());
            let shape = [count, height / 2, width / 2, entry.dims()[1]];
            x = level.forward(in_bands(x, shape, None, |x| conv1x1(pixel_unshuffle(x), entry.clone())), conv);
        }
        for (level, skip) in self.up.iter().zip(skips.into_iter().rev()) {
            x = level.forward(enlarged(x, &level.entry, Some(skip)), conv);
        }
        let [height, width] = features.extent;
        enlarged(x, &self.head, None).narrow(1, 0, height).narrow(2, 0, width)
    }
}

/// Doubles the resolution by mixing each pixel's channels into four pixels, and adds what `skips` the coarser levels.
fn enlarged(pictures: Tensor<4>, weights: &Param<Tensor<2>>, skips: Option<Tensor<4>>) -> Tensor<4> {
    let ([count, height, width, _], weights) = (pictures.dims(), weights.val());
    let shape = [count, 2 * height, 2 * width, weights.dims()[1] / 4];
    in_bands(pictures, shape, skips, |x| pixel_shuffle(conv1x1(x, weights.clone())))
}

impl Level {
    fn forward(&self, input: Tensor<4>, conv: Convolve) -> Tensor<4> {
        self.blocks
            .iter()
            .fold(input, |x, block| conv(conv(x.clone(), &block.first, Then::Relu), &block.second, Then::Add(x)))
    }
}

fn conv1x1(pictures: Tensor<4>, weights: Tensor<2>) -> Tensor<4> {
    let ([count, height, width, inputs], outputs) = (pictures.dims(), weights.dims()[1]);
    let mixed = pictures.reshape([count, height * width, inputs]).matmul(weights.unsqueeze());
    mixed.reshape([count, height, width, outputs])
}

/// Halves the resolution by moving each 2×2 cell into the channels.
pub fn pixel_unshuffle(pictures: Tensor<4>) -> Tensor<4> {
    let [count, height, width, channels] = pictures.dims();
    let cells = swapped(pictures.reshape([count * height / 2, 2, width / 2, 2 * channels]));
    cells.reshape([count, height / 2, width / 2, 4 * channels])
}

/// Undoes [`pixel_unshuffle`].
fn pixel_shuffle(pictures: Tensor<4>) -> Tensor<4> {
    let [count, height, width, channels] = pictures.dims();
    let lines = swapped(pictures.reshape([count * height, width, 2, channels / 2]));
    lines.reshape([count, 2 * height, 2 * width, channels / 4])
}
