//! Showing the removal of a known blur.

use std::path::Path;

use super::excerpt::Excerpt;
use super::plot::{Figure, Panel, Tones};
use super::preview::{CHART_CELL, PICTURE_CELL, flat, trace};
use crate::deconvolve::{Psf, Restoration};
use crate::error::Result;
use crate::frames::{Array, ArrayExt, Depth, Layout, Source, stats};
use crate::io::{Format, Outputs};
use crate::outcome::Outcome;

/// The input beside the result, and the PSF.
///
/// # Errors
/// If the input cannot be read.
///
/// # Panics
/// If the excerpt was not given the whole result.
pub fn restoration_preview(excerpt: Excerpt, restoration: &Outcome<Restoration>) -> Result<Figure> {
    let (shown, psf) = (excerpt.finish()?, restoration.psf.taps());
    let [before, after] = shown.channels;
    let title = format!("Known blur: {:?}\n{}", restoration.judgement.verdict, restoration.judgement.reason);
    if psf.ndim() == 1 {
        let chart = |name, signal: Array| trace(name, shown.start as i32, &signal.mean_part().values());
        let panels = vec![
            chart("a trace", before),
            chart("restored", after),
            trace("PSF", -(psf.len() as i32) / 2, &psf.values()),
        ];
        return Ok(Figure { title, panels, columns: 1, cell: [2 * CHART_CELL[0], CHART_CELL[1]] });
    }
    let [before, after] = [before, after].map(flat);
    let part = shown.part;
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
