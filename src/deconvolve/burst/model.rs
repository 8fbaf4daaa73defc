//! What the frames are now known to be: restoring their picture tile by tile, and reporting the rest.

use ndarray::Axis;

use super::carried::Carried;
use super::compare::{Exposure, even_out};
use super::details::{Burst, Placement};
use super::field::places;
use super::frames::Frames;
use super::judge::Evidence;
use super::merge::Fit;
use super::restore::{Conditions, restore};
use super::search::Found;
use super::tone::Tone;
use crate::context::Context;
use crate::deconvolve::estimate::Estimate;
use crate::error::Result;
use crate::frames::filter::gaussian_mean;
use crate::frames::{Array, ArrayExt, stats};
use crate::noise::{Grain, Noise};
use crate::operator::Grid;
use crate::prior::Frozen;
use crate::solve::{Cut, Tile, Tiling};

/// Pixels around a kernel's bounds, for its faintest light and the lens's.
const RIM: usize = 3;

/// A tile is a cell, but no longer than this or than three kernels.
const LONGEST_TILE: usize = 640;

/// Tiles fade into each other over half their side, but over at least so many pixels, and at most this area along a side.
const LEAST_FADE: usize = 8;
const FADE_AREA: usize = 8192;

/// The values that a tile holds for each pixel of a frame: its light, its clipping and what is seen of it, on the host and
/// on the device.
const HELD: usize = 18;

pub struct Model<'a> {
    frames: &'a Frames,
    found: &'a Found,
    carried: Carried<'a>,
    /// Of the kernels.
    side: usize,
    /// The frames' finest grain.
    noise: Noise,
    /// The levels of all its bands, over that.
    grain: Grain,
    /// The width of the blur that all frames share.
    softness: f32,
}

/// What one tile showed.
pub struct Finding {
    pub evidence: Evidence,
    exposures: Vec<Exposure>,
}

/// A camera that has smoothed its noise has smoothed the picture too, and the more so the stronger that noise was. All
/// frames share that blur, so it does not show in their differences.
fn softness(noise: &Noise, scale: f32) -> f32 {
    /// Pixels for a level of 1, between the noise's own and its finest grain's; and at most. Both were chosen on three
    /// cameras' bursts.
    const PER_LEVEL: f32 = 90.0;
    const SOFTEST: f32 = 0.8;
    let level = (noise.sigma * noise.finest().sigma).sqrt() / scale;
    if noise.character.correlated { (PER_LEVEL * level).min(SOFTEST) } else { 0.0 }
}

impl<'a> Model<'a> {
    /// `side` is that of the blurs, if it was given.
    pub fn new(frames: &'a Frames, found: &'a Found, side: Option<usize>, noise: &Noise) -> Self {
        let carried = Carried::new(&found.field, 1.0);
        let side = if side.is_some() { found.field.side() } else { 2 * (carried.reach(1.0) + RIM) + 1 };
        let over_finest = noise.sigma / noise.finest().sigma.max(f32::MIN_POSITIVE);
        let grain = Grain { levels: noise.grain().levels.map(|bands| bands.map(|band| band * over_finest)) };
        let softness =
            if found.tone == Tone::Camera && frames.count() > 1 { softness(noise, frames.scale) } else { 0.0 };
        Self {
            frames,
            found,
            carried,
            side: side.min(frames.shortest() * 2 / 3) | 1,
            noise: noise.finest(),
            grain,
            softness,
        }
    }

    /// The picture `[channels, height, width]`, in the frames' units, of frames that are `blurred` or only shifted.
    pub fn restore(&self, blurred: bool, network: &Frozen, context: &Context) -> Result<(Array, Vec<Finding>)> {
        let (extent, cells) = (self.frames.extent, self.found.field.cells);
        let longest = [0, 1].map(|axis| extent[axis].div_ceil(cells[axis]).min(LONGEST_TILE.max(3 * self.side)));
        let shortest = longest[0].min(longest[1]);
        let fade = (shortest / 2).min(FADE_AREA / shortest).max(LEAST_FADE);
        let cuts =
            [0, 1].map(|axis| (extent[axis], Cut { longest: longest[axis], halo: fade + self.side / 2, step: 1 }));
        let tiling = Tiling::new(cuts).holding(HELD * self.carried.poses.len());
        tiling.blended(
            "restoring",
            self.frames.channels,
            fade,
            |tile| self.restore_tile(tile, blurred, network, context),
            context,
        )
    }

    fn restore_tile(
        &self,
        tile: &Tile,
        blurred: bool,
        network: &Frozen,
        context: &Context,
    ) -> Result<(Array, Finding)> {
        let &Frames { channels, extent, scale, bounded, .. } = self.frames;
        let grid = Grid::new(&[0, 1].map(|axis| tile.seen[axis].len()), &[self.side; 2], &context.device);
        let place = [0, 1].map(|axis| (tile.own[axis].start + tile.own[axis].end) as f32 / extent[axis] as f32 - 1.0);
        let kernels = &gaussian_mean(&self.carried.kernels(place, self.side), 2, self.softness);
        let corner = [0, 1].map(|axis| tile.seen[axis].start);
        let mut windows = self.frames.windows(&self.carried.poses, corner, self.found.tone, &grid);
        let shown = windows.seen.sum();
        let mut exposures = even_out(&mut windows, &grid, kernels, true);
        if self.found.tone == Tone::Camera {
            let level = stats::mean(&windows.light.values());
            exposures.iter_mut().for_each(|exposure| *exposure = exposure.in_srgb(level));
        }
        let moved = 1.0 - windows.seen.sum() / shown.max(1.0);

        let conditions = Conditions {
            kernels,
            blurred,
            misfit: self.carried.misfit(place),
            noise: &self.noise,
            grain: self.grain,
            scale,
            network,
        };
        let restored = restore(&mut windows, &grid, &conditions, context)?;
        let fit = Fit::new(&restored, &windows);
        let picture = fit.mended(restored.picture, &windows, kernels);
        let evidence = Evidence::new(&fit, &picture, moved, tile);
        let picture = picture.window(&[0; 3], &[&[channels], &grid.extent[..]].concat());
        let unbiased = |value: f32| if bounded { self.noise.unclipped(value * scale, scale) } else { value * scale };
        Ok((picture.mapv_into(unbiased), Finding { evidence, exposures }))
    }

    /// The `common` picture, with all else that was found.
    pub fn estimate(&self, common: Array, findings: &[Finding]) -> Estimate<Burst> {
        let (frames, poses, side, field) = (self.frames, &self.carried.poses, self.side, &self.found.field);
        let mut placements = vec![None; frames.count()];
        for (i, pose) in poses.iter().enumerate() {
            let usual = |of: fn(Exposure) -> f32| {
                if i == 0 {
                    of(Exposure::REFERENCE)
                } else {
                    stats::median(findings.iter().map(|own| of(own.exposures[i])))
                }
            };
            placements[pose.frame] = Some(Placement {
                gain: usual(|exposure| exposure.gain),
                offset: usual(|exposure| exposure.offset) * frames.scale,
                shift: pose.at([0.0; 2]).map(|shift| shift as isize),
                degrees: pose.angle(frames.extent).to_degrees(),
                pivot: frames.extent.map(|length| length as f32 / 2.0),
            });
        }
        let kernels_at = |place| {
            let mut kernels = Array::zeros(vec![frames.count(), side, side]);
            for (pose, kernel) in poses.iter().zip(self.carried.positive_kernels(place, side).outer_iter()) {
                kernels.index_axis_mut(Axis(0), pose.frame).assign(&kernel);
            }
            kernels
        };
        let everywhere = Array::stack(&places(field.cells).into_iter().map(kernels_at).collect::<Vec<_>>());
        let details = Burst {
            reference: poses[0].frame,
            srgb: self.found.tone == Tone::Camera,
            noise: self.noise.sigma,
            frames: placements,
            kernels: kernels_at([0.0; 2]),
            field: everywhere.reshaped(&[field.cells[0], field.cells[1], frames.count(), side, side]),
        };
        let losses = field.nodes[field.best()].losses.iter().map(|loss| loss * frames.scale).collect();
        Estimate { common, losses, details }
    }
}
