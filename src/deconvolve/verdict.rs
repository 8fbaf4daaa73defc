//! Whether a result can be trusted, judged without the truth.

use std::collections::BTreeMap;

/// How far a result can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// The data does not fit the model.
    Failed,
    /// It may be right, but the data does not show that.
    Doubtful,
    /// Every test passed.
    Recovered,
}

/// A verdict with its grounds.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Judgement {
    /// The worst that any test found.
    pub verdict: Verdict,
    /// Why, and if it is not recovered, what to try.
    pub reason: String,
    /// The figures that were tested, by name.
    pub evidence: BTreeMap<&'static str, f32>,
}

impl Judgement {
    /// Recovered, until a test says otherwise.
    pub(super) fn new(reason: String) -> Self {
        Self { verdict: Verdict::Recovered, reason, evidence: BTreeMap::new() }
    }

    /// Records a figure. Unless it `passes`, the verdict is at best `otherwise`; of equally bad
    /// findings the first gives the reason.
    pub(super) fn test(
        mut self,
        name: &'static str,
        value: f32,
        passes: bool,
        otherwise: Verdict,
        reason: &str,
    ) -> Self {
        self.evidence.insert(name, value);
        if !passes && otherwise < self.verdict {
            (self.verdict, self.reason) = (otherwise, reason.into());
        }
        self
    }
}
