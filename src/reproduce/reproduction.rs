//! What every figure is given, and gives.

use crate::report::plot::Figure;

/// How much work to do.
#[derive(Clone, Copy, Debug, Default)]
pub struct Effort {
    /// Trials behind each number; by default the experiment's own.
    pub trials: Option<usize>,
    /// Whether to use fewer trials, coarser grids and smaller pictures.
    pub quick: bool,
}

impl Effort {
    pub(super) fn pick<T>(self, full: T, quick: T) -> T {
        if self.quick { quick } else { full }
    }

    pub(super) fn trials(self, full: usize, quick: usize) -> usize {
        self.trials.unwrap_or(self.pick(full, quick))
    }
}

/// A figure and its numbers.
pub struct Reproduction {
    /// The picture.
    pub figure: Figure,
    /// The names of the table's columns.
    pub columns: &'static [&'static str],
    /// The table's rows.
    pub rows: Vec<Vec<String>>,
}

/// A row of a table.
macro_rules! row {
    ($($cell:expr),+) => { vec![$($cell.to_string()),+] };
}
pub(super) use row;
