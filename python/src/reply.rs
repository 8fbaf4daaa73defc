//! What a job hands back to Python.

use numpy::IntoPyArray;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};
use serde_json::{Value, json};
use unsmear::frames::{Array, ArrayExt, describe};
use unsmear::io::png_bytes;
use unsmear::report::plot::Figure;
use unsmear::report::{CellRow, EventTable, EventTally};
use unsmear::request::Plan;
use unsmear::{Error, Judgement, Result};

use crate::call::as_keywords;

/// Things by name. In Python it is one dictionary.
#[derive(Default)]
pub struct Reply {
    pub arrays: Vec<(&'static str, Array)>,
    pub bytes: Vec<(&'static str, Vec<u8>)>,
    pub facts: Vec<(&'static str, Value)>,
    /// Apart from the facts, whose keys are sorted.
    pub cells: Vec<CellRow>,
}

/// Room for a result of this `shape`. Failing to allocate it would end the interpreter.
pub fn room(shape: &[usize]) -> Result<Vec<f32>> {
    let mut values = Vec::new();
    let too_large =
        |_| Error::Data(format!("a result of {} does not fit in memory; give a Dask array", describe(shape)));
    values.try_reserve_exact(shape.iter().product()).map_err(too_large).map(|()| values)
}

impl Reply {
    pub fn values(&mut self, name: &'static str, shape: &[usize], values: Vec<f32>) {
        self.arrays.push((name, Array::new(shape, values)));
    }

    /// The verdict, and the `report` that the command would write.
    pub fn judged(&mut self, judgement: &Judgement, report: Value) {
        let (reason, warning) = (as_keywords(&judgement.reason), judgement.warning().map(as_keywords));
        self.facts.extend([
            ("verdict", json!(judgement.verdict)),
            ("reason", json!(reason)),
            ("warning", json!(warning)),
            ("report", report),
        ]);
    }

    pub fn preview(&mut self, figure: Option<Figure>) -> Result<()> {
        let png = figure.map(|figure| png_bytes(&figure.draw())).transpose()?;
        self.bytes.extend(png.map(|png| ("preview", png)));
        Ok(())
    }

    /// The table's rows as float64, its columns' names, and its pictures.
    pub fn events(&mut self, table: EventTable) -> Result<EventTally> {
        let mut rows = Vec::new();
        self.facts.push(("columns", json!(table.header())));
        let (tally, pictures) = table.finish(|row| {
            rows.extend_from_slice(bytemuck::cast_slice(row));
            Ok(())
        })?;
        self.bytes.push(("rows", rows));
        for (name, picture) in pictures {
            self.bytes.push((name, png_bytes(&picture)?));
        }
        Ok(tally)
    }

    pub fn cells(&mut self, rows: impl Iterator<Item = CellRow>) {
        self.cells.extend(rows.map(|row| CellRow { reason: as_keywords(&row.reason), ..row }));
    }

    pub fn plan(&mut self, plan: &Plan) {
        self.bytes.push(("plan", plan.to_bytes()));
        self.facts.extend([("parts", json!(plan.parts())), ("halos", json!(plan.halos()))]);
    }
}

impl<'py> IntoPyObject<'py> for Reply {
    type Target = PyDict;
    type Output = Bound<'py, PyDict>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        let loads = |text: String| py.import("json")?.call_method1("loads", (text,));
        let reply = loads(Value::from_iter(self.facts).to_string())?.cast_into::<PyDict>()?;
        if !self.cells.is_empty() {
            reply.set_item("cells", loads(serde_json::to_string(&self.cells).expect("rows are plain data"))?)?;
        }
        for (name, array) in self.arrays {
            reply.set_item(name, array.into_pyarray(py))?;
        }
        for (name, bytes) in self.bytes {
            reply.set_item(name, PyBytes::new(py, &bytes))?;
        }
        Ok(reply)
    }
}
