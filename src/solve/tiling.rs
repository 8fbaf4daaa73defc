//! The one tiler: an array is worked on in overlapping tiles of space and time, side by side, and the
//! result is handed on in order, in bounded memory.

use std::ops::Range;

use ndarray::{Axis, Slice};

use crate::compute::{aligned_ranges, stream};
use crate::context::Context;
use crate::error::Result;
use crate::frames::{Array, ArrayExt, Sink, Stack, coordinates};

/// How one axis is cut.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Cut {
    /// The longest that a tile's own part may be.
    pub longest: usize,
    /// The context that it needs on each side.
    pub halo: usize,
    /// Its own part begins on a multiple of this.
    pub step: usize,
}

impl Cut {
    /// An axis that is not cut.
    pub const WHOLE: Self = Self::every(usize::MAX);

    /// Parts of at most this length, which need no context.
    pub const fn every(longest: usize) -> Self {
        Self { longest, halo: 0, step: 1 }
    }
}

/// One tile, as a range of each axis.
#[derive(Clone, Debug)]
pub struct Tile {
    /// What it gives to the result.
    pub own: Vec<Range<usize>>,
    /// What it looks at: the same with its halo, as far as that lies inside.
    pub seen: Vec<Range<usize>>,
}

impl Tile {
    /// Where its own part begins in what it looks at.
    pub fn corner(&self) -> Vec<isize> {
        self.own.iter().zip(&self.seen).map(|(own, seen)| (own.start - seen.start) as isize).collect()
    }

    /// Its own part of an array of what it looks at.
    pub fn crop(&self, seen: Array) -> Array {
        let shape: Vec<usize> = self.own.iter().map(Range::len).collect();
        if seen.shape() == shape { seen } else { seen.window(&self.corner(), &shape) }
    }
}

/// The tiles of an array.
pub struct Tiling {
    shape: Vec<usize>,
    halos: Vec<usize>,
    /// The tiles' own parts along each axis.
    spans: Vec<Vec<Range<usize>>>,
    /// The values that work on a tile holds for each of the tile's own.
    weight: usize,
}

impl Tiling {
    /// Of an array with these lengths and cuts along its axes.
    pub fn new(axes: impl IntoIterator<Item = (usize, Cut)>) -> Self {
        let (shape, cuts): (Vec<usize>, Vec<Cut>) = axes.into_iter().unzip();
        let spans = shape.iter().zip(&cuts).map(|(&length, cut)| aligned_ranges(length, cut.longest, cut.step));
        Self { spans: spans.collect(), halos: cuts.iter().map(|cut| cut.halo).collect(), shape, weight: 1 }
    }

    /// The same for work that holds this many values for each of a tile's, which limits how many are in
    /// work at once.
    pub fn holding(self, weight: usize) -> Self {
        Self { weight, ..self }
    }

    /// Of a stack's values `[frames, ...extent, channels]`, a frame at a time, with this `cut` along each
    /// spatial axis.
    pub fn of_frames(stack: &Stack, cut: Cut) -> Self {
        let space = stack.extent().into_iter().map(|length| (length, cut));
        Self::new(
            [(stack.count(), Cut::every(1))].into_iter().chain(space).chain([(stack.stored_channels(), Cut::WHOLE)]),
        )
    }

    /// Of whole frames `[frames, ...extent]`, with this `cut` in time.
    pub fn in_time(stack: &Stack, cut: Cut) -> Self {
        Self::new(
            [(stack.count(), cut)].into_iter().chain(stack.extent().into_iter().map(|length| (length, Cut::WHOLE))),
        )
    }

    /// Replaces each frame's channels `[channels, ...extent]`, a tile at a time, by what `work` makes of
    /// them, given the frame's number; and writes them in the source's order. The tiling is
    /// [`of_frames`](Self::of_frames). Alpha and missing samples stay as they are. Returns the findings.
    pub fn rewrite<T: Send>(
        &self,
        stage: &str,
        stack: &Stack,
        work: impl Fn(usize, &Array) -> Result<(Array, T)> + Sync + Send,
        output: &mut dyn Sink,
        context: &Context,
    ) -> Result<Vec<T>> {
        let rank = stack.extent().len();
        let each = |tile: &Tile| {
            let mut stored = stack.read_stored(tile.seen[0].clone(), &tile.seen[1..=rank])?.index_axis_move(Axis(0), 0);
            let (changed, finding) = work(tile.seen[0].start, &stored.parts_in(&(0..stack.channels())))?;
            for (value, &new) in stored.values_mut().iter_mut().zip(changed.values().iter()) {
                *value = if value.is_nan() { *value } else { new };
            }
            Ok((tile.crop(stored.moved(0, rank).insert_axis(Axis(0))), finding))
        };
        self.run(stage, each, |slab| output.write(&slab.values()), context)
    }

    /// Runs `work` on each tile, as a stage of this name. It gives the tile's own part of the result, and a
    /// finding. `take` gets the result in slabs, whose values follow each other in C order. Returns the
    /// findings.
    pub fn run<T: Send>(
        &self,
        stage: &str,
        work: impl Fn(&Tile) -> Result<(Array, T)> + Sync + Send,
        mut take: impl FnMut(Array) -> Result<()>,
        context: &Context,
    ) -> Result<Vec<T>> {
        let counts: Vec<usize> = self.spans.iter().map(Vec::len).collect();
        // A slab is whole along the axes after the first on which a tile is longer than 1.
        let whole = 1 + (0..counts.len() - 1).take_while(|&axis| counts[axis] == self.shape[axis]).count();
        let (total, per_slab) = (counts.iter().product(), counts[whole..].iter().product::<usize>());
        let size = self.weight * self.tile(0, &counts).seen.iter().map(Range::len).product::<usize>();
        context.progress.begin(stage, total);
        let each = |&index: &usize| {
            let tile = self.tile(index, &counts);
            let (part, finding) = work(&tile)?;
            context.advance(1).map(|()| (tile, part, finding))
        };
        let (mut findings, mut slab) = (Vec::new(), None);
        stream(&context.device, &(0..total).collect::<Vec<_>>(), size, each, |(tile, part, finding)| {
            findings.push(finding);
            if per_slab == 1 {
                return take(part);
            }
            let mut begun =
                slab.take().unwrap_or_else(|| Array::zeros([&part.shape()[..whole], &self.shape[whole..]].concat()));
            let place = |axis: usize| if axis < whole { Slice::from(..) } else { Slice::from(tile.own[axis].clone()) };
            begun.slice_each_axis_mut(|axis| place(axis.axis.0)).assign(&part);
            if findings.len().is_multiple_of(per_slab) {
                return take(begun);
            }
            slab = Some(begun);
            Ok(())
        })?;
        Ok(findings)
    }

    /// As [`run`](Self::run) for a tiling of the first axis alone, but one tile after another, for `work` that
    /// spreads itself and whose result depends on all that it sees. It gives all of that, and where two tiles
    /// overlap, one fades into the other.
    pub fn faded(
        &self,
        mut work: impl FnMut(Range<usize>) -> Result<Array>,
        mut take: impl FnMut(&[f32]) -> Result<()>,
    ) -> Result<()> {
        let (tiles, mut overlap): (Vec<Tile>, Vec<f32>) = (self.tiles().collect(), Vec::new());
        for (i, tile) in tiles.iter().enumerate() {
            let seen = &tile.seen[0];
            let mut values = work(seen.clone())?.into_values();
            let size = values.len() / seen.len();
            for (frame, (new, old)) in values.chunks_mut(size).zip(overlap.chunks(size)).enumerate() {
                let share = (frame as f32 + 0.5) / (overlap.len() / size) as f32;
                new.iter_mut().zip(old).for_each(|(new, old)| *new = old + (*new - old) * share);
            }
            let done = tiles.get(i + 1).map_or(seen.end, |next| next.seen[0].start) - seen.start;
            overlap = values[done * size..].to_vec();
            values[..done * size].chunks(size).try_for_each(&mut take)?;
        }
        Ok(())
    }

    /// As [`run`](Self::run) for the two axes of a picture, and `work` whose result differs from tile to tile. It gives
    /// all `channels` of what it sees, and tiles fade into each other over this many samples on each side of a cut.
    pub fn blended<T: Send>(
        &self,
        stage: &str,
        channels: usize,
        fade: usize,
        work: impl Fn(&Tile) -> Result<(Array, T)> + Sync + Send,
        context: &Context,
    ) -> Result<(Array, Vec<T>)> {
        let tiles: Vec<Tile> = self.tiles().collect();
        let (mut whole, mut findings) = (Array::zeros([&[channels], &self.shape[..]].concat()), Vec::new());
        let size = self.weight * tiles[0].seen.iter().map(Range::len).product::<usize>();
        context.progress.begin(stage, tiles.len());
        let each = |tile: &Tile| {
            let (part, finding) = work(tile)?;
            context.advance(1).map(|()| (tile.seen.clone(), self.faded_in(tile, &[fade; 2], part), finding))
        };
        stream(&context.device, &tiles, size, each, |(seen, part, finding)| {
            let place = |axis: usize| if axis == 0 { Slice::from(..) } else { Slice::from(seen[axis - 1].clone()) };
            whole.slice_each_axis_mut(|axis| place(axis.axis.0)).scaled_add(1.0, &part);
            findings.push(finding);
            Ok(())
        })?;
        Ok((whole, findings))
    }

    /// All that a `tile` sees, after any axes of channels, times its share in the whole. Along each axis, tiles fade into each other over so many
    /// samples on each side of a cut.
    pub fn faded_in(&self, tile: &Tile, fades: &[usize], mut seen: Array) -> Array {
        for (axis, &fade) in fades.iter().enumerate().filter(|&(axis, _)| self.spans[axis].len() > 1) {
            let past = |i: usize, cut: usize| ((i as f32 + 0.5 - cut as f32) / (2 * fade) as f32 + 0.5).clamp(0.0, 1.0);
            let (own, end) = (&tile.own[axis], self.shape[axis]);
            let share = |i| {
                (if own.start == 0 { 1.0 } else { past(i, own.start) })
                    - if own.end == end { 0.0 } else { past(i, own.end) }
            };
            let mut shape = vec![1; fades.len() - axis];
            shape[0] = tile.seen[axis].len();
            seen *= &Array::new(&shape, tile.seen[axis].clone().map(share).collect());
        }
        seen
    }

    /// The tiles, in C order.
    pub fn tiles(&self) -> impl Iterator<Item = Tile> {
        let counts: Vec<usize> = self.spans.iter().map(Vec::len).collect();
        (0..counts.iter().product()).map(move |index| self.tile(index, &counts))
    }

    /// The tiles' own parts along each axis.
    pub fn spans(&self) -> &[Vec<Range<usize>>] {
        &self.spans
    }

    fn tile(&self, index: usize, counts: &[usize]) -> Tile {
        self.tile_at(&coordinates(index, counts))
    }

    /// The tile that has these numbers along the axes.
    pub fn tile_at(&self, at: &[usize]) -> Tile {
        let own: Vec<_> = at.iter().zip(&self.spans).map(|(&i, spans)| spans[i].clone()).collect();
        let around = |axis: usize| {
            own[axis].start.saturating_sub(self.halos[axis])..self.shape[axis].min(own[axis].end + self.halos[axis])
        };
        Tile { seen: (0..own.len()).map(around).collect(), own }
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::compute::testing::{assert_close, noise};
    use crate::frames::Source;
    use crate::frames::filter::box_mean;

    #[test]
    fn one_tile_fades_into_the_next() {
        let (tiling, mut result) = (Tiling::new([(8, Cut { longest: 4, halo: 2, step: 1 })]), Vec::new());
        let append = |values: &[f32]| {
            result.extend_from_slice(values);
            Ok(())
        };
        tiling.faded(|seen| Ok(Array::from_elem(vec![seen.len()], 4.0 * seen.start as f32)), append).unwrap();
        assert_eq!(result, [0., 0., 1., 3., 5., 7., 8., 8.]);
    }

    #[test]
    fn a_local_filter_gives_the_same_in_any_tiles_of_space_and_time() {
        let context = Context::default();
        let (mut random, movie) = (context.random(0), noise(&[7, 9, 11], 1));
        for _ in 0..50 {
            let cut = |&length: &usize| {
                (length, Cut { longest: random.random_range(1..12), halo: 2, step: random.random_range(1..3) })
            };
            let (tiling, mut result) = (Tiling::new(movie.shape().iter().map(cut)), Vec::new());
            let blur = |tile: &Tile| Ok((tile.crop(box_mean(&movie.read_region(&tile.seen)?, 3, 2)), ()));
            let append = |slab: Array| {
                result.extend(slab.into_values());
                Ok(())
            };
            tiling.run("", blur, append, &context).unwrap();
            assert_close(&result, &box_mean(&movie, 3, 2).values(), 1e-5);
        }
    }

    #[test]
    fn blended_tiles_have_shares_that_sum_to_one() {
        let (picture, cut) = (noise(&[2, 23, 31], 1), Cut { longest: 9, halo: 4, step: 1 });
        let copy = |tile: &Tile| Ok((picture.read_region(&[0..2, tile.seen[0].clone(), tile.seen[1].clone()])?, ()));
        let (whole, _) = Tiling::new([(23, cut), (31, cut)]).blended("", 2, 3, copy, &Context::default()).unwrap();
        assert_close(&whole.values(), &picture.values(), 1e-6);
    }
}
