//! What a movie shows in every frame.

use std::ops::Range;

use crate::error::Result;
use crate::frames::filter::filled;
use crate::frames::{Array, ArrayExt, Stack};

/// From this many pictures on, each pixel's lower quartile is within a third of the noise; and from the second number, within a
/// seventh.
pub const FEWEST_FRAMES: usize = 16;
const ENOUGH_FRAMES: usize = 100;

/// No more samples are read for it, unless the fewest frames have more.
const SAMPLES: usize = 1 << 22;

/// Enough of these `frames` to show their scene, evenly spread; or the middle part of this `side` of each.
pub fn sampled(stack: &Stack, frames: Range<usize>, side: usize) -> Result<Vec<Array>> {
    let size: usize = stack.extent().iter().map(|&length| length.min(side)).product();
    Ok(stack.survey_of(frames, (SAMPLES / size).clamp(FEWEST_FRAMES, ENOUGH_FRAMES), side)?.parts().collect())
}

/// The value of each pixel that this `share` of the `frames` lie below.
pub fn over_time(frames: &[Array], share: f32) -> Array {
    let (all, mut pixel): (Vec<_>, _) = (frames.iter().map(Array::values).collect(), Vec::new());
    let quantile = |i: usize| {
        pixel.clear();
        pixel.extend(all.iter().map(|frame| frame[i]).filter(|value| !value.is_nan()));
        let rank = pixel.len().checked_sub(1).map(|last| (share * last as f32) as usize);
        rank.map_or(f32::NAN, |rank| *pixel.select_nth_unstable_by(rank, f32::total_cmp).1)
    };
    filled(Array::new(frames[0].shape(), (0..frames[0].len()).map(quantile).collect()), frames[0].ndim())
}

/// Each pixel's lower quartile, if the `frames` are enough.
pub fn static_scene(frames: &[Array]) -> Array {
    if frames.len() < FEWEST_FRAMES { Array::zeros(frames[0].shape()) } else { over_time(frames, 0.25) }
}
