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

/// Whether each value of `planes` `[..., height, width]` lies in a run of at least this length, along a row or a column.
pub fn in_runs(planes: &Array, shortest: usize) -> Vec<bool> {
    let (values, width) = (planes.values(), planes.shape()[planes.ndim() - 1]);
    let height = planes.shape().iter().rev().nth(1).map_or(1, |&height| height);
    let (mut blank, mut down) = (vec![false; values.len()], vec![0; width]);
    for (row, line) in values.chunks_exact(width).enumerate() {
        let mut start = row * width;
        for run in line.chunk_by(|a, b| a == b) {
            if run.len() >= shortest {
                blank[start..][..run.len()].fill(true);
            }
            start += run.len();
        }
        for (x, length) in down.iter_mut().enumerate() {
            let at = row * width + x;
            *length = if row % height > 0 && values[at] == values[at - width] { *length + 1 } else { 1 };
            if *length >= shortest {
                (0..if *length == shortest { shortest } else { 1 }).for_each(|back| blank[at - back * width] = true);
            }
        }
    }
    blank
}
