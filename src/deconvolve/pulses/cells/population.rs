//! What the cells of one recording share, and each cell's own sign, decay, spikes and verdict.

use rayon::prelude::*;

use super::climb::climb;
use super::indicator::{Indicator, QUICKEST};
use super::member::Member;
use super::trace::Trace;
use crate::context::Context;
use crate::error::Result;
use crate::frames::{Array, ArrayExt, stats};
use crate::outcome::Limit::{Above, Below};
use crate::outcome::{Judgement, Measure, Outcome, Verdict};

/// Where the search begins.
const FIRST: Indicator = Indicator { rise: 0.5, decay: 16.0, knee: None, wander: 0.1 };

/// The wander that there may be. With more, real cells' slow transients went into the baseline.
const WANDER: std::ops::RangeInclusive<f32> = 0.02..=0.3;

/// An indicator's response may bend at this many deviations of its trace.
const KNEE: f32 = 2.0;

/// No real trace follows the model, and correlated noise passes for a slow rise or a bend. So these must gain this much evidence for
/// each sample: a rise that is e times as slow, and the bend.
const SLOWER: f32 = 0.02;
const BENT: f64 = 0.0085;

/// The logarithms of cells' decay times are taken to differ by at least this, and by the second figure if there are under
/// four cells to tell.
const SPREADS: [f32; 2] = [0.25, 1.0];

/// The least correlation that a cell's spikes are expected to have with the true ones, over a quarter of its decay time.
/// Below the second figure it has none.
const CORRELATIONS: [f32; 2] = [0.6, 0.2];

/// The least and the most that held-out samples may miss their prediction by, in variances. With less, what was taken for noise is a
/// smooth signal. Real cells gave 0.5 to 1.2.
const ERRORS: [f32; 2] = [0.4, 3.0];

/// One cell.
#[derive(Clone, Debug)]
pub struct Cell {
    /// 1 if spikes make it brighter, and −1 if darker.
    pub sign: f32,
    /// The noise's standard deviation, in the recording's units.
    pub noise: f32,
    /// The pulse's decay time, in samples.
    pub decay: f32,
    /// Whether to trust its spikes.
    pub judgement: Judgement,
}

/// The typical cell, and how far the others stray from it.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Population {
    pub indicator: Indicator,
    /// The median noise level.
    pub noise: f32,
    /// The evidence per sample, negated, before and after the search.
    pub losses: Vec<f32>,
    sign: f32,
    /// Of the logarithm of the decay time; 0 if that was given.
    spread: f32,
}

impl Population {
    /// Of some `traces` `[count, length]`; `None` if they do not run one way
    /// in time. The pulse is held at a `given` one.
    pub fn learn(traces: &Array, given: Option<&Array>, context: &Context) -> Result<Option<Outcome<Self>>> {
        let traces: Vec<Array> = traces.parts().collect();
        context.progress.begin("learning the pulse", 4);
        let member = |trace: &Array| Some(Member::new(&Trace::new(trace.clone())?, FIRST, 1.0, SPREADS[1]));
        let members: Vec<Member> = traces.par_iter().filter_map(member).collect();
        let sum = |members: &[Member], figure: &(dyn Fn(&Member) -> f64 + Sync)| {
            members.par_iter().map(figure).collect::<Vec<_>>().iter().sum::<f64>()
        };
        if sum(&members, &|member| member.arrow_of_time(FIRST)) <= 0.0 {
            return Ok(None);
        }
        context.advance(1)?;

        let samples = sum(&members, &|member| member.samples() as f64);
        let evidence =
            |members: &[Member], shared: Indicator| sum(members, &|member| member.evidence(shared)) / samples;
        let (mut shared, first) = (FIRST, evidence(&members, FIRST));
        let slowest = (stats::median(members.iter().map(|member| member.decay)) / 8.0).max(FIRST.rise);
        shared.rise = climb(shared.rise, 2.0, QUICKEST..=slowest, |rise| {
            evidence(&members, Indicator { rise, ..shared }) - f64::from(SLOWER * rise.ln())
        });
        shared.wander = climb(shared.wander, 4.0, WANDER, |wander| evidence(&members, Indicator { wander, ..shared }));
        context.advance(1)?;
        let bent = Indicator { knee: Some(KNEE), ..shared };
        let [straight, curved] = [shared, bent].map(|shared| {
            members.par_iter().map(|member| member.clone().improved(shared, SPREADS[1])).collect::<Vec<_>>()
        });
        let is_bent = evidence(&curved, bent) > evidence(&straight, shared) + BENT + members[0].decisive() / samples;
        let (members, mut shared) = if is_bent { (curved, bent) } else { (straight, shared) };
        context.advance(1)?;
        shared.decay = stats::median(members.iter().map(|member| member.decay));
        let strays = 1.48 * stats::median(members.iter().map(|member| (member.decay / shared.decay).ln().abs()));
        let mut population = Self {
            indicator: shared,
            losses: Vec::new(),
            noise: stats::median(members.iter().map(|member| member.trace.noise)),
            sign: members.iter().map(|member| member.sign).sum::<f32>().signum(),
            spread: if members.len() < 4 { SPREADS[1] } else { strays.max(SPREADS[0]) },
        };
        if let Some(given) = given {
            (population.indicator, population.spread) = (shared.nearest(given).0, 0.0);
        }
        population.losses = [first, evidence(&members, shared)].map(|evidence| -evidence as f32).to_vec();

        // The recording is as good as its median cell.
        let mut cells: Vec<Judgement> = traces.into_par_iter().map(|trace| population.fit(trace).1.judgement).collect();
        cells.sort_by_key(|cell| cell.verdict);
        let mut judgement = cells.swap_remove((cells.len() - 1) / 2);
        if let Some(given) = given {
            judgement = judgement.of_given_pulse(stats::cosine(&shared.pulse(given.len()).values(), &given.values()));
        }
        context.advance(1)?;
        Ok(Some(Outcome { result: population, judgement }))
    }

    /// Whether a `pulse` is an indicator's.
    pub fn may_have(pulse: &Array) -> bool {
        FIRST.nearest(pulse).1 > 0.995
    }

    /// One trace's spikes, each as its pulse's peak in the trace's units, and its cell. A cell that has failed has no spikes.
    pub fn fit(&self, values: Array) -> (Array, Cell) {
        let (none, judgement) = (
            Array::zeros(values.shape()),
            Judgement::new("sparse spikes explain the trace, which rises fast and decays"),
        );
        let Some(trace) = Trace::new(values) else {
            let judgement =
                judgement.require(Measure::Events, 0.0, Above(0.0), "the trace is constant or missing; leave it out");
            return (none, Cell { sign: self.sign, noise: 0.0, decay: self.indicator.decay, judgement });
        };
        let member = Member::new(&trace, self.indicator, self.sign, self.spread);
        let (sign, decay, arrow) = (member.sign, member.decay, member.arrow_of_time(self.indicator) as f32);
        let trace = trace.without_lasting_jumps(sign).without_held_jumps(sign, decay);
        let found = trace.under(&Indicator { decay, ..self.indicator }, sign, true).posterior(member.firing());
        let correlation = found.correlation(decay as usize / 4 + 3);
        let judgement = judgement
            .require(Measure::ExpectedCorrelation, correlation, Above(CORRELATIONS[1]), "no spike stands above the noise; record a brighter or more active cell")
            .expect(Measure::ExpectedCorrelation, correlation, Above(CORRELATIONS[0]), "the spikes are too faint to tell from the noise; record a brighter cell")
            .expect(Measure::ArrowOfTime, arrow, Above(member.decisive() as f32), "the trace is hardly likelier forwards than backwards, so it could be noise and drift; record a brighter cell, or for longer")
            .expect(Measure::HeldOutError, found.held_out_error, Below(ERRORS[1]), "spikes and a baseline leave more than noise; look for artefacts in the trace")
            .expect(Measure::HeldOutError, found.held_out_error, Above(ERRORS[0] * trace.measured), "the trace is too smooth to show its noise; give it unfiltered");
        let unit = if judgement.verdict == Verdict::Failed { 0.0 } else { sign * trace.noise };
        let spikes =
            found.spikes.iter().zip(trace.seen()).map(|(&spike, seen)| if seen { spike * unit + 0.0 } else { 0.0 });
        (Array::new(none.shape(), spikes.collect()), Cell { sign, noise: trace.noise, decay, judgement })
    }
}
