//! Keeping a part of a result that streams by, to show it at full size.

use std::ops::Range;

use super::preview::{LONGEST_TRACE, PANEL};
use crate::error::Result;
use crate::frames::{Array, ArrayExt, Sink, Source, Stack};

/// A sink that passes all on to another, and keeps the middle of the middle frame.
pub struct Excerpt<'a> {
    sink: &'a mut dyn Sink,
    frames: Stack<'a>,
    /// The rows that are kept, or a trace's samples; and the same counted in values.
    rows: Range<usize>,
    wanted: Range<usize>,
    written: usize,
    kept: Vec<f32>,
}

/// What an excerpt shows.
pub(super) struct Shown {
    /// Of the input and of the result, `[channels, ...extent]`.
    pub channels: [Array; 2],
    /// A trace's first sample.
    pub start: usize,
    /// What to add to a picture's title.
    pub part: &'static str,
}

impl<'a> Excerpt<'a> {
    /// For a result like the `input`, whose frames are traces (`rank` 1) or pictures (2).
    ///
    /// # Errors
    /// If the input holds no such frames.
    pub fn new(input: &'a dyn Source, rank: usize, sink: &'a mut dyn Sink) -> Result<Self> {
        let frames = Stack::planes(input, rank)?;
        let length = frames.extent()[0];
        let shown = length.min(if frames.extent().len() == 1 { LONGEST_TRACE } else { PANEL });
        let (first, row) = ((length - shown) / 2, frames.stored_channels() * frames.size() / length);
        let start = (frames.count() / 2 * length + first) * row;
        Ok(Self {
            sink,
            frames,
            rows: first..first + shown,
            wanted: start..start + shown * row,
            written: 0,
            kept: Vec::new(),
        })
    }

    pub(super) fn finish(self) -> Result<Shown> {
        let Self { frames, rows, kept, .. } = self;
        let (extent, frame) = (frames.extent(), frames.count() / 2);
        let region: Vec<_> = [rows.clone()].into_iter().chain(extent.get(1).map(|&width| 0..width)).collect();
        let before = frames.read_part(frame..frame + 1, &region)?.part(0);
        let after =
            Array::new(&[&before.shape()[1..], &[frames.stored_channels()]].concat(), kept).moved(extent.len(), 0);
        let channels = [before, after.parts_in(&(0..frames.channels()))]
            .map(|own| if extent.len() == 1 { own } else { own.middle(PANEL) });
        Ok(Shown {
            channels,
            start: rows.start,
            part: if extent.iter().any(|&length| length > PANEL) { ", its middle" } else { "" },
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
