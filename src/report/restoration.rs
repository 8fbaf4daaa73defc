//! Showing the removal of a known blur.

use std::ops::Range;
use std::path::Path;

use super::plot::{Figure, Panel, Tones};
use super::preview::{CHART_CELL, LONGEST_TRACE, PANEL, PICTURE_CELL, flat, trace};
use crate::deconvolve::{Psf, Restoration};
use crate::error::Result;
use crate::frames::{Array, ArrayExt, Depth, Layout, Sink, Source, Stack, stats};
use crate::io::{Format, Outputs};
use crate::outcome::Outcome;

/// A sink that passes all on to another, and keeps the middle of the first frame to be shown at full size.
pub struct Excerpt<'a> {
    sink: &'a mut dyn Sink,
    frames: Stack<'a>,
    /// The rows that are kept, or a trace's samples; and the same counted in values.
    rows: Range<usize>,
    wanted: Range<usize>,
    written: usize,
    kept: Vec<f32>,
}

impl<'a> Excerpt<'a> {
    /// For the restoration of `input` from a `psf` that suits it.
    ///
    /// # Errors
    /// If the input holds no frames of that rank.
    pub fn new(input: &'a dyn Source, psf: &Psf, sink: &'a mut dyn Sink) -> Result<Self> {
        let frames = Stack::planes(input, psf.taps().ndim())?;
        let length = frames.extent()[0];
        let shown = length.min(if psf.taps().ndim() == 1 { LONGEST_TRACE } else { PANEL });
        let (first, row) = ((length - shown) / 2, frames.stored_channels() * frames.size() / length);
        Ok(Self {
            sink,
            frames,
            rows: first..first + shown,
            wanted: first * row..(first + shown) * row,
            written: 0,
            kept: Vec::new(),
        })
    }
}

impl Sink for Excerpt<'_> {
    fn write(&mut self, values: &[f32]) -> Result<()> {
        let [from, to] =
            [self.wanted.start, self.wanted.end].map(|end| end.saturating_sub(self.written).min(values.len()));
        self.kept.extend_from_slice(&values[from..to]);
        self.written += values.len();
        self.sink.write(values)
    }
}

/// The input beside the result, and the PSF.
///
/// # Errors
/// If the input cannot be read.
///
/// # Panics
/// If the excerpt was not given the whole result.
pub fn restoration_preview(excerpt: Excerpt, restoration: &Outcome<Restoration>) -> Result<Figure> {
    let (Excerpt { frames, rows, kept, .. }, psf) = (excerpt, restoration.psf.taps());
    let region: Vec<_> = [rows.clone()].into_iter().chain(frames.extent().get(1).map(|&width| 0..width)).collect();
    let before = frames.read_part(0..1, &region)?.part(0);
    let after = Array::new(&[&before.shape()[1..], &[frames.stored_channels()]].concat(), kept).moved(psf.ndim(), 0);
    let after = after.parts_in(&(0..frames.channels()));
    let title = format!("Known blur: {:?}\n{}", restoration.judgement.verdict, restoration.judgement.reason);
    if psf.ndim() == 1 {
        let chart = |name, signal: Array| trace(name, rows.start as i32, &signal.mean_part().values());
        let panels = vec![
            chart("first trace", before),
            chart("restored", after),
            trace("PSF", -(psf.len() as i32) / 2, &psf.values()),
        ];
        return Ok(Figure { title, panels, columns: 1, cell: [2 * CHART_CELL[0], CHART_CELL[1]] });
    }
    let [before, after] = [before, after].map(|picture| flat(picture.middle(PANEL)));
    let part = if frames.extent().iter().any(|&length| length > PANEL) { ", its middle" } else { "" };
    let tones = Tones::of(&after);
    let panels = vec![
        Panel::Picture(format!("input{part}"), before, tones),
        Panel::Picture(format!("restored{part}"), after, tones),
        Panel::Picture("PSF".into(), psf.clone(), Tones::Full),
    ];
    Ok(Figure { title, panels, columns: 3, cell: PICTURE_CELL })
}

/// Stages a PSF so that it reads back as it is: in a table row by row, and in a PNG at 16 bits.
///
/// # Errors
/// If it cannot be written.
pub fn write_psf(path: &Path, psf: &Psf, outputs: &mut Outputs) -> Result<()> {
    let taps = psf.taps().clone();
    let (taps, depth) = match Format::of(path)? {
        Format::Csv | Format::Tsv => (taps.reversed_axes(), Depth::Float),
        Format::Png => (&taps * (f32::from(u16::MAX) / stats::extremes(&taps.values()).1), Depth::U16),
        _ => (taps, Depth::Float),
    };
    outputs.array(path, &Layout { depth, ..taps.layout() }, &taps.values())
}
