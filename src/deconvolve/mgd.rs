//! The settings of Shi & Chi's Algorithm 1, and their defaults.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumMessage, IntoStaticStr, VariantArray};

use crate::compute::Penalty;
use crate::error::{Result, within};
use crate::papers::shi_chi::Algorithm;

/// θ, η and T of the paper's §4.1.
pub const THETA: f32 = 0.3;
const STEP: f32 = 0.1;
const ITERATIONS: usize = 200;

/// The largest μ of §4.1, and the largest n that it tries.
const NARROW: f32 = 0.05;
const LARGEST_TRIED: usize = 256;

/// Beyond that n, one iteration in this many is kept for the narrow μ.
const NARROW_SHARE: usize = 5;

/// Where the descent begins.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Display,
    EnumMessage,
    IntoStaticStr,
    VariantArray,
    Deserialize,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Start {
    /// Uniformly on the sphere, as in the paper
    #[default]
    Random,
    /// From one whitened frame, improved by Newton's steps on the others
    Frame,
}

/// How Algorithm 1 runs. What is not given is as in the paper's §4.1.
#[derive(Clone, Copy, Debug, Default, Serialize, serde::Deserialize)]
#[serde(default)]
pub struct Mgd {
    /// Where to begin; at random by default.
    pub start: Option<Start>,
    /// θ in eq. 18; 0.3 by default. It only sets the scale of R.
    pub theta: Option<f32>,
    /// μ in eq. 5. By default it is min(10 n^−5/4, 0.05) for the sizes of §4.1, up to n = 256. For larger
    /// ones the paper gives none, and it is √θ and then 0.05.
    pub mu: Option<f32>,
    /// η, the longest step; 0.1 by default.
    pub step: Option<f32>,
    /// Whether every step is η, with no line search and no early stop.
    pub fixed_step: bool,
    /// T, the most steps from each start; 200 by default.
    pub iterations: Option<usize>,
    /// The number of starts; by default ln n (Corollary 1).
    pub restarts: Option<usize>,
    /// Whether autodiff is given the loss as it is written, on any backend, and no fused kernel.
    pub plain: bool,
}

impl Mgd {
    pub(super) fn validate(&self) -> Result<()> {
        within("theta", self.theta, 1e-6..=1.0)?;
        within("mu", self.mu, 1e-9..=1e9)?;
        within("step", self.step, 1e-9..=1e9)?;
        within("iterations", self.iterations, 1..=10_000_000)?;
        within("restarts", self.restarts, 1..=1000)
    }

    /// Each setting's name, and whether it was given.
    pub fn given(&self) -> [(&'static str, bool); 8] {
        [
            ("start", self.start.is_some()),
            ("theta", self.theta.is_some()),
            ("mu", self.mu.is_some()),
            ("step", self.step.is_some()),
            ("fixed_step", self.fixed_step),
            ("iterations", self.iterations.is_some()),
            ("restarts", self.restarts.is_some()),
            ("plain", self.plain),
        ]
    }

    pub(crate) fn theta(&self) -> f32 {
        self.theta.unwrap_or(THETA)
    }

    pub(crate) fn restarts(&self, size: usize) -> usize {
        self.restarts.unwrap_or((size as f32).ln().ceil() as usize).max(1)
    }

    /// Algorithm 1 with this penalty.
    pub(crate) fn with(&self, penalty: Penalty) -> Algorithm {
        let (step, iterations) = (self.step.unwrap_or(STEP), self.iterations.unwrap_or(ITERATIONS));
        Algorithm { penalty, step, line_search: !self.fixed_step, iterations, plain: self.plain }
    }

    /// Algorithm 1 with the log-cosh loss, for frames of `size` samples; and a second run from its end, if
    /// the two share the iterations.
    ///
    /// The formula of §4.1 gives 5e-5 at the size of §4.2, where the line search collapses. A μ as wide as
    /// the whitened samples leaves the plateau around a random start, and a narrow one is then exact.
    pub(crate) fn log_cosh(&self, size: usize) -> (Algorithm, Option<Algorithm>) {
        let with = |mu| self.with(Penalty::LogCosh { mu });
        let formula = (size <= LARGEST_TRIED).then(|| (10.0 * (size as f32).powf(-1.25)).min(NARROW));
        if let Some(mu) = self.mu.or(formula) {
            return (with(mu), None);
        }
        let (wide, narrow) = (with(self.theta().sqrt()), with(NARROW));
        let last = wide.iterations / NARROW_SHARE;
        (Algorithm { iterations: wide.iterations - last, ..wide }, Some(Algorithm { iterations: last, ..narrow }))
    }
}
