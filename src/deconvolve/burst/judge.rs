//! Whether the picture explains the frames, and is sharper than they are. `benches/verdicts.rs` counts how often these
//! limits are wrong.

use super::knob::knob;
use super::merge::{Fit, SQUARE, detail};
use crate::frames::{Array, ArrayExt, stats};
use crate::outcome::Limit::{Above, Below};
use crate::outcome::{Judgement, Measure};
use crate::solve::Tile;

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

/// What kind of blur was found.
#[derive(Clone, Copy)]
pub enum Blur {
    /// None, in several frames.
    Absent,
    /// A different one in each of several.
    Burst,
    /// One in a single photograph, under which its edges are this many times sparser.
    Single(f32),
}

impl Evidence {
    pub fn new(fit: &Fit, picture: &Array, moved: f32, tile: &Tile) -> Self {
        let corner: Vec<isize> = tile.corner().iter().map(|start| start / SQUARE as isize).collect();
        let mean = |values: &Array| stats::mean(&values.window(&corner, &[0, 1].map(|axis| tile.own[axis].len() / SQUARE)).values());
        // Noise alone gives the sharpest frame up to twice the floor.
        let weights = fit.best.mapv(|best| (best - 2.0 * fit.floor).max(0.0) / (best + fit.floor));
        let sharpness = detail(picture).zip(&fit.best, |own, best| ((own + fit.floor) / best).ln() / 2.0);
        Self { detail: mean(&weights), failure: mean(&(&weights * &fit.failure)), sharpness: mean(&(sharpness * weights)), moved }
    }
}

pub fn judge(tiles: &[Evidence], blur: Blur) -> Judgement {
    let mean = |of: fn(&Evidence) -> f32| stats::mean(&tiles.iter().map(of).collect::<Vec<_>>());
    let detail = mean(|tile| tile.detail).max(f32::MIN_POSITIVE);
    let (failure, sharpness) = (mean(|tile| tile.failure) / detail, (mean(|tile| tile.sharpness) / detail).exp());
    if knob("v", 0.0) > 0.0 { eprintln!("JUDGE detail {detail:.2} failure {failure:.3} sharpness {sharpness:.2} moved {:.2}", mean(|tile| tile.moved)); }
    let burst = |reason: &str| {
        Judgement::new(reason)
            .require(Measure::Moved, mean(|tile| tile.moved), Below(0.3), "much of the scene differs from frame to frame, so there this is just the first; use `crop` on a part that stood still")
            .expect(Measure::Unexplained, failure, Below(0.3), "camera shake does not explain much of the picture, so there the sharpest frames were merged; use `crop` on a part at one distance")
    };
    match blur {
        Blur::Absent => burst("the frames do not differ in blur, so they were merged for their noise"),
        Blur::Burst => burst("the picture explains the frames, and is sharper than they are")
            .expect(Measure::Sharpness, sharpness, Above(0.95), "the picture is less sharp than the best frame; use that, or give frames with less noise"),
        Blur::Single(gain) => {
            let reason = "no blur was found that explains this photograph well, so the result may ring; a second photograph of the scene would settle it";
            Judgement::new("one blur explains the photograph, and its edges are sharper without it")
                .expect(Measure::GainOfKernel, gain, Above(1.0), reason)
                .expect(Measure::Unexplained, failure, Below(0.3), reason)
        }
    }
    .require(Measure::Detail, detail, Above(0.01), "it has no edges above its noise, so no blur can be found")
}
