//! `train`, and a prior's file.

use std::path::PathBuf;

use pyo3::prelude::*;
use unsmear::io::Staged;
use unsmear::report::{sheet_of_examples, training_record};
use unsmear::request::{Examples, Training};
use unsmear::{Error, refuse_unused};

use crate::call::run;
use crate::given::{Given, Lent, Prior};
use crate::reply::Reply;

#[pyfunction]
pub fn train(samples: Vec<Given>, unfinished: Option<PathBuf>, keywords: &str, show: &Bound<PyAny>) -> PyResult<Reply> {
    let samples = samples.iter().map(Given::lend).collect::<PyResult<Vec<_>>>()?;
    run(keywords, show, |call| {
        let (training, dataset) = (call.options::<Training>()?, call.reading.dataset.as_deref());
        let mut examples = if let [Lent::Files(paths)] = samples[..] {
            Examples::open(paths, dataset)?
        } else {
            refuse_unused(&[("dataset", dataset.is_some())], "the samples are no file")?;
            Examples::new(samples.iter().map(|own| own.open(call)).collect::<Result<_, _>>()?)
        };
        let (trained, mut reply) =
            (training.run(&mut examples, unfinished.as_deref(), &call.context)?, Reply::default());
        reply
            .judged(&trained.judgement, training_record(&trained, examples.test_error(&trained.prior, &call.context)?));
        reply.preview(Some(sheet_of_examples(&trained.prior, examples.shown(), &call.context)?))?;
        reply.bytes.push(("checkpoint", trained.prior.to_bytes()));
        if let Some(path) = &unfinished {
            std::fs::remove_file(path).map_err(|cause| Error::file(path, cause))?;
        }
        Ok(reply)
    })
}

/// The checkpoint of a `prior`, once it is known to be one.
#[pyfunction]
pub fn load(prior: Prior, keywords: &str, show: &Bound<PyAny>) -> PyResult<Reply> {
    run(keywords, show, |call| {
        Ok(Reply { bytes: vec![("checkpoint", prior.load(call)?.to_bytes())], ..Reply::default() })
    })
}

/// Writes a file whole, or not at all.
#[pyfunction]
pub fn save(path: PathBuf, bytes: &[u8], keywords: &str, show: &Bound<PyAny>) -> PyResult<Reply> {
    run(keywords, show, |_| Staged::with_bytes(&path, bytes)?.commit().map(|()| Reply::default()))
}
