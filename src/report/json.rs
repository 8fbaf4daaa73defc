//! `report.json`: how a deconvolution went, for programs.

use std::collections::BTreeMap;

use serde::Serialize;

use super::cells::CellTally;
use crate::compute::Backend;
use crate::context::Context;
use crate::deconvolve::{Details, Kind, Restoration, Settings, Solution};
use crate::frames::Stack;
use crate::outcome::{Check, Judgement, Measure, Outcome, Verdict};
use crate::simulate::Score;

/// The report on one job.
#[derive(Serialize)]
pub struct Record<'a> {
    verdict: Verdict,
    reason: &'a str,
    /// Each check's figure by its name, and the checks in full.
    evidence: BTreeMap<Measure, f32>,
    checks: &'a [Check],
    #[serde(flatten)]
    job: Job<'a>,
    /// The score against a known answer.
    pub truth: Option<Score>,
    /// The number of a movie's events.
    pub events: Option<usize>,
    /// The furthest that its specimen drifted, in pixels, if that was taken off.
    pub drift: Option<f32>,
    /// The verdicts on calcium traces.
    pub cells: Option<&'a CellTally>,
    seed: u64,
    backend: Backend,
    /// How long the job took.
    pub seconds: f64,
    version: &'static str,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Job<'a> {
    Blind {
        kind: Kind,
        chosen_because: Option<&'a str>,
        read_as: String,
        iterations: usize,
        loss: &'a [f32],
        details: &'a Details,
        settings: &'a Settings,
    },
    Known(&'a Restoration),
}

impl<'a> Record<'a> {
    /// Of a blind deconvolution of these frames.
    pub fn blind(solution: &'a Outcome<Solution>, frames: &Stack, settings: &'a Settings, context: &Context) -> Self {
        let Solution { kind, chosen_because, ref losses, ref details, .. } = solution.result;
        let (read_as, iterations) = (frames.description(), losses.len().saturating_sub(1));
        let job = Job::Blind { kind, chosen_because, read_as, iterations, loss: losses, details, settings };
        Self::new(job, &solution.judgement, context)
    }

    /// Of the removal of a known blur.
    pub fn known(restoration: &'a Outcome<Restoration>, context: &Context) -> Self {
        Self::new(Job::Known(&restoration.result), &restoration.judgement, context)
    }

    fn new(job: Job<'a>, Judgement { verdict, reason, checks }: &'a Judgement, context: &Context) -> Self {
        Self {
            verdict: *verdict,
            reason,
            evidence: checks.iter().map(|check| (check.measure, check.value)).collect(),
            checks,
            job,
            truth: None,
            events: None,
            drift: None,
            cells: None,
            seed: context.seed,
            backend: Backend::of(&context.device),
            seconds: 0.0,
            version: env!("CARGO_PKG_VERSION"),
        }
    }
}
