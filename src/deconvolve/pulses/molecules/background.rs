//! What lies under the molecules, in photons: a scene that may fade or flicker, and a smooth glow of each frame's own.

use rayon::prelude::*;

use super::spline::Spline;
use crate::compute::vectorised;
use crate::deconvolve::pulses::scene::{FEWEST_FRAMES, over_time};
use crate::frames::filter::{box_mean, dilated, filled, opened};
use crate::frames::stats::{self, Point};
use crate::frames::{Array, ArrayExt};

/// The glow's knots are this many of the PSF's deviations apart. A plateau of the second radius is no molecule.
const SPACING: f32 = 10.0;
const PLATEAU: f32 = 3.5;

/// A sample counts half if it is this many noise levels above what is expected. That takes 0.03 of a level off pure noise.
const LIT: f32 = 2.5;

/// No pixel is expected to have fewer photons; its noise would be zero.
pub const DARKEST: f32 = 0.1;

/// The most that a frame's scene is first taken to be over the mean one; and the lower quartile of noise, in its levels.
const BRIGHTEST: f32 = 10.0;
const QUARTILE: f32 = -0.67;

/// The fit ends after so many steps, or after one of less than this share of the noise.
const STEPS: usize = 6;
const SETTLED: f32 = 0.15;

pub struct Background {
    pub spline: Spline,
    pub scene: Array,
    /// What the spline cannot follow of it.
    texture: Array,
}

/// The `counts` less what is `expected`, and the weight of each: low where unexplained light falls, and 0 where it is missing.
fn weighed(counts: &Array, expected: &Array) -> [Array; 2] {
    let (mut residual, mut weights) = (counts - expected, expected.clone());
    let pairs = residual.values_mut().iter_mut().zip(weights.values_mut());
    vectorised(
        #[inline(always)]
        || {
            for (residual, weight) in pairs {
                let (variance, missing) = (weight.max(DARKEST), residual.is_nan());
                // The one photon more allows for the long tail of few.
                let lit = (residual.max(0.0).powi(2) / (LIT * LIT * (variance + 1.0))).min(1e4);
                *weight = if missing { 0.0 } else { (variance * (1.0 + lit * lit * lit)).recip() };
                *residual = if missing { 0.0 } else { *residual };
            }
        },
    );
    [residual, weights]
}

impl Background {
    /// Of some `frames` of counts, whose PSF has these `widths` along their axes.
    pub fn new(frames: &[Array], widths: &[f32]) -> Self {
        let rank = widths.len();
        let spline = Spline::new(frames[0].shape(), widths.iter().map(|width| SPACING * width.max(1.0)));
        let with = |scene: Array| Self::of_scene(scene, spline.clone());
        if frames.len() < FEWEST_FRAMES {
            // A molecule may shine in all of so few frames, so only what is wider than one is the scene.
            let radius = (PLATEAU * stats::extremes(widths).1).ceil() as usize;
            let smooth: Vec<Array> =
                frames.iter().map(|frame| box_mean(&filled(frame.clone(), rank), rank, 1)).collect();
            // The opening cuts the corners off a bright cell, which then grow back.
            let darkest = over_time(&smooth, 0.0);
            return with(
                (0..radius)
                    .fold(opened(&darkest, rank, radius), |scene, _| dilated(scene, rank, 1).zip(&darkest, f32::min)),
            );
        }
        // From each pixel's lower quartile to the mean of the frames in which it is dark.
        (0..2).fold(with(over_time(frames, 0.25)), |background, _| {
            let sums = |frames: &[Array]| {
                frames.iter().fold(
                    [(); 3].map(|()| Array::zeros(background.scene.shape())),
                    |[fits, sums, masses], frame| {
                        let fitted = background.under(frame);
                        let [residual, weights] = weighed(frame, &fitted);
                        [fits + fitted, sums + residual * &weights, masses + weights]
                    },
                )
            };
            let parts: Vec<[Array; 3]> = frames.par_chunks(frames.len().div_ceil(4)).map(sums).collect();
            let [fits, sums, masses] =
                parts.into_iter().reduce(|[a, b, c], [d, e, f]| [a + d, b + e, c + f]).expect("there are frames");
            with(fits / frames.len() as f32 + sums.zip(&masses, |sum, mass| sum / mass.max(f32::MIN_POSITIVE)))
        })
    }

    fn of_scene(scene: Array, spline: Spline) -> Self {
        Self { texture: &scene - spline.mean(&scene, &Array::ones(scene.shape())), spline, scene }
    }

    /// The same, with each count converted to another camera's.
    pub fn mapped(self, convert: impl Fn(f32) -> f32) -> Self {
        Self::of_scene(self.scene.mapv_into(convert), self.spline)
    }

    /// The change of glow and scene that best explains a `residual`.
    fn step(&self, [residual, weights]: [Array; 2]) -> Array {
        let (glow, weighted) = (self.spline.mean(&residual, &weights), weights * &self.texture);
        let gain = (&weighted * (residual - &glow)).sum() / ((weighted * &self.texture).sum() + 1.0);
        glow.zip(&self.texture, |glow, texture| glow + gain * texture)
    }

    /// The background of one frame whose molecules are not known yet.
    pub fn under(&self, counts: &Array) -> Array {
        // The whole scene may be far brighter or fainter in this frame.
        let (values, scene) = (counts.values(), self.scene.values());
        let pairs = || {
            values.iter().zip(scene.iter()).step_by(values.len() / 1500 * 2 + 1).filter(|(count, _)| !count.is_nan())
        };
        let points: Vec<Point> = pairs().map(|(&y, &x)| Point { x: x.into(), y: y.into(), weight: 1.0 }).collect();
        let gain = (stats::fit_line(&points).1 as f32).clamp(0.0, BRIGHTEST);
        let offset = stats::quantile(
            pairs().map(|(count, scene)| count - gain * scene - QUARTILE * count.max(0.0).sqrt()),
            0.25,
        );
        let mut fitted = self.scene.mapv(|scene| (gain * scene + offset).max(DARKEST));
        for _ in 0..STEPS {
            let step = self.step(weighed(counts, &fitted));
            fitted = fitted.zip(&step, |fitted, step| (fitted + step).max(DARKEST));
            if step.pow2().sum() < SETTLED * SETTLED * fitted.sum() {
                break;
            }
        }
        fitted
    }

    /// A better one than `fitted`, given the molecules' `light`. Where that falls they would make up for any error, so the
    /// places between them count most.
    pub fn between(&self, counts: &Array, fitted: &Array, light: &Array) -> Array {
        let [residual, weights] = weighed(counts, &(fitted + light));
        let dark = (light.pow2() / fitted).mapv_into(|lit| (1.0 + lit).recip());
        self.step([residual, weights * dark]).zip(fitted, |step, fitted| (fitted + step).max(DARKEST))
    }
}
