//! What every job returns: a result, and whether to trust it.

use std::ops::Deref;

use serde::Serialize;

/// A job's result with its verdict. The result's fields can be read through it.
#[derive(Clone, Debug)]
pub struct Outcome<T> {
    /// What was found.
    pub result: T,
    /// Whether to trust it.
    pub judgement: Judgement,
}

impl<T> Outcome<T> {
    /// The same verdict on a changed result.
    pub(crate) fn map<U>(self, change: impl FnOnce(T) -> U) -> Outcome<U> {
        Outcome { result: change(self.result), judgement: self.judgement }
    }
}

impl<T> Deref for Outcome<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.result
    }
}

/// How far a result can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    /// The data does not fit the model.
    Failed,
    /// It may be right, but the data does not show that.
    Doubtful,
    /// Every check passed.
    Recovered,
}

/// A verdict with its grounds, reached without the truth.
#[derive(Clone, Debug, Serialize)]
pub struct Judgement {
    /// The worst that any check found.
    pub verdict: Verdict,
    /// Why, and if it is not recovered, what to try. Settings are named as in an [`Error`](crate::Error).
    pub reason: String,
    /// Every check that was made.
    pub checks: Vec<Check>,
}

/// One figure against its limit.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Check {
    /// What was measured.
    pub measure: Measure,
    /// The figure.
    pub value: f32,
    /// What it had to be.
    pub limit: Limit,
    /// The best verdict if it was not.
    pub otherwise: Verdict,
}

/// What a figure has to be. NaN is within no limit.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Limit {
    /// More than this.
    Above(f32),
    /// Less than this.
    Below(f32),
    /// Any number: the figure says nothing against data of this kind.
    Any,
}

impl Check {
    /// Whether the figure is within its limit.
    pub fn passes(&self) -> bool {
        match self.limit {
            Limit::Above(least) => self.value > least,
            Limit::Below(most) => self.value < most,
            Limit::Any => !self.value.is_nan(),
        }
    }
}

/// The figures that verdicts rest on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Measure {
    /// The share of samples, pictures or signal that the model does not explain.
    Unexplained,
    /// How many samples have fewer measurements than the prior has unknowns.
    Undetermined,
    /// How many times more noise there might be than could be told from texture.
    NoiseOrTexture,
    /// A trained network's loss on held-out data, over that of learning nothing.
    ValidationLoss,
    /// 1 if a descent's gradient was not finite, and otherwise 0.
    Diverged,
    /// How many different frames the recording is worth.
    DistinctFrames,
    /// How many times smaller than a Gaussian's the inputs' small samples are.
    SparsityGain,
    /// The largest correlation between an input and a shifted copy of it.
    Echo,
    /// How many of a burst's frames show one scene.
    FramesThatMatch,
    /// The share of a picture that has detail above its noise.
    Detail,
    /// The share of a burst's pixels that show something else than the reference frame.
    Moved,
    /// How many times steeper a picture's edges are than the sharpest frame's.
    Sharpness,
    /// What a kernel takes from a photograph's sharpest edges, over what it could if it were their blur.
    ExcessSharpness,
    /// How many events were found.
    Events,
    /// What noise alone takes off the pulse's match with the truth.
    NoiseInPulse,
    /// The share of the pulse's energy in its largest sample.
    PeakShare,
    /// The number of events within a pulse's area.
    Crowding,
    /// The share of the pulse's energy on the rim of its box.
    EdgeShare,
    /// One minus the cosine between the pulses of two parts of the recording.
    Disagreement,
    /// How many more neighbours a molecule has in its own frame than in another.
    Clumping,
    /// The cosine between a given pulse and the one that its events give.
    FitOfGivenPulse,
    /// How much likelier a trace is forwards than backwards, as a logarithm.
    ArrowOfTime,
    /// The correlation that a cell's spikes are expected to have with the true ones.
    ExpectedCorrelation,
    /// The median molecule's squared signal-to-noise ratio, over the least that is kept.
    Prominence,
    /// The mean squared error of each sample's prediction from the others, over its variance.
    HeldOutError,
    /// The deviation of the logarithms of molecules' widths.
    WidthSpread,
    /// The share of the input's detail that a given PSF would have removed.
    PsfMismatch,
    /// How many times sparser the result's gradients are under that PSF turned by half a circle.
    GainOfTurning,
    /// How much better a narrower PSF explains the input: the logarithm of each frequency's likelihood, or of a z-stack a
    /// share of what was unexplained.
    GainOfNarrowing,
    /// What a fit without negative light, blurred again, leaves of the input, in noise levels.
    Residual,
}

impl Judgement {
    /// Recovered for this `reason`, until a check says otherwise.
    pub(crate) fn new(reason: impl Into<String>) -> Self {
        Self { verdict: Verdict::Recovered, reason: reason.into(), checks: Vec::new() }
    }

    /// Unless the `value` is within its `limit`, the result is doubtful for this `reason`.
    pub(crate) fn expect(self, measure: Measure, value: f32, limit: Limit, reason: &str) -> Self {
        self.check(Check { measure, value, limit, otherwise: Verdict::Doubtful }, reason)
    }

    /// Unless the `value` is within its `limit`, the job has failed for this `reason`.
    pub(crate) fn require(self, measure: Measure, value: f32, limit: Limit, reason: &str) -> Self {
        self.check(Check { measure, value, limit, otherwise: Verdict::Failed }, reason)
    }

    /// A pulse is none if its largest sample has this `share` of its energy.
    pub(crate) fn of_peak_share(self, share: f32) -> Self {
        let reason =
            "the pulse is a single sample, as hot pixels or the noise of a static scene give; remove hot pixels first";
        self.expect(Measure::PeakShare, share, Limit::Below(0.85), reason)
    }

    /// A given pulse is the recording's own if that has this `cosine` with it.
    pub(crate) fn of_given_pulse(self, cosine: f32) -> Self {
        let reason = "the given pulse is not this recording's; leave out `common` to find its own";
        self.expect(Measure::FitOfGivenPulse, cosine, Limit::Above(0.98), reason)
    }

    /// Of equally bad findings, the first gives the reason.
    fn check(mut self, check: Check, reason: &str) -> Self {
        if !check.passes() && check.otherwise < self.verdict {
            (self.verdict, self.reason) = (check.otherwise, reason.into());
        }
        self.checks.push(check);
        self
    }

    /// The reason not to trust the result, if there is one.
    pub fn warning(&self) -> Option<&str> {
        (self.verdict != Verdict::Recovered).then_some(&self.reason)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_of_the_worst_findings_gives_the_reason_and_nan_passes_nothing() {
        let judgement = Judgement::new("fine")
            .expect(Measure::Echo, 2.0, Limit::Below(1.0), "first")
            .require(Measure::Events, 2.0, Limit::Above(1.0), "passed")
            .expect(Measure::Crowding, 0.0, Limit::Above(1.0), "second");
        assert_eq!((judgement.verdict, judgement.warning()), (Verdict::Doubtful, Some("first")));
        for limit in [Limit::Above(0.0), Limit::Below(0.0), Limit::Any] {
            assert_eq!(judgement.clone().require(Measure::Diverged, f32::NAN, limit, "NaN").verdict, Verdict::Failed);
        }
    }
}
