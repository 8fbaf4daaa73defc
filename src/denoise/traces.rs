//! Telling a bare table of separate traces from a picture.

use ndarray::{Axis, Slice};

use crate::error::Result;
use crate::frames::{Array, ArrayExt, Axes, Source, Stack, stats};

/// The most rows and values that are looked at, and the fewest samples in a trace.
const SURVEYED: [usize; 2] = [1 << 14, 1 << 20];
const SHORTEST: usize = 32;

/// Lines are separate if half of all neighbours differ in the size of their steps by more than this factor, beyond
/// what chance makes of so many steps. A picture's neighbouring lines are nearly the same.
const UNLIKE: f32 = 1.3;

/// Or if neighbouring lines differ more than samples do that lie this far apart on one, by more than the second share
/// and chance. No scene is that much smoother one way than the other.
const APART: usize = 8;
const MARGIN: f64 = 0.03;

/// Fewer lines than this share vary at all in a drawing or a page.
const LIVELY: f32 = 0.75;

/// The source as traces, if it has two axes without names, and its rows or its columns have nothing to do with
/// each other.
pub fn as_traces(source: &dyn Source) -> Result<Option<Stack<'_>>> {
    let layout = source.layout();
    if layout.axes.is_some() || layout.shape.len() != 2 || layout.shape.contains(&1) {
        return Ok(None);
    }
    let rows = layout.shape[0].min(SURVEYED[0]).min(SURVEYED[1] / layout.shape[1].min(SURVEYED[1].isqrt()));
    let part = source.read_region(&[0..rows, 0..layout.shape[1].min(SURVEYED[1] / rows)])?;
    let axes = match rayon::join(|| are_separate(&part), || are_separate(&part.clone().moved(1, 0))) {
        (true, _) => Axes::standard(1, 1, false),
        (_, true) => Axes::standard(0, 1, true),
        _ => return Ok(None),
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

    // Each line's own offset says nothing: a sensor's rows have one too.
    let centred = rows
        .clone()
        .moved(1, 0)
        .zip(&Array::new(&[lines.len()], lines.iter().map(|line| stats::mean(line)).collect()), |a, b| a - b);
    let power = |axis: usize, by: usize| {
        let [from, to] =
            [Slice::from(..-(by as isize)), Slice::from(by..)].map(|part| centred.slice_axis(Axis(axis), part));
        f64::from(stats::rms(&(&to - &from).values())).powi(2)
    };
    let apart = || power(1, 1) > power(0, APART) * (1.0 + MARGIN + 8.0 / (rows.len() as f64).sqrt());
    length >= SHORTEST
        && pairs().count() as f32 >= LIVELY * (lines.len() - 1) as f32
        && (unlike > UNLIKE.ln() + 2.0 / (length as f32).sqrt() || apart())
}
