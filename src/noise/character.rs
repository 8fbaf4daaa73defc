//! What kind of noise was found, in a few facts and in words.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::clipping::Levels;
use super::curve::Curve;
use super::fit::Fit;
use super::grain::Grain;
use crate::frames::stats;

/// Levels are said to differ from this factor on.
const DIFFERENT: f32 = 1.25;

/// Fewer outliers than this share are not mentioned.
const WORTH_SAYING: f32 = 1e-4;

/// A noise's kind. The default is white noise of one level.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Character {
    /// Whether neighbours share their noise, as after demosaicing, smoothing or compression.
    pub correlated: bool,
    /// How it changes with brightness.
    pub trend: Trend,
    /// Whether the channels differ in it.
    pub by_channel: bool,
    /// Whether the highlights are clipped.
    pub clipped: bool,
    /// The share of pixels that are hot, dead, or salt and pepper.
    pub outliers: f32,
}

/// How noise changes with brightness.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Trend {
    /// Not at all.
    #[default]
    Even,
    /// It grows, as photon noise does.
    Grows,
    /// Otherwise, as behind a camera's tone curve or near clipping.
    Varies,
}

impl Character {
    /// Of channels with these `fits` and typical `levels`, and values in this `range`.
    pub(super) fn new(fits: &[Fit], levels: &[f32], range: Levels, outliers: f32) -> Self {
        let noisiest = fits.iter().flat_map(|fit| &fit.curves).nth(stats::argmax(levels.iter().copied()));
        let (quietest, loudest) = stats::extremes(levels);
        Self {
            correlated: fits.iter().any(|fit| fit.grain != Grain::WHITE),
            trend: noisiest.map(trend).unwrap_or_default(),
            by_channel: loudest > DIFFERENT * quietest,
            clipped: range.ceiling().is_finite(),
            outliers,
        }
    }
}

fn trend(curve: &Curve) -> Trend {
    let levels: Vec<f32> = curve.knots.iter().map(|knot| knot.variance.sqrt()).collect();
    let ((least, most), [dark, bright]) = (stats::extremes(&levels), [levels[0], levels[levels.len() - 1]]);
    match most > DIFFERENT * least {
        false => Trend::Even,
        true if bright > DIFFERENT * dark && DIFFERENT * bright > most => Trend::Grows,
        true => Trend::Varies,
    }
}

impl fmt::Display for Character {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let words = [
            Some(if self.correlated { "grain that neighbouring pixels share" } else { "white noise" }.to_owned()),
            (self.trend == Trend::Grows).then(|| "growing with brightness as photon noise does".into()),
            (self.trend == Trend::Varies).then(|| "changing with brightness".into()),
            self.by_channel.then(|| "unequal between the channels".into()),
            self.clipped.then(|| "clipped in the highlights".into()),
            (self.outliers >= WORTH_SAYING)
                .then(|| format!("with one pixel in {:.0} an outlier", self.outliers.recip())),
        ];
        formatter.write_str(&words.into_iter().flatten().collect::<Vec<_>>().join(", "))
    }
}
