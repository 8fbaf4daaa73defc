//! Measuring noise in data that was never seen clean.
//!
//! In the cosine transform of a small block, white noise is spread evenly and independently over
//! all coefficients, while signal keeps to the slow ones. So blocks can be chosen for having quiet
//! slow coefficients without biasing the fast ones, which then hold noise alone.

use std::f32::consts::PI;

use crate::frames::{Array, stats};

/// The most blocks taken from one picture; they give the level to about half a percent.
const MOST_BLOCKS: usize = 12_000;

/// The share of blocks taken to be free of signal however busy the picture is.
const QUIETEST: f32 = 0.05;

/// Noise is taken to grow with brightness if its variance changes by more than this factor over
/// the picture. Texture alone moved it by less on photographs with even noise.
const UNEVEN: f64 = 1.6;

/// One block's size and brightness, and the mean square of its slow and of its fast coefficients.
#[derive(Clone, Copy)]
pub struct Block {
    area: f32,
    mean: f32,
    slow: f32,
    fast: f32,
}

/// Blocks from all over a picture `[height, width]`; at most about `MOST_BLOCKS / parts` of them.
pub fn blocks(picture: &[f32], [height, width]: [usize; 2], parts: usize) -> Vec<Block> {
    let side = if height.min(width) < 4 || height.min(width) >= 64 { 8 } else { 4 };
    let (rows, columns) = (if height < side { 1 } else { side }, if width < side { 1 } else { side });
    if rows * columns == 1 {
        return Vec::new();
    }
    let spread = (height * width * parts / MOST_BLOCKS).max(1);
    let stride = (side / 2).max(if rows == columns { spread.isqrt() } else { spread / height.min(width) });
    let corners = |length: usize, side: usize| (0..=length - side).step_by(if side == 1 { 1 } else { stride });
    let (down, across) = (cosines(rows), cosines(columns));
    let cutoff = if rows == columns { side - usize::from(side == 4) } else { side / 2 };
    let measure = |(top, left): (usize, usize)| {
        // Taking out one of its values keeps a block exact on a large offset.
        let base = picture[top * width + left];
        let mut coefficients = [[0.0; 8]; 8];
        for y in 0..rows {
            let mut line = [0.0; 8];
            for (value, wave) in picture[(top + y) * width + left..][..columns].iter().zip(&across) {
                line.iter_mut().zip(wave).for_each(|(sum, weight)| *sum += (value - base) * weight);
            }
            for (row, weight) in coefficients.iter_mut().zip(down[y]).take(rows) {
                row.iter_mut().zip(line).for_each(|(sum, value)| *sum += value * weight);
            }
        }
        let (mut energy, mut count) = ([0.0; 2], [0.0; 2]);
        for (u, v) in (0..rows).flat_map(|u| (usize::from(u == 0)..columns).map(move |v| (u, v))) {
            energy[usize::from(u + v >= cutoff)] += coefficients[u][v].powi(2);
            count[usize::from(u + v >= cutoff)] += 1.0;
        }
        let mean = base + coefficients[0][0] / ((rows * columns) as f32).sqrt();
        Block { area: (rows * columns) as f32, mean, slow: energy[0] / count[0], fast: energy[1] / count[1] }
    };
    corners(height, rows).flat_map(|top| corners(width, columns).map(move |left| (top, left))).map(measure).collect()
}

/// The orthonormal cosine basis of this length, by position and then frequency.
fn cosines(length: usize) -> [[f32; 8]; 8] {
    let n = length as f32;
    let wave = |i: usize, k: usize| (PI * (i as f32 + 0.5) * k as f32 / n).cos() * ((1 + k.min(1)) as f32 / n).sqrt();
    std::array::from_fn(|i| std::array::from_fn(|k| wave(i, k)))
}

/// The noise's standard deviation, or 0 with no blocks to tell.
pub fn level(blocks: &[Block]) -> f32 {
    let limit =
        stats::quantile(blocks.iter().map(|block| block.slow), QUIETEST.max(12.0 / blocks.len() as f32).min(0.5));
    let variance = |limit: f32| {
        stats::mean(&blocks.iter().filter(|block| block.slow <= limit).map(|block| block.fast).collect::<Vec<_>>())
    };
    // Every block that is no busier than noise has a say in the end.
    variance(limit.max(1.1 * variance(limit.max(variance(limit))))).sqrt()
}

/// Whether the blocks' brightness varies no more than white noise alone would make it.
pub fn is_featureless(blocks: &[Block]) -> bool {
    let [means, fast]: [Vec<f32>; 2] =
        [|block: &Block| block.mean, |block: &Block| block.fast].map(|of| blocks.iter().map(of).collect());
    blocks.len() >= 200 && stats::deviation(&means).powi(2) * blocks[0].area < 1.3 * stats::mean(&fast)
}

/// Leaves out constant blocks, which in a picture are saturated or padded, not free of noise;
/// unless they are most of it, as in a drawing.
pub fn without_constant(blocks: Vec<Block>) -> Vec<Block> {
    let varying: Vec<Block> = blocks.iter().copied().filter(|block| block.fast > 0.0).collect();
    let noisy = level(&varying).powi(2) > 0.25 * stats::quantile(varying.iter().map(|block| block.slow), QUIETEST);
    if noisy || 2 * varying.len() > blocks.len() { varying } else { blocks }
}

/// The noise level of one sample, whose last two axes are taken as a picture.
pub fn of_sample(sample: &[f32], shape: &[usize]) -> f32 {
    let shape = if shape.len() >= 3 && shape[shape.len() - 1] <= 4 {
        // Colours last: each is measured as a picture of its own, one below the other.
        let planes = Array::new(shape, sample.to_vec()).moved(shape.len() - 1, 0);
        return of_sample(&planes.values, &[sample.len() / shape[shape.len() - 2], shape[shape.len() - 2]]);
    } else {
        [sample.len() / shape[shape.len() - 1], shape[shape.len() - 1]]
    };
    level(&blocks(sample, shape, 1))
}

/// Photon noise: a variance of `gain · (value − zero)`.
#[derive(Clone, Copy, Debug)]
pub struct Photons {
    gain: f32,
    zero: f32,
    /// The level of noise that the darkest values are taken to have.
    least: f32,
}

impl Photons {
    /// `None` if the noise does not clearly grow with brightness.
    pub fn fit(blocks: &[Block]) -> Option<Self> {
        const BINS: usize = 8;
        let mut blocks = blocks.to_vec();
        blocks.sort_by(|a, b| a.mean.total_cmp(&b.mean));
        let bins = blocks.chunks_exact(Some(blocks.len() / BINS).filter(|&size| size >= 40)?);
        let points: Vec<_> = bins
            .map(|bin| {
                let variance = f64::from(level(bin)).powi(2);
                (f64::from(bin[bin.len() / 2].mean), variance, variance.max(f64::MIN_POSITIVE.sqrt()).powi(-2))
            })
            .collect();
        let (intercept, gain) = stats::fit_line(&points);
        let [dark, bright] = [0, points.len() - 1].map(|bin| intercept + gain * points[bin].0);
        let (gain, zero, least) = (gain as f32, (-intercept / gain) as f32, (0.5 * dark).sqrt() as f32);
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
    pub fn restore(self, stabilised: f32) -> f32 {
        let root = stabilised * self.gain / 2.0;
        let variance = if root > self.least { root * root } else { (2.0 * root - self.least) * self.least };
        self.zero + variance / self.gain + self.gain / 4.0
    }

    /// The noise level at this brightness.
    pub fn level_at(self, value: f32) -> f32 {
        (self.gain * (value - self.zero)).max(self.least.powi(2)).sqrt()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::testing::noise;

    fn scene(shape: [usize; 2], level: impl Fn(f32) -> f32) -> Vec<Block> {
        let grain = noise(&shape, 1);
        let picture = Array::from_fn(&shape, |at| {
            let clean =
                1000.0 + 200.0 * (at[1] as f32 / 60.0).sin() + 100.0 * f32::from((at[0] / 40 + at[1] / 50) % 2 == 0);
            clean + level(clean) * grain.at(at)
        });
        blocks(&picture.values, shape, 1)
    }

    #[test]
    fn even_noise_is_measured_past_edges_and_slopes() {
        for (shape, tolerance) in [([300, 400], 0.03), ([28, 28], 0.15), ([1, 9000], 0.06), ([5000, 2], 0.06)] {
            let blocks = scene(shape, |_| 7.0);
            assert!((level(&blocks) / 7.0 - 1.0).abs() < tolerance, "{shape:?}: {}", level(&blocks));
            assert!(Photons::fit(&blocks).is_none(), "{shape:?}");
        }
    }

    #[test]
    fn photon_noise_is_told_from_even_noise_and_made_even() {
        let photons = Photons::fit(&scene([300, 400], |clean| (2.0 * (clean - 750.0)).sqrt())).unwrap();
        for value in [900.0f32, 1100.0, 1300.0] {
            assert!((photons.level_at(value) / (2.0 * (value - 750.0)).sqrt() - 1.0).abs() < 0.06, "{photons:?}");
        }
        for value in [700.0, 900.0] {
            assert!((photons.restore(photons.stabilise(value)) - value - photons.gain / 4.0).abs() < 1e-2);
        }
    }
}
