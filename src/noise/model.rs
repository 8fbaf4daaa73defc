//! A recording's noise.

use rand::RngExt;
use rand_distr::StandardNormal;

use super::blocks::{Block, blocks, is_featureless, level, mean_of, without_constant};
use super::photons::Photons;
use crate::context::Random;
use crate::error::Result;
use crate::frames::colour::{from_opponent, to_opponent};
use crate::frames::{Array, ArrayExt, Stack};

/// The most samples that are read to measure one frame's noise, and the rows of each strip of them.
const SURVEYED: usize = 1 << 21;
const STRIP: usize = 64;

/// Noise that is independent from sample to sample. Its variance may grow with brightness, and differ
/// between brightness and colour.
#[derive(Clone, Debug)]
pub struct Noise {
    /// The typical standard deviation, in the data's units.
    pub sigma: f32,
    /// Whether nothing but noise could be found, so that any signal was taken for noise too.
    pub featureless: bool,
    photons: Option<Photons>,
    /// Of each plane once stabilised, unless all have `sigma`.
    levels: Option<Vec<f32>>,
}

impl Noise {
    /// Gaussian noise of this standard deviation.
    pub fn white(sigma: f32) -> Self {
        Self { sigma, featureless: false, photons: None, levels: None }
    }

    /// The noise of one frame of a stack of traces or pictures.
    ///
    /// # Errors
    /// If the frame cannot be read.
    pub fn of_frame(stack: &Stack, frame: usize) -> Result<Self> {
        let (extent, whole) = (stack.extent(), stack.size() <= SURVEYED);
        let rows = if whole { extent[0] } else { (STRIP * STRIP * extent[0] / stack.size()).max(STRIP) };
        let strip = |top: usize| {
            let mut region: Vec<_> = extent.iter().map(|&length| 0..length).collect();
            region[0] = top..extent[0].min(top + rows);
            Ok(stack.read_part(frame..frame + 1, &region)?.part(0))
        };
        let tops = (0..extent[0]).step_by(rows * stack.size().div_ceil(SURVEYED));
        Ok(Self::estimate(&tops.map(strip).collect::<Result<Vec<_>>>()?))
    }

    /// The noise in some parts `[channels, ...extent]` of one trace or picture.
    pub fn estimate(parts: &[Array]) -> Self {
        let (channels, share) = (parts[0].shape()[0], parts.len());
        let of_planes = |parts: &[Array], which: std::ops::Range<usize>| {
            let planes = parts.iter().flat_map(|part| which.clone().map(|plane| part.part(plane)));
            without_constant(planes.flat_map(|plane| blocks_of(&plane.values(), plane.shape(), share)).collect())
        };
        let own = of_planes(parts, 0..channels);
        let photons = Photons::fit(&own);
        let brightness = || mean_of(own.iter().copied(), |block| block.mean);
        let sigma = photons.map_or_else(|| level(&own), |photons| photons.level_at(brightness()));
        let mut noise = Self { sigma, featureless: is_featureless(&own), photons, levels: None };
        if photons.is_some() || channels > 1 {
            let even: Vec<Array> = parts.iter().map(|part| noise.stabilise(part.clone())).collect();
            // The fit has made brightness's level 1. Where it is imperfect, the quietest blocks read less.
            let least = |plane: usize| f32::from(photons.is_some() && plane == 0);
            let of_plane = |plane: usize| level(&of_planes(&even, plane..plane + 1)).max(least(plane));
            noise.levels = Some((0..channels).map(of_plane).collect());
        }
        noise
    }

    /// The white noise that best describes the `values` of a recording of this `shape`, for a fit that
    /// weighs all samples alike.
    pub fn estimate_white(values: &[f32], shape: &[usize]) -> Self {
        Self::white(level(&without_constant(blocks_of(values, shape, 1))))
    }

    /// As [`estimate_white`](Self::estimate_white), for a generator's sample. There a constant part is
    /// a background, and shows that there is no noise.
    pub fn of_sample(values: &[f32], shape: &[usize]) -> Self {
        Self::white(level(&blocks_of(values, shape, 1)))
    }

    /// Channels `[channels, ...]` as planes that can be cleaned one by one: in opponent colours, and
    /// with one [`level`](Self::level) of noise at every brightness.
    pub fn stabilise(&self, channels: Array) -> Array {
        to_opponent(match self.photons {
            Some(photons) => channels.mapv_into(|value| photons.stabilise(value)),
            None => channels,
        })
    }

    /// The channels behind planes that were stabilised and then cleaned.
    pub fn unstabilise(&self, planes: Array) -> Array {
        match self.photons {
            Some(photons) => from_opponent(planes).mapv_into(|value| photons.unstabilise(value)),
            None => from_opponent(planes),
        }
    }

    /// The standard deviation in one of the stabilised planes.
    pub fn level(&self, plane: usize) -> f32 {
        self.levels.as_ref().map_or(self.sigma, |levels| levels[plane])
    }

    /// The standard deviation of a sample of this brightness.
    pub fn level_at(&self, value: f32) -> f32 {
        self.photons.map_or(self.sigma, |photons| photons.level_at(value))
    }

    /// The same, or that of the noisiest plane if it is more: cameras smooth colour more than brightness.
    pub fn strongest_at(&self, value: f32) -> f32 {
        let strongest = self.levels.iter().flatten().copied().reduce(f32::max);
        match (self.photons, strongest) {
            (Some(photons), Some(stabilised)) => photons.level_at(value) * stabilised.max(1.0),
            _ => self.level_at(value).max(strongest.unwrap_or(0.0)),
        }
    }

    /// The `clean` values with such noise.
    pub fn draw(&self, mut clean: Array, random: &mut Random) -> Array {
        if self.sigma > 0.0 {
            for value in clean.values_mut() {
                *value += self.level_at(*value) * random.sample::<f32, _>(StandardNormal);
            }
        }
        clean
    }
}

/// The blocks of an array of any rank, whose lines are taken as the rows of one picture.
fn blocks_of(values: &[f32], shape: &[usize], parts: usize) -> Vec<Block> {
    let width = shape[shape.len() - 1];
    blocks(values, [values.len() / width, width], parts)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::testing::noise;
    use crate::context::Context;

    fn scene([height, width]: [usize; 2]) -> Array {
        Array::from_fn(&[1, height, width], |at| {
            1000.0 + 200.0 * (at[2] as f32 / 60.0).sin() + 100.0 * f32::from((at[1] / 40 + at[2] / 50) % 2 == 0)
        })
    }

    #[test]
    fn even_noise_is_measured_past_edges_and_slopes() {
        for (shape, tolerance) in [([300, 400], 0.03), ([28, 28], 0.15), ([1, 9000], 0.06), ([5000, 2], 0.06)] {
            let found = Noise::estimate(&[Noise::white(7.0).draw(scene(shape), &mut Context::default().random(1))]);
            assert!((found.sigma / 7.0 - 1.0).abs() < tolerance && found.photons.is_none(), "{shape:?}: {found:?}");
        }
    }

    #[test]
    fn missing_samples_do_not_move_the_level() {
        let noisy = Noise::white(7.0).draw(scene([300, 400]), &mut Context::default().random(1));
        // About 1%, 16% and 50% are missing.
        for cut in [2.3, 1.0, 0.0] {
            let holed =
                noisy.clone().zip(&noise(noisy.shape(), 2), |value, draw| if draw > cut { f32::NAN } else { value });
            let sigma = Noise::estimate(&[holed]).sigma;
            assert!((sigma / 7.0 - 1.0).abs() < 0.06, "{cut}: {sigma}");
        }
        for axis in [1, 2] {
            let interlaced = Array::from_fn(noisy.shape(), |at| if at[axis] % 2 == 0 { f32::NAN } else { noisy[at] });
            let sigma = Noise::estimate(&[interlaced]).sigma;
            assert!((sigma / 7.0 - 1.0).abs() < 0.06, "every other line: {sigma}");
        }
    }

    #[test]
    fn photon_noise_is_told_from_even_noise_made_even_and_drawn() {
        let (clean, level) = (scene([300, 400]), |clean: f32| (2.0 * (clean - 750.0)).sqrt());
        let found =
            Noise::estimate(&[clean.clone().zip(&noise(clean.shape(), 1), |clean, draw| clean + level(clean) * draw)]);
        let again = Noise::estimate(&[found.draw(clean, &mut Context::default().random(2))]);
        for (noise, value) in
            [&found, &again].into_iter().flat_map(|noise| [900.0, 1100.0, 1300.0].map(|at| (noise, at)))
        {
            assert!((noise.level_at(value) / level(value) - 1.0).abs() < 0.06, "{noise:?}");
        }
        let photons = found.photons.unwrap();
        for value in [700.0, 900.0] {
            assert!((photons.unstabilise(photons.stabilise(value)) - value - photons.gain() / 4.0).abs() < 1e-2);
        }
    }
}
