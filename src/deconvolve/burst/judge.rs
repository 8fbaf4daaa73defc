//! Whether the picture explains the frames, and is sharper than they are. `benches/verdicts` counts how often these
//! limits are wrong.

use super::kernel::widths;
use super::merge::{Fit, SQUARE, detail};
use super::search::{Found, SingleFit};
use crate::frames::{Array, ArrayExt, stats};
use crate::noise::Noise;
use crate::outcome::Limit::{Above, Below};
use crate::outcome::{Judgement, Measure};
use crate::solve::Tile;

/// Frames are shaken if their kernels' [variety](super::field::Field::variety) is more than this. Shake gave 0.48 and more.
const LEAST_VARIETY: f32 = 0.2;

/// A lens spreads a point by up to this standard deviation, evenly. Shake draws it out, by at least this many pixels.
const SOFTNESS: f32 = 1.6;
const LEAST_TRACK: f32 = 5.0;

/// A kernel is the scene's own shape if over this share of the detail should have been removed by it. From the second on
/// it is in doubt: true ones gave up to 0.25 on JPEGs.
const MOSTLY_SHARP: f32 = 0.5;
const MOST_MISMATCH: f32 = 0.3;

/// Edges that have been through a kernel have an [excess sharpness](super::reblur) of at most 1. From this on they have not.
const SHARP: f32 = 1.15;

/// The share of the picture that may have moved, or be merged because the model fails there.
const MUCH: f32 = 0.3;

/// One photograph is in doubt from this share on. Good results gave up to 0.17, beside deep blacks.
const SOME: f32 = 0.2;

/// A picture with this share of the sharpest frame's detail is as sharp, since it has lost that frame's noise.
const AS_SHARP: f32 = 0.95;

/// At least this share of the picture has edges above its noise.
const LEAST_DETAIL: f32 = 0.01;

/// What one tile shows. Each is a mean over its own part.
#[derive(Clone, Copy)]
pub struct Evidence {
    /// From 0 where the frames hold only noise, to 1. The next two are weighted by it.
    detail: f32,
    failure: f32,
    /// The logarithm of the picture's detail over the sharpest frame's.
    sharpness: f32,
    /// The share of the other frames that show something else than the first.
    moved: f32,
}

const NO_DETAIL: &str = "it has no edges above its noise, so no blur can be found";

/// What kind of blur was found.
#[derive(Clone, Copy)]
pub enum Blur {
    /// None, or none that differs from frame to frame.
    Absent,
    /// A different one in each of several.
    Burst,
    /// One in a single photograph.
    Single(SingleFit),
}

impl Blur {
    pub fn of(found: &Found) -> Self {
        let Some(fit) = found.fit else {
            return if found.field.variety() > LEAST_VARIETY { Self::Burst } else { Self::Absent };
        };
        let [long, short] = widths(&found.field.nodes[found.field.best()].kernels.part(0));
        let lens = long < SOFTNESS && long.powi(2) - short.powi(2) < LEAST_TRACK.powi(2) / 12.0;
        let scene = fit.gain <= 0.0 && fit.mismatch.share > MOSTLY_SHARP;
        if lens || scene || fit.excess_sharpness > SHARP { Self::Absent } else { Self::Single(fit) }
    }
}

impl Evidence {
    pub fn new(fit: &Fit, picture: &Array, moved: f32, tile: &Tile) -> Self {
        let corner: Vec<isize> = tile.corner().iter().map(|start| start / SQUARE as isize).collect();
        let mean = |values: &Array| {
            stats::mean(&values.window(&corner, &[0, 1].map(|axis| tile.own[axis].len() / SQUARE)).values())
        };
        // Noise alone gives the sharpest frame up to twice the floor.
        let weights = fit.best.mapv(|best| (best - 2.0 * fit.floor).max(0.0) / (best + fit.floor));
        let sharpness = detail(picture).zip(&fit.sharpest(), |own, best| ((own + fit.floor) / best).ln() / 2.0);
        Self {
            detail: mean(&weights),
            failure: mean(&(&weights * &fit.failure)),
            sharpness: mean(&(sharpness * weights)),
            moved,
        }
    }
}

/// The verdict on a single photograph in which no blur was found.
pub fn left_alone(noise: &Noise) -> Judgement {
    Judgement::new("it had no blur to remove, beyond the few pixels that a lens may leave, and is left as it is")
        .require(Measure::Detail, f32::from(!noise.featureless), Above(0.0), NO_DETAIL)
}

pub fn judge(tiles: &[Evidence], blur: Blur) -> Judgement {
    let mean = |of: fn(&Evidence) -> f32| stats::mean(&tiles.iter().map(of).collect::<Vec<_>>());
    let detail = mean(|tile| tile.detail).max(f32::MIN_POSITIVE);
    let (failure, sharpness) = (mean(|tile| tile.failure) / detail, (mean(|tile| tile.sharpness) / detail).exp());
    let burst = |reason: &str| {
        Judgement::new(reason)
            .require(Measure::Moved, mean(|tile| tile.moved), Below(MUCH), "much of the scene differs from frame to frame, so there this is just the first; use `crop` on a part that stood still")
            .expect(Measure::Unexplained, failure, Below(MUCH), "camera shake does not explain much of the picture, so there the sharpest frames were merged; use `crop` on a part at one distance")
    };
    match blur {
        Blur::Absent => burst("the frames do not differ in blur, so they were merged for their noise"),
        Blur::Burst => burst("the picture explains the frames, and is sharper than they are")
            .expect(Measure::Sharpness, sharpness, Above(AS_SHARP), "the picture is less sharp than the best frame; use that, or give frames with less noise"),
        Blur::Single(SingleFit { mismatch, excess_sharpness, .. }) => {
            let none = "no blur was found that explains this photograph, so it is left as it is; if it is shaken, add a second photograph of the scene";
            let reason = "no blur was found that explains this photograph well, so the result may ring; a second photograph of the scene would settle it";
            Judgement::new("one blur explains the photograph, and its edges are sharper without it")
                .expect(Measure::PsfMismatch, mismatch.share, Below(MOST_MISMATCH), reason)
                .expect(Measure::ExcessSharpness, excess_sharpness, Below(1.0), reason)
                .expect(Measure::Unexplained, failure, Below(SOME), reason)
                .require(Measure::PsfMismatch, mismatch.share, Below(MOSTLY_SHARP), none)
                .require(Measure::Unexplained, failure, Below(MUCH), none)
        }
    }
    .require(Measure::Detail, detail, Above(LEAST_DETAIL), NO_DETAIL)
}
