//! What a Dask worker does with a plan.

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use serde_json::json;
use unsmear::Error;
use unsmear::report::EventTable;
use unsmear::request::{Piece, Plan};

use crate::call::{as_keywords, run};
use crate::given::Given;
use crate::reply::Reply;

/// Works on the piece that has these numbers along the axes, given all that it has `seen`.
#[pyfunction]
pub fn piece(plan: &[u8], at: Vec<usize>, seen: Given, keywords: &str, show: &Bound<PyAny>) -> PyResult<Reply> {
    let seen = seen.lend()?;
    run(keywords, show, |call| {
        let Piece { values, events, cells, warning } =
            Plan::from_bytes(plan)?.apply(&at, &*seen.open(call)?, &call.context)?;
        let mut reply = Reply {
            arrays: vec![("values", values)],
            bytes: vec![("found", bytemuck::cast_slice(&events).to_vec())],
            facts: vec![("warning", json!(warning.as_deref().map(as_keywords)))],
            cells: Vec::new(),
        };
        reply.cells(cells.into_iter());
        Ok(reply)
    })
}

/// The table of the events that all pieces have `found`.
#[pyfunction]
pub fn event_table(plan: &[u8], found: Vec<PyBackedBytes>, keywords: &str, show: &Bound<PyAny>) -> PyResult<Reply> {
    run(keywords, show, |_| {
        let format = Plan::from_bytes(plan)?.event_format().cloned();
        let (mut table, mut reply) = (
            EventTable::new(format.ok_or_else(|| Error::Usage("traces have no table of events".into()))?),
            Reply::default(),
        );
        for bytes in &found {
            table.add(&bytemuck::pod_collect_to_vec(bytes))?;
        }
        reply.events(table).map(|_| reply)
    })
}
