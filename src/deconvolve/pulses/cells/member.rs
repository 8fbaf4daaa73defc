//! One cell's own parameters, and the search for them.

use super::climb::climb;
use super::firing::Firing;
use super::indicator::Indicator;
use super::trace::{Prepared, Trace};

/// The most samples of a trace on which they are chosen.
const STRETCH: usize = 1 << 13;

/// Evidence that is beyond chance, in nats: odds of 150 to 1. Two models that are both wrong differ besides by about the root
/// of what either explains.
const DECISIVE: f64 = 5.0;

/// The first guess at the spikes in one decay time.
const FIRST_COUNT: f32 = 0.7;

/// Faint spikes fit any longer decay nearly as well, with the baseline lower. So a decay that is e times as long has to be this
/// much likelier, in nats.
const LENGTHENING: f32 = 2.0;

#[derive(Clone)]
pub struct Member {
    pub trace: Trace,
    pub sign: f32,
    pub decay: f32,
    /// The spikes in one decay time, and the deviation that they give the trace. The likeliest of each depends little on the others.
    count: f32,
    deviation: f32,
}

impl Member {
    /// With the `usual` sign, unless the other is decisively likelier; and the likeliest decay, whose logarithm has this `spread` about
    /// the `typical` cell's.
    pub fn new(trace: &Trace, typical: Indicator, usual: f32, spread: f32) -> Self {
        let [own, other] = [usual, -usual].map(|sign| {
            let trace = trace.without_lasting_jumps(sign).liveliest(STRETCH);
            let deviation = trace.under(&typical, sign, false).deviation;
            Self { trace, sign, decay: typical.decay, count: FIRST_COUNT, deviation }.improved(typical, spread)
        });
        let likelier = if other.evidence(typical) > own.evidence(typical) + own.decisive() { other } else { own };
        likelier.improved(typical, spread)
    }

    pub fn samples(&self) -> usize {
        self.trace.seen().count()
    }

    /// The evidence that tells one model from another.
    pub fn decisive(&self) -> f64 {
        DECISIVE + (self.samples() as f64 * f64::from(self.deviation).powi(2).ln_1p() / 2.0).sqrt()
    }

    pub fn firing(&self) -> Firing {
        firing(self.decay, self.count, self.deviation)
    }

    fn prepared(&self, shared: Indicator) -> Prepared {
        self.trace.under(&Indicator { decay: self.decay, ..shared }, self.sign, false)
    }

    /// Under what it `shared` with the others.
    pub fn evidence(&self, shared: Indicator) -> f64 {
        self.prepared(shared).evidence(self.firing(), self.decay)
    }

    fn refired(&mut self, prepared: &Prepared) {
        let evidence = |count: f32, deviation: f32| prepared.evidence(firing(self.decay, count, deviation), self.decay);
        let deviation = climb(self.deviation, 1.6, 0.1..=1e3, |deviation| evidence(self.count, deviation));
        (self.count, self.deviation) =
            (climb(self.count, 3.0, 0.002..=self.decay / 2.0, |count| evidence(count, deviation)), deviation);
    }

    /// After one search along each parameter. The decay stays if the `spread` is 0.
    pub fn improved(mut self, typical: Indicator, spread: f32) -> Self {
        let prepared = self.prepared(typical);
        self.refired(&prepared);
        // Student's t with four degrees of freedom, so that a cell of another kind is not pulled in.
        let prior = |decay: f32| {
            -2.5 * (((decay / typical.decay).ln() / spread).powi(2) / 4.0).ln_1p() - LENGTHENING * decay.ln()
        };
        let merit =
            |decay: f32| prepared.evidence(firing(decay, self.count, self.deviation), decay) + f64::from(prior(decay));
        let longest = (self.samples() as f32 / 8.0).max(2.0);
        let decay = if spread > 0.0 { climb(self.decay, 1.5, 1.0..=longest, merit) } else { self.decay };
        Self { decay, ..self }
    }

    /// How much likelier the trace is forwards than backwards. Noise and drift, however correlated, are alike both ways.
    pub fn arrow_of_time(&self, shared: Indicator) -> f64 {
        let (reversed, mut other) = (self.prepared(shared).reversed(), self.clone());
        other.refired(&reversed);
        self.evidence(shared) - reversed.evidence(other.firing(), self.decay)
    }
}

fn firing(decay: f32, count: f32, deviation: f32) -> Firing {
    Firing { rate: f64::from(count / decay).min(0.5), size: f64::from(deviation / count.sqrt()) }
}
