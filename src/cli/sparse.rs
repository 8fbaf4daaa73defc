//! Writing a solution's sparse signals as they are computed.

use std::path::Path;

use unsmear::deconvolve::{Kind, Solution};
use unsmear::frames::{Array, Depth, Layout, Sink, Stack, stats};
use unsmear::plot::sheet;
use unsmear::{Context, Result};

use super::events::EventList;
use super::flags::Written;
use super::outputs::Outputs;

/// The most samples kept to be shown.
const SHOWN: usize = 1 << 18;

/// A movie of more samples is long: its dense file would be over 128 MB, and nearly all zeros.
const LONG_MOVIE: usize = 1 << 25;

pub struct Request<'a> {
    pub folder: &'a Path,
    pub format: Written,
    /// Whether a long movie gets its dense file too.
    pub dense: bool,
    pub pixel_size: Option<f32>,
}

impl Request<'_> {
    /// Returns the first few sparse signals, `[count, ...extent]`, and a movie's number of events.
    pub fn write(
        &self,
        outputs: &mut Outputs,
        stack: &Stack,
        solution: &Solution,
        context: &Context,
    ) -> Result<(Array, Option<usize>)> {
        let movie = solution.kind == Kind::Pulses && solution.sparse_extent.len() > 1;
        let mut list = movie
            .then(|| EventList::create(self.folder, stack, solution.common.part(0), self.pixel_size))
            .transpose()?;
        let path =
            self.folder.join(if self.format == Written::Png { Written::Tiff } else { self.format }.name("sparse"));
        let dense = self.dense || !movie || stack.count() * stack.size() <= LONG_MOVIE;
        let mut output =
            dense.then(|| outputs.begin(&path, &stack.stack_layout(&solution.sparse_extent))).transpose()?;
        let (mut first, most) = (Vec::new(), (SHOWN / solution.sparse_extent.iter().product::<usize>()).clamp(1, 16));
        context.progress.begin("writing", stack.count());
        solution.for_each_sparse(|frames| {
            first.extend(frames.parts().take(most - first.len()));
            context.progress.advance(frames.shape[0]);
            list.iter_mut().try_for_each(|list| list.add(&frames))?;
            output.iter_mut().try_for_each(|output| output.write(&frames.values))
        })?;
        output.into_iter().try_for_each(|output| outputs.add(output.finish()?))?;
        let first = Array::stack(&first);
        if self.format == Written::Png {
            let (low, high) = stats::extremes(&first.values);
            let picture = sheet(&first, (first.shape[0] as f32).sqrt().ceil() as usize, high)
                .map(|value| 255.0 * (value - low) / (high - low));
            outputs.array(
                &self.folder.join("sparse.png"),
                &Layout { depth: Depth::U8, ..Layout::new(&picture.shape) },
                &picture.values,
            )?;
        }
        Ok((first, list.map(|list| list.finish(outputs)).transpose()?))
    }
}
