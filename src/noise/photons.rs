//! Noise whose variance grows with brightness.

use super::blocks::{Block, level, mean_of, quiet};
use crate::frames::stats::{Point, fit_line};

/// Noise is taken to grow with brightness if its variance changes by more than this factor over
/// the picture. Texture alone moved it by less on photographs with even noise.
const UNEVEN: f64 = 1.6;

/// The level is measured at this many brightnesses.
const BINS: usize = 8;

/// The fewest blocks in a bin: the quiet ones among them then give its level to a twentieth.
const FEWEST_BLOCKS: usize = 40;

/// Photon noise: a variance of `gain · (value − zero)`.
#[derive(Clone, Copy, Debug)]
pub struct Photons {
    gain: f32,
    zero: f32,
    /// The level of noise that the darkest values are taken to have: that of half the darkest bin's variance.
    least: f32,
}

impl Photons {
    /// `None` if the noise does not clearly grow with brightness.
    pub fn fit(blocks: &[Block]) -> Option<Self> {
        let mut blocks = blocks.to_vec();
        blocks.sort_by(|a, b| a.mean.total_cmp(&b.mean));
        let point = |bin: &[Block]| {
            let variance = f64::from(level(bin)).powi(2);
            let weight = variance.max(f64::MIN_POSITIVE.sqrt()).powi(-2);
            Point { x: f64::from(mean_of(quiet(bin), |block| block.mean)), y: variance, weight }
        };
        let bins = blocks.chunks_exact(Some(blocks.len() / BINS).filter(|&size| size >= FEWEST_BLOCKS)?);
        let points: Vec<Point> = bins.map(point).collect();
        let (intercept, gain) = fit_line(&points);
        let [dark, bright] = [0, points.len() - 1].map(|bin| intercept + gain * points[bin].x);
        // The darkest bin's own variance is better known than the line is there, which may even be below zero.
        let dark = dark.max(points[0].y);
        let (gain, zero, least) = (gain as f32, (-intercept / gain) as f32, (dark / 2.0).sqrt() as f32);
        (dark > 0.0 && bright > UNEVEN * dark).then_some(Self { gain, zero, least })
    }

    /// Anscombe's transform, after which the noise has level 1 at every brightness. Below the
    /// darkest part of the picture it goes on as a straight line.
    pub fn stabilise(self, value: f32) -> f32 {
        let variance = self.gain * (value - self.zero);
        let root =
            if variance > self.least.powi(2) { variance.sqrt() } else { (variance / self.least + self.least) / 2.0 };
        2.0 * root / self.gain
    }

    /// The mean brightness whose noisy values, stabilised, have this mean.
    pub fn unstabilise(self, stabilised: f32) -> f32 {
        let root = stabilised * self.gain / 2.0;
        let variance = if root > self.least { root * root } else { (2.0 * root - self.least) * self.least };
        self.zero + variance / self.gain + self.gain / 4.0
    }

    /// The noise level at this brightness.
    pub fn level_at(self, value: f32) -> f32 {
        (self.gain * (value - self.zero)).max(self.least.powi(2)).sqrt()
    }

    #[cfg(test)]
    pub fn gain(self) -> f32 {
        self.gain
    }
}
