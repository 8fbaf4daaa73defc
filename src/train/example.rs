//! What a refiner of pictures is shown, and what it is held to.

use super::exposure::Exposure;
use crate::frames::colour::to_opponent;
use crate::frames::{Array, ArrayExt, stats};
use crate::noise::NoiseMap;

/// An exposure in units of its typical noise level, and what the network should say of it.
pub struct Example {
    pub noisy: Array,
    pub shown: NoiseMap,
    /// `[height, width, planes]`, in opponent colours.
    pub noise: Array,
    pub weights: Array,
}

impl Example {
    /// For a network of this many `planes`. Only pixels that were `seen` count.
    pub fn new(Exposure { clean, noisy, shown }: Exposure, seen: &Array, planes: usize) -> Self {
        let (unit, channels) = (stats::rms(&shown.levels.values()).max(f32::MIN_POSITIVE), noisy.shape()[0]);
        let shown = NoiseMap { levels: shown.levels / unit, ..shown };
        let mut noise = to_opponent((&noisy - clean) / unit);
        // The network cannot see an offset.
        for mut plane in noise.outer_iter_mut() {
            plane -= plane.mean().unwrap_or(0.0);
        }
        // Dark parts count for more than their small noise would make them.
        let share = (channels.min(planes) * seen.len()) as f32;
        let weights = shown.mean_level().zip(seen, |level, seen| seen * 2.0 / (1.0 + level * level) / share);
        let shape = [&[planes], seen.shape()].concat();
        let kept = |all: Array| all.parts_in(&(0..channels.min(planes))).padded(&shape).moved(0, 2);
        Self { noisy: noisy / unit, shown, noise: kept(noise), weights: kept(Array::stack(&vec![weights; channels])) }
    }
}
