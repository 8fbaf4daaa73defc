//! Jumps of a trace's baseline: steps of one sample that do not decay.
//!
//! A trace is in units of its noise, with its pulses upwards. Its level is its mean within some radius. Each function gives the
//! jump at each sample, which is mostly 0.

use crate::frames::filter::opened;
use crate::frames::{Array, ArrayExt};

/// A step of this many noise levels is a jump if it is held for twice so many decay times.
const JUMP: f32 = 8.0;
const HELD: f32 = 3.0;

/// One that is held to the trace's end may be as low as this, which is eight standard errors of the level's step. It has at least
/// so many samples on each side, and sinks by at most this share.
const LEAST_LASTING: f32 = 4.0;
const SHORTEST_SIDE: usize = 24;
const SINKING: f32 = 0.15;

/// In noise levels: what chance adds to the difference of two levels, and how far below its mean noise takes the lowest.
const CHANCE: f32 = 0.7;
const DEEPEST: f32 = 0.7;

/// The least share of it that comes in one sample.
const SUDDEN: f32 = 0.6;

/// Those whose level is held for longer than that of a pulse of this `decay` would be.
pub fn held_jumps(values: &[f32], level: &Array, radius: usize, decay: f32) -> Vec<f32> {
    let (envelope, last) = (opened(level, 1, (HELD * decay) as usize).into_values(), values.len() - 1);
    let jump = |t: usize| {
        let step = values[t] - values[t.saturating_sub(1)];
        let held = envelope[(t + 2 * radius).min(last)] - envelope[t.saturating_sub(2 * radius)];
        if step.abs() > JUMP && (0.65..1.5).contains(&(held / step)) { step } else { 0.0 }
    };
    (0..values.len()).map(jump).collect()
}

/// Those by which the lowest level of all that follows differs from that of all before. They must go before a decay is fitted, which
/// they would draw out.
pub fn lasting_jumps(values: &[f32], level: &[f32], radius: usize) -> Vec<f32> {
    let lowest_yet = |lowest: &mut f32, &level: &f32| {
        *lowest = lowest.min(level);
        Some(*lowest)
    };
    let before: Vec<f32> = level.iter().scan(f32::INFINITY, lowest_yet).collect();
    let mut after: Vec<f32> = level.iter().rev().scan(f32::INFINITY, lowest_yet).collect();
    after.reverse();
    let (mut jumps, mut t) = (vec![0.0; values.len()], SHORTEST_SIDE);
    while t + SHORTEST_SIDE < values.len() {
        let (early, late) = (t - radius - 1, t + radius);
        let (step, held) = (level[late] - level[early], after[late] - before[early]);
        // A drift can match a spike's height by chance. But then the higher side comes down to where the lower one was.
        let kept = if step > 0.0 { after[late] - level[early] } else { before[early] - level[late] };
        let sunk = (held - step).abs().max(step.abs() - kept - DEEPEST);
        if step.abs() > LEAST_LASTING
            && sunk < SINKING * step.abs() + CHANCE
            && (values[t] - values[t - 1]) / step > SUDDEN
        {
            jumps[t] = step;
            t += 2 * radius;
        }
        t += 1;
    }
    jumps
}
