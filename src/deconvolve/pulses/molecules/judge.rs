//! Whether molecules of one PSF explain a movie. `benches/verdicts` set these limits, and counts how often they are wrong.

use super::frame::Candidate;
use super::psf::Psf;
use crate::outcome::Limit::{Above, Below};
use crate::outcome::{Judgement, Measure};

/// What the last round of learning left. See [`Measure`].
pub struct Evidence {
    pub molecules: f32,
    pub error: f32,
    pub unexplained: f32,
    pub spread: f32,
    pub crowding: f32,
    pub peak_share: f32,
    pub change: f32,
    pub prominence: f32,
    pub clumping: f32,
}

/// How many more neighbours a molecule has in its own frame than in another. Molecules blink independently, so any more are parts
/// of one spot that the PSF does not fit.
pub fn clumping(frames: &[&[Candidate]], psf: &Psf) -> f32 {
    /// Neighbours lie between these many of the PSF's deviations apart. A nearer one in another frame may be the same molecule.
    const RING: [f32; 2] = [0.7, 3.0];
    /// The most molecules of a frame that are looked around.
    const MOST: usize = 200;
    let (mut excess, mut count) = (0.0, 0);
    for (own, other) in frames.iter().zip(frames.iter().cycle().skip(1)) {
        for middle in own.iter().step_by(own.len() / MOST + 1) {
            let is_near = |near: &&Candidate| {
                (RING[0]..RING[1]).contains(&psf.distance(near.molecule.at, middle.molecule.at).sqrt())
            };
            (excess, count) = (
                excess + own.iter().filter(is_near).count() as f32 - other.iter().filter(is_near).count() as f32,
                count + 1,
            );
        }
    }
    excess / count.max(1) as f32
}

/// The least molecules that show a PSF, and the most that noise may take off its match with the true one. That counts each of its
/// samples as free, where a near Gaussian has few.
const FEWEST: f32 = 4.0;
const MOST_ERROR: f32 = 0.02;

/// The most by which the last round may still have changed that match.
const MOST_CHANGE: f32 = 0.002;

/// Below this prominence the median molecule is so near the threshold that most are missed.
const LEAST_PROMINENCE: f32 = 2.1;

const MOST_CROWDING: f32 = 1.25;
const MOST_UNEXPLAINED: f32 = 0.5;
const MOST_SPREAD: f32 = 0.18;

/// With this many neighbours too many, and what chance gives besides, about a twentieth of the molecules are parts of others.
const MOST_CLUMPING: f32 = 0.04;

/// `fit` is the cosine between a given PSF and the movie's own.
pub fn judge(evidence: &Evidence, fit: Option<f32>) -> Judgement {
    let (few, varies) = (
        "the events are too few or too faint to give the PSF's shape; record brighter ones, or for longer",
        "the spots differ in shape, as in a z-stack, out of focus or where they saturate; use `frames` or `crop` to try one part",
    );
    let judgement = Judgement::new("molecules of one PSF explain the frames down to their noise");
    if let Some(fit) = fit { judgement.of_given_pulse(fit) } else { judgement }
        .require(
            Measure::Events,
            evidence.molecules,
            Above(0.0),
            "nothing that changes from frame to frame stands above the noise; record brighter events, or more of them",
        )
        .expect(Measure::Events, evidence.molecules, Above(FEWEST), few)
        .expect(Measure::NoiseInPulse, evidence.error, Below(MOST_ERROR), few)
        .of_peak_share(evidence.peak_share)
        .expect(
            Measure::Prominence,
            evidence.prominence,
            Above(LEAST_PROMINENCE),
            "most molecules are too faint or too crowded to be found; record brighter or sparser ones",
        )
        .expect(
            Measure::Crowding,
            evidence.crowding,
            Below(MOST_CROWDING),
            "the events are too crowded to tell apart; use `frames` or `crop` to pick a sparser part",
        )
        .expect(Measure::WidthSpread, evidence.spread, Below(MOST_SPREAD), varies)
        .expect(
            Measure::Clumping,
            evidence.clumping,
            Below(MOST_CLUMPING + 1.0 / evidence.molecules.max(1.0).sqrt()),
            varies,
        )
        .expect(Measure::Disagreement, evidence.change, Below(MOST_CHANGE), varies)
        .expect(
            Measure::Unexplained,
            evidence.unexplained,
            Below(MOST_UNEXPLAINED),
            "one PSF leaves much of the signal unexplained; use `frames` or `crop` to try one part",
        )
}
