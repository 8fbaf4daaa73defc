//! Padding, blanked lines and burnt-out highlights: runs of one value that noise would have broken.

use crate::frames::{Array, ArrayExt};

/// No run is shorter, so that it takes more than a few pixels' luck.
const SHORTEST: usize = 16;

/// Noise may make a run of the chosen length at one place in this many.
const BY_CHANCE: f32 = 1e9;

/// The length from which a run is blank, where this share of neighbours is `equal` in spite of the noise.
pub fn shortest_run(equal: f32) -> usize {
    ((BY_CHANCE.ln() / equal.recip().ln()) as usize).max(SHORTEST)
}

/// A row or a column in some planes' values.
#[derive(Clone, Copy)]
struct Line {
    start: usize,
    step: usize,
    length: usize,
}

impl Line {
    /// All those of planes `[..., height, width]`, or of one trace.
    fn all(shape: &[usize]) -> impl Iterator<Item = Self> + use<> {
        let (size, width) = (shape.iter().product(), shape[shape.len() - 1]);
        let height = shape.iter().rev().nth(1).map_or(1, |&height| height);
        let rows = (0..size).step_by(width).map(move |start| Self { start, step: 1, length: width });
        let tops = (0..size).step_by(width * height).flat_map(move |plane| plane..plane + width);
        rows.chain(tops.filter(move |_| height > 1).map(move |start| Self { start, step: width, length: height }))
    }

    fn at(self, i: usize) -> usize {
        self.start + i * self.step
    }
}

/// Whether each value of `planes` `[..., height, width]` lies in a run of at least this length, along a row or a column.
pub fn in_runs(planes: &Array, shortest: usize) -> Vec<bool> {
    let (values, mut blank) = (planes.values(), vec![false; planes.len()]);
    for line in Line::all(planes.shape()) {
        // No such run fits between two probes, so most values are never looked at.
        let mut probe = shortest - 1;
        while probe < line.length {
            let same = |&i: &usize| values[line.at(i)] == values[line.at(probe)];
            let first = probe - (0..probe).rev().take_while(same).count();
            let last = probe + (probe + 1..line.length).take_while(same).count();
            if last - first + 1 >= shortest {
                (first..=last).for_each(|i| blank[line.at(i)] = true);
            }
            probe = last + shortest;
        }
    }
    blank
}

/// One trace, picture or volume with NaN where it is blank: in whole lines of one value, and in runs that its noise would have
/// broken. Where such runs are most of it, it has no noise, and they stay.
pub fn without_blanks(mut frame: Array) -> Array {
    let (values, mut blanked) = (frame.values(), frame.clone());
    for line in Line::all(frame.shape()).filter(|line| line.length >= SHORTEST) {
        if (1..line.length).all(|i| values[line.at(i)] == values[line.start]) {
            let blanked = blanked.values_mut();
            (0..line.length).for_each(|i| blanked[line.at(i)] = f32::NAN);
        }
    }
    let values = blanked.values();
    let present = values.iter().filter(|value| !value.is_nan()).count();
    let pairs =
        values.chunk_by(|a, b| a == b).filter(|run| run.len() < SHORTEST).map(|run| run.len() - 1).sum::<usize>();
    let blank = in_runs(&blanked, shortest_run(pairs as f32 / present.max(1) as f32));
    let noisy = 2 * blank.iter().filter(|&&blank| blank).count() < present;
    for ((value, &own), blank) in frame.values_mut().iter_mut().zip(values.iter()).zip(blank) {
        *value = if blank && noisy { f32::NAN } else { own };
    }
    frame
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::testing::noise;

    #[test]
    fn the_probes_find_every_run_that_a_full_search_does() {
        let planes = noise(&[2, 23, 31], 1).mapv(|value| f32::from(value > 0.8));
        for shortest in [2, 5, 9] {
            let in_run = |at: &[usize], axis: usize| {
                let same = |&i: &usize| planes[&[&at[..axis], &[i], &at[axis + 1..]].concat()[..]] == planes[at];
                let after = (at[axis]..planes.shape()[axis]).take_while(same).count();
                (0..at[axis]).rev().take_while(same).count() + after >= shortest
            };
            let expected = Array::from_fn(planes.shape(), |at| f32::from(in_run(at, 1) || in_run(at, 2)));
            assert_eq!(
                in_runs(&planes, shortest).into_iter().map(f32::from).collect::<Vec<_>>(),
                expected.into_values()
            );
        }
    }
}
