//! The steps are `align`, `survey`, `estimate` the kernels on one detailed window, `restore` the whole
//! picture tile by tile, and `judge`.

use ndarray::Axis;
use serde::Serialize;

use super::align::align;
use super::frames::{Frames, Pose, Window, Windows};
use super::judge::{self, Region};
use super::kernels::{self, Kernels, Schedule};
use super::observed::patched;
use super::restore::restore;
use super::survey::{Survey, survey};
use crate::context::Context;
use crate::deconvolve::estimate::Estimate;
use crate::error::{Result, require};
use crate::frames::colour::to_srgb;
use crate::frames::filter::{box_mean, filled};
use crate::frames::{Array, ArrayExt, Stack, describe};
use crate::operator::Grid;
use crate::outcome::{Judgement, Limit, Measure, Outcome, Verdict};
use crate::solve::{Cut, Tile, Tiling};

/// The shortest side whose half-size survey still holds a blur and some picture around it.
const SMALLEST: usize = 32;

/// The kernels come from a window of this side, or of this fraction of the frame's if that is more.
const WINDOW: usize = 384;
const WINDOW_FRACTION: usize = 6;

/// The side of a tile's grid, with its halo and margin. It only bounds the memory. A tile's own part is at
/// least so many kernels long, so that those are under two thirds of the work.
const TILE: usize = 720;
const KERNELS_PER_TILE: usize = 5;

/// At full size.
const SCHEDULE: Schedule = Schedule { rounds: 20, first_noise: 0.5 };

/// How a burst's frames were used.
#[derive(Clone, Debug, Serialize)]
pub struct Burst {
    /// The frame, counted from 0, whose place and brightness the picture has.
    pub reference: usize,
    /// Whether the values are sRGB, so that the convolution holds in linear light.
    pub srgb: bool,
    /// The noise level, in the frames' units.
    pub noise: f32,
    /// Each frame's place and exposure; `None` for one that does not show the same scene.
    #[serde(serialize_with = "with_left_out")]
    pub frames: Vec<Option<Placement>>,
    /// Each frame's blur, `[frames, side, side]`.
    #[serde(skip)]
    pub kernels: Array,
}

/// How a frame lies against the picture, whose point p is at p + shift + (rotation − 1)(p − pivot) in it.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Placement {
    /// The frame's values are `gain` times the picture's light plus `offset`.
    pub gain: f32,
    /// In the frames' units.
    pub offset: f32,
    /// In pixels, rows first.
    pub shift: [isize; 2],
    /// The rotation.
    pub degrees: f32,
    /// In pixels, rows first.
    pub pivot: [f32; 2],
}

fn with_left_out<S: serde::Serializer>(frames: &[Option<Placement>], to: S) -> std::result::Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct Frame {
        left_out: bool,
        #[serde(flatten)]
        placement: Option<Placement>,
    }
    to.collect_seq(frames.iter().map(|&placement| Frame { left_out: placement.is_none(), placement }))
}

/// `side` is that of the blurs, if it is known.
pub fn solve(stack: &Stack, side: Option<usize>, context: &Context) -> Result<Outcome<Estimate<Burst>>> {
    let extent = stack.extent();
    require!(
        extent.len() == 2 && extent[0].min(extent[1]) >= SMALLEST,
        "a burst needs pictures of at least {SMALLEST}×{SMALLEST}, not {}",
        describe(&extent)
    );
    require!(
        stack.count() >= 2,
        "the blur of one photograph cannot be told from its scene; give two or more, each shaken its own way, or the blur as `psf`"
    );
    require!(stack.is_grey_or_colour(), "its {} channels are not colours; choose one with `channel`", stack.channels());
    context.progress.begin("finding the blur", 2);
    let frames = Frames::read(stack, context)?;
    let view = frames.extent.map(|length| length.min(WINDOW.max(extent[0].min(extent[1]) / WINDOW_FRACTION)));
    let Some((poses, corner)) = align(&frames, view) else { return unrelated(stack) };
    context.advance(1)?;

    let Survey { mut poses, srgb, kernels, picture } = survey(&frames, poses, corner, view, side, context)?;
    context.advance(1)?;
    let grid = Grid::new(&view, &kernels.shape()[1..], &context.device);
    let start = picture.resampled(grid.fourier.shape(), |axis, i| {
        ((grid.position(axis, i).max(0) / 2) as usize).min(picture.shape()[axis] - 1)
    });
    let windows = frames.windows(&poses, Window { corner, binning: 1, srgb }, &grid);
    let found = kernels::estimate(&windows, &grid, &kernels, Some(&box_mean(&start, 2, 1)), SCHEDULE, context)?;

    // The picture gets the reference frame's place.
    let centre = judge::centre(&found.kernels.part(0));
    let moved = [0, 1].map(|axis| poses[0].shift[axis] + centre[axis].round() as isize);
    for pose in &mut poses {
        pose.shift = [0, 1].map(|axis| pose.shift[axis] - moved[axis]);
        pose.pivot = [0, 1].map(|axis| pose.pivot[axis] + moved[axis] as f32);
    }
    let model = Model { frames, poses, srgb, found };
    let (mut common, regions) = model.tiled(|windows, grid| restore(windows, grid, &model.found, context), context)?;
    let judgement = judge::judge(&regions, &model.found);
    if judgement.verdict == Verdict::Failed {
        let sharpest = |windows: &Windows, _: &Grid| {
            let patch = |light: Array| patched(&light, &windows.seen, model.found.sharpest);
            Ok((Array::stack(&windows.light.parts().map(patch).collect::<Vec<_>>()), windows.seen.clone()))
        };
        common = model.tiled(sharpest, context)?.0;
    }
    Ok(Outcome { result: model.estimate(common), judgement })
}

/// What the frames are now known to be.
struct Model {
    frames: Frames,
    poses: Vec<Pose>,
    srgb: bool,
    found: Kernels,
}

impl Model {
    /// The picture `[channels, height, width]`, in the frames' units, that `solve` makes of each tile;
    /// and the regions of the residuals that it leaves.
    fn tiled(
        &self,
        solve: impl Fn(&Windows, &Grid) -> Result<(Array, Array)> + Sync + Send,
        context: &Context,
    ) -> Result<(Array, Vec<Region>)> {
        let (Frames { channels, extent, scale, .. }, support) = (&self.frames, &self.found.kernels.shape()[1..]);
        let work = |tile: &Tile| {
            let grid = Grid::new(&[0, 1].map(|axis| tile.seen[axis].len()), support, &context.device);
            let corner = [0, 1].map(|axis| tile.seen[axis].start as isize);
            let mut windows = self.frames.windows(&self.poses, Window { corner, binning: 1, srgb: self.srgb }, &grid);
            for (mut frame, exposure) in windows.light.axis_iter_mut(Axis(1)).zip(&self.found.exposures) {
                frame.mapv_inplace(|value| (value - exposure.offset) / exposure.gain);
            }
            let (picture, residual) = solve(&windows, &grid)?;
            let regions = judge::regions(&windows, &residual, tile, *extent);
            let stored = |light: f32| scale * if self.srgb { to_srgb(light) } else { light };
            Ok((tile.crop(picture.moved(0, 2)).mapv_into(stored), regions))
        };
        let longest = TILE.saturating_sub(3 * support[0]).max(KERNELS_PER_TILE * support[0]);
        let cut = Cut { longest, halo: support[0], step: 1 };
        let (mut picture, mut top) = (Array::zeros(vec![*channels, extent[0], extent[1]]), 0);
        let take = |band: Array| {
            let rows = top..top + band.shape()[0];
            top = rows.end;
            picture.slice_axis_mut(Axis(1), rows.into()).assign(&band.moved(2, 0));
            Ok(())
        };
        let tiling = Tiling::new([(extent[0], cut), (extent[1], cut), (*channels, Cut::WHOLE)]);
        // Each frame's light, its clipping and what is seen of it, on the host and on the device.
        let regions = tiling.holding(6 * self.poses.len()).run("restoring", work, take, context)?;
        Ok((picture, regions.into_iter().flatten().collect()))
    }

    fn estimate(self, common: Array) -> Estimate<Burst> {
        let Self { frames, poses, srgb, found } = self;
        let mut placements = vec![None; frames.count()];
        let mut kernels = Array::zeros([&[frames.count()], &found.kernels.shape()[1..]].concat());
        for ((pose, exposure), kernel) in poses.iter().zip(found.exposures).zip(found.kernels.outer_iter()) {
            let Pose { frame, shift, angle, pivot } = *pose;
            let (gain, offset) = (exposure.gain, exposure.offset * frames.scale);
            placements[frame] = Some(Placement { gain, offset, shift, degrees: angle.to_degrees(), pivot });
            kernels.index_axis_mut(Axis(0), frame).assign(&kernel);
        }
        let details =
            Burst { reference: poses[0].frame, srgb, noise: found.noise * frames.scale, frames: placements, kernels };
        Estimate { common, losses: found.losses.iter().map(|loss| loss * frames.scale).collect(), details }
    }
}

/// With nothing to align, the first frame is returned as it is.
fn unrelated(stack: &Stack) -> Result<Outcome<Estimate<Burst>>> {
    let reason = "the frames do not show one scene, so this is just the first; give photographs taken moments apart";
    let judgement = Judgement::new("").require(Measure::FramesThatMatch, 1.0, Limit::Above(1.0), reason);
    let mut frames = vec![None; stack.count()];
    frames[0] = Some(Placement { gain: 1.0, offset: 0.0, shift: [0; 2], degrees: 0.0, pivot: [0.0; 2] });
    let kernels = Array::from_fn(&[stack.count(), 1, 1], |at| f32::from(at[0] == 0));
    let details = Burst { reference: 0, srgb: false, noise: 0.0, frames, kernels };
    let common = filled(stack.read(0..1)?.part(0), 2);
    Ok(Outcome { result: Estimate { common, losses: Vec::new(), details }, judgement })
}
