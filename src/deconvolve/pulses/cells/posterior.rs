//! The spikes' posterior mean, by expectation propagation (Minka, 2001).
//!
//! The smoother can only take Gaussian beliefs. So each is changed until, with what the rest of the trace says, it gives the mean
//! and the variance that the true prior would.

use super::firing::Firing;
use super::indicator::Indicator;
use super::smoother::{Pull, smooth};
use super::state::{Belief, Sample};
use crate::frames::filter::box_blurred;
use crate::frames::{Array, ArrayExt, stats};

/// Passes over the trace. From 5 to 50 did alike on real cells.
const PASSES: usize = 16;

/// All beliefs change at once, so each goes only this share of its way.
const DAMPING: f64 = 0.5;

/// A spike that may or may not be there would need a belief of negative variance. It takes off at least the rest of this share.
const MOST_VARIANCE: f64 = 0.75;

/// Spikes of under this many noise levels would all overshoot together. So their beliefs' variances grow no more than this many times
/// in a pass.
const FAINT: f64 = 2.0;
const GROWTH: f64 = 2.0;

pub struct Posterior {
    /// Each one's peak, in units of the noise.
    pub spikes: Vec<f32>,
    /// See [`Smoothed`](super::smoother::Smoothed).
    pub held_out_error: f32,
    /// The variance of one sample's true spike.
    variance: f32,
}

impl Posterior {
    /// The correlation with the true spikes that is to be expected, of sums over this many samples. By the law of total variance
    /// its square is the posterior mean's variance over the true spikes'.
    pub fn correlation(&self, span: usize) -> f32 {
        let means = box_blurred(&Array::new(&[self.spikes.len()], self.spikes.clone()), 0, span / 2);
        (stats::deviation(&means.values()) * ((span | 1) as f32 / self.variance).sqrt()).min(1.0)
    }
}

/// What the rest of the trace says of a spike.
fn cavity(belief: Belief, pull: Pull) -> Belief {
    let total = pull.curvature.max(1e-9).recip();
    Belief { mean: belief.mean + pull.slope * total, variance: (total - belief.variance).max(1e-6) }
}

/// The `belief`, moved towards the one that gives these `moments`.
fn matched(belief: Belief, pull: Pull, moments: Belief, faint: bool) -> Belief {
    let (cavity, towards) = (cavity(belief, pull), |old: f64, new: f64, share: f64| old + share * (new - old));
    let (old, most) =
        (belief.variance * cavity.variance / (belief.variance + cavity.variance), MOST_VARIANCE * cavity.variance);
    let variance = towards(old, moments.variance.min(most), DAMPING).min(most);
    let mean = towards(belief.mean + belief.variance * pull.slope, moments.mean, DAMPING);
    let ratio = variance / (cavity.variance - variance);
    let growth = (ratio * cavity.variance - belief.variance).max(f64::MIN_POSITIVE);
    let share = if faint { ((GROWTH - 1.0) * belief.variance / growth).min(1.0) } else { 1.0 };
    Belief {
        mean: towards(belief.mean, mean + (mean - cavity.mean) * ratio, share),
        variance: towards(belief.variance, ratio * cavity.variance, share),
    }
}

/// The spikes of these `samples`.
pub fn posterior(samples: &[Sample], firing: Firing, indicator: &Indicator) -> Posterior {
    let (mut beliefs, length, mut variance) = (vec![firing.moments(); samples.len()], samples.len() as f64, 0.0);
    for _ in 1..PASSES {
        let (mut sum, mut squares) = (0.0, 0.0);
        let pulls = smooth(samples, &beliefs, indicator).pulls;
        // Where nothing was seen the prior stands.
        for ((pull, belief), _) in
            pulls.into_iter().zip(&mut beliefs).zip(samples).filter(|(_, sample)| !sample.value.is_nan())
        {
            let moments = firing.tilted(cavity(*belief, pull)).moments;
            (sum, squares) = (sum + moments.mean, squares + moments.mean.powi(2) + moments.variance);
            *belief = matched(*belief, pull, moments, firing.size < FAINT);
        }
        variance = (squares / length - (sum / length).powi(2)) as f32;
    }
    // Unlike the tilted means, the smoother's own add up to the trace even where the beliefs have not settled.
    let last = smooth(samples, &beliefs, indicator);
    let spikes = beliefs
        .iter()
        .zip(&last.pulls)
        .map(|(belief, pull)| (belief.mean + belief.variance * pull.slope).max(0.0) as f32);
    Posterior { spikes: spikes.collect(), held_out_error: last.held_out_error, variance }
}
