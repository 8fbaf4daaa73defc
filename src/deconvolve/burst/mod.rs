//! Hand-held photographs of one scene: the picture is common, and each frame's blur is sparse.
//!
//! The steps are `align`, `survey`, `estimate` the kernels on one detailed window, `restore` the whole
//! picture tile by tile, and `judge`.

mod align;
mod exposure;
mod judge;
mod kernels;
mod restore;
mod shots;
mod simplex;
mod slopes;
mod survey;

use std::ops::Range;

use judge::Region;
use kernels::Estimate;
use serde_json::json;
use shots::{Pose, Shots, Windows, to_srgb};
use survey::Survey;

use super::grid::Grid;
use super::{Alignment, Judgement, Kind, Settings, Solution, Verdict};
use crate::Context;
use crate::compute::{lanes, map_parts, ranges};
use crate::error::{Result, require};
use crate::frames::{Array, Stack, describe};

/// The kernels come from a window of this side, or of a sixth of the frame's if that is more.
const WINDOW: usize = 384;

/// The side of a tile's grid, with its overlap and margin. It only bounds the memory.
const TILE: usize = 720;

/// Rounds at full size, and the noise that the first pretends.
const SCHEDULE: (usize, f32) = (20, 0.5);

pub fn solve<'a>(stack: &'a Stack<'a>, settings: &Settings, context: &Context) -> Result<Solution<'a>> {
    let extent = stack.extent();
    require!(
        extent.len() == 2 && extent[0].min(extent[1]) >= 32,
        "a burst needs pictures of at least 32×32, not {}",
        describe(&extent)
    );
    require!(
        stack.count() >= 2,
        "the blur of one photograph cannot be told from its scene; give two or more, each shaken its own way"
    );
    require!(stack.is_grey_or_colour(), "its {} channels are not colours; choose one with --channel", stack.channels());
    context.progress.begin("finding the blur", 3);
    let shots = Shots::read(stack, context)?;
    let window = shots.extent.map(|length| length.min(WINDOW.max(extent[0].min(extent[1]) / 6)));
    let Some((poses, corner)) = align::align(&shots, window) else { return unrelated(stack) };
    context.progress.advance(1);

    let Survey { mut poses, srgb, kernels, picture } =
        survey::survey(&shots, poses, (corner, window), settings.size, &context.device);
    context.progress.advance(1);
    let grid = Grid::new(&window, &kernels.shape[1..], &context.device);
    let start = picture.resampled(grid.fourier.shape(), |axis, i| {
        ((grid.position(axis, i).max(0) / 2) as usize).min(picture.shape[axis] - 1)
    });
    let windows = shots.windows(&poses, (corner, 1), &grid, srgb);
    let estimate = kernels::estimate(&windows, &grid, kernels, Some(&slopes::softened(&start, 1)), SCHEDULE);

    // The picture gets the reference frame's place.
    let centre = judge::centre(&estimate.kernels.part(0));
    let moved = [0, 1].map(|axis| poses[0].shift[axis] + centre[axis].round() as isize);
    for pose in &mut poses {
        pose.shift = [0, 1].map(|axis| pose.shift[axis] - moved[axis]);
        pose.pivot = [0, 1].map(|axis| pose.pivot[axis] + moved[axis] as f32);
    }
    let burst = Burst { shots, poses, srgb, estimate };
    let (mut common, regions) = burst.tiled(context, |windows, grid| restore::restore(windows, grid, &burst.estimate));
    let judgement =
        judge::judge(&regions, &burst.estimate.kernels, burst.estimate.noise.max(1e-3 * burst.estimate.unit));
    if judgement.verdict == Verdict::Failed {
        let sharpest = |windows: &Windows, _: &Grid| {
            let channels: Vec<Array> = windows
                .light
                .parts()
                .map(|light| restore::patched(&light, &windows.seen, burst.estimate.sharpest))
                .collect();
            (Array::stack(&channels), windows.seen.clone())
        };
        common = burst.tiled(context, sharpest).0;
    }
    Ok(burst.solution(common, judgement))
}

/// What the frames are now known to be.
struct Burst {
    shots: Shots,
    poses: Vec<Pose>,
    srgb: bool,
    estimate: Estimate,
}

impl Burst {
    /// The picture `[channels, height, width]`, in the frames' units, that `solve` makes of each tile;
    /// and the regions of the residuals that it leaves.
    fn tiled(
        &self,
        context: &Context,
        solve: impl Fn(&Windows, &Grid) -> (Array, Array) + Sync,
    ) -> (Array, Vec<Region>) {
        let (Shots { channels, extent, scale, .. }, support) = (&self.shots, &self.estimate.kernels.shape[1..]);
        let [rows, columns] =
            extent.map(|length| ranges(length, TILE.saturating_sub(3 * support[0]).max(5 * support[0])));
        let tiles: Vec<[&Range<usize>; 2]> =
            rows.iter().flat_map(|rows| columns.iter().map(move |columns| [rows, columns])).collect();
        let tile = |tile: &[&Range<usize>; 2]| {
            let begin = tile.map(|span| span.start.saturating_sub(support[0]));
            let view = [0, 1].map(|axis| extent[axis].min(tile[axis].end + support[0]) - begin[axis]);
            let grid = Grid::new(&view, support, &context.device);
            let mut windows = self.shots.windows(&self.poses, (begin.map(|start| start as isize), 1), &grid, self.srgb);
            for (frame, exposure) in
                windows.light.values.chunks_mut(grid.fourier.size()).zip(self.estimate.exposures.iter().cycle())
            {
                frame.iter_mut().for_each(|value| *value = (*value - exposure.offset) / exposure.gain);
            }
            let (picture, residual) = solve(&windows, &grid);
            let (corner, own) = ([0, 1].map(|axis| (tile[axis].start - begin[axis]) as isize), tile.map(Range::len));
            let regions = judge::regions(&windows, &residual, (corner, own), (extent[0].min(extent[1]) / 4).min(64));
            context.progress.advance(1);
            let picture = picture.window(&[0, corner[0], corner[1]], &[*channels, own[0], own[1]]);
            (picture.map(|light| scale * if self.srgb { to_srgb(light) } else { light }), regions)
        };

        context.progress.begin("restoring", tiles.len());
        let (mut picture, mut regions) = (Array::zeros(&[*channels, extent[0], extent[1]]), Vec::new());
        // Tiles are large, so only a few are in work at once; each also spreads its frames over threads.
        for wave in tiles.chunks(lanes(&context.device).min(4)) {
            for ([rows, columns], (part, own)) in wave.iter().zip(map_parts(&context.device, wave, tile)) {
                let starts = (0..*channels).flat_map(|channel| {
                    (*rows).clone().map(move |row| (channel * extent[0] + row) * extent[1] + columns.start)
                });
                starts
                    .zip(part.values.chunks(columns.len()))
                    .for_each(|(start, line)| picture.values[start..][..line.len()].copy_from_slice(line));
                regions.extend(own);
            }
        }
        (picture, regions)
    }

    fn solution<'a>(self, common: Array, judgement: Judgement) -> Solution<'a> {
        let Self { shots, poses, srgb, estimate } = self;
        let place = |frame: usize| poses.iter().position(|pose| pose.frame == frame);
        let described = |frame: usize| {
            place(frame).map_or(json!({ "left_out": true }), |i| {
                let (Pose { shift, angle, pivot, .. }, exposure) = (poses[i], estimate.exposures[i]);
                json!({ "left_out": false, "gain": exposure.gain, "offset": exposure.offset * shots.scale, "shift": shift, "degrees": angle.to_degrees(), "pivot": pivot })
            })
        };
        let frames: Vec<_> = (0..shots.count()).map(described).collect();
        let left_out = (0..shots.count()).filter(|&frame| place(frame).is_none()).collect();
        let support = estimate.kernels.shape[1..].to_vec();
        let kernels: Vec<Array> = (0..shots.count())
            .map(|frame| place(frame).map_or_else(|| Array::zeros(&support), |i| estimate.kernels.part(i)))
            .collect();
        Solution {
            kind: Kind::Burst,
            chosen_because: None,
            judgement,
            common,
            picture: true,
            sparse_extent: support,
            losses: estimate.losses.iter().map(|loss| loss * shots.scale).collect(),
            alignment: Some(Alignment { reference: poses[0].frame, left_out }),
            details: json!({ "reference": poses[0].frame, "srgb": srgb, "noise": estimate.noise * shots.scale, "frames": frames }),
            sparse: Box::new(move |take| take(Array::stack(&kernels))),
        }
    }
}

/// With nothing to align, the first frame is returned as it is.
fn unrelated<'a>(stack: &'a Stack<'a>) -> Result<Solution<'a>> {
    let reason = "the frames do not show one scene, so this is just the first; give photographs taken moments apart";
    Ok(Solution {
        kind: Kind::Burst,
        chosen_because: None,
        judgement: Judgement::new(String::new()).test("frames_that_match", 1.0, false, Verdict::Failed, reason),
        common: stack.read(0..1)?.part(0),
        picture: true,
        sparse_extent: vec![1, 1],
        losses: Vec::new(),
        alignment: None,
        details: json!({ "reference": 0 }),
        sparse: Box::new(|take| take(Array::from_fn(&[stack.count(), 1, 1], |at| f32::from(at[0] == 0)))),
    })
}
