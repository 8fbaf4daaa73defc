//! The files of a blind deconvolution.

use std::path::Path;

use super::events::EventTable;
use super::preview::preview;
use super::sparse::Shown;
use crate::context::Context;
use crate::deconvolve::{Kind, Solution};
use crate::error::{Error, Result};
use crate::frames::{ArrayExt, Depth, Layout, Sink, Stack, stats};
use crate::io::{Format, Outputs, Rows};
use crate::outcome::Outcome;

/// A movie of more samples is long: its dense file would be over 128 MB, and nearly all zeros.
const LONG_MOVIE: usize = 1 << 25;

/// A folder for `common`, `sparse` and `preview.png`, and a movie's `events.csv` and `events.png`.
pub struct Folder<'a> {
    /// Where it is.
    pub path: &'a Path,
    /// Of the two signals. With PNG, those that are not a photograph also come as TIFF.
    pub format: Format,
    /// Whether a long movie gets its dense file too.
    pub dense: bool,
    /// A pixel's width in nanometres, in place of the frames' own.
    pub pixel_size: Option<f32>,
}

impl Folder<'_> {
    /// Checks now, before the work, that the results of these frames can be written.
    ///
    /// # Errors
    /// If they cannot.
    pub fn reserve(&self, frames: &Stack, outputs: &Outputs) -> Result<()> {
        let names = [self.format.name("common"), self.format.name("sparse"), "preview.png".into()];
        names.iter().try_for_each(|name| outputs.reserve(&self.path.join(name)))?;
        if self.format == Format::Png && frames.extent().len() != 2 {
            return Err(Error::Usage("png holds only pictures; use `format=npy`, tiff or csv".into()));
        }
        Ok(())
    }

    /// Computes the sparse signals and stages all files. Returns a movie's number of events.
    ///
    /// # Errors
    /// If reading or writing fails.
    pub fn write(
        &self,
        frames: &Stack,
        solution: &Outcome<Solution>,
        outputs: &mut Outputs,
        context: &Context,
    ) -> Result<Option<usize>> {
        let (path, exact) =
            (|name: &str| self.path.join(name), if self.format == Format::Png { Format::Tiff } else { self.format });
        if exact != self.format && solution.kind != Kind::Burst {
            write_common(&path(&exact.name("common")), frames, solution, outputs)?;
        }
        write_common(&path(&self.format.name("common")), frames, solution, outputs)?;

        let table =
            EventTable::new(frames, solution.common.part(0), self.pixel_size).filter(|_| solution.kind == Kind::Pulses);
        let mut events =
            table.map(|table| Ok((Rows::create(&path("events.csv"), &table.header())?, table))).transpose()?;
        let dense = self.dense || events.is_none() || frames.count() * frames.size() <= LONG_MOVIE;
        let layout = frames.stack_layout(solution.sparse_extent());
        let mut output = dense.then(|| outputs.begin(&path(&exact.name("sparse")), &layout)).transpose()?;
        let mut shown = Shown::default();
        solution.for_each_sparse(frames, context, |sparse| {
            shown.offer(&sparse);
            if let Some((rows, table)) = &mut events {
                table.add(&sparse).iter().try_for_each(|row| rows.write(row.cells()))?;
            }
            output.as_mut().map_or(Ok(()), |output| output.write(&sparse.values()))
        })?;
        if let Some(output) = output {
            outputs.add(output.finish()?)?;
        }
        if self.format == Format::Png {
            outputs.picture(&path("sparse.png"), &shown.sheet())?;
        }
        let count = events.as_ref().map(|(_, table)| table.count());
        if let Some((rows, table)) = events {
            outputs.add(rows.finish()?)?;
            outputs.picture(&path("events.png"), &table.picture())?;
        }
        outputs.picture(&path("preview.png"), &preview(frames, solution, &shown.signals())?.draw())?;
        Ok(count)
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
) -> Result<()> {
    if solution.is_picture() {
        return write_common(path, frames, solution, outputs);
    }
    let mut output = outputs.begin(path, &frames.stack_layout(solution.sparse_extent()))?;
    solution.for_each_sparse(frames, context, |sparse| output.write(&sparse.values()))?;
    outputs.add(output.finish()?)
}

/// A burst's picture keeps its frames' depth. Anything else is float32, or in a PNG or JPEG, stretched.
fn write_common(path: &Path, frames: &Stack, solution: &Solution, outputs: &mut Outputs) -> Result<()> {
    let common = &solution.common;
    let layout = frames.frame_layout(&common.shape()[1..], common.shape()[0]);
    let mut values = common.clone().moved(0, common.ndim() - 1);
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
