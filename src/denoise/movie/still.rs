//! A scene that stays in place: its mean goes through the network, and its changes through overlapping
//! [blocks](super::block) in which the noise has been made white and even.

use std::f32::consts::PI;

use ndarray::{Array1, Array2, Array3, ArrayViewD, ArrayViewMutD, Axis, Zip, s};
use rayon::prelude::*;

use super::block::{Block, Faint, SIDE};
use super::whitening::{Whitening, plane, step_power};
use crate::denoise::refine::Denoiser;
use crate::error::Result;
use crate::frames::filter::filled;
use crate::frames::{Array, ArrayExt, stats};
use crate::noise::Noise;

/// The blocks along each axis from which the noise's spectrum and the faint changes' are learnt.
const SURVEYED: usize = 7;

/// The fast cosines' power may be this many times the noise's. What is more is detail that moves, and would be lost.
const TOLERATED: f32 = 1.3;

/// A detector's fixed pattern does not average out. So the mean may have up to this many times the noise that is left of
/// the frames', if it shows that much; more may be texture.
const FIXED_PATTERN: f32 = 2.0;

/// What is known of a part of a movie before it is denoised.
pub struct Still {
    /// `[channels, height, width]`: each pixel's mean, and the moments at which it is not missing.
    mean: Array,
    counts: Array,
    /// What the mean shows of noise by itself.
    of_mean: Noise,
    channels: Vec<Channel>,
}

struct Channel {
    whitening: Whitening,
    faint: Faint,
    /// The share of the noise's variance that would be left as error.
    kept: f32,
}

impl Still {
    /// Looks at `frames` `[moments, channels, height, width]`.
    pub fn survey(frames: &ArrayViewD<f32>, noise: &Noise) -> Self {
        let [mut sums, mut counts] = [(); 2].map(|()| Array::zeros(&frames.shape()[1..]));
        // Sums about a first frame stay exact on a large offset.
        let first = filled(frames.index_axis(Axis(0), 0).to_owned(), 2);
        for frame in frames.outer_iter() {
            Zip::from(&mut sums).and(&mut counts).and(&frame).and(&first).for_each(|sum, count, &value, first| {
                *sum += if value.is_nan() { 0.0 } else { value - first };
                *count += f32::from(!value.is_nan());
            });
        }
        let mean = sums / &counts + first;
        let channels = filled(mean.clone(), 2)
            .parts()
            .enumerate()
            .map(|(index, mean)| Channel::survey(frames, index, mean, noise))
            .collect();
        Self { of_mean: Noise::estimate(std::slice::from_ref(&mean)), mean, counts, channels }
    }

    /// Whether even the mean shows nothing but noise.
    pub fn is_featureless(&self) -> bool {
        self.of_mean.featureless
    }

    /// The share of the noise's variance that would be left as error in the changes.
    pub fn kept(&self) -> f32 {
        stats::mean(&self.channels.iter().map(|channel| channel.kept).collect::<Vec<_>>())
    }

    /// Denoises the same `frames` in place.
    pub fn denoise(&self, frames: &mut ArrayViewMutD<f32>, noise: &Noise, denoiser: Denoiser) -> Result<()> {
        let fixed = self.of_mean.finest().sigma * (frames.shape()[0] as f32).sqrt() / noise.finest().sigma;
        let mut share = self.counts.mapv(|count| count.max(1.0).sqrt().recip());
        for (mut share, channel) in share.outer_iter_mut().zip(&self.channels) {
            share *= channel.whitening.correction(noise).max(fixed.min(FIXED_PATTERN));
        }
        let mut mean = self.mean.clone();
        noise
            .outliers_in_mean(&self.mean, frames.shape()[0])
            .into_iter()
            .for_each(|(at, _)| mean.values_mut()[at] = f32::NAN);
        let mean = denoiser.with_levels(&mean, noise, &share)?;
        for (channel, mean) in self.channels.iter().zip(mean.parts()) {
            channel.denoise(frames, &plane(mean), noise, denoiser)?;
        }
        denoiser.context.advance(frames.shape()[0])
    }
}

/// Where the blocks begin along an axis: half a block apart, and the last at its end.
fn corners(length: usize) -> Vec<usize> {
    (0..length - SIDE).step_by(SIDE / 2).chain([length - SIDE]).collect()
}

impl Channel {
    fn survey(frames: &ArrayViewD<f32>, index: usize, mean: Array, noise: &Noise) -> Self {
        let moments = frames.shape()[0];
        let mut whitening = Whitening::new(index, mean, moments, noise);
        let [tops, lefts] = [2, 3].map(|axis| {
            let apart = frames.shape()[axis] / SIDE;
            (0..apart.min(SURVEYED)).map(|i| (2 * i + 1) * apart / (2 * apart.min(SURVEYED)) * SIDE).collect::<Vec<_>>()
        });
        let of_corner = |(&top, &left): (&usize, &usize)| {
            whitening.courses(whitening.changes(frames, top, left..left + SIDE).view(), [top, left], noise).0
        };
        let places: Vec<_> = tops.iter().flat_map(|top| lefts.iter().map(move |left| (top, left))).collect();
        let courses: Vec<Array2<f32>> = places.into_par_iter().map(of_corner).collect();
        let fast = stats::mean(
            &courses.iter().map(|own| step_power(own.slice(s![SIDE * SIDE / 2.., ..]))).collect::<Vec<_>>(),
        );
        let moving = if noise.character.correlated { 0.0 } else { (fast - TOLERATED).max(0.0) };
        whitening.learn_spectrum(&courses, noise.bands(index));

        let wavelets = &whitening.wavelets;
        let blocks: Vec<Block> =
            courses.into_par_iter().map(|courses| Block::new(whitening.whitened(courses).0, wavelets)).collect();
        let powers: Vec<_> = blocks.par_iter().map(|block| block.powers(wavelets)).collect();
        let faint = Faint::new(&powers, wavelets, moments);
        let kept = blocks.iter().zip(&powers).map(|(block, powers)| block.kept(powers, &faint, wavelets));
        Self { kept: stats::mean(&kept.collect::<Vec<_>>()) + moving, whitening, faint }
    }

    /// Works down the frames, a row of blocks at a time, and overwrites what no later row needs.
    fn denoise(
        &self,
        frames: &mut ArrayViewMutD<f32>,
        mean: &Array2<f32>,
        noise: &Noise,
        denoiser: Denoiser,
    ) -> Result<()> {
        let (whitening, moments, (height, width)) = (&self.whitening, frames.shape()[0], mean.dim());
        let bell = Array1::from_shape_fn(SIDE, |i| (PI * (i + 1) as f32 / (SIDE + 1) as f32).sin().powi(2));
        let (tops, lefts) = (corners(height), corners(width));
        let [down, across] = [(&tops, height), (&lefts, width)].map(|(corners, length)| {
            let mut total = Array1::<f32>::zeros(length);
            corners.iter().for_each(|&corner| total.slice_mut(s![corner..corner + SIDE]).scaled_add(1.0, &bell));
            total
        });
        // Rows are kept at their number modulo a block's side.
        let mut sums = Array3::<f32>::zeros([SIDE, width, moments]);
        for (i, &top) in tops.iter().enumerate() {
            let changes = whitening.changes(&frames.view(), top, 0..width);
            let of_block = |&left: &usize| {
                let (courses, in_time) =
                    whitening.courses(changes.slice(s![.., left..left + SIDE, ..]), [top, left], noise);
                let (white, level) = whitening.whitened(courses);
                let clean = Block::new(white, &whitening.wavelets).denoised(&self.faint, &whitening.wavelets);
                whitening.pixels(&clean, &(in_time * level))
            };
            let blocks: Vec<Array3<f32>> = lefts.par_iter().map(of_block).collect();
            sums.outer_iter_mut().enumerate().collect::<Vec<_>>().into_par_iter().for_each(|(slot, mut row)| {
                let y = (slot + SIDE - top % SIDE) % SIDE;
                for (block, left) in blocks.iter().zip(&lefts) {
                    (0..SIDE)
                        .for_each(|x| row.row_mut(left + x).scaled_add(bell[y] * bell[x], &block.slice(s![y, x, ..])));
                }
            });
            let done = top..tops.get(i + 1).copied().unwrap_or(height);
            let mut own = frames.slice_mut(s![.., whitening.index, done.clone(), ..]);
            own.axis_iter_mut(Axis(1)).zip(done.clone()).collect::<Vec<_>>().into_par_iter().for_each(
                |(mut row, y)| {
                    let scale = &whitening.levels.row(y) / &across / down[y];
                    for (line, sums) in row.rows_mut().into_iter().zip(sums.slice(s![y % SIDE, .., ..]).columns()) {
                        Zip::from(line)
                            .and(sums)
                            .and(&scale)
                            .and(mean.row(y))
                            .for_each(|value, sum, scale, mean| *value = mean + sum * scale);
                    }
                },
            );
            done.for_each(|y| sums.index_axis_mut(Axis(0), y % SIDE).fill(0.0));
            denoiser.context.proceed()?;
        }
        Ok(())
    }
}
