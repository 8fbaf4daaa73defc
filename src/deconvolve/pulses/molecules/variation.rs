//! The numbers of a [`Prior`](super::prior::Prior), from the noise and from the molecules that were found.

use std::f32::consts::TAU;

use super::frame::Candidate;
use super::psf::Psf;
use crate::frames::stats;

/// The share of the molecules that may be noise, and the least and the most noise levels that one must stand high for it.
const FALSE_SHARE: f32 = 0.003;
const LEVELS: [f32; 2] = [4.4, 6.0];

/// The spread and the tolerance before it is known how molecules vary, and the least ones.
pub const LOOSE: [f32; 2] = [0.15, 0.03];
const LEAST: [f32; 2] = [0.015, 3e-4];

/// The fewest molecules that show how they vary.
const FEWEST: usize = 20;

/// The deviance that noise reaches at [`FALSE_SHARE`] of this `density` of molecules, by the Euler characteristic of its peaks.
pub fn price(psf: &Psf, density: f32) -> f32 {
    let cell: f32 = psf.widths[psf.axes()].iter().map(|width| 2f32.sqrt() * width).product();
    let peaks = |level: f32| {
        level.powi(psf.rank() as i32 - 1) * (-level * level / 2.0).exp() / TAU.sqrt().powi(psf.rank() as i32 + 1) / cell
    };
    let mut levels = (0..).map(|step| LEVELS[0] + 0.02 * step as f32).take_while(|&level| level < LEVELS[1]);
    levels.find(|&level| peaks(level) < FALSE_SHARE * density).unwrap_or(LEVELS[1]).powi(2)
}

/// The brighter half of some `candidates`, if they are enough to show how molecules vary.
pub fn brighter<'a>(candidates: impl Iterator<Item = &'a Candidate>) -> Vec<&'a Candidate> {
    let mut all: Vec<&Candidate> = candidates.collect();
    all.sort_by(|a, b| b.molecule.power.total_cmp(&a.molecule.power));
    all.truncate(if all.len() < FEWEST { 0 } else { all.len() / 2 });
    all
}

/// The spread that these `candidates` show, which were fitted under an `assumed` one.
pub fn spread(candidates: &[&Candidate], assumed: f32) -> f32 {
    // Each stretch without the pull of its prior, and its variance.
    let stretch = |own: &&Candidate| {
        let share = (1.0 - own.molecule.stretch_variance / assumed.powi(2)).max(0.02);
        [own.molecule.stretch / share, own.molecule.stretch_variance / share]
    };
    let usual = stats::median(candidates.iter().map(stretch).map(|[stretch, _]| stretch));
    // The median of χ² with one degree of freedom is 0.455; for chance in few molecules a half more is taken.
    let excess =
        candidates.iter().map(stretch).map(|[stretch, variance]| (stretch - usual).powi(2) / 0.455 - 1.5 * variance);
    stats::median(excess).max(0.0).sqrt().max(LEAST[0])
}

/// The tolerance that lone `candidates` show. An elongation from noise alone is under 1.5 in most, and one in a thousand of any is
/// ten times the median.
pub fn tolerance(candidates: &[&Candidate]) -> f32 {
    (10.0 * stats::median(candidates.iter().map(|own| (own.elongation - 1.5) / own.molecule.power)))
        .clamp(LEAST[1], LOOSE[1])
}
