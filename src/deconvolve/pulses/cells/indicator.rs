//! How a cell's brightness answers a spike.

use crate::frames::{Array, ArrayExt, stats};

/// A decay is at least this many times its rise; the difference of closer ones is lost in rounding.
const DISTINCT: f32 = 1.5;

/// The quickest rise, in samples: the pulse then peaks at once.
pub const QUICKEST: f32 = 0.2;

/// A pulse exp(−(t+1)/decay) − exp(−(t+1)/rise) from t = 0 on, scaled to peak at 1. Times are in samples.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Indicator {
    pub rise: f32,
    pub decay: f32,
    /// Where the response to a burst bends upwards, in standard deviations of its trace; `None` if it is linear.
    pub knee: Option<f32>,
    /// The variance that the baseline gains in one decay time, in noise variances.
    pub wander: f32,
}

impl Indicator {
    /// What the slow and the fast exponential keep from one sample to the next, and the peak of their difference.
    pub fn poles(&self) -> ([f64; 2], f64) {
        let [slow, fast] = [self.decay, self.rise.min(self.decay / DISTINCT)].map(f64::from);
        let top = (slow / fast).ln() / (1.0 / fast - 1.0 / slow);
        let height = |age: f64| (-age / slow).exp() - (-age / fast).exp();
        ([slow, fast].map(|time| (-1.0 / time).exp()), height(top.floor()).max(height(top.ceil())))
    }

    /// The pulse, beginning in the middle of this odd `length`.
    pub fn pulse(&self, length: usize) -> Array {
        let ([slow, fast], peak) = self.poles();
        Array::from_fn(&[length], |at| {
            let age = (at[0] + 1).saturating_sub(length / 2) as i32;
            ((slow.powi(age) - fast.powi(age)) / peak) as f32
        })
    }

    /// The rise and decay that are nearest to a `pulse`, and their cosine with it.
    pub fn nearest(self, pulse: &Array) -> (Self, f32) {
        /// Times are tried at this ratio, which costs a cosine under 0.001.
        const STEP: f32 = 1.08;
        let times = |longest: f32| {
            std::iter::successors(Some(QUICKEST), |time| Some(time * STEP)).take_while(move |&time| time < longest)
        };
        let all = times(pulse.len() as f32)
            .flat_map(|decay| times(decay / DISTINCT).map(move |rise| Self { rise, decay, ..self }));
        all.map(|own| (own, stats::cosine(&own.pulse(pulse.len()).values(), &pulse.values())))
            .fold((self, 0.0), |best, next| if next.1 > best.1 { next } else { best })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pulse_begins_in_the_middle_peaks_at_one_and_gives_its_times_back() {
        let indicator = Indicator { rise: 2.0, decay: 15.0, knee: None, wander: 0.0 };
        let pulse = indicator.pulse(201);
        assert!(pulse[[99]] == 0.0 && pulse[[100]] > 0.3 && (stats::extremes(&pulse.values()).1 - 1.0).abs() < 1e-6);
        let (found, cosine) = Indicator { rise: 1.0, decay: 2.0, ..indicator }.nearest(&(pulse * 3.0));
        assert!(cosine > 0.999 && (found.decay - 15.0).abs() < 1.0 && (found.rise - 2.0).abs() < 0.2, "{found:?}");
    }
}
