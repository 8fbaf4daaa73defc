//! A U-Net as the prior of traces and pictures of any size, and as the refiner of a generator's samples.

use burn::tensor::{Device, Tensor};
use ndarray::Axis;

use super::proximal::Prior;
use super::unet::Frozen;
use super::view;
use crate::compute::{array, rows};
use crate::error::Result;
use crate::frames::colour::{from_opponent, to_opponent};
use crate::frames::{Array, ArrayExt};
use crate::noise::NoiseMap;

/// Gaussian noise passes this many of its levels once in two million samples. So no more is taken from a
/// generator's sample, whatever the network says of one unlike any that it knows.
const LARGEST_GAUSSIAN: f32 = 5.0;

/// The same for a picture, where a photomultiplier's tallest pulses stand twice as high.
const LARGEST_NOISE: f32 = 10.0;

/// A network that is not guided by a generator, on traces or pictures of one extent.
pub struct Refiner<'a> {
    pub network: &'a Frozen,
    /// Of one axis or two.
    pub extent: &'a [usize],
    /// The ways in which a picture is turned before the network sees it. It errs a little differently on
    /// each, so their mean is better. Bit 0 transposes, and bit 1 reverses.
    pub turns: &'a [usize],
}

impl Refiner<'_> {
    /// The context that a sample needs: what lies further away moves it by under 1% of the noise level.
    pub const CONTEXT: usize = 48;

    /// About how many values the layers hold at once for each sample.
    pub const HELD: usize = 48;

    /// The longest side of the planes of this `rank` that it should be given, context aside: one layer of a
    /// picture of 768×768 takes 30 MB, and a trace is padded to a cell's height.
    pub fn longest(network: &Frozen, rank: usize) -> usize {
        const SIDE: usize = 768;
        if rank == 1 { SIDE * SIDE / network.architecture().cell() } else { SIDE }
    }

    /// The channels `[channels, ...extent]` without their `noise`. Three are taken for colours.
    pub fn denoise(&self, noisy: &Array, noise: &NoiseMap, device: &Device) -> Array {
        let width = self.extent[self.extent.len() - 1];
        let shape = [noisy.shape()[0], self.extent.iter().product::<usize>() / width, width];
        let picture = noisy.clone().reshaped(&shape);
        let noise = &NoiseMap { levels: noise.levels.clone().reshaped(&shape), grain: noise.grain };
        let one_by_one = |planes: &Array, noise: &dyn Fn(usize) -> NoiseMap| {
            let each = (0..shape[0]).map(|i| self.noise(&planes.parts_in(&(i..i + 1)), &noise(i), device));
            Array::stack(&each.collect::<Vec<_>>()).reshaped(&shape)
        };
        let found = match (shape[0], self.network.architecture().colours) {
            (1 | 3, true) => self.noise(&picture, noise, device),
            (1 | 3, false) => from_opponent(one_by_one(&to_opponent(picture), &|plane| noise.as_white(plane))),
            _ => one_by_one(&picture, &|channel| noise.channel(channel)),
        };
        let limited =
            found.zip(&noise.levels, |found, level| found.max(-LARGEST_NOISE * level).min(LARGEST_NOISE * level));
        limited.reshaped(noisy.shape()).zip(noisy, |found, value| value - found)
    }

    /// The noise that the network finds in one picture `[1 or 3, height, width]`.
    fn noise(&self, noisy: &Array, noise: &NoiseMap, device: &Device) -> Array {
        let found = self.turns.iter().map(|turn| {
            // Each of these is its own inverse, and they commute.
            let turned = |mut planes: Array| {
                if turn & 2 != 0 {
                    let size = planes.len() / planes.shape()[0];
                    planes.values_mut().chunks_mut(size).for_each(<[f32]>::reverse);
                }
                if turn & 1 == 0 { planes } else { planes.moved(2, 1) }
            };
            let noise = NoiseMap { levels: turned(noise.levels.clone()), grain: noise.grain };
            let features = view::pictures(self.network.architecture(), &[(&turned(noisy.clone()), &noise)], device);
            let planes = array(self.network.forward(&features)).index_axis_move(Axis(0), 0).moved(2, 0);
            turned(planes.parts_in(&(0..noisy.shape()[0])))
        });
        from_opponent(found.reduce(|a, b| a + b).expect("there is a turn") / self.turns.len() as f32)
    }
}

impl Prior for Refiner<'_> {
    fn step(&self, noisy: Tensor<2>, level: f32) -> Result<Tensor<2>> {
        let (device, noisy) = (noisy.device(), array(noisy));
        Ok(rows(self.denoise(&noisy, &NoiseMap::white(level, noisy.shape()), &device), &device))
    }
}

/// A generator's `noisy` samples `[count, height, width]` without their noise; see [`view::guided`].
pub fn refined(network: &Frozen, noisy: Tensor<3>, sigmas: Tensor<3>, fit: Tensor<3>) -> Tensor<3> {
    let found = network.forward(&view::guided(network.architecture(), noisy.clone(), sigmas.clone(), fit));
    noisy - found.squeeze_dim::<3>(3).clamp(-LARGEST_GAUSSIAN, LARGEST_GAUSSIAN) * sigmas
}
