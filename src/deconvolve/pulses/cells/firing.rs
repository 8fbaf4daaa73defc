//! The prior of spikes: a sample holds none or, at some rate, one of an exponentially distributed size.

use std::f64::consts::TAU;

use super::indicator::Indicator;
use super::state::{Belief, FED, Sample, State, dot};

#[derive(Clone, Copy, Debug)]
pub struct Firing {
    /// The share of the samples that hold a spike, and its mean peak in noise levels.
    pub rate: f64,
    pub size: f64,
}

/// One spike under the prior and a Gaussian likelihood.
pub struct Tilted {
    pub moments: Belief,
    /// How many times likelier the data is under the prior than with no spike, as a logarithm and a factor.
    gain: (f64, f64),
}

impl Firing {
    /// Given that the data alone would put the spike at `seen`.
    #[inline]
    pub fn tilted(self, seen: Belief) -> Tilted {
        let deviation = seen.variance.sqrt();
        let (centre, odds) =
            (seen.mean / deviation - deviation / self.size, self.rate / (1.0 - self.rate) * deviation / self.size);
        // If there is one, it is a normal variable about the centre, cut to positive values. Boyd's (1959) bound on Mills's ratio
        // gives its moments with no error function, and its density at 0 within 1%.
        let root = (centre * centre + TAU).sqrt();
        let tail = 2.0 / (root + centre.abs());
        let (mean, variance, density, exponent, scaled) = if centre <= 0.0 {
            (tail, tail / root, tail - centre, 0.0, tail - centre)
        } else {
            let bell = (-(centre * centre / 2.0).min(600.0)).exp();
            let scaled = (TAU.sqrt() - bell / (tail + centre)).recip();
            (
                centre + bell * scaled,
                1.0 - bell * scaled * (centre + bell * scaled),
                bell * scaled,
                centre * centre / 2.0,
                scaled,
            )
        };
        let chance = odds / (odds + density);
        let moments = Belief {
            mean: chance * mean * deviation,
            variance: chance * (variance + (1.0 - chance) * mean * mean) * seen.variance,
        };
        Tilted { moments, gain: (exponent, (1.0 - self.rate) * (odds + density) / scaled) }
    }

    /// The prior's own mean and variance.
    pub fn moments(self) -> Belief {
        Belief { mean: self.rate * self.size, variance: self.rate * (2.0 - self.rate) * self.size * self.size }
    }

    /// The logarithm of the probability with which each of the `samples` is predicted from those before it, by assumed-density
    /// filtering. No model gains by this from fitting noise.
    pub fn evidence(self, samples: &[Sample], indicator: &Indicator) -> f64 {
        let mut state = State::new(indicator);
        let first = dot(state.shown, FED);
        let each = |sample: &Sample| {
            state.predict(sample);
            let update = state.observe(sample);
            if update.precision == 0.0 {
                state.add(self.moments(), FED);
                return 0.0;
            }
            let spike = self.tilted(Belief {
                mean: update.innovation / first,
                variance: (update.precision * first * first).recip(),
            });
            state.add(spike.moments, std::array::from_fn(|i| FED[i] - update.gain[i] * first));
            (spike.gain.1 * update.precision.sqrt()).ln() + spike.gain.0
                - update.innovation.powi(2) * update.precision / 2.0
        };
        samples.iter().map(each).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spike_s_moments_and_evidence_are_those_of_its_integral() {
        for seen in [-3.0, 0.0, 1.0, 3.0, 9.0] {
            let tilted = Firing { rate: 0.05, size: 4.0 }.tilted(Belief { mean: seen, variance: 1.0 });
            let moment = |power: i32| {
                let term = |spike: f64| spike.powi(power) * (spike * (seen - spike / 2.0 - 0.25)).exp() * 0.05 / 4.0;
                (0..20_000).map(|i| term((f64::from(i) + 0.5) / 1e3) / 1e3).sum::<f64>()
            };
            let mass = 0.95 + moment(0);
            let mean = moment(1) / mass;
            assert!((tilted.moments.mean / mean - 1.0).abs() < 0.06, "{seen}");
            assert!((tilted.moments.variance / (moment(2) / mass - mean * mean) - 1.0).abs() < 0.1, "{seen}");
            assert!((tilted.gain.0 + tilted.gain.1.ln() - mass.ln()).abs() < 0.01, "{seen}");
        }
    }
}
