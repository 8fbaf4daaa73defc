//! Telling a bare table of separate traces from a picture.

use crate::error::Result;
use crate::frames::{Array, ArrayExt, Axes, Source, Stack, stats};

/// The most samples along each axis that are looked at, and the fewest in a trace.
const SURVEYED: usize = 1024;
const SHORTEST: usize = 32;

/// Lines are separate if half of all neighbours differ in the size of their steps by more than this factor, beyond
/// what chance makes of so many steps. A picture's neighbouring lines are nearly the same.
const UNLIKE: f32 = 1.3;

/// Or if the steps from line to line are typically this many times those along them.
const APART: f32 = 3.0;

/// Fewer lines than this share vary at all in a drawing or a page.
const LIVELY: f32 = 0.75;

/// The source as traces, if it has two axes without names, and its rows or its columns have nothing to do with
/// each other.
pub fn as_traces(source: &dyn Source) -> Result<Option<Stack<'_>>> {
    let layout = source.layout();
    if layout.axes.is_some() || layout.shape.len() != 2 || layout.shape.contains(&1) {
        return Ok(None);
    }
    let part = source.read_region(&layout.shape.iter().map(|&length| 0..length.min(SURVEYED)).collect::<Vec<_>>())?;
    let axes = match () {
        () if are_separate(&part) => Axes::standard(1, 1, false),
        () if are_separate(&part.moved(1, 0)) => Axes::standard(0, 1, true),
        () => return Ok(None),
    };
    Stack::with_axes(source, axes).map(Some)
}

fn are_separate(rows: &Array) -> bool {
    let (values, length) = (rows.values(), rows.shape()[1]);
    let step = |a: &[f32], b: &[f32]| stats::median(a.iter().zip(b).map(|(a, b)| (a - b).abs()));
    let lines: Vec<&[f32]> = values.chunks(length).collect();
    let along: Vec<f32> = lines.iter().map(|line| step(line, &line[1..])).collect();
    let pairs = || (1..lines.len()).filter(|&i| along[i] > 0.0 && along[i - 1] > 0.0);
    let unlike = stats::median(pairs().map(|i| (along[i] / along[i - 1]).ln().abs()));
    let apart = stats::median(pairs().map(|i| step(lines[i], lines[i - 1]) / along[i].min(along[i - 1])));
    length >= SHORTEST
        && pairs().count() as f32 >= LIVELY * (lines.len() - 1) as f32
        && (unlike > UNLIKE.ln() + 2.0 / (length as f32).sqrt() || apart > APART)
}
