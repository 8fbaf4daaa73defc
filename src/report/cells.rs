//! `cells.csv`: each calcium trace's sign, noise, decay time and verdict.

use std::fmt;
use std::path::Path;

use crate::deconvolve::{Cell, Verdict};
use crate::error::Result;
use crate::frames::Stack;
use crate::io::{Outputs, Rows};

/// The most cells that a summary names.
const NAMED: usize = 5;

/// Which cells not to trust.
#[derive(serde::Serialize)]
pub struct CellTally {
    /// How many there are.
    pub count: usize,
    /// The names of those that are not recovered.
    pub distrusted: Vec<String>,
}

/// One cell. Its fields are the table's columns.
#[derive(serde::Serialize)]
#[allow(missing_docs, reason = "`Cell` describes them")]
pub struct CellRow {
    pub cell: String,
    pub sign: f32,
    pub noise: f32,
    #[serde(rename = "decay [frames]")]
    pub decay: f32,
    pub verdict: Verdict,
    pub reason: String,
}

/// The cells so far.
pub struct CellTable {
    cells: Vec<Cell>,
    /// The source's number of the first, and its names for all, if it has any.
    first: usize,
    names: Vec<String>,
}

impl CellTable {
    pub(super) fn new(traces: &Stack) -> Self {
        Self { names: traces.layout.notes.names.clone(), ..Self::counted_from(traces.origin().0) }
    }

    pub(crate) fn counted_from(first: usize) -> Self {
        Self { cells: Vec::new(), first, names: Vec::new() }
    }

    pub(crate) fn add(&mut self, cells: Vec<Cell>) {
        self.cells.extend(cells);
    }

    /// Each cell with its name, or else its number from 1.
    pub fn rows(&self) -> impl Iterator<Item = CellRow> {
        (self.first..).zip(&self.cells).map(|(i, &Cell { sign, noise, decay, ref judgement })| CellRow {
            cell: self.names.get(i).cloned().unwrap_or_else(|| (i + 1).to_string()),
            sign,
            noise,
            decay,
            verdict: judgement.verdict,
            reason: judgement.warning().unwrap_or_default().into(),
        })
    }

    /// Stages the table, if there are cells.
    pub(super) fn write(&self, path: &Path, outputs: &mut Outputs) -> Result<()> {
        if self.cells.is_empty() {
            return Ok(());
        }
        let mut rows = Rows::create(path, &["cell", "sign", "noise", "decay [frames]", "verdict", "reason"])?;
        for CellRow { cell, sign, noise, decay, verdict, reason } in self.rows() {
            rows.write([
                cell,
                sign.to_string(),
                format!("{noise:?}"),
                format!("{decay:.2}"),
                verdict.to_string(),
                reason,
            ])?;
        }
        outputs.add(rows.finish()?)
    }

    /// Which not to trust, if there are any cells.
    pub fn tally(&self) -> Option<CellTally> {
        let distrusted = self.rows().filter(|row| row.verdict != Verdict::Recovered).map(|row| row.cell);
        (!self.cells.is_empty()).then(|| CellTally { count: self.cells.len(), distrusted: distrusted.collect() })
    }
}

impl fmt::Display for CellTally {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "recovered {} of {} cells", self.count - self.distrusted.len(), self.count)?;
        let named = self.distrusted[..self.distrusted.len().min(NAMED)].join(", ");
        match self.distrusted.len() {
            0 => Ok(()),
            1..=NAMED => write!(out, "; do not trust {named}"),
            all => write!(out, "; do not trust {named} and {} more", all - NAMED),
        }
    }
}
