//! Spreading a job's parts over the device: threads on the CPU, one after another on a GPU.

use std::ops::Range;

use burn::tensor::Device;
use rayon::prelude::*;

use super::on_cpu;
use crate::error::Result;

/// Splits `0..count` into the fewest ranges of at most `most`, all of nearly one length.
pub fn ranges(count: usize, most: usize) -> Vec<Range<usize>> {
    let parts = count.div_ceil(most.max(1));
    (0..parts).map(|part| count * part / parts..count * (part + 1) / parts).collect()
}

/// Splits `count` frames of `size` samples into parts whose work stays in a core's cache, or fills a
/// GPU; in pairs, as they are transformed.
pub fn frame_parts(count: usize, size: usize, device: &Device) -> Vec<Range<usize>> {
    let samples = if on_cpu(device) { 1 << 15 } else { 1 << 23 };
    ranges(count.div_ceil(2), samples / 2 / size)
        .iter()
        .map(|pairs| 2 * pairs.start..count.min(2 * pairs.end))
        .collect()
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

/// Hands the result of `work` on each part to `take`, in order, holding only a few at a time.
pub fn stream<P: Sync, T: Send>(
    device: &Device,
    parts: &[P],
    work: impl Fn(&P) -> Result<T> + Sync + Send,
    mut take: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    // Several parts per thread even out their costs.
    for wave in parts.chunks(4 * lanes(device)) {
        map_parts(device, wave, &work).into_iter().try_for_each(|result| take(result?))?;
    }
    Ok(())
}
