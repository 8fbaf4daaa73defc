//! An array cut into pieces that are worked on apart, perhaps on other machines, and whose results add up to the whole.

use std::collections::HashSet;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::tiling::{Cut, Tile, Tiling};
use crate::context::Context;
use crate::frames::{Array, AxisKind, Stack};

/// A piece has a value for so many bytes of the memory budget: by default 3 million, which is seconds of work.
const BYTES_PER_VALUE: usize = 64;

/// How each axis is cut. A piece sees its own part and a halo on both sides, which is no longer than any part.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Division {
    shape: Vec<usize>,
    cuts: Vec<Cut>,
    /// Over how many samples on each side of a cut one piece fades into the next.
    fades: Vec<usize>,
}

impl Division {
    /// The values that a piece should have.
    pub(crate) fn budget(context: &Context) -> usize {
        (context.memory / BYTES_PER_VALUE).max(1)
    }

    /// Into groups of things of about `budget` values. The `leading` axes count the things.
    pub(crate) fn in_groups(shape: &[usize], leading: usize, budget: usize) -> Self {
        let cut = |axis: usize| match shape[axis + 1..].iter().product::<usize>() {
            each if axis < leading => Cut::every((budget / each).max(1)),
            _ => Cut::WHOLE,
        };
        Self { shape: shape.to_vec(), cuts: (0..shape.len()).map(cut).collect(), fades: vec![0; shape.len()] }
    }

    /// Into groups of a `stack`'s frames or, if one is over the budget, into parts of one frame of each channel. Those
    /// have the halo and the step of this `cut`.
    pub(crate) fn of_frames(stack: &Stack, cut: Cut, context: &Context) -> Self {
        let (budget, space, layout) = (Self::budget(context), stack.space(), &stack.layout);
        let groups = Self::in_groups(&layout.shape, space[0], budget);
        let pixels = budget / stack.stored_channels();
        if stack.size() <= pixels {
            return groups;
        }
        let longest = (if space.len() == 1 { pixels } else { pixels.isqrt() }).max(4 * cut.halo);
        let channels = layout.picture_axes().iter().position(|&axis| axis == AxisKind::C);
        let groups = channels.into_iter().fold(groups, |groups, axis| groups.along(axis, Cut::WHOLE, 0));
        space.iter().fold(groups, |groups, &axis| groups.along(axis, Cut { longest, ..cut }, 0))
    }

    /// With this `cut` and `fade` along one `axis`.
    pub(crate) fn along(mut self, axis: usize, cut: Cut, fade: usize) -> Self {
        (self.cuts[axis], self.fades[axis]) = (if cut.longest < self.shape[axis] { cut } else { Cut::WHOLE }, fade);
        self
    }

    fn tiling(&self) -> Tiling {
        Tiling::new(self.shape.iter().copied().zip(self.cuts.iter().copied()))
    }

    /// The lengths of the pieces' own parts along each axis.
    pub fn parts(&self) -> Vec<Vec<usize>> {
        self.tiling().spans().iter().map(|spans| spans.iter().map(Range::len).collect()).collect()
    }

    /// The halo along each axis.
    pub fn halos(&self) -> Vec<usize> {
        self.cuts.iter().map(|cut| cut.halo).collect()
    }

    /// Whether pieces overlap, so that they must agree on what a whole would learn from itself.
    pub(crate) fn overlaps(&self) -> bool {
        self.cuts.iter().any(|cut| cut.halo > 0)
    }

    /// The piece that has these numbers along the axes.
    pub(crate) fn piece(&self, at: &[usize]) -> Tile {
        self.tiling().tile_at(at)
    }

    /// A few pieces along the diagonal, to learn from. The middle one is first.
    pub(crate) fn samples(&self) -> Vec<Tile> {
        let counts: Vec<usize> = self.parts().iter().map(Vec::len).collect();
        let (mut places, mut seen) = (
            [5, 3, 7, 1, 9].map(|tenths| counts.iter().map(|count| count * tenths / 10).collect::<Vec<_>>()).to_vec(),
            HashSet::new(),
        );
        places.retain(|at| seen.insert(at.clone()));
        places.iter().map(|at| self.piece(at)).collect()
    }

    /// The result for all that a `piece` sees, times its share in the whole.
    pub(crate) fn share(&self, piece: &Tile, result: Array) -> Array {
        self.tiling().faded_in(piece, &self.fades, result)
    }
}
