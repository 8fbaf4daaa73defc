//! The files of a blind deconvolution.

use std::path::Path;

use super::cells::{CellTable, CellTally};
use super::events::{EventTally, EventUnits};
use super::findings::Findings;
use crate::context::Context;
use crate::deconvolve::{Kind, Solution};
use crate::error::{Error, Result};
use crate::frames::{ArrayExt, Depth, Layout, Notes, Sink, Stack, stats};
use crate::io::{Format, Outputs};
use crate::outcome::Outcome;

/// A folder for `common`, `sparse` and `preview.png`, a movie's `events.csv` and its pictures, and cells' `cells.csv`.
pub struct Folder<'a> {
    /// Where it is.
    pub path: &'a Path,
    /// Of the two signals. With PNG, those that are not a photograph also come as TIFF.
    pub format: Format,
    /// Whether a long movie gets its dense file too.
    pub dense: bool,
    /// How a movie's events are written.
    pub units: EventUnits,
}

/// What the sparse signals came to.
#[derive(Default)]
pub struct Tally {
    /// Of a movie.
    pub events: Option<EventTally>,
    /// Of calcium traces.
    pub cells: Option<CellTally>,
}

impl Folder<'_> {
    /// The format of what is no part of the recording.
    fn bare(&self) -> Format {
        self.format.holding(&Notes::default())
    }

    /// Checks now, before the work, that the results of these frames can be written.
    ///
    /// # Errors
    /// If they cannot.
    pub fn reserve(&self, frames: &Stack, outputs: &Outputs) -> Result<()> {
        let names = [self.bare().name("common"), self.format.name("sparse"), "preview.png".into()];
        names.iter().try_for_each(|name| outputs.reserve(&self.path.join(name)))?;
        if self.format == Format::Png && frames.extent().len() != 2 {
            return Err(Error::Usage("png holds only pictures; use `format=npy`, tiff or csv".into()));
        }
        Ok(())
    }

    /// Computes the sparse signals and stages all files. Returns what they hold.
    ///
    /// # Errors
    /// If reading or writing fails.
    pub fn write(
        &self,
        frames: &Stack,
        solution: &Outcome<Solution>,
        outputs: &mut Outputs,
        context: &Context,
    ) -> Result<Tally> {
        let (path, exact) =
            (|name: &str| self.path.join(name), if self.format == Format::Png { Format::Tiff } else { self.format });
        if exact != self.format && solution.kind != Kind::Burst {
            write_common(&path(&exact.name("common")), frames, solution, outputs)?;
        }
        write_common(&path(&self.bare().name("common")), frames, solution, outputs)?;

        let layout = frames.stack_layout(solution.sparse_extent());
        let findings = if self.dense || !Findings::is_long_movie(frames, solution) {
            let mut output = outputs.begin(&path(&exact.holding(&layout.notes).name("sparse")), &layout)?;
            let findings = Findings::gather(frames, solution, &self.units, &mut output, context)?;
            outputs.add(output.finish()?).map(|()| findings)
        } else {
            Findings::gather(frames, solution, &self.units, &mut (), context)
        }?;
        if self.format == Format::Png {
            outputs.picture(&path("sparse.png"), &findings.sheet())?;
        }
        findings.cells.write(&path("cells.csv"), outputs)?;
        let (preview, cells) = (findings.preview(frames, solution)?, findings.cells.tally());
        let events = findings.events.map(|table| table.write(self.path, outputs)).transpose()?;
        outputs.picture(&path("preview.png"), &preview.draw())?;
        Ok(Tally { events, cells })
    }
}

/// Stages the main result alone: the picture if one was found, and otherwise the sparse signals.
///
/// # Errors
/// If reading or writing fails, or the file's format cannot hold the result.
pub fn write_main_result(
    path: &Path,
    frames: &Stack,
    solution: &Solution,
    outputs: &mut Outputs,
    context: &Context,
) -> Result<Tally> {
    if solution.is_picture() {
        return write_common(path, frames, solution, outputs).map(|()| Tally::default());
    }
    let (mut output, mut cells) =
        (outputs.begin(path, &frames.stack_layout(solution.sparse_extent()))?, CellTable::new(frames));
    solution.for_each_part(frames, context, |found| {
        cells.add(found.cells);
        output.write(&found.sparse.values())
    })?;
    outputs.add(output.finish()?).map(|()| Tally { events: None, cells: cells.tally() })
}

/// A burst's picture keeps its frames' depth. Anything else is float32, or in a PNG or JPEG, stretched.
fn write_common(path: &Path, frames: &Stack, solution: &Solution, outputs: &mut Outputs) -> Result<()> {
    let layout = frames.frame_layout(&solution.common.shape()[1..], solution.common.shape()[0]);
    let mut values = solution.common_as_stored();
    let depth = if solution.kind == Kind::Burst {
        frames.layout.depth
    } else if matches!(Format::of(path)?, Format::Png | Format::Jpeg) {
        let (low, high) = stats::extremes(&values.values());
        let black = if solution.is_picture() { 0.0 } else { low };
        values = (values - black) * (255.0 / (high - black));
        Depth::U8
    } else {
        Depth::Float
    };
    outputs.array(path, &Layout { depth, ..layout }, &values.values())
}
