//! Kalman's smoother for one trace, in Bryson and Frazier's form, which inverts no matrix.

use std::array::from_fn;

use super::indicator::Indicator;
use super::state::{Belief, FED, Sample, State, Update, dot};

/// The slope and the curvature of the log-likelihood along one belief's mean.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pull {
    pub slope: f64,
    pub curvature: f64,
}

/// What one pass over the samples gives.
pub struct Smoothed {
    pub pulls: Vec<Pull>,
    /// The mean squared error of each sample's prediction from all the others, over its variance.
    pub held_out_error: f32,
}

fn filter(samples: &[Sample], beliefs: &[Belief], mut state: State) -> Vec<Update> {
    let each = |(sample, &belief): (&Sample, &Belief)| {
        state.predict(sample);
        state.add(belief, FED);
        state.observe(sample)
    };
    samples.iter().zip(beliefs).map(each).collect()
}

pub fn smooth(samples: &[Sample], beliefs: &[Belief], indicator: &Indicator) -> Smoothed {
    let state = State::new(indicator);
    let (kept, shown, updates) = (state.kept, state.shown, filter(samples, beliefs, state));
    let (mut slopes, mut curvatures, mut pulls) = ([0.0; 3], [[0.0; 3]; 3], vec![Pull::default(); samples.len()]);
    let (mut errors, mut count) = (0.0, 0);
    for (pull, update) in pulls.iter_mut().zip(&updates).rev() {
        let along = curvatures.map(|row| dot(row, update.gain));
        let (error, precision) = (
            update.innovation * update.precision - dot(update.gain, slopes),
            update.precision + dot(update.gain, along),
        );
        if update.precision > 0.0 {
            (errors, count) = (errors + error * error / precision, count + 1);
        }
        slopes = from_fn(|i| slopes[i] + shown[i] * error);
        curvatures = from_fn(|i| {
            from_fn(|j| {
                curvatures[i][j] + shown[i] * shown[j] * precision - (shown[i] * along[j] + along[i] * shown[j])
            })
        });
        *pull = Pull {
            slope: slopes[0] + slopes[1],
            curvature: curvatures[0][0] + 2.0 * curvatures[0][1] + curvatures[1][1],
        };
        slopes = from_fn(|i| kept[i] * slopes[i]);
        curvatures = from_fn(|i| from_fn(|j| kept[i] * kept[j] * curvatures[i][j]));
    }
    Smoothed { pulls, held_out_error: (errors / f64::from(count.max(1))) as f32 }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::testing::noise;

    #[test]
    fn the_pulls_are_the_log_likelihood_s_finite_differences() {
        let indicator = Indicator { rise: 1.5, decay: 6.0, knee: None, wander: 0.0 };
        let mut samples: Vec<Sample> =
            noise(&[30], 1).iter().map(|&value| Sample { value: 3.0 * value, variance: 1.3, step: 0.1 }).collect();
        samples[11].value = f32::NAN;
        let beliefs: Vec<Belief> = (0..30).map(|t| Belief { mean: 0.2, variance: f64::from(t % 4) }).collect();
        for (t, pull) in smooth(&samples, &beliefs, &indicator).pulls.iter().enumerate() {
            let [less, same, more] = [-1.0, 0.0, 1.0].map(|step| {
                let mut moved = beliefs.clone();
                moved[t].mean += step;
                filter(&samples, &moved, State::new(&indicator))
                    .iter()
                    .map(|own| -own.innovation.powi(2) * own.precision / 2.0)
                    .sum::<f64>()
            });
            assert!((pull.slope - (more - less) / 2.0).abs() < 1e-6, "{t}");
            assert!((pull.curvature - (2.0 * same - more - less)).abs() < 1e-6, "{t}");
        }
    }
}
