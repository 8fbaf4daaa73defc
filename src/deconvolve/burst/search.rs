//! Finding the field of kernels from coarse to fine. At a small scale every blur is nearly a dot, and the same
//! everywhere. As the picture grows, so do the kernels, and it is cut into more cells.

use burn::tensor::Device;

use super::align::align;
use super::cartoon;
use super::field::Field;
use super::frames::Frames;
use super::kernel::bell;
use super::patch::{brightness, taper};
use super::pose::Pose;
use super::pyramid::{Pyramid, are_few};
use super::reblur::excess_sharpness;
use super::refine;
use super::tone::Tone;
use crate::compute::{map_parts, stream};
use crate::context::Context;
use crate::deconvolve::spectrum::{Mismatch, mismatch};
use crate::error::Result;
use crate::frames::filter::box_mean;
use crate::frames::{Array, ArrayExt, stats};

/// Where a search begins. A kernel that starts as a dot stays one.
struct Start {
    /// The picture's shorter side, and the width of the first kernel there.
    side: f32,
    width: f32,
    /// Its density counts this much. A narrow start is less likely to be the scene's own shape.
    handicap: f32,
}

const STARTS: [Start; 4] = [
    Start { side: 58.0, width: 1.35, handicap: 1.0 },
    Start { side: 42.0, width: 2.0, handicap: 1.0 },
    Start { side: 82.0, width: 2.2, handicap: 1.0 },
    Start { side: 116.0, width: 0.8, handicap: 0.98 },
];

/// More frames than this start narrower, by this power. They pin each other, and a wide start would stay as blur that all share.
pub const MANY: f32 = 8.0;
const NARROWING: f32 = 0.3;

/// Where the scene has no small shapes, blur that all share grows on the coarsest levels even so. This start passes them by.
const LATE: Start = Start { side: 116.0, width: 2.0, handicap: 1.0 };

/// The shorter sides at which the frames are aligned, and at which the starts are compared.
const ALIGNED: f32 = 128.0;
const MEETING: f32 = 116.0;

/// Up to these shorter sides the kernels come from a cartoon: for many frames, and for few.
const CARTOONS: [usize; 2] = [165, 600];

/// Rounds of exact kernels: at full size, below it, and to try a tone curve.
const ROUNDS: [usize; 2] = [12, 8];
const TRIAL_ROUNDS: usize = 5;

/// Kernels that differ less than this say nothing of the blur at their scale, and start again at this width.
const LEAST_VARIETY: f32 = 0.3;
const DOT: f32 = 0.5;

/// A picture with a white is taken for a camera's unless that leaves this many times as much unexplained.
const CAMERA_FIRST: f32 = 1.05;

/// What was found.
pub struct Found {
    pub field: Field,
    pub tone: Tone,
    /// Of a single photograph.
    pub fit: Option<SingleFit>,
}

/// How well a kernel explains which detail a photograph lacks.
#[derive(Clone, Copy, Debug)]
pub struct SingleFit {
    pub mismatch: Mismatch,
    /// How much likelier each frequency is under it than under no blur, as a logarithm.
    pub gain: f32,
    /// See [`excess_sharpness`].
    pub excess_sharpness: f32,
}

struct Search<'a> {
    pyramid: Pyramid<'a>,
    late: bool,
    context: &'a Context,
}

/// Nothing is found if the frames do not show one scene. `side` is that of the blurs, if it is known. Many frames
/// can start `late`.
pub fn find(frames: &Frames, side: Option<usize>, late: bool, context: &Context) -> Result<Option<Found>> {
    let smallest = STARTS.iter().map(|start| start.side).fold(f32::INFINITY, f32::min);
    let search = Search { pyramid: Pyramid::new(frames, side, smallest), late, context };
    let (pyramid, meeting) = (&search.pyramid, search.pyramid.nearest(MEETING));
    context.progress.begin("finding the blur", pyramid.work_from(0));
    let Some(shifts) = align(pyramid.level(pyramid.nearest(ALIGNED))) else { return Ok(None) };
    // Some kernel explains one photograph under any curve, so there the file's word is taken.
    let mut tone = if frames.count() == 1 && frames.srgb { Tone::Camera } else { Tone::Linear };
    let mut field = search.best_start(&shifts, meeting)?;
    context.advance(pyramid.work_from(meeting))?;
    for level in (0..meeting).rev() {
        if level == 0 && frames.has_white && shifts.len() > 1 {
            tone = search.tone(&field)?;
        }
        field = search.estimate(level, pyramid.prepared(level, &field, pyramid.ratio), tone, context)?;
        field = search.subdivided(level, field, tone)?;
    }
    let fit = (frames.count() == 1).then(|| search.single_fit(&field, tone));
    Ok(Some(Found { field, tone, fit }))
}

impl Search<'_> {
    /// The field on the `meeting` level, given the frames' `shifts` where they were aligned.
    fn best_start(&self, shifts: &[(usize, [f32; 2])], meeting: usize) -> Result<Field> {
        let (pyramid, quiet) = (&self.pyramid, &self.context.inner(0));
        let from = |start: &Start| {
            let first = pyramid.nearest(start.side);
            let scale = pyramid.ratio.powi(pyramid.nearest(ALIGNED) as i32 - first as i32);
            let poses = shifts.iter().map(|&(frame, shift)| Pose::shifted(frame, shift.map(|shift| shift * scale)));
            let width = start.width * pyramid.level(first).shortest() as f32 / start.side;
            (meeting..=first).rev().try_fold(Field::uniform(poses.collect(), bell(width)), |field, level| {
                let ratio = if level == first { 1.0 } else { pyramid.ratio };
                self.estimate(level, pyramid.prepared(level, &field, ratio), Tone::Linear, quiet)
            })
        };
        if !are_few(pyramid.level(0).count()) {
            let width = STARTS[0].width * (MANY / shifts.len() as f32).powf(NARROWING).min(1.0);
            return from(&if self.late { LATE } else { Start { width, ..STARTS[0] } });
        }
        let scored = |start: &Start| {
            let field = from(start)?;
            Ok((start.handicap * self.density(meeting, &field)?, field))
        };
        let mut tried = map_parts(&self.context.device, &STARTS, scored).into_iter().collect::<Result<Vec<_>>>()?;
        Ok(tried.swap_remove(stats::argmax(tried.iter().map(|(density, _)| -density))).1)
    }

    /// Improves every node of a `field`.
    fn estimate(&self, level: usize, field: Field, tone: Tone, context: &Context) -> Result<Field> {
        let (frames, count, cells) = (self.pyramid.level(level), field.poses.len(), field.nodes.len());
        let small = frames.shortest() < CARTOONS[usize::from(are_few(count))];
        let (rough, exact) = (count == 1 || small, count > 1 && (!small || level == 0));
        // A small picture has had no level of exact kernels before its last.
        let exact_rounds = ROUNDS[level.min(1)] * if frames.shortest() < CARTOONS[0] { 2 } else { 1 };
        let of_node = |&index: &usize| {
            let (windows, grid) = self.pyramid.window(level, &field, index, tone, !rough, &context.device);
            let mut node = field.nodes[index].clone();
            if rough {
                let rounds = cartoon::rounds(frames.shortest(), level == 0);
                node =
                    cartoon::estimate(&cartoon::patch(&windows, &grid, frames.noise), &node.kernels, &rounds, context)?;
            }
            if exact {
                let patch = refine::patch(&windows, &grid, frames.noise);
                node = refine::estimate(&patch, &node.kernels, exact_rounds, context)?;
            }
            let done = |nodes: usize| frames.shortest() * nodes / cells;
            context.advance(done(index + 1) - done(index)).map(|()| node)
        };
        let (size, mut nodes) = ((count * frames.extent[0] * frames.extent[1] / cells).min(1 << 17), Vec::new());
        stream(&context.device, &(0..cells).collect::<Vec<_>>(), size, of_node, |node| {
            nodes.push(node);
            Ok(())
        })?;
        let field = Field { nodes, ..field }.steadied();
        Ok(if count > 1 && level > 0 && field.variety() < LEAST_VARIETY { field.reshaped(&bell(DOT)) } else { field })
    }

    /// Kernels that had to stand for the whole picture are larger than the blur. Once they have shrunk there is room for
    /// more cells, and those show how the frames are turned.
    fn subdivided(&self, level: usize, mut field: Field, tone: Tone) -> Result<Field> {
        if field.poses.len() == 1 {
            return Ok(field);
        }
        let (warped, mut divided) = (|field: &Field| field.poses.iter().filter(|pose| pose.is_warped()).count(), false);
        loop {
            let next = self.pyramid.prepared(level, &field, 1.0);
            let turned = divided && warped(&next) > warped(&field);
            divided = next.nodes.len() > 2 * field.nodes.len();
            if !(divided || turned) {
                return Ok(field);
            }
            field = self.estimate(level, next, tone, &self.context.inner(0))?;
        }
    }

    /// The [`cartoon::density`] in the best cell.
    fn density(&self, level: usize, field: &Field) -> Result<f32> {
        let (windows, grid) =
            self.pyramid.window(level, field, field.best(), Tone::Linear, false, &self.context.device);
        let patch = cartoon::patch(&windows, &grid, self.pyramid.level(level).noise);
        cartoon::density(&patch, &field.nodes[field.best()].kernels, self.context)
    }

    /// The tone curve under which the best cell of a `field` of level 1 is better explained.
    fn tone(&self, field: &Field) -> Result<Tone> {
        let (best, device) = (field.best(), &self.context.device);
        let misfit = |&tone: &Tone| {
            let (windows, grid) = self.pyramid.window(1, field, best, tone, true, device);
            let patch = refine::patch(&windows, &grid, self.pyramid.level(1).noise);
            Ok(refine::estimate(&patch, &field.nodes[best].kernels, TRIAL_ROUNDS, self.context)?.stored_misfit)
        };
        let misfits =
            map_parts(device, &[Tone::Linear, Tone::Camera], misfit).into_iter().collect::<Result<Vec<f32>>>()?;
        Ok(if misfits[1] < CAMERA_FIRST * misfits[0] { Tone::Camera } else { Tone::Linear })
    }

    fn single_fit(&self, field: &Field, tone: Tone) -> SingleFit {
        /// The noise of rounding to 8 bits, in the mean of three colours; and the radius that smooths the window.
        const ROUNDING: f32 = 5e-4;
        const SMOOTHED: usize = 4;
        let (windows, grid) = self.pyramid.window(0, field, field.best(), tone, false, &self.context.device);
        let (grey, clipped) = brightness(&windows);
        let weights = box_mean(&taper(&windows.seen, clipped.as_ref(), &grid), 2, SMOOTHED);
        let kernels = [field.nodes[field.best()].kernels.part(0), Array::ones(vec![1, 1])];
        let excess_sharpness = excess_sharpness(&grey.part(0), &weights, &kernels[0], &grid.fourier);
        let [picture, weights] = [grey.part(0), weights].map(|values| values.window(&[0, 0], &grid.extent));
        let noise = self.pyramid.level(0).noise.max(ROUNDING);
        let fits = map_parts(&Device::flex(), &kernels, |kernel| mismatch(&picture, &weights, kernel, noise));
        SingleFit { mismatch: fits[0], gain: fits[0].gain_over(fits[1]), excess_sharpness }
    }
}
