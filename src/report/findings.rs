//! One pass over the sparse signals of a blind deconvolution, which gathers all that is reported of them.

use super::cells::CellTable;
use super::events::{EventFormat, EventTable, EventUnits};
use super::plot::Figure;
use super::preview::preview;
use super::sparse::Shown;
use crate::context::Context;
use crate::deconvolve::{Details, Solution};
use crate::error::Result;
use crate::frames::{Array, ArrayExt, Sink, Stack};
use crate::outcome::Outcome;

/// A movie of more samples is long: its sparse signals would be over 128 MB, and nearly all zeros.
const LONG_MOVIE: usize = 1 << 25;

/// What the sparse signals hold.
pub struct Findings {
    /// Of a movie.
    pub events: Option<EventTable>,
    /// Of calcium traces.
    pub cells: CellTable,
    shown: Shown,
}

impl Findings {
    /// Whether the table of events stands for the sparse signals, unless those are asked for.
    pub fn is_long_movie(frames: &Stack, solution: &Solution) -> bool {
        matches!(solution.details, Details::Pulses(_))
            && frames.extent().len() > 1
            && frames.count() * frames.size() > LONG_MOVIE
    }

    /// Computes the sparse signals of the `frames`, and writes them to `sparse`.
    ///
    /// # Errors
    /// If reading or writing fails.
    pub fn gather(
        frames: &Stack,
        solution: &Solution,
        units: &EventUnits,
        sparse: &mut dyn Sink,
        context: &Context,
    ) -> Result<Self> {
        let format = if let Details::Pulses(pulses) = &solution.details {
            EventFormat::new(frames, pulses, units)
        } else {
            None
        };
        let (mut events, mut cells, mut shown) =
            (format.map(EventTable::new), CellTable::new(frames), Shown::default());
        solution.for_each_part(frames, context, |found| {
            shown.offer(&found.sparse);
            cells.add(found.cells);
            events.as_mut().map_or(Ok(()), |table| table.add(&found.events))?;
            sparse.write(&found.sparse.values())
        })?;
        Ok(Self { events, cells, shown })
    }

    /// A frame, the common signal and the first sparse ones.
    ///
    /// # Errors
    /// If the frame cannot be read.
    pub fn preview(&self, frames: &Stack, solution: &Outcome<Solution>) -> Result<Figure> {
        preview(frames, solution, &self.shown.signals())
    }

    pub(super) fn sheet(&self) -> Array {
        self.shown.sheet()
    }
}
