//! Showing the removal of a known blur.

use std::path::Path;

use ndarray::Axis;

use super::excerpt::Excerpt;
use super::plot::{Figure, Panel, Tones};
use super::preview::{CHART_CELL, PICTURE_CELL, flat, trace};
use crate::deconvolve::{Psf, Restoration, Sections};
use crate::error::Result;
use crate::frames::{Array, ArrayExt, Calibration, Depth, Layout, Notes, Source, stats};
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

/// A z-stack's sections beside the result's and the PSF's; `None` if it was no z-stack.
pub fn volume_preview(restoration: &Outcome<Restoration>) -> Option<Figure> {
    let Sections { before, after, aspect } = restoration.sections.as_ref()?;
    let psf = restoration.psf.taps();
    let section = |axis: usize| psf.index_axis(Axis(axis), psf.shape()[axis] / 2).mapv(|tap| tap.powf(0.25));
    let mut panels = Vec::new();
    for (plane, name) in ["XY", "XZ"].into_iter().enumerate() {
        let stretch = if plane == 0 { 1.0 } else { aspect.clamp(1.0, 10.0) };
        let parts =
            [("input", &before[plane]), ("restored", &after[plane]), ("fourth root of the PSF", &section(plane))];
        panels.extend(parts.map(|(what, own)| {
            let shape = [(own.shape()[0] as f32 * stretch) as usize, own.shape()[1]];
            let own = own.resampled(&shape, |axis, i| if axis == 0 { (i as f32 / stretch) as usize } else { i });
            let tones = Tones::of(&own);
            Panel::Picture(format!("{what}, {name}"), own, tones)
        }));
    }
    let title = format!("Z-stack: {:?}\n{}", restoration.judgement.verdict, restoration.judgement.reason);
    Some(Figure { title, panels, columns: 3, cell: PICTURE_CELL })
}

/// A PSF's values, with the channels after the depth if each has its own.
pub fn psf_signal(psf: &Psf) -> Array {
    let channels =
        Array::stack(&(0..psf.channels()).map(|channel| psf.of_channel(channel).clone()).collect::<Vec<_>>());
    if psf.channels() == 1 { channels.part(0) } else { channels.moved(0, 1) }
}

/// Stages a PSF so that it reads back as it is: in a table row by row, in a PNG at 16 bits, and as a z-stack with the
/// input's `calibration`.
///
/// # Errors
/// If it cannot be written.
pub fn write_psf(path: &Path, psf: &Psf, calibration: &Calibration, outputs: &mut Outputs) -> Result<()> {
    if psf.taps().ndim() == 3 {
        let taps = psf_signal(psf);
        let notes = Notes { calibration: calibration.clone(), ..Notes::default() };
        let layout = Layout { notes, ..taps.layout() }.with_axes(if psf.channels() == 1 { "ZYX" } else { "ZCYX" })?;
        return outputs.array(path, &layout, &taps.values());
    }
    let taps = psf.taps().clone();
    let (taps, depth) = match Format::of(path)? {
        Format::Csv | Format::Tsv => (taps.reversed_axes(), Depth::Float),
        Format::Png => (&taps * (f32::from(u16::MAX) / stats::extremes(&taps.values()).1), Depth::U16),
        _ => (taps, Depth::Float),
    };
    outputs.array(path, &Layout { depth, ..taps.layout() }, &taps.values())
}
