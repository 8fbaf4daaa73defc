//! Denoising pictures of any size with a refiner, a band of rows at a time.

use std::ops::Range;

use burn::tensor::Tensor;

use super::noise::{self, Photons};
use crate::Context;
use crate::compute::{map_parts, ranges, stream, tensor, values};
use crate::error::Result;
use crate::frames::{Array, OPPONENT_COLOURS, Sink, Source, stats};
use crate::prior::{Refiner, brightness};

/// The most pixels along a tile's side, margins aside. A layer of such a tile takes 30 MB.
const TILE: usize = 768;

/// Context around a tile. What lies further away moves a pixel by under 1% of the noise level.
const MARGIN: usize = 48;

/// The most pixels that are read to measure a picture's noise.
const SURVEYED: usize = 1 << 21;

/// A source read as `[count, height, width, channels]`.
pub struct Pictures<'a> {
    source: &'a dyn Source,
    pub count: usize,
    pub height: usize,
    pub width: usize,
    pub channels: usize,
    /// The channels that are not alpha.
    pub colours: usize,
}

/// One picture's noise.
pub struct Noise {
    photons: Option<Photons>,
    /// The level in each of [`Pictures::planes`].
    levels: Vec<f32>,
    /// The typical level in the picture's own units.
    pub sigma: f32,
    /// Whether nothing but noise could be found, so that any signal is taken for noise too.
    pub featureless: bool,
}

impl<'a> Pictures<'a> {
    pub fn new(source: &'a dyn Source) -> Self {
        let layout = source.layout();
        let axes = layout.picture_axes();
        let last = axes.rfind(['X', 'Y', 'Z']).unwrap_or(axes.len() - 1);
        let first = if axes[..last].ends_with(['X', 'Y', 'Z']) { last - 1 } else { last };
        let size = |axes: Range<usize>| layout.shape[axes].iter().product::<usize>();
        let channels = size(last + 1..axes.len());
        let alpha = &axes[last + 1..] == "C" && first < last && matches!(channels, 2 | 4);
        let (count, height, width) = (size(0..first), size(first..last), layout.shape[last]);
        Self { source, count, height, width, channels, colours: channels - usize::from(alpha) }
    }

    /// Writes the denoised pictures, and returns each one's noise.
    pub fn denoise(
        &self,
        refiner: &Refiner,
        sigma: Option<f32>,
        output: &mut dyn Sink,
        context: &Context,
    ) -> Result<Vec<Noise>> {
        let bands = spans(self.height, refiner);
        context.progress.begin("denoising", self.count * bands.len());
        let mut noises = Vec::new();
        let band = |index: usize, rows: &Range<usize>, noise: &Noise| {
            let band = self.denoise_band(index, rows, noise, refiner);
            context.progress.advance(1);
            band
        };
        if self.height * self.width <= TILE * TILE / 4 && bands.len() == 1 {
            // Small pictures go side by side; a large one keeps every thread busy on its own.
            let whole = |&index: &usize| {
                self.noise(index, sigma).and_then(|noise| Ok((band(index, &bands[0], &noise)?, noise)))
            };
            stream(&context.device, &(0..self.count).collect::<Vec<_>>(), whole, |(values, noise)| {
                noises.push(noise);
                output.write(&values)
            })?;
        } else {
            for index in 0..self.count {
                let noise = self.noise(index, sigma)?;
                bands.iter().try_for_each(|rows| output.write(&band(index, rows, &noise)?))?;
                noises.push(noise);
            }
        }
        Ok(noises)
    }

    /// Some rows of one picture, as `[channels, rows, width]`.
    fn read(&self, index: usize, rows: &Range<usize>) -> Result<Array> {
        let (line, top) = (self.width * self.channels, index * self.height);
        let values = self.source.read((top + rows.start) * line..(top + rows.end) * line)?;
        Ok(Array::new(&[rows.len(), self.width, self.channels], values).moved(2, 0))
    }

    /// The planes that are denoised one by one: with even noise, and in opponent colours.
    fn planes(&self, channels: &Array, photons: Option<Photons>) -> Vec<Array> {
        let even = |plane: Array| match photons {
            Some(photons) => plane.map(|value| photons.stabilise(value)),
            None => plane,
        };
        recoloured(channels.parts().take(self.colours).map(even).collect(), |to, from| OPPONENT_COLOURS[to][from])
    }

    fn noise(&self, index: usize, sigma: Option<f32>) -> Result<Noise> {
        if let Some(sigma) = sigma {
            return Ok(Noise { photons: None, levels: vec![sigma; self.colours], sigma, featureless: false });
        }
        let strips = ranges(self.height, if self.height * self.width > SURVEYED { 64 } else { self.height });
        let every = (self.height * self.width).div_ceil(SURVEYED);
        let strips = strips.iter().step_by(every).map(|rows| self.read(index, rows)).collect::<Result<Vec<_>>>()?;
        let blocks = |planes: &mut dyn Iterator<Item = &Array>| {
            let of = |plane: &Array| noise::blocks(&plane.values, [plane.shape[0], plane.shape[1]], strips.len());
            noise::without_constant(planes.flat_map(of).collect())
        };
        let colours: Vec<Array> = strips.iter().flat_map(|strip| strip.parts().take(self.colours)).collect();
        let own = blocks(&mut colours.iter());
        let (photons, featureless) = (Photons::fit(&own), noise::is_featureless(&own));
        let sigma =
            photons.map_or_else(|| noise::level(&own), |photons| photons.level_at(stats::mean(&strips[0].values)));
        if photons.is_none() && self.colours == 1 {
            return Ok(Noise { photons, levels: vec![sigma], sigma, featureless });
        }
        let planes: Vec<Vec<Array>> = strips.iter().map(|strip| self.planes(strip, photons)).collect();
        let levels =
            (0..self.colours).map(|plane| noise::level(&blocks(&mut planes.iter().map(|strip| &strip[plane]))));
        Ok(Noise { photons, levels: levels.collect(), sigma, featureless })
    }

    /// The denoised `rows` of one picture, in the source's order.
    fn denoise_band(&self, index: usize, rows: &Range<usize>, noise: &Noise, refiner: &Refiner) -> Result<Vec<f32>> {
        let around = with_margin(rows, self.height);
        let noisy = self.read(index, &around)?;
        let inner = |plane: &Array| plane.window(&[(rows.start - around.start) as isize, 0], &[rows.len(), self.width]);
        let planes = self.planes(&noisy, noise.photons).into_iter().zip(&noise.levels);
        let planes = planes.map(|(plane, &level)| inner(&refine(plane, level, refiner))).collect();
        let mut channels = recoloured(planes, |to, from| OPPONENT_COLOURS[from][to]);
        for (clean, noisy) in channels.iter_mut().zip(noisy.parts()) {
            if let Some(photons) = noise.photons {
                *clean = std::mem::take(clean).map(|value| photons.restore(value));
            }
            // Noise has no mean, so the brightness must not change.
            let removed: Vec<f32> =
                inner(&noisy).values.iter().zip(&clean.values).map(|(noisy, clean)| noisy - clean).collect();
            let drift = stats::mean(&removed);
            clean.values.iter_mut().for_each(|value| *value += drift);
        }
        channels.extend(noisy.parts().skip(self.colours).map(|alpha| inner(&alpha)));
        Ok(Array::stack(&channels).moved(0, 2).values)
    }
}

/// Takes noise of this level out of a plane `[height, width]`, tile by tile.
fn refine(plane: Array, level: f32, refiner: &Refiner) -> Array {
    let (height, width) = (plane.shape[0], plane.shape[1]);
    if level <= 1e-6 * stats::rms(&plane.values) {
        return plane;
    }
    let (mut clean, device) = (plane.clone(), refiner.weights[0].device());
    let noise_in = |columns: &Range<usize>| {
        let around = with_margin(columns, width);
        let tile =
            plane.window(&[0, around.start as isize], &[height, around.len()]).reshaped(&[1, height, around.len()]);
        let shape = [1, height, around.len()];
        let [guide, tile] = [brightness(&tile), tile].map(|plane| tensor(plane.values, shape, &device));
        let sigma = Tensor::full([1, 1, 1], level, &device);
        // The network errs a little differently on the tile's transpose; their mean gains 0.07 dB.
        let turned = refiner.noise(tile.clone().transpose(), sigma.clone(), guide.clone().transpose()).transpose();
        let noise = Array::new(&shape, values((refiner.noise(tile, sigma, guide) + turned) * 0.5));
        noise.window(&[0, 0, (columns.start - around.start) as isize], &[1, height, columns.len()])
    };
    for tiles in spans(width, refiner).chunks(2) {
        for (columns, noise) in tiles.iter().zip(map_parts(&device, tiles, noise_in)) {
            for (line, noise) in clean.values.chunks_mut(width).zip(noise.values.chunks(columns.len())) {
                line[columns.clone()].iter_mut().zip(noise).for_each(|(value, noise)| *value -= noise);
            }
        }
    }
    clean
}

/// Splits a side into tiles that begin on the network's cells, so that all see the same grid.
fn spans(length: usize, refiner: &Refiner) -> Vec<Range<usize>> {
    let cell = refiner.hourglass.cell();
    ranges(length.div_ceil(cell), TILE / cell)
        .iter()
        .map(|cells| cells.start * cell..length.min(cells.end * cell))
        .collect()
}

fn with_margin(span: &Range<usize>, length: usize) -> Range<usize> {
    span.start.saturating_sub(MARGIN)..length.min(span.end + MARGIN)
}

/// Mixes three planes by the matrix `weight(to, from)`; any other number is not a colour.
fn recoloured(planes: Vec<Array>, weight: impl Fn(usize, usize) -> f32) -> Vec<Array> {
    let [a, b, c] = &planes[..] else { return planes };
    let mixed = |to: usize| {
        let [u, v, w] = [0, 1, 2].map(|from| weight(to, from));
        Array::new(
            &a.shape,
            a.values.iter().zip(&b.values).zip(&c.values).map(|((a, b), c)| u * a + v * b + w * c).collect(),
        )
    };
    (0..3).map(mixed).collect()
}
