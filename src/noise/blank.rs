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

/// One trace, picture or volume with NaN where it is blank: in whole lines of one value, and in runs that its noise would have
/// broken. Where such runs are most of it, it has no noise, and they stay.
pub fn without_blanks(mut frame: Array) -> Array {
    let (values, mut blanked, width) = (frame.values(), frame.clone(), frame.shape()[frame.ndim() - 1]);
    let height = frame.shape().iter().rev().nth(1).map_or(1, |&height| height);
    let rows = (0..values.len()).step_by(width).map(|start| (start, 1, width));
    let columns = (0..values.len())
        .step_by(width * height)
        .flat_map(|plane| (plane..plane + width).map(|start| (start, width, height)));
    for (start, step, length) in rows.chain(columns).filter(|&(.., length)| length >= SHORTEST) {
        if (1..length).all(|i| values[start + i * step] == values[start]) {
            blanked.values_mut()[start..].iter_mut().step_by(step).take(length).for_each(|value| *value = f32::NAN);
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
