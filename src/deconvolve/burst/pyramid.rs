//! Finding the field of kernels from coarse to fine. At a small scale every blur is nearly a dot, and the same
//! everywhere. As the picture grows, so do the kernels, and it is cut into more cells.

use std::f32::consts::SQRT_2;

use burn::tensor::Device;

use super::patch::{brightness, taper};
use crate::deconvolve::spectrum::{Mismatch, mismatch};
use crate::frames::filter::box_mean;
use super::align::align;
use super::compare::{Exposure, even_out};
use super::field::{Field, Node, places};
use super::frames::{Frames, Windows};
use super::tone::Tone;
use super::kernel::bell;
use super::knob::knob;
use super::pose::Pose;
use super::{cartoon, refine};
use crate::compute::{map_parts, stream};
use crate::context::Context;
use crate::error::Result;
use crate::frames::{Array, ArrayExt, stats};
use crate::operator::Grid;

/// Up to this many frames hardly pin each other's kernels, and get smaller steps and several starts.
const FEW: usize = 3;

/// The shorter side of the picture at which a search begins, and the width of its first kernel there. A kernel that
/// starts as a dot stays one.
const STARTS: [(f32, f32); 4] = [(58.0, 1.35), (42.0, 2.0), (82.0, 2.2), (116.0, 0.8)];

/// The longest side of a kernel.
pub const LARGEST: usize = 201;

/// What was found.
pub struct Found {
    pub field: Field,
    pub tone: Tone,
    /// Of a single photograph.
    pub fit: Option<SpectralFit>,
}

/// How well a kernel explains which detail a photograph lacks.
#[derive(Clone, Copy, Debug)]
pub struct SpectralFit {
    pub mismatch: Mismatch,
    /// How much likelier each frequency is under it than under no blur, as a logarithm.
    pub gain: f32,
}

/// The frames at each scale, from their own size down.
struct Pyramid<'a> {
    full: &'a Frames,
    smaller: Vec<Frames>,
    /// From one level to the next.
    ratio: f32,
    /// The kernels' side at full size, if it is known.
    side: Option<usize>,
    context: &'a Context,
}

/// Nothing is found if the frames do not show one scene.
pub fn find(frames: &Frames, side: Option<usize>, context: &Context) -> Result<Option<Found>> {
    let pyramid = Pyramid::new(frames, side, context);
    context.progress.begin("finding the blur", (0..=pyramid.smaller.len()).map(|level| pyramid.work(level)).sum());
    let (aligned, meeting) = (pyramid.nearest(knob("al", 128.0)), pyramid.nearest(knob("at", 116.0)));
    let Some(shifts) = align(pyramid.level(aligned)) else { return Ok(None) };

    let start = |&(side, width): &(f32, f32)| {
        let first = pyramid.nearest(side);
        let scale = pyramid.ratio.powi(aligned as i32 - first as i32);
        let poses = shifts.iter().map(|&(frame, shift)| Pose::shifted(frame, shift.map(|shift| shift * scale))).collect();
        let field = Field::uniform(poses, bell(width * pyramid.level(first).shortest() as f32 / side));
        let field = pyramid.estimate(first, pyramid.prepared(first, &field, 1.0), Tone::Linear, &context.inner(0))?;
        let field = (meeting..first).rev().try_fold(field, |field, level| pyramid.estimate(level, pyramid.prepared(level, &field, pyramid.ratio), Tone::Linear, &context.inner(0)))?;
        Ok((if frames.count() <= FEW { pyramid.density(meeting, &field)? } else { 0.0 }, field))
    };
    let starts = &STARTS[..if frames.count() <= FEW { knob("starts", 4.0) as usize } else { 1 }];
    let mut tried = map_parts(&context.device, starts, start).into_iter().collect::<Result<Vec<_>>>()?;
    if knob("v", 0.0) > 0.0 { eprintln!("starts {:?}", tried.iter().map(|own| own.0).collect::<Vec<_>>()); }
    let (_, mut field) = tried.swap_remove(stats::argmax(tried.iter().enumerate().map(|(i, (density, _))| -density * if i == 3 { knob("narrow", 0.98) } else { 1.0 })));
    context.advance((meeting..=pyramid.smaller.len()).map(|level| pyramid.work(level)).sum())?;

    let mut tone = Tone::Linear;
    for level in (0..meeting).rev() {
        if level == 0 && frames.has_white && shifts.len() > 1 {
            tone = pyramid.tone(&field)?;
        }
        field = pyramid.estimate(level, pyramid.prepared(level, &field, pyramid.ratio), tone, context)?;
        field = pyramid.subdivided(level, field, tone)?;
    }
    let fit = (frames.count() == 1).then(|| pyramid.spectral_fit(&field));
    Ok(Some(Found { field, tone, fit }))
}

impl<'a> Pyramid<'a> {
    fn new(full: &'a Frames, side: Option<usize>, context: &'a Context) -> Self {
        let (ratio, per_octave) = if full.count() <= FEW { (SQRT_2, 2) } else { (2.0, 1) };
        let mut pyramid = Self { full, smaller: Vec::new(), ratio, side, context };
        let smallest = STARTS.iter().map(|&(side, _)| side).fold(f32::INFINITY, f32::min);
        for level in 1..=pyramid.nearest(smallest) {
            let next = level.checked_sub(per_octave).map_or_else(|| full.shrunk(ratio), |larger| pyramid.level(larger).shrunk(2.0));
            pyramid.smaller.push(next);
        }
        pyramid
    }

    fn level(&self, level: usize) -> &Frames {
        level.checked_sub(1).map_or(self.full, |index| &self.smaller[index])
    }

    /// The level whose shorter side is about this long.
    fn nearest(&self, side: f32) -> usize {
        (self.full.shortest() as f32 / side).log(self.ratio).round() as usize
    }

    fn work(&self, level: usize) -> usize {
        self.level(level).shortest()
    }

    /// The `field`, carried to a `level` that is `ratio` times as large, in as many cells as have room there.
    fn prepared(&self, level: usize, field: &Field, ratio: f32) -> Field {
        let (frames, carried, factor) = (self.level(level), field.carried(ratio), self.ratio.powi(level as i32));
        let (shortest, spare) = (frames.shortest(), knob("rad", 3.0) as usize);
        let given = self.side.map(|side| ((side / 2) as f32 / factor).ceil() as usize);
        let radius = match given {
            Some(radius) if level == 0 => radius.max(1),
            _ => (carried.reach(1.0) + spare).min(given.map_or(((LARGEST / 2) as f32 / factor) as usize, |radius| radius + 1).max(spare + 2)),
        };
        let side = 2 * radius.min(shortest / 3) + 1;
        let room = knob("room", 3.0) + knob("room1", 13.0) / (field.poses.len() as f32).powi(2);
        let cell = (room * ((2 * carried.reach(0.5) + 1) as f32).max(knob("cell", 16.0))).max(knob("room2", 2.0) * side as f32).max(knob("cell0", 128.0) / factor).max(shortest as f32 / knob("most", 5.0) - 1.0);
        let cells = frames.extent.map(|length| ((length as f32 / cell) as usize).max(1));
        let node = |place| Node { kernels: carried.positive_kernels(place, side), ..Node::default() };
        if knob("v", 0.0) > 0.0 { eprintln!("level {level} {:?} side {side} cells {cells:?} warped {:?}", frames.extent, carried.poses.iter().map(Pose::is_warped).map(u8::from).collect::<Vec<_>>()); }
        Field { nodes: places(cells).into_iter().map(node).collect(), cells, poses: carried.poses }
    }

    /// Kernels that had to stand for the whole picture are larger than the blur. Once they have shrunk there is room for
    /// more cells, and those show how the frames are turned.
    fn subdivided(&self, level: usize, mut field: Field, tone: Tone) -> Result<Field> {
        if field.poses.len() == 1 {
            return Ok(field);
        }
        let (warped, mut divided) = (|field: &Field| field.poses.iter().filter(|pose| pose.is_warped()).count(), false);
        loop {
            let next = self.prepared(level, &field, 1.0);
            let turned = divided && warped(&next) > warped(&field);
            divided = next.nodes.len() > 2 * field.nodes.len();
            if !(divided || turned) {
                return Ok(field);
            }
            field = self.estimate(level, next, tone, &self.context.inner(0))?;
        }
    }

    /// The frames at equal exposure in the window around one `node`.
    fn window(&self, level: usize, field: &Field, node: usize, tone: Tone, exact: bool) -> (Windows, Grid, Vec<Exposure>) {
        let (frames, side, place) = (self.level(level), field.side(), places(field.cells)[node]);
        let longest = (knob(if level == 0 {"win"} else {"win1"}, if level == 0 {320.0} else {224.0}) as usize * if field.poses.len() == 1 { 3 } else { 1 }).max((knob("win2", 4.0) * side as f32) as usize);
        let extent = [0, 1].map(|axis| ((frames.extent[axis] as f32 * knob("over", 1.3)) as usize / field.cells[axis]).min(longest).min(frames.extent[axis]));
        let corner = [0, 1].map(|axis| {
            let centre = (place[axis].midpoint(1.0) * frames.extent[axis] as f32) as usize;
            centre.saturating_sub(extent[axis] / 2).min(frames.extent[axis] - extent[axis])
        });
        let grid = Grid::new(&extent, &[side; 2], &self.context.device);
        let mut windows = frames.windows(&field.poses, corner, tone, &grid);
        let exposures = even_out(&mut windows, &grid, &field.nodes[node].kernels, exact);
        (windows, grid, exposures)
    }

    /// Improves every node of a `field`.
    fn estimate(&self, level: usize, field: Field, tone: Tone, context: &Context) -> Result<Field> {
        let (frames, count) = (self.level(level), field.poses.len());
        let small = (frames.shortest() as f32) < knob(if count <= FEW {"until2"} else {"until"}, if count <= FEW {600.0} else {165.0});
        let (rough, exact) = (count == 1 || small, count > 1 && (!small || level == 0));
        let of_node = |&index: &usize| {
            let (windows, grid, _) = self.window(level, &field, index, tone, !rough);
            let mut node = field.nodes[index].clone();
            if rough {
                let rounds = cartoon::rounds(frames.shortest(), level == 0);
                node = cartoon::estimate(&cartoon::patch(&windows, &grid, frames.noise), &node.kernels, &rounds, context)?;
            }
            if exact {
                let rounds = if level == 0 { knob("pol", 12.0) } else { knob("pol1", 8.0) } as usize;
                node = refine::estimate(&refine::patch(&windows, &grid, frames.noise), &node.kernels, rounds, context)?;
            }
            context.advance(self.work(level) * (index + 1) / field.nodes.len() - self.work(level) * index / field.nodes.len()).map(|()| node)
        };
        let (indices, mut nodes): (Vec<usize>, _) = ((0..field.nodes.len()).collect(), Vec::new());
        let size = (count * frames.extent[0] * frames.extent[1] / indices.len()).min(1 << 17);
        stream(&context.device, &indices, size, of_node, |node| {
            nodes.push(node);
            Ok(())
        })?;
        if knob("v", 0.0) > 1.0 { eprintln!("confidence {:.0?}", nodes.iter().map(|node: &Node| node.confidence).collect::<Vec<_>>()); }
        let field = Field { nodes, ..field }.steadied();
        if knob("v", 0.0) > 0.0 && count > 1 { eprintln!("variety {:.2}", field.variety()); }
        // Frames that do not differ in blur at this scale say nothing of it.
        Ok(if count > 1 && level > 0 && field.variety() < knob("variety", 0.3) { field.reshaped(&bell(knob("reset", 0.5))) } else { field })
    }

    /// The [`cartoon::density`] in the best cell.
    fn density(&self, level: usize, field: &Field) -> Result<f32> {
        let (windows, grid, _) = self.window(level, field, field.best(), Tone::Linear, false);
        cartoon::density(&cartoon::patch(&windows, &grid, self.level(level).noise), &field.nodes[field.best()].kernels, self.context)
    }

    fn spectral_fit(&self, field: &Field) -> SpectralFit {
        let (windows, grid, _) = self.window(0, field, field.best(), Tone::Linear, false);
        let (grey, clipped) = brightness(&windows);
        let weights = box_mean(&taper(&windows.seen, clipped.as_ref(), &grid), 2, 4);
        let [picture, weights] = [grey.part(0), weights].map(|values| values.window(&[0, 0], &grid.extent));
        let kernels = [field.nodes[field.best()].kernels.part(0), Array::ones(vec![1, 1])];
        let fits = map_parts(&Device::flex(), &kernels, |kernel| mismatch(&picture, &weights, kernel, self.full.noise.max(5e-4)));
        SpectralFit { mismatch: fits[0], gain: fits[0].gain_over(fits[1]) }
    }

    /// The tone curve under which the best cell of a `field` of level 1 is better explained.
    fn tone(&self, field: &Field) -> Result<Tone> {
        let best = field.best();
        let misfit = |&tone: &Tone| {
            let (windows, grid, _) = self.window(1, field, best, tone, true);
            let patch = refine::patch(&windows, &grid, self.level(1).noise);
            let node = refine::estimate(&patch, &field.nodes[best].kernels, knob("tr", 5.0) as usize, self.context)?;
            Ok(node.stored_misfit)
        };
        let misfits = map_parts(&self.context.device, &[Tone::Linear, Tone::Camera], misfit).into_iter().collect::<Result<Vec<f32>>>()?;
        if knob("v", 0.0) > 0.0 { eprintln!("tone {}", misfits[1] / misfits[0]); }
        Ok(if misfits[1] < knob("srgb", 1.05) * misfits[0] { Tone::Camera } else { Tone::Linear })
    }
}
