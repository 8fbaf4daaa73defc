//! `deconvolve`, blind and with a known blur.

use std::time::Instant;

use pyo3::prelude::*;
use serde_json::json;
use unsmear::deconvolve::{Details, Kind, Psf};
use unsmear::frames::{Array, Source};
use unsmear::io::common_of;
use unsmear::report::{Findings, Record, psf_signal};
use unsmear::request::{Deconvolution, Plan};
use unsmear::simulate::Score;
use unsmear::{Result, refuse_unused};

use crate::call::{Call, as_keywords, run};
use crate::given::{Given, Lent, lend};
use crate::reply::{Reply, room};

fn common_signal(given: Option<Lent>, call: &Call) -> Result<Option<Array>> {
    given.map(|given| given.file()?.map_or_else(|| common_of(&*given.open(call)?), |file| file.common())).transpose()
}

#[pyfunction]
pub fn deconvolve(
    input: Given,
    common: Option<Given>,
    truth: Option<Given>,
    keywords: &str,
    show: &Bound<PyAny>,
) -> PyResult<Reply> {
    let (input, common, truth) = (input.lend()?, lend(&common)?, lend(&truth)?);
    run(keywords, show, |call| {
        let (common, truth) = (common_signal(common, call)?, common_signal(truth, call)?);
        input.as_input(call, |input| blind(input, common, truth, call))
    })
}

fn blind(input: &dyn Source, common: Option<Array>, truth: Option<Array>, call: &Call) -> Result<Reply> {
    let (request, context, started) = (call.options::<Deconvolution>()?, &call.context, Instant::now());
    if call.reading.lazy {
        refuse_unused(&request.of_parts(), "slice the Dask array instead")?;
    }
    let (settings, frames) = (request.blind(common)?, request.frames(input)?);
    let mut solution = unsmear::deconvolve::deconvolve(&frames, &settings, context)?;
    solution.judgement.reason = as_keywords(&solution.judgement.reason);
    let (mut reply, mut record) = (Reply::default(), Record::blind(&solution, &frames, &settings, context));
    record.truth =
        truth.map(|truth| Score::new(&solution.common, &truth, solution.kind == Kind::Periodic)).transpose()?;
    reply.arrays.push(("common", solution.common_as_stored()));
    reply.arrays.extend(solution.is_picture().then(|| ("restored", solution.common_as_stored())));

    let mut cells = None;
    if let (Details::Pulses(pulses), true) = (&solution.details, call.reading.lazy) {
        let plan = Plan::find(&frames, pulses, &request.units(), context)?;
        reply.plan(&plan);
        reply.facts.extend([("extent", json!(frames.extent())), ("count", json!(frames.count()))]);
        reply.facts.push(("has_events", json!(plan.event_format().is_some())));
        let first = request.frames(input)?.only_frames(0..2)?;
        let shown = Findings::gather(&first, &solution, &request.units(), &mut (), context)?;
        reply.facts.push(("has_cells", json!(shown.cells.tally().is_some())));
        reply.preview(Some(shown.preview(&first, &solution)?))?;
    } else {
        let findings = if request.sparse || !Findings::is_long_movie(&frames, &solution) {
            let shape = frames.stack_layout(solution.sparse_extent()).shape;
            let mut sparse = room(&shape)?;
            let findings = Findings::gather(&frames, &solution, &request.units(), &mut sparse, context)?;
            reply.values("sparse", &shape, sparse);
            findings
        } else {
            Findings::gather(&frames, &solution, &request.units(), &mut (), context)?
        };
        reply.preview(Some(findings.preview(&frames, &solution)?))?;
        reply.cells(findings.cells.rows());
        cells = findings.cells.tally();
        if let Some(tally) = findings.events.map(|table| reply.events(table)).transpose()? {
            (record.events, record.drift) = (Some(tally.count), tally.drift);
        }
    }
    (record.cells, record.seconds) = (cells.as_ref(), started.elapsed().as_secs_f64());
    reply.judged(&solution.judgement, json!(record));
    Ok(reply)
}

/// `psf` is one for all channels or one for each. `blind` names the blind job's arrays, and whether each was given.
#[pyfunction]
pub fn restore(
    input: Given,
    psf: Vec<Given>,
    blind: Vec<(String, bool)>,
    keywords: &str,
    show: &Bound<PyAny>,
) -> PyResult<Reply> {
    let (input, psf) = (input.lend()?, psf.iter().map(Given::lend).collect::<PyResult<Vec<_>>>()?);
    run(keywords, show, |call| {
        let (request, context, started) = (call.options::<Deconvolution>()?, &call.context, Instant::now());
        request.check_known(&blind.iter().map(|(name, given)| (name.as_str(), *given)).collect::<Vec<_>>())?;
        let blur = match psf[..] {
            [Lent::Files(paths)] => request.blur(paths)?,
            _ => request.measured(psf.iter().map(|psf| Psf::new(&*psf.open(call)?)))?,
        };
        input.as_input(call, |input| {
            let (known, mut reply) = (request.known(input, call.reading.axes.is_some(), blur)?, Reply::default());
            let (restoration, preview) = if call.reading.lazy {
                let (plan, restoration, preview) = Plan::restore(&known, context)?;
                reply.plan(&plan);
                (restoration, preview)
            } else {
                let mut values = room(&known.input.layout.shape)?;
                let outcome = known.restore(&mut values, context)?;
                reply.values("restored", &known.input.layout.shape, values);
                outcome
            };
            let mut record = Record::known(&restoration, context);
            record.seconds = started.elapsed().as_secs_f64();
            reply.judged(&restoration.judgement, json!(record));
            reply.arrays.push(("psf", psf_signal(&known.psf)));
            reply.preview(preview).map(|()| reply)
        })
    })
}
