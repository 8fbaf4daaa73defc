//! What Kalman's filter knows of a cell at one sample: the pulse's two exponentials, which every spike feeds, and a baseline that
//! walks at random. All is in units of the noise.

use std::array::from_fn;

use super::indicator::Indicator;

/// The variance of the state before the first sample: anything.
const UNKNOWN: f64 = 1e5;

/// What a spike adds to the state.
pub const FED: [f64; 3] = [1.0, 1.0, 0.0];

#[derive(Clone, Copy, Debug)]
pub struct Sample {
    /// NaN if it is missing.
    pub value: f32,
    pub variance: f32,
    /// The variance of the baseline's step to it.
    pub step: f32,
}

/// A Gaussian belief in the spike at one sample.
#[derive(Clone, Copy, Debug)]
pub struct Belief {
    pub mean: f64,
    pub variance: f64,
}

/// What a sample changes. All is 0 if it is missing.
#[derive(Clone, Copy, Default)]
pub struct Update {
    pub gain: [f64; 3],
    /// The sample less its prediction, and one over the variance of that.
    pub innovation: f64,
    pub precision: f64,
}

pub struct State {
    /// What each part keeps from one sample to the next, and what a sample shows of it.
    pub kept: [f64; 3],
    pub shown: [f64; 3],
    mean: [f64; 3],
    covariance: [[f64; 3]; 3],
}

pub fn dot(a: [f64; 3], b: [f64; 3]) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

impl State {
    pub fn new(indicator: &Indicator) -> Self {
        let ([slow, fast], peak) = indicator.poles();
        let covariance = [[UNKNOWN, 0.0, 0.0], [0.0; 3], [0.0, 0.0, UNKNOWN]];
        Self { kept: [slow, fast, 1.0], shown: [slow / peak, -fast / peak, 1.0], mean: [0.0; 3], covariance }
    }

    /// Moves on to a `sample`, with no spike.
    #[inline]
    pub fn predict(&mut self, sample: &Sample) {
        self.mean = from_fn(|i| self.kept[i] * self.mean[i]);
        self.covariance = from_fn(|i| from_fn(|j| self.kept[i] * self.kept[j] * self.covariance[i][j]));
        self.covariance[2][2] += f64::from(sample.step);
    }

    /// Adds a `spike` that moves the state `along` this.
    #[inline]
    pub fn add(&mut self, spike: Belief, along: [f64; 3]) {
        self.mean = from_fn(|i| self.mean[i] + along[i] * spike.mean);
        self.covariance = from_fn(|i| from_fn(|j| self.covariance[i][j] + along[i] * along[j] * spike.variance));
    }

    #[inline]
    pub fn observe(&mut self, sample: &Sample) -> Update {
        if sample.value.is_nan() {
            return Update::default();
        }
        let shared = self.covariance.map(|row| dot(row, self.shown));
        let innovation = f64::from(sample.value) - dot(self.shown, self.mean);
        let precision = (dot(self.shown, shared) + f64::from(sample.variance)).recip();
        self.add(Belief { mean: innovation * precision, variance: -precision }, shared);
        Update { gain: shared.map(|shared| shared * precision), innovation, precision }
    }
}
