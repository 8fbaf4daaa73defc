//! Showing what denoising has removed.

use super::excerpt::Excerpt;
use super::plot::{Figure, Panel, Tones};
use super::preview::{CHART_CELL, PICTURE_CELL, flat, trace};
use crate::denoise::Report;
use crate::error::Result;
use crate::frames::{Array, ArrayExt, stats};
use crate::outcome::Outcome;

/// What was removed is shown from black to white within this many of its standard deviations.
const CONTRAST: f32 = 3.0;

/// The input, the result, and their difference, in which any structure that was lost shows.
///
/// # Errors
/// If the input cannot be read.
///
/// # Panics
/// If the excerpt was not given the whole result.
pub fn denoising_preview(excerpt: Excerpt, report: &Outcome<Report>) -> Result<Figure> {
    let shown = excerpt.finish()?;
    let [before, after] = shown.channels;
    let found = report.noise.map(|noise| format!("; found {noise}")).unwrap_or_default();
    let title = format!("Denoising: {:?}\n{}{found}", report.judgement.verdict, report.judgement.reason);
    let removed = &before - &after;
    if before.ndim() == 2 {
        let chart = |(name, signal): (&str, Array)| trace(name, shown.start as i32, &signal.part(0).values());
        let panels = [("a trace", before), ("denoised", after), ("removed", removed)].map(chart).into();
        return Ok(Figure { title, panels, columns: 1, cell: [2 * CHART_CELL[0], CHART_CELL[1]] });
    }
    let [before, after, removed] = [before, after, removed].map(flat);
    // A scale bar would dim all the rest.
    let blank = removed.iter().any(|&removed| removed != 0.0).then_some(0.0);
    let changed = after.clone().zip(&removed, |value, removed| if Some(removed) == blank { f32::NAN } else { value });
    let (tones, most) = (Tones::of(&changed), (CONTRAST * stats::rms(&removed.values())).max(f32::MIN_POSITIVE));
    let panels = vec![
        Panel::Picture(format!("input{}", shown.part), before, tones),
        Panel::Picture(format!("denoised{}", shown.part), after, tones),
        Panel::Picture("removed, with more contrast".into(), removed, Tones::Between(-most, most)),
    ];
    Ok(Figure { title, panels, columns: 3, cell: PICTURE_CELL })
}
