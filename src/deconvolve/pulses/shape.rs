//! Where a pulse sits in its box, and the shape of one that rises and decays.

use crate::frames::{Array, coordinates};

/// The pulse in a box of this `shape` whose middle is at `origin`; zero beyond its own box.
pub fn boxed(pulse: &Array, origin: &[usize], shape: &[usize]) -> Array {
    Array::from_fn(shape, |at| {
        let source = (0..at.len())
            .map(|axis| (at[axis] + origin[axis]).checked_sub(shape[axis] / 2).filter(|&i| i < pulse.shape[axis]));
        source.collect::<Option<Vec<_>>>().map_or(0.0, |source| pulse.at(&source))
    })
}

/// The centre of a pulse's energy.
pub fn centroid(pulse: &Array) -> Vec<f32> {
    let energy = pulse.clone().unit().map(|value| value * value);
    let along = |axis: usize| {
        energy.values.iter().enumerate().map(|(i, share)| coordinates(i, &pulse.shape)[axis] as f32 * share).sum()
    };
    (0..pulse.shape.len()).map(along).collect()
}

/// A trace's pulse is centred on its peak, and a picture's on its energy.
pub fn centred(pulse: &Array) -> Array {
    let origin = match pulse.shape.len() {
        1 => pulse.clone().map(f32::abs).peak(),
        _ => centroid(pulse).iter().map(|position| position.round() as usize).collect(),
    };
    boxed(pulse, &origin, &pulse.shape)
}

/// The least-squares pulse exp(−(t+1)/decay) − exp(−(t+1)/rise), which begins in the middle of its
/// box, and its decay. `auto` and `cross` are the events' correlations with themselves and with the
/// traces, at lags from 0.
pub fn rise_and_decay(auto: &[f32], cross: &[f32]) -> (Array, f32) {
    const TIMES: usize = 64;
    let longest = (cross.len() as f64 / 3.0).max(1.0);
    let times: Vec<f64> = (0..TIMES).map(|i| 0.25 * (4.0 * longest).powf(i as f64 / (TIMES - 1) as f64)).collect();
    let rates: Vec<f64> = times.iter().map(|time| (-1.0 / time).exp()).collect();
    let series = |lags: &[f32]| -> Vec<f64> {
        rates.iter().map(|rate| lags.iter().rev().fold(0.0, |sum, &lag| sum * rate + f64::from(lag))).collect()
    };
    let (with_auto, with_cross) = (series(auto), series(cross));
    // The inner product of two exponentials, each convolved with the events, has a closed form.
    let gram = |i: usize, j: usize| {
        rates[i] * rates[j] * (with_auto[i] + with_auto[j] - f64::from(auto[0])) / (1.0 - rates[i] * rates[j])
    };
    let merit = |&(rise, decay): &(usize, usize)| {
        let length = (gram(rise, rise) + gram(decay, decay) - 2.0 * gram(rise, decay)).max(1e-20).sqrt();
        (rates[decay] * with_cross[decay] - rates[rise] * with_cross[rise]) / length
    };
    let pairs = (0..TIMES)
        .flat_map(|rise| (0..TIMES).map(move |decay| (rise, decay)))
        .filter(|&(rise, decay)| 1.3 * times[rise] < times[decay]);
    let (rise, decay) = pairs.max_by(|a, b| merit(a).total_cmp(&merit(b))).unwrap_or((0, TIMES - 1));
    let pulse = Array::from_fn(&[2 * cross.len() - 1], |at| {
        let age = (at[0] + 2).saturating_sub(cross.len()) as i32;
        (rates[decay].powi(age) - rates[rise].powi(age)) as f32
    });
    (pulse.unit(), times[decay] as f32)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::frames::stats;

    #[test]
    fn a_rise_and_decay_is_found_from_its_own_samples() {
        let samples: Vec<f32> = (1..=120).map(|t| (-t as f32 / 15.0).exp() - (-t as f32 / 2.0).exp()).collect();
        let (pulse, decay) = rise_and_decay(&[1.0], &samples);
        assert!(pulse.values[..119].iter().all(|&value| value == 0.0));
        assert!(stats::cosine(&pulse.values[119..], &samples) > 0.9995 && (decay - 15.0).abs() < 1.0, "{decay}");
    }
}
