//! Finding the filter: by the paper's descent alone, or from better starts and with a refit.

use super::finish::{Periodic, finish};
use super::judge::{Evidence, weigh};
use super::refit::Model;
use super::start::{self, Lags};
use crate::compute::{Penalty, map_parts};
use crate::context::Context;
use crate::deconvolve::estimate::Estimate;
use crate::deconvolve::mgd::{Mgd, Start};
use crate::deconvolve::settings::{Method, Settings};
use crate::error::Result;
use crate::frames::Stack;
use crate::outcome::{Outcome, Verdict};
use crate::papers::observations::Observations;
use crate::papers::shi_chi::{self, Descent};

/// Frames enough to make a filter exact, and to judge it, when there is no noise.
const TRIAL_FRAMES: usize = 32;

/// Up to this many samples a frame, random starts leave their plateau quickly.
const SMALL_FRAME: usize = 2048;

/// The starts that the default method tries: ln n of [`SMALL_FRAME`], and half as many of the costly ones.
const SMALL_ATTEMPTS: usize = 8;
const LARGE_ATTEMPTS: usize = 4;

/// The μ of its random starts. Log-cosh needs fewer frames than ℓ4, and a wide one has fewer false minima.
const MU: f32 = 0.1;

pub fn solve(stack: &Stack, settings: &Settings, context: &Context) -> Result<Outcome<Estimate<Periodic>>> {
    let (default, theta) = (settings.method == Method::Auto, settings.mgd.theta());
    let observations = shi_chi::precondition(stack, theta, default, context)?;
    let trial = observations.chunks_for(TRIAL_FRAMES);
    let Attempt { descent, mut model, mut evidence } = if default {
        search(&observations, theta, trial, context)?
    } else {
        let descent = as_in_the_paper(&observations, settings, context)?;
        let model = Model::new(&observations.whitener, descent.point.clone(), theta, false);
        Attempt { evidence: weigh(&observations, &model, &descent, trial)?, descent, model }
    };
    // Noise averages out over more frames.
    if model.is_noisy() && trial < observations.chunks() && evidence.judge().verdict != Verdict::Failed {
        model = model.refit(&observations, observations.chunks(), context)?;
        evidence = weigh(&observations, &model, &descent, trial)?;
    }
    Ok(Outcome { result: finish(&observations, model, descent)?, judgement: evidence.judge() })
}

/// Algorithm 1 from each start, and the best of them.
fn as_in_the_paper(observations: &Observations, settings: &Settings, context: &Context) -> Result<Descent> {
    let (mgd, size) = (&settings.mgd, observations.stack.size());
    let (first, second) =
        if settings.method == Method::L4 { (mgd.with(Penalty::Quartic), None) } else { mgd.log_cosh(size) };
    let starts: Vec<usize> = (0..mgd.restarts(size)).collect();
    context
        .progress
        .begin("descending", starts.len() * first.iterations + second.map_or(0, |second| second.iterations));
    let attempt = |&attempt: &usize| {
        let start = match mgd.start.unwrap_or_default() {
            Start::Random => shi_chi::random_start(observations, &mut context.random(attempt)),
            Start::Frame => start::from_frame(observations, mgd.theta(), attempt, context)?.point,
        };
        first.descend(observations, start, |_| (), context)
    };
    let best = shi_chi::best(map_parts(&context.device, &starts, attempt).into_iter().collect::<Result<_>>()?);
    let Some(second) = second.filter(|_| best.stop != shi_chi::Stop::Diverged) else { return Ok(best) };
    let last = second.descend(observations, best.point, |_| (), context)?;
    Ok(Descent { losses: [&best.losses, &last.losses[1..]].concat(), ..last })
}

struct Attempt {
    descent: Descent,
    model: Model,
    evidence: Evidence,
}

/// The default method: descends from ever costlier starts, and refits, until a result holds up.
fn search(observations: &Observations, theta: f32, trial: usize, context: &Context) -> Result<Attempt> {
    let small = observations.stack.size() <= SMALL_FRAME;
    let attempts = if small { SMALL_ATTEMPTS } else { LARGE_ATTEMPTS };
    context.progress.begin("searching", attempts);
    let (mut best, mut lags): (Option<Attempt>, _) = (None, Lags::default());
    for attempt in 0..attempts {
        let (random, quiet) = (&mut context.random(attempt), &context.inner(attempt));
        let descent = match attempt {
            0 => start::from_frame(observations, theta, 0, quiet)?,
            _ if !small => start::newton(observations, theta, lags.extend(observations, random, quiet)?, None, quiet)?,
            _ => {
                let start = shi_chi::random_start(observations, random);
                Mgd::default().with(Penalty::LogCosh { mu: MU }).descend(observations, start, |_| (), quiet)?
            }
        };
        let mut model = Model::new(&observations.whitener, descent.point.clone(), theta, true);
        if small || weigh(observations, &model, &descent, trial)?.is_promising() {
            model = model.refit(observations, trial, context)?;
        }
        let evidence = weigh(observations, &model, &descent, trial)?;
        let done = evidence.judge().verdict == Verdict::Recovered || evidence.is_hopeless();
        if best.as_ref().is_none_or(|best| evidence.merit() > best.evidence.merit()) {
            best = Some(Attempt { descent, model, evidence });
        }
        context.advance(1)?;
        if done {
            break;
        }
    }
    Ok(best.expect("there is at least one attempt"))
}
