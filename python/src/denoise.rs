//! `denoise` and `recover`.

use pyo3::prelude::*;
use serde_json::json;
use unsmear::denoise::{Measurement, Report, Settings, check_matrix, recovered_layout};
use unsmear::frames::{Sink, read_all};
use unsmear::report::{Excerpt, denoising_preview};
use unsmear::request::{Denoising, Plan, psnr_against};
use unsmear::{Error, Outcome, Result, refuse_unused};

use crate::call::{Call, as_keywords, run};
use crate::given::{Given, Lent, Prior, lend};
use crate::reply::{Reply, room};

fn settings(call: &Call, prior: Option<Prior>, truth: &Option<Lent>) -> Result<Settings> {
    let settings = call.options::<Denoising>()?.settings(prior.map(|prior| prior.load(call)).transpose()?);
    if !call.reading.full_output {
        refuse_unused(&[("latents", settings.keep_latents), ("truth", truth.is_some())], "it goes with `full_output`")?;
    }
    Ok(settings)
}

/// What a `job` writes, which has this `shape`, and what it says.
fn restored(
    shape: &[usize],
    truth: Option<Lent>,
    call: &Call,
    job: impl FnOnce(&mut dyn Sink, &mut Reply) -> Result<Outcome<Report>>,
) -> Result<Reply> {
    let (score, mut values) = (truth.map(|truth| psnr_against(&*truth.open(call)?, shape)).transpose()?, room(shape)?);
    let mut reply = Reply::default();
    let outcome = job(&mut values, &mut reply)?;
    let mut report = json!(outcome.result);
    report["psnr"] = json!(score.map(|score| score(&values)));
    reply.judged(&outcome.judgement, report);
    reply.values("restored", shape, values);
    reply.arrays.extend(outcome.result.latents.map(|latents| ("latents", latents)));
    Ok(reply)
}

#[pyfunction]
pub fn denoise(
    input: Given,
    prior: Option<Prior>,
    truth: Option<Given>,
    keywords: &str,
    show: &Bound<PyAny>,
) -> PyResult<Reply> {
    let (input, truth) = (input.lend()?, lend(&truth)?);
    run(keywords, show, |call| {
        let (settings, context) = (settings(call, prior, &truth)?, &call.context);
        input.as_input(call, |input| {
            if call.reading.lazy {
                refuse_unused(
                    &[("full_output", call.reading.full_output)],
                    "a Dask array is not denoised until it is computed",
                )?;
                let mut reply = Reply::default();
                reply.plan(&Plan::denoise(input, &settings, context)?);
                return Ok(reply);
            }
            restored(&input.layout().shape, truth, call, |sink, reply| {
                if !call.reading.full_output {
                    return unsmear::denoise::denoise(input, sink, &settings, context);
                }
                let mut excerpt = Excerpt::new(input, 2, sink)?;
                let mut outcome = unsmear::denoise::denoise(input, &mut excerpt, &settings, context)?;
                outcome.judgement.reason = as_keywords(&outcome.judgement.reason);
                reply.preview(Some(denoising_preview(excerpt, &outcome)?)).map(|()| outcome)
            })
        })
    })
}

#[pyfunction]
pub fn recover(
    input: Given,
    matrix: Option<Given>,
    mask: Option<Given>,
    prior: Option<Prior>,
    truth: Option<Given>,
    keywords: &str,
    show: &Bound<PyAny>,
) -> PyResult<Reply> {
    let (input, matrix, mask, truth) = (input.lend()?, lend(&matrix)?, lend(&mask)?, lend(&truth)?);
    run(keywords, show, |call| {
        let (settings, context) = (settings(call, prior, &truth)?, &call.context);
        let mask = mask.map(|mask| mask.open(call)).transpose()?;
        input.as_input(call, |input| {
            let measurement = match (matrix, &mask) {
                (None, Some(mask)) => Measurement::Mask(&**mask),
                (Some(matrix), None) => Measurement::Matrix(if let Some(file) = matrix.file()? {
                    check_matrix(&file.matrix_shape(), input, &settings, context)?;
                    file.matrix()?.into()
                } else {
                    let matrix = matrix.open(call)?;
                    check_matrix(&matrix.layout().shape, input, &settings, context)?;
                    read_all(&*matrix)?
                }),
                _ => return Err(Error::Usage("give either `matrix` or `mask`".into())),
            };
            let shape = recovered_layout(input, &measurement, &settings, context)?.shape;
            restored(&shape, truth, call, |sink, _| {
                unsmear::denoise::recover(input, &measurement, sink, &settings, context)
            })
        })
    })
}
