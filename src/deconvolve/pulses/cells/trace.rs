//! One cell's trace: which samples are blank, how noisy the others are, and where its baseline may move.

use super::firing::Firing;
use super::indicator::Indicator;
use super::jumps::{held_jumps, lasting_jumps};
use super::posterior::{Posterior, posterior};
use super::state::Sample;
use crate::frames::filter::{box_blurred, correlated, filled, opened};
use crate::frames::{Array, ArrayExt, stats};
use crate::noise::{Photons, without_blanks};

/// No model of real data holds beyond 40 dB, so a cleaner trace is treated as that noisy.
const LEAST_NOISE: f32 = 0.01;

/// A dropout, as when a shutter closes, falls and returns by this many noise levels within so many samples, and lies among this
/// share of the darkest ones.
const DROP: f32 = 6.0;
const LONGEST_DROPOUT: usize = 200;
const DARKEST: f32 = 0.1;

/// The trace is smoothed over this radius to show its level.
const SMOOTHED: usize = 4;

/// A level that is held for twice this many decay times is the baseline's, and no firing.
const HELD: f32 = 15.0;

/// A trace in units of its noise, about its median.
#[derive(Clone)]
pub struct Trace {
    values: Array,
    /// The same with its gaps filled, and smoothed.
    level: Array,
    variances: Vec<f32>,
    /// In the recording's units.
    pub noise: f32,
    /// The share of its variance that was measured, and not assumed.
    pub measured: f32,
}

/// The deviation of white noise that would give these second differences of means over `span` samples.
fn noise_over(values: &[f32], span: usize) -> f32 {
    let bend = |three: &[f32]| {
        three.chunks(span).zip([1.0, -2.0, 1.0]).map(|(part, tap)| tap * part.iter().sum::<f32>()).sum::<f32>()
    };
    stats::median(values.windows(3 * span).map(|three| bend(three).abs())) / (0.6745 * (6.0 * span as f32).sqrt())
}

fn without_dropouts(mut trace: Array) -> Array {
    let values = trace.values_mut();
    let (dark, least) = (stats::quantile(values.iter().copied(), DARKEST), DROP * noise_over(values, 1));
    let mut dropouts = Vec::new();
    for start in 0..values.len() {
        let (mut low, mut high) = (f32::INFINITY, f32::NEG_INFINITY);
        for end in start + 1..=values.len().min(start + LONGEST_DROPOUT) {
            if values[end - 1].is_nan() || values[end - 1] > dark {
                break;
            }
            (low, high) = (low.min(values[end - 1]), high.max(values[end - 1]));
            let sides = [start.wrapping_sub(1), end].map(|i| values.get(i).copied().unwrap_or(f32::NAN));
            let (lower, higher) = stats::extremes(&sides);
            // A pulse is steep on one side only.
            if lower.is_finite() && lower - high > least.max((higher - low) / 2.0) {
                // The frames on both sides may be partly dark.
                dropouts.push(start.saturating_sub(1)..values.len().min(end + 1));
            }
        }
    }
    dropouts.into_iter().for_each(|dropout| values[dropout].fill(f32::NAN));
    trace
}

fn level_of(values: &Array) -> Array {
    box_blurred(&filled(values.clone(), 1), 0, SMOOTHED)
}

/// It follows jumps, and from the start on any fall, as of bleaching.
fn lower_envelope(level: &Array, radius: usize) -> Array {
    let (mut envelope, mut lowest) = (opened(level, 1, radius), f32::INFINITY);
    for (envelope, &level) in envelope.values_mut().iter_mut().zip(level.values().iter()) {
        lowest = lowest.min(level);
        *envelope = envelope.max(lowest);
    }
    envelope
}

impl Trace {
    /// `None` if nothing in it varies.
    pub fn new(trace: Array) -> Option<Self> {
        let trace = without_dropouts(without_blanks(trace));
        let (median, least) = (stats::median(trace.iter().copied()), LEAST_NOISE * stats::deviation(&trace.values()));
        // Resampling and movement make noise that the finest scale does not show.
        let [fine, coarse] = [1, 2].map(|span| noise_over(&trace.values(), span));
        let noise = fine.max(coarse).max(least);
        let values = (trace - median) / noise;
        noise.is_normal().then(|| {
            let (level, bends) = (level_of(&values), correlated(&values, 0, &[1.0, -2.0, 1.0]));
            let squares = level.iter().zip(&bends).map(|(&level, bend)| [level, bend * bend / 6.0]);
            let photons = Photons::fit(squares, stats::extremes(&level.values()).1);
            let variances = level
                .iter()
                .map(|&level| photons.count(level.max(-1.0)) / photons.count(0.0))
                .map(|ratio| ratio.max(0.5));
            Self { variances: variances.collect(), values, level, noise, measured: (fine.max(coarse) / noise).powi(2) }
        })
    }

    /// Whether each sample is there.
    pub fn seen(&self) -> impl Iterator<Item = bool> {
        self.values.iter().map(|value| !value.is_nan())
    }

    /// The stretch of at most this `length` that varies most.
    pub fn liveliest(&self, length: usize) -> Self {
        let length = length.min(self.values.len());
        let start = length * stats::argmax(self.level.values().chunks_exact(length).map(stats::deviation));
        let part = start..start + length;
        Self {
            values: self.values.parts_in(&part),
            level: self.level.parts_in(&part),
            variances: self.variances[part].to_vec(),
            ..*self
        }
    }

    /// The trace without the jumps of its baseline that last to its end, for pulses of this `sign`.
    pub fn without_lasting_jumps(&self, sign: f32) -> Self {
        self.without(sign, lasting_jumps(&(&self.values * sign).values(), &(&self.level * sign).values(), SMOOTHED))
    }

    /// The same for those that outlast a pulse of this `decay`.
    pub fn without_held_jumps(&self, sign: f32, decay: f32) -> Self {
        self.without(sign, held_jumps(&(&self.values * sign).values(), &(&self.level * sign), SMOOTHED, decay))
    }

    fn without(&self, sign: f32, jumps: Vec<f32>) -> Self {
        let (mut values, mut jumped) = (self.values.clone(), 0.0);
        for (value, jump) in values.values_mut().iter_mut().zip(jumps) {
            jumped += sign * jump;
            *value -= jumped;
        }
        Self { level: level_of(&values), values, ..self.clone() }
    }

    /// The trace as the smoother takes it, for pulses of this `sign`. The baseline may follow brief `dips`, as when the tissue moves;
    /// but then it would follow the pulses of the other sign too.
    pub fn under(&self, indicator: &Indicator, sign: f32, dips: bool) -> Prepared {
        let (level, radius) = (&self.level * sign, (HELD * indicator.decay) as usize);
        let lower = lower_envelope(&level, radius);
        let envelope = if dips { lower } else { -lower_envelope(&-lower, radius) }.into_values();
        let heights: Vec<f32> =
            level.values().iter().zip(&envelope).map(|(level, envelope)| level - envelope).collect();
        let knee = indicator.knee.map(|knee| knee * stats::deviation(&heights).hypot(1.0));
        let (span, mut jacobian) = (2 * SMOOTHED + 1, 0.0);
        let sample = |(t, (&value, &variance)): (usize, (&f32, &f32))| {
            let change = envelope[(t + span).min(envelope.len() - 1)] - envelope[t.saturating_sub(span)];
            let step = indicator.wander / indicator.decay + (change * change - 1.0).max(0.0) / span as f32;
            let Some(knee) = knee.filter(|_| !value.is_nan()) else {
                return Sample { value: sign * value, variance, step };
            };
            // Compressing the peaks shrinks their noise too, which the evidence must not count as a better fit.
            let shrunk = (1.0 + (heights[t] / knee).powi(2)).recip();
            let relative = (sign * value - envelope[t]) / knee;
            jacobian += f64::from(shrunk.ln()) / 2.0;
            Sample { value: envelope[t] + relative.asinh() * knee, variance: variance * shrunk, step }
        };
        // The smoothed level has kept a share of the noise.
        let deviation = (stats::deviation(&heights).powi(2) - 1.0 / span as f32).max(0.0).sqrt();
        let values = self.values.values();
        let samples = values.iter().zip(&self.variances).enumerate().map(sample).collect();
        Prepared { samples, deviation, jacobian, indicator: *indicator }
    }
}

/// A trace under one indicator.
pub struct Prepared {
    samples: Vec<Sample>,
    /// About that of its pulses.
    pub deviation: f32,
    jacobian: f64,
    indicator: Indicator,
}

impl Prepared {
    /// For pulses of this `decay`, which need not be the one that it was prepared for.
    pub fn evidence(&self, firing: Firing, decay: f32) -> f64 {
        firing.evidence(&self.samples, &Indicator { decay, ..self.indicator }) + self.jacobian
    }

    pub fn posterior(&self, firing: Firing) -> Posterior {
        posterior(&self.samples, firing, &self.indicator)
    }

    /// The same samples, last first.
    pub fn reversed(mut self) -> Self {
        self.samples.reverse();
        self
    }
}
