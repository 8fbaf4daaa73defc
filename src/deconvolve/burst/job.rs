//! The steps are `find` the field of kernels, `restore` the picture tile by tile, and `judge`.

use ndarray::Axis;
use serde::Serialize;

use super::compare::{Exposure, even_out};
use super::field::{Carried, places};
use super::frames::{Frames};
use super::tone::Tone;
use super::judge::{Blur, Evidence, judge, left_alone};
use super::merge::Fit;
use super::knob::knob;
use super::pyramid::{Found, find};
use super::restore::{Conditions, restore};
use crate::context::Context;
use crate::deconvolve::estimate::Estimate;
use crate::error::{Result, require};
use crate::frames::filter::{filled, gaussian_mean};
use crate::frames::{Array, ArrayExt, Stack, describe, stats};
use crate::noise::Noise;
use crate::operator::Grid;
use crate::outcome::{Judgement, Limit, Measure, Outcome};
use crate::prior::{Checkpoint, Frozen};
use crate::solve::{Cut, Tile, Tiling};

/// The shortest side that still holds a blur and some picture around it.
const SMALLEST: usize = 32;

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
    /// Each frame's blur in the middle of the picture, `[frames, side, side]`.
    #[serde(skip)]
    pub kernels: Array,
    /// The same at the centres of a grid of cells, `[rows, columns, frames, side, side]`.
    #[serde(skip)]
    pub field: Array,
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
    require!(stack.is_grey_or_colour(), "its {} channels are not colours; choose one with `channel`", stack.channels());
    let started = std::time::Instant::now();
    let noise = Noise::of_frame(stack, 0)?.finest();
    let frames = Frames::read(stack, noise.sigma / (stack.channels() as f32).powf(knob("nc", 0.25)), context)?;
    let Some(mut found) = find(&frames, side, context)? else { return unrelated(stack) };
    if knob("v", 0.0) > 0.0 { eprintln!("found {:?} noise {}", started.elapsed(), noise.sigma); }
    let blur = Blur::of(&found);
    if let Blur::Absent = blur {
        (found.field, found.tone) = (found.field.without_blur(), Tone::Linear);
    }
    let model = Model { frames: &frames, found: &found, carried: found.field.carried(1.0), side, noise };
    if let (Blur::Absent, 1) = (blur, frames.count()) {
        let common = filled(stack.read(0..1)?.part(0), 2);
        return Ok(Outcome { judgement: left_alone(&model.noise), result: model.estimate(common, &[]) });
    }
    let (common, findings) = model.restore(context)?;
    if knob("v", 0.0) > 0.0 { eprintln!("restored {:?}", started.elapsed()); }
    let judgement = judge(&findings.iter().map(|own| own.evidence).collect::<Vec<_>>(), blur);
    Ok(Outcome { result: model.estimate(common, &findings), judgement })
}

/// What the frames are now known to be.
struct Model<'a> {
    frames: &'a Frames,
    found: &'a Found,
    carried: Carried<'a>,
    side: Option<usize>,
    noise: Noise,
}

/// What one tile showed.
struct Finding {
    evidence: Evidence,
    exposures: Vec<Exposure>,
}

impl Model<'_> {
    fn side(&self) -> usize {
        self.side.map_or(2 * (self.carried.reach(1.0) + 3) + 1, |_| self.found.field.side()).min(self.frames.shortest() * 2 / 3) | 1
    }

    /// A camera that has smoothed its noise has smoothed the picture too. All frames share that blur, so it does not show in
    /// their differences.
    fn softness(&self) -> f32 {
        if knob("v", 0.0) > 2.0 { eprintln!("{:?}", self.noise.character); }
        if self.found.tone == Tone::Camera && self.noise.character.correlated { knob("lens", 0.7) } else { 0.0 }
    }

    /// The picture `[channels, height, width]`, in the frames' units.
    fn restore(&self, context: &Context) -> Result<(Array, Vec<Finding>)> {
        let (&Frames { channels, extent, scale, .. }, side) = (self.frames, self.side());
        let prior = Checkpoint::built_in("photo", &context.device)?;
        let network = &Frozen::new(prior.refiner.as_ref().expect("the photo prior is a refiner"));
        let work = |tile: &Tile| {
            let grid = Grid::new(&[0, 1].map(|axis| tile.seen[axis].len()), &[side; 2], &context.device);
            let place = [0, 1].map(|axis| (tile.own[axis].start + tile.own[axis].end) as f32 / extent[axis] as f32 - 1.0);
            let kernels = &gaussian_mean(&self.carried.kernels(place, side), 2, self.softness());
            let mut windows = self.frames.windows(&self.carried.poses, [0, 1].map(|axis| tile.seen[axis].start), self.found.tone, &grid);
            let shown = windows.seen.sum();
            let exposures = even_out(&mut windows, &grid, kernels, true);
            let moved = 1.0 - windows.seen.sum() / shown.max(1.0);
            let conditions = Conditions { kernels, misfit: self.carried.misfit(place), noise: &self.noise, scale, network };
            let restored = restore(&mut windows, &grid, &conditions, context)?;
            let fit = Fit::new(&restored, &windows);
            let picture = fit.mended(restored.picture, &windows, kernels);
            let evidence = Evidence::new(&fit, &picture, moved, tile);
            let picture = picture.window(&[0; 3], &[&[channels], &grid.extent[..]].concat());
            let unbiased = |value: f32| if self.frames.bounded { self.noise.unclipped(value * scale, scale) } else { value * scale };
            Ok((picture.mapv_into(unbiased), Finding { evidence, exposures }))
        };
        let cells = [0, 1].map(|axis| extent[axis].div_ceil(self.found.field.cells[axis]).min((knob("tile", 640.0) as usize).max(3 * side)));
        let shortest = cells[0].min(cells[1]);
        let fade = (shortest / 2).min(knob("fadeto", 8192.0) as usize / shortest).max(8);
        let cuts = [0, 1].map(|axis| (extent[axis], Cut { longest: cells[axis], halo: fade + side / knob("guard", 2.0) as usize, step: 1 }));
        // Each frame's light, its clipping and what is seen of it, on the host and on the device.
        Tiling::new(cuts).holding(18 * self.carried.poses.len()).blended("restoring", channels, fade, work, context)
    }

    fn estimate(&self, common: Array, findings: &[Finding]) -> Estimate<Burst> {
        let (frames, poses, side, cells) = (self.frames, &self.carried.poses, self.side(), self.found.field.cells);
        let mut placements = vec![None; frames.count()];
        for (i, pose) in poses.iter().enumerate() {
            let usual = |of: fn(Exposure) -> f32| if i == 0 { of(Exposure::REFERENCE) } else { stats::median(findings.iter().map(|own| of(own.exposures[i]))) };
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
        let field = Array::stack(&places(cells).into_iter().map(kernels_at).collect::<Vec<_>>());
        let details = Burst {
            reference: poses[0].frame,
            srgb: self.found.tone == Tone::Camera,
            noise: self.noise.sigma,
            frames: placements,
            kernels: kernels_at([0.0; 2]),
            field: field.reshaped(&[cells[0], cells[1], frames.count(), side, side]),
        };
        if knob("v", 0.0) > 0.0 { std::fs::write("/tmp/s/field.bin", bytemuck::cast_slice(&[details.field.shape().iter().map(|&n| n as f32).collect(), details.field.values().to_vec()].concat())).unwrap(); }
        let losses = &self.found.field.nodes[self.found.field.best()].losses;
        Estimate { common, losses: losses.iter().map(|loss| loss * frames.scale).collect(), details }
    }
}

/// With nothing to align, the first frame is returned as it is.
fn unrelated(stack: &Stack) -> Result<Outcome<Estimate<Burst>>> {
    let reason = "the frames do not show one scene, so this is just the first; give photographs taken moments apart";
    let judgement = Judgement::new("").require(Measure::FramesThatMatch, 1.0, Limit::Above(1.0), reason);
    let mut frames = vec![None; stack.count()];
    frames[0] = Some(Placement { gain: 1.0, offset: 0.0, shift: [0; 2], degrees: 0.0, pivot: [0.0; 2] });
    let kernels = Array::from_fn(&[stack.count(), 1, 1], |at| f32::from(at[0] == 0));
    let details = Burst { reference: 0, srgb: false, noise: 0.0, frames, field: kernels.clone().reshaped(&[1, 1, stack.count(), 1, 1]), kernels };
    let common = filled(stack.read(0..1)?.part(0), 2);
    Ok(Outcome { result: Estimate { common, losses: Vec::new(), details }, judgement })
}
