//! Spreading a job's parts over the device: threads on the CPU, one after another on a GPU.

use std::ops::Range;

use burn::tensor::Device;
use rayon::prelude::*;

use super::device::{largest_tensor, on_cpu};
use crate::error::Result;

/// The values that a wave of parts may hold for each thread, and the most parts that it gives one.
const WAVE: usize = 1 << 20;
const PARTS_PER_LANE: usize = 16;

/// The values of a whole wave, however many threads there are. Large parts spread their own work.
const LARGEST_WAVE: usize = 1 << 26;

/// Splits `0..count` into the fewest ranges of at most `most`, all of nearly one length.
pub fn ranges(count: usize, most: usize) -> Vec<Range<usize>> {
    let parts = count.div_ceil(most.max(1));
    (0..parts).map(|part| count * part / parts..count * (part + 1) / parts).collect()
}

/// As [`ranges`], but each begins on a multiple of `step`.
pub fn aligned_ranges(count: usize, most: usize, step: usize) -> Vec<Range<usize>> {
    ranges(count.div_ceil(step), most / step).iter().map(|part| step * part.start..count.min(step * part.end)).collect()
}

/// How many frames of `size` samples to work on together: so many that the work stays in a core's
/// cache, or fills a GPU.
pub fn frames_at_once(size: usize, device: &Device) -> usize {
    if on_cpu(device) { (1 << 15) / size } else { (1 << 23).min(largest_tensor(device) / 4) / size }
}

/// How many parts the device works on at once.
pub fn lanes(device: &Device) -> usize {
    if on_cpu(device) { rayon::current_num_threads() } else { 1 }
}

/// The result of `work` on each part, in order.
pub fn map_parts<P: Sync, T: Send>(device: &Device, parts: &[P], work: impl Fn(&P) -> T + Sync + Send) -> Vec<T> {
    if parts.len() > 1 && on_cpu(device) {
        parts.par_iter().with_max_len(1).map(work).collect()
    } else {
        parts.iter().map(work).collect()
    }
}

/// The results of two jobs, side by side.
pub fn both<A: Send, B: Send>(device: &Device, a: impl FnOnce() -> A + Send, b: impl FnOnce() -> B + Send) -> (A, B) {
    if on_cpu(device) { rayon::join(a, b) } else { (a(), b()) }
}

/// Hands the result of `work` on each part to `take`, in order, holding only a few at a time. A
/// part's work has about `size` values.
pub fn stream<P: Sync, T: Send>(
    device: &Device,
    parts: &[P],
    size: usize,
    work: impl Fn(&P) -> Result<T> + Sync + Send,
    mut take: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    // Many small parts per thread even out their costs.
    let at_once =
        (lanes(device) * (WAVE / size.max(1)).clamp(1, PARTS_PER_LANE)).min((LARGEST_WAVE / size.max(1)).max(2));
    for wave in parts.chunks(at_once) {
        map_parts(device, wave, &work).into_iter().try_for_each(|result| take(result?))?;
    }
    Ok(())
}
