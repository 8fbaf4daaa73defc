//! A U-Net as the prior of traces and pictures of any size.

use burn::tensor::Tensor;

use super::proximal::Prior;
use super::unet::UNet;
use crate::compute::{array, tensor};
use crate::error::Result;
use crate::frames::filter::box_mean;
use crate::frames::{Array, ArrayExt};

/// The radius of the two box blurs that find a picture's local brightness. It is wide enough to
/// leave the network the slow part of the noise as well. Checkpoints were trained with it.
const BRIGHTNESS_RADIUS: usize = 8;

/// A network that is not guided by a generator, on planes of one extent.
pub struct Refiner<'a> {
    pub network: &'a UNet,
    /// Of one axis or two.
    pub extent: &'a [usize],
    /// The ways in which a plane is turned before the network sees it. It errs a little differently on
    /// each, so their mean is better: by 0.07 dB for two. Bit 0 transposes, and bit 1 reverses.
    pub turns: &'a [usize],
}

impl Refiner<'_> {
    /// The context that a sample needs: what lies further away moves it by under 1% of the noise level.
    pub const CONTEXT: usize = 48;

    /// About how many values the layers hold at once for each sample.
    pub const HELD: usize = 48;

    /// The longest side of the planes of this `rank` that it should be given, context aside: one layer of a
    /// picture of 768×768 takes 30 MB, and a trace is padded to a cell's height.
    pub fn longest(network: &UNet, rank: usize) -> usize {
        const SIDE: usize = 768;
        if rank == 1 { SIDE * SIDE / network.architecture.cell() } else { SIDE }
    }
}

impl Prior for Refiner<'_> {
    fn step(&self, noisy: Tensor<2>, level: f32) -> Result<Tensor<2>> {
        let ([count, size], width, device) = (noisy.dims(), self.extent[self.extent.len() - 1], noisy.device());
        let (planes, sigma) =
            (noisy.clone().reshape([count, size / width, width]), Tensor::full([1; 3], level, &device));
        let guide = tensor(brightness(&array(planes.clone())).into_values(), planes.dims(), &device);
        let found = self.turns.iter().map(|turn| {
            // Each of these is its own inverse, and they commute.
            let turned = |planes: Tensor<3>| {
                let planes = if turn & 2 == 0 { planes } else { planes.flip([1, 2]) };
                if turn & 1 == 0 { planes } else { planes.transpose() }
            };
            turned(self.network.noise(turned(planes.clone()), sigma.clone(), turned(guide.clone())))
        });
        let noise = found.reduce(|a, b| a + b).expect("there is a turn") / self.turns.len() as f32;
        Ok(noisy - noise.reshape([count, size]))
    }
}

/// The local brightness of pictures `[count, height, width]`.
pub fn brightness(pictures: &Array) -> Array {
    box_mean(&box_mean(pictures, 2, BRIGHTNESS_RADIUS), 2, BRIGHTNESS_RADIUS)
}
