//! Pulses that rise and then decay: exp(−(t+1)/decay) − exp(−(t+1)/rise), from t = 0.

use burn::tensor::{Bool, Device, Tensor};

use crate::compute::{rows, vector};
use crate::frames::{Array, ArrayExt};
use crate::solve::sphere::retract;

/// Time constants that are tried, evenly spaced in their logarithms.
const TIMES: usize = 64;

/// The shortest, in samples, and how many of the longest fit in a pulse: it has then decayed to 5%.
const SHORTEST: f64 = 0.25;
const DECAYS_PER_PULSE: f64 = 3.0;

/// A decay is at least this many times its rise; the difference of closer ones is lost in rounding.
const DISTINCT: f64 = 1.3;

/// Tails end at exp(−this); further on they would be subnormal numbers, which are slow.
const LONGEST_TAIL: f64 = 40.0;

/// Every such pulse of one length.
pub struct Decays {
    /// `[TIMES]`.
    times: Tensor<1>,
    /// What each exponential keeps from one sample to the next, `[TIMES, 1]`.
    rates: Tensor<2>,
    /// `[TIMES, length]`.
    curves: Tensor<2>,
    /// The inner product of each two exponentials, `[TIMES, TIMES]`.
    overlaps: Tensor<2>,
    /// Its diagonal, `[TIMES, 1]`.
    energies: Tensor<2>,
    /// Where a row's rise is not clearly quicker than a column's decay.
    barred: Tensor<2, Bool>,
}

impl Decays {
    pub fn new(length: usize, device: &Device) -> Self {
        let longest = (length as f64 / DECAYS_PER_PULSE).max(1.0);
        let times: Vec<f64> =
            (0..TIMES).map(|i| SHORTEST * (longest / SHORTEST).powf(i as f64 / (TIMES - 1) as f64)).collect();
        let table = |columns: usize, value: &dyn Fn(f64, usize) -> f64| {
            rows(Array::from_fn(&[TIMES, columns], |at| value(times[at[0]], at[1]) as f32), device)
        };
        let overlap = |time: f64, other: f64| (1.0 / time + 1.0 / other).exp_m1().recip();
        Self {
            times: vector(times.iter().map(|&time| time as f32).collect(), device),
            rates: table(1, &|time, _| (-1.0 / time).exp()),
            curves: table(length, &|time, age| (-((age + 1) as f64 / time).min(LONGEST_TAIL)).exp()),
            overlaps: table(TIMES, &|time, other| overlap(time, times[other])),
            energies: table(1, &|time, _| overlap(time, time)),
            barred: table(TIMES, &|rise, decay| DISTINCT * rise - times[decay]).greater_equal_elem(0.0),
        }
    }

    /// The least-squares pulse `[length]`, of unit length, and its decay `[1]`. `auto` and `cross`
    /// `[length]` are the events' correlations with themselves and with the traces, at lags from 0.
    pub fn fit(&self, auto: Tensor<1>, cross: Tensor<1>) -> (Tensor<1>, Tensor<1>) {
        let against = |lags: Tensor<1>| (self.curves.clone() * lags.unsqueeze()).sum_dim(1);
        // The inner product of two exponentials, each convolved with the events, has a closed form.
        let half = against(auto.clone()) / self.rates.clone() - auto.narrow(0, 0, 1).unsqueeze() * 0.5;
        let gram = (half.clone() + half.clone().transpose()) * self.overlaps.clone();
        let own = half * self.energies.clone() * 2.0;
        let lengths = (own.clone() + own.transpose() - gram * 2.0).clamp_min(1e-20).sqrt();
        let matches = against(cross);
        let merits = (matches.clone().transpose() - matches) / lengths;
        let best = merits.mask_fill(self.barred.clone(), f32::MIN).flatten::<1>(0, 1).argmax(0);
        let (rise, decay) = (best.clone().div_scalar(TIMES as i32), best.remainder_scalar(TIMES as i32));
        let pulse = self.curves.clone().select(0, decay.clone()) - self.curves.clone().select(0, rise);
        (retract(pulse.flatten(0, 1)), self.times.clone().select(0, decay))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::testing::devices;
    use crate::compute::{scalar, values};
    use crate::frames::stats;

    #[test]
    fn a_rise_and_decay_is_found_from_its_correlations_with_pairs_of_events() {
        let pulse = |t: i32| if t < 0 { 0.0 } else { (-(t + 1) as f32 / 15.0).exp() - (-(t + 1) as f32 / 2.0).exp() };
        let auto: Vec<f32> = (0..120).map(|lag| 2.0 * f32::from(lag == 0) + f32::from(lag == 7)).collect();
        let cross: Vec<f32> = (0..120).map(|lag| pulse(lag - 7) + 2.0 * pulse(lag) + pulse(lag + 7)).collect();
        for device in devices() {
            let [auto, cross] = [&auto, &cross].map(|lags| vector(lags.clone(), &device));
            let (found, decay) = Decays::new(120, &device).fit(auto, cross);
            assert!(stats::cosine(&values(found), &(0..120).map(pulse).collect::<Vec<_>>()) > 0.9995);
            assert!((scalar(decay) - 15.0).abs() < 1.0);
        }
    }
}
