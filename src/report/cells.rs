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

pub struct CellTable {
    cells: Vec<Cell>,
    /// The source's number of the first, and its names for all, if it has any.
    first: usize,
    names: Vec<String>,
}

impl CellTable {
    pub fn new(traces: &Stack) -> Self {
        Self { cells: Vec::new(), first: traces.origin().0, names: traces.layout.notes.names.clone() }
    }

    pub fn add(&mut self, cells: Vec<Cell>) {
        self.cells.extend(cells);
    }

    /// Each cell with its name, or else its number from 1.
    fn named(&self) -> impl Iterator<Item = (String, &Cell)> {
        (self.first..).map(|i| self.names.get(i).cloned().unwrap_or_else(|| (i + 1).to_string())).zip(&self.cells)
    }

    /// Stages the table, if there are cells.
    pub fn write(&self, path: &Path, outputs: &mut Outputs) -> Result<()> {
        if self.cells.is_empty() {
            return Ok(());
        }
        let mut rows = Rows::create(path, &["cell", "sign", "noise", "decay [frames]", "verdict", "reason"])?;
        for (name, Cell { sign, noise, decay, judgement }) in self.named() {
            let (verdict, reason) = (judgement.verdict.to_string(), judgement.warning().unwrap_or_default().into());
            rows.write([name, sign.to_string(), format!("{noise:?}"), format!("{decay:.2}"), verdict, reason])?;
        }
        outputs.add(rows.finish()?)
    }

    pub fn tally(&self) -> Option<CellTally> {
        let distrusted =
            self.named().filter(|(_, cell)| cell.judgement.verdict != Verdict::Recovered).map(|(name, _)| name);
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
