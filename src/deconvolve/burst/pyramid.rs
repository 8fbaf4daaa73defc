//! The frames at every scale, and how each scale is cut into cells.

use std::f32::consts::SQRT_2;

use burn::tensor::Device;

use super::carried::Carried;
use super::compare::even_out;
use super::field::{Field, Node, places};
use super::frames::{Frames, Windows};
use super::tone::Tone;
use crate::operator::Grid;

/// Up to this many frames hardly pin each other's kernels, and get smaller steps and several starts.
const FEW: usize = 3;

/// The longest side of a kernel, and the pixels by which one may grow each way on a level.
const LARGEST: usize = 201;
const GROWTH: usize = 3;

/// A cell is this many usual kernels wide, plus this many over the squared number of frames. A kernel counts as at least
/// so many pixels.
const ROOM: [f32; 2] = [3.0, 13.0];
const LEAST_KERNEL: usize = 16;

/// At full size a cell has at least this side; and the shorter side has at most so many.
const LEAST_CELL: f32 = 128.0;
const MOST_CELLS: f32 = 5.0;

/// A window is this many times its cell's side. It is no longer than this at full size and below, or than so many kernels.
/// A single photograph needs more of the picture.
const OVERLAP: f32 = 1.3;
const LONGEST_WINDOW: [usize; 2] = [320, 224];
const KERNELS_PER_WINDOW: usize = 4;
const ALONE: usize = 3;

/// Level 0 is the frames' own size.
pub struct Pyramid<'a> {
    full: &'a Frames,
    smaller: Vec<Frames>,
    /// From one level to the next.
    pub ratio: f32,
    /// The kernels' side at full size, if it is known.
    side: Option<usize>,
}

pub fn are_few(frames: usize) -> bool {
    frames <= FEW
}

impl<'a> Pyramid<'a> {
    /// Down to a shorter side of about `smallest`.
    pub fn new(full: &'a Frames, side: Option<usize>, smallest: f32) -> Self {
        let (ratio, per_octave) = if are_few(full.count()) { (SQRT_2, 2) } else { (2.0, 1) };
        let mut pyramid = Self { full, smaller: Vec::new(), ratio, side };
        for level in 1..=pyramid.nearest(smallest) {
            let larger = level.checked_sub(per_octave);
            let next = larger.map_or_else(|| full.shrunk(ratio), |larger| pyramid.level(larger).shrunk(2.0));
            pyramid.smaller.push(next);
        }
        pyramid
    }

    pub fn level(&self, level: usize) -> &Frames {
        level.checked_sub(1).map_or(self.full, |index| &self.smaller[index])
    }

    /// The level whose shorter side is about this long.
    pub fn nearest(&self, side: f32) -> usize {
        (self.full.shortest() as f32 / side).log(self.ratio).round() as usize
    }

    /// The work on a `level` and all that are smaller, in the units of progress.
    pub fn work_from(&self, level: usize) -> usize {
        (level..=self.smaller.len()).map(|level| self.level(level).shortest()).sum()
    }

    /// The `field`, carried to a `level` that is `ratio` times as large, in as many cells as have room there.
    pub fn prepared(&self, level: usize, field: &Field, ratio: f32) -> Field {
        let (frames, carried, factor) = (self.level(level), Carried::new(field, ratio), self.ratio.powi(level as i32));
        let given = self.side.map(|side| ((side / 2) as f32 / factor).ceil() as usize);
        let most = given.map_or(((LARGEST / 2) as f32 / factor) as usize, |radius| radius + 1).max(GROWTH + 2);
        let radius = match given {
            Some(radius) if level == 0 => radius.max(1),
            _ => (carried.reach(1.0) + GROWTH).min(most),
        };
        let side = 2 * radius.min(frames.shortest() / 3) + 1;
        let room = ROOM[0] + ROOM[1] / (field.poses.len() as f32).powi(2);
        let needed = (room * (2 * carried.reach(0.5) + 1).max(LEAST_KERNEL) as f32).max(2.0 * side as f32);
        let cell = needed.max(LEAST_CELL / factor).max(frames.shortest() as f32 / MOST_CELLS - 1.0);
        let cells = frames.extent.map(|length| ((length as f32 / cell) as usize).max(1));
        let node = |place| Node { kernels: carried.positive_kernels(place, side), ..Node::default() };
        Field { nodes: places(cells).into_iter().map(node).collect(), cells, poses: carried.poses }
    }

    /// The frames at equal exposure in the window around one `node`. If its kernels are `exact`, what has moved is unseen.
    pub fn window(
        &self,
        level: usize,
        field: &Field,
        node: usize,
        tone: Tone,
        exact: bool,
        device: &Device,
    ) -> (Windows, Grid) {
        let (frames, side, place) = (self.level(level), field.side(), places(field.cells)[node]);
        let longest = LONGEST_WINDOW[level.min(1)] * if field.poses.len() == 1 { ALONE } else { 1 };
        let extent = [0, 1].map(|axis| {
            let wanted = (frames.extent[axis] as f32 * OVERLAP) as usize / field.cells[axis];
            wanted.min(longest.max(KERNELS_PER_WINDOW * side)).min(frames.extent[axis])
        });
        let corner = [0, 1].map(|axis| {
            let centre = (place[axis].midpoint(1.0) * frames.extent[axis] as f32) as usize;
            centre.saturating_sub(extent[axis] / 2).min(frames.extent[axis] - extent[axis])
        });
        let grid = Grid::new(&extent, &[side; 2], device);
        let mut windows = frames.windows(&field.poses, corner, tone, &grid);
        even_out(&mut windows, &grid, &field.nodes[node].kernels, exact);
        (windows, grid)
    }
}
