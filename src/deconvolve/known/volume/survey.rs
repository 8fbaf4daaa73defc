//! A first look at a volume: its noise, its range and its background.

use super::tiles::{Tiles, screened};
use crate::compute::{CELL, cell_means};
use crate::context::Context;
use crate::error::Result;
use crate::frames::filter::box_mean;
use crate::frames::{Array, ArrayExt, Volumes, stats};
use crate::noise::{Levels, Noise, Photons};
use crate::operator::Operator;
use crate::solve::LEAST_BACKGROUND;

/// The noise is measured in this many windows of this side, along the volume's diagonal.
const WINDOWS: usize = 8;
const SIDE: usize = 256;

/// The darkest place has haze on top of the background: at least about this share of what a second pass through the PSF adds; and in
/// a dense specimen up to this much more.
const HAZE: f32 = 0.43;
const MOST_HAZE: f32 = 1.5;

/// The darkest of many places is about this many standard errors below its expectation.
const BY_CHANCE: f32 = 3.0;

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Survey {
    pub noise: Noise,
    pub levels: Levels,
    pub photons: Photons,
    /// In the data's units.
    pub background: f32,
    /// How much of that may still be haze.
    pub haze: f32,
    /// The middle of the brightest cells.
    pub brightest: [usize; 3],
}

/// `sigma` is the level of white noise, if that is known.
pub fn survey(
    volumes: &Volumes,
    volume: usize,
    tiles: &Tiles,
    sigma: Option<f32>,
    context: &Context,
) -> Result<Survey> {
    let windows = windows(volumes, volume)?;
    let noise = sigma.map_or_else(|| Noise::estimate(&windows), Noise::white);
    let (mut levels, mut darkest, mut brightest) = (Levels::of(&[]), [f32::INFINITY; 2], (f32::NEG_INFINITY, [0; 3]));
    for tile in tiles.tiling.tiles() {
        let values = volumes.read(volume, &tile.seen)?;
        levels = levels + Levels::of(&values.values());
        let (values, seen) = screened(values, &noise, f32::INFINITY);
        let [means, blurred] = local_means(&values, &seen, tiles, context);
        for (darkest, means) in darkest.iter_mut().zip([&means, &blurred]) {
            *darkest = darkest.min(stats::extremes(&means.values()).0);
        }
        let means = means.mapv_into(|mean| mean.max(f32::MIN));
        let peak = means.peak();
        if means[&peak[..]] > brightest.0 {
            let place = |axis: usize| {
                (tile.seen[axis].start + CELL[axis] * peak[axis] + CELL[axis] / 2).min(tile.seen[axis].end - 1)
            };
            brightest = (means[&peak[..]], [0, 1, 2].map(place));
        }
        context.advance(1)?;
    }
    let recorded = |window: Array| {
        let (values, seen) = screened(window, &noise, f32::INFINITY);
        values.zip(&seen, |value, seen| if seen > 0.0 && value < levels.ceiling() { value } else { f32::NAN })
    };
    let photons = Photons::new(&windows.into_iter().map(recorded).collect::<Vec<_>>(), sigma, levels.high);
    let error = noise.level_at(darkest[0]) / (27.0 * CELL.iter().product::<usize>() as f32).sqrt();
    let [darkest, hazier] = [darkest[0] + BY_CHANCE * error, darkest[1]];

    let background = (darkest - HAZE * (hazier - darkest).max(0.0))
        .min(levels.high)
        .max(photons.zero + LEAST_BACKGROUND * photons.gain);
    let haze = (MOST_HAZE * (hazier - darkest)).min(background - photons.zero).max(0.0);
    Ok(Survey { noise, levels, photons, background, haze, brightest: brightest.1 })
}

/// Each is `[1, height, width]`.
fn windows(volumes: &Volumes, volume: usize) -> Result<Vec<Array>> {
    let (extent, count) = (volumes.extent(), WINDOWS.min(volumes.extent()[0]));
    let window = |i: usize| {
        let range = |axis: usize| {
            let length = extent[axis].min([1, SIDE, SIDE][axis]);
            let start = (extent[axis] - length + 1) * (2 * i + 1) / (2 * count);
            start..start + length
        };
        volumes.read(volume, &[0, 1, 2].map(range))
    };
    (0..count).map(window).collect()
}

/// Means over 3×3×3 cells of the `values` that are `seen`, as they are and through the blur. Where few are, they are NaN.
fn local_means(values: &Array, seen: &Array, Tiles { blur, .. }: &Tiles, context: &Context) -> [Array; 2] {
    let values =
        blur.place(&values.clone().zip(seen, |value, seen| if seen > 0.0 { value } else { 0.0 }), &context.device);
    let seen = blur.place(seen, &context.device);
    let again = blur.apply(values.clone()) / blur.apply(seen.clone()).clamp_min(1e-3) * seen.clone();
    let [values, again, shares] = [values, again, seen].map(|own| box_mean(&cell_means(&own, blur.shape), 3, 1));
    let enough = 0.6 * stats::extremes(&shares.values()).1;
    [values, again].map(|sums| sums.zip(&shares, |sum, share| if share > enough { sum / share } else { f32::NAN }))
}
