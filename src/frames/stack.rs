//! A source seen as frames of one size.

use std::ops::Range;

use super::array::{Array, ArrayExt};
use super::axes::{Axes, AxisKind, Roles};
use super::index::{coordinates, lengths};
use super::layout::{Layout, describe};
use super::notes::Notes;
use super::stream::{Source, read_all};
use crate::error::{Result, require};

/// The most values in one frame: a 100-megapixel picture with alpha fits.
const LARGEST_FRAME: usize = 1 << 29;

/// Frames of one to three spatial axes and any number of channels, whatever the order of the
/// source's axes. It can be narrowed to some of the frames, a region, or one channel.
pub struct Stack<'a> {
    source: &'a dyn Source,
    /// A copy, if each frame is scattered over the whole source.
    held: Option<Array>,
    roles: Roles,
    frames: Range<usize>,
    /// The channels that are kept, which alpha never is.
    channels: Range<usize>,
    region: Vec<Range<usize>>,
    /// The source's layout, with its axes named as they were read.
    pub layout: Layout,
}

impl<'a> Stack<'a> {
    /// Reads the source's axes as [`Layout::stack_axes`] says. An alpha channel is left out.
    ///
    /// # Errors
    /// If the axes describe no frames that a solver could take.
    pub fn new(source: &'a dyn Source) -> Result<Self> {
        Self::build(source, Layout::stack_axes, Axes::roles)
    }

    /// As [`new`](Self::new), but with exactly these axes. Without a `T` there is one frame.
    ///
    /// # Errors
    /// If the axes describe no frames that a solver could take.
    pub fn with_axes(source: &'a dyn Source, axes: Axes) -> Result<Self> {
        Self::build(source, |_| axes, Axes::roles)
    }

    /// Every trace (`rank` 1) or picture (2) as a frame of its own, in the order in which they are
    /// stored. Only what is interleaved with their samples counts as channels.
    ///
    /// # Errors
    /// If the axes describe no such frames.
    pub fn planes(source: &'a dyn Source, rank: usize) -> Result<Self> {
        Self::build(source, |layout| layout.axes_of_rank(rank), |axes| axes.plane_roles(rank))
    }

    fn build(
        source: &'a dyn Source,
        axes: impl FnOnce(&Layout) -> Axes,
        roles: impl FnOnce(&Axes) -> Roles,
    ) -> Result<Self> {
        let mut layout = source.layout();
        layout.check()?;
        let axes = axes(&layout);
        layout.axes = Some(axes.clone());
        layout.check()?;
        let roles = roles(&axes);
        require!(
            (1..=3).contains(&roles.space.len()),
            "frames need one to three spatial axes, but the axes are {axes}"
        );
        let count = |axes: &[usize]| axes.iter().map(|&axis| layout.shape[axis]).product::<usize>();
        require!(
            layout.size() / count(&roles.frames) <= LARGEST_FRAME,
            "a frame of {} ({axes}) is over the limit of {LARGEST_FRAME} values",
            describe(&layout.shape)
        );
        let alpha = layout.notes.alpha && roles.channels == [axes.len() - 1] && count(&roles.channels) > 1;
        let scattered = roles.frames.iter().any(|&axis| axis > roles.space[0]);
        Ok(Self {
            source,
            held: scattered.then(|| read_all(source)).transpose()?,
            frames: 0..count(&roles.frames),
            channels: 0..count(&roles.channels) - usize::from(alpha),
            region: roles.space.iter().map(|&axis| 0..layout.shape[axis]).collect(),
            roles,
            layout,
        })
    }

    /// Keeps only these frames. The range may run past the last frame.
    ///
    /// # Errors
    /// If it holds none.
    pub fn only_frames(mut self, frames: Range<usize>) -> Result<Self> {
        require!(!frames.is_empty(), "the range of `frames` is empty");
        require!(frames.start < self.count(), "there are only {} frames", self.count());
        self.frames = narrowed(&self.frames, &frames);
        Ok(self)
    }

    /// Keeps only this range of each spatial axis. A range may run past the edge.
    ///
    /// # Errors
    /// If the region has the wrong number of axes or holds nothing.
    pub fn only_region(mut self, region: &[Range<usize>]) -> Result<Self> {
        let extent = self.extent();
        require!(
            region.len() == extent.len()
                && region.iter().zip(&extent).all(|(part, &length)| part.start < part.end.min(length)),
            "the crop does not lie in frames of {}; give one range per axis",
            describe(&extent)
        );
        self.region.iter_mut().zip(region).for_each(|(kept, part)| *kept = narrowed(kept, part));
        Ok(self)
    }

    /// Keeps only this channel, counted from 0.
    ///
    /// # Errors
    /// If there is no such channel.
    pub fn only_channel(mut self, channel: usize) -> Result<Self> {
        require!(channel < self.channels(), "there are only {} channels, counted from 0", self.channels());
        self.channels = narrowed(&self.channels, &(channel..channel + 1));
        Ok(self)
    }

    /// The number of frames.
    pub fn count(&self) -> usize {
        self.frames.len()
    }

    /// The number of colours or channels.
    pub fn channels(&self) -> usize {
        self.channels.len()
    }

    /// The number of channels in the source, with alpha.
    pub(crate) fn stored_channels(&self) -> usize {
        self.roles.channels.iter().map(|&axis| self.layout.shape[axis]).product()
    }

    /// The places of a frame's spatial axes among the source's.
    pub(crate) fn space(&self) -> &[usize] {
        &self.roles.space
    }

    /// Whether the source could be a z-stack, whatever it is read as here. Colour photographs are none.
    pub(crate) fn may_have_depth(&self) -> bool {
        let axes = self.source.layout().volume_axes();
        axes.rank() == 3
            && self.extent().len() > 1
            && self.count() * self.extent().len() > 2
            && !axes.ends_with(&[AxisKind::C])
    }

    /// Whether there is one channel, or three that are colours.
    pub fn is_grey_or_colour(&self) -> bool {
        self.channels() == 1 || (self.channels() == 3 && self.layout.stack_axes().ends_with(&[AxisKind::C]))
    }

    /// A frame's length along each spatial axis.
    pub fn extent(&self) -> Vec<usize> {
        lengths(&self.region)
    }

    /// The number of samples in one channel of one frame.
    pub fn size(&self) -> usize {
        self.extent().iter().product()
    }

    /// Where the kept part begins in the source: the first frame, and the corner of the region.
    pub fn origin(&self) -> (usize, Vec<usize>) {
        (self.frames.start, self.region.iter().map(|part| part.start).collect())
    }

    /// Reads frames as `[frames, channels, ...extent]`.
    ///
    /// # Errors
    /// As [`Source::read`].
    pub fn read(&self, frames: Range<usize>) -> Result<Array> {
        self.read_part(frames, &self.extent().iter().map(|&length| 0..length).collect::<Vec<_>>())
    }

    /// As [`read`](Self::read), of a range of each spatial axis.
    ///
    /// # Errors
    /// As [`Source::read`].
    pub fn read_part(&self, frames: Range<usize>, region: &[Range<usize>]) -> Result<Array> {
        let all = self.read_stored(frames, region)?;
        let shape = [&[all.shape()[0], self.channels()], &all.shape()[2..]].concat();
        let kept = |axis: usize, i: usize| if axis == 1 { self.channels.start + i } else { i };
        Ok(if shape == all.shape() { all } else { all.resampled(&shape, kept) })
    }

    /// As [`read_part`](Self::read_part), with all of the source's channels.
    pub(crate) fn read_stored(&self, frames: Range<usize>, region: &[Range<usize>]) -> Result<Array> {
        let (Roles { frames: time, space, channels, .. }, shape) = (&self.roles, &self.layout.shape);
        let (source, frames) = (self.held.as_ref().map_or(self.source, |copy| copy), narrowed(&self.frames, &frames));
        let read = |moments: &[Range<usize>]| {
            let mut wanted: Vec<Range<usize>> = shape.iter().map(|&length| 0..length).collect();
            let places = self.region.iter().zip(region).map(|(kept, part)| narrowed(kept, part));
            for (&axis, range) in time.iter().chain(space).zip(moments.iter().cloned().chain(places)) {
                wanted[axis] = range;
            }
            Ok(source.read_region(&wanted)?.permuted(&[&time[..], channels, space].concat()))
        };
        let whole = [vec![frames.len(), self.stored_channels()], lengths(region)].concat();
        if time.len() == 1 {
            return Ok(read(&[frames])?.reshaped(&whole));
        }
        let counts: Vec<usize> = time.iter().map(|&axis| shape[axis]).collect();
        let each = frames.map(|frame| read(&coordinates(frame, &counts).iter().map(|&i| i..i + 1).collect::<Vec<_>>()));
        Ok(Array::stack(&each.collect::<Result<Vec<_>>>()?).reshaped(&whole))
    }

    /// Reads the mean of the channels, as `[frames, ...extent]`.
    ///
    /// # Errors
    /// As [`Source::read`].
    pub fn read_grey(&self, frames: Range<usize>) -> Result<Array> {
        self.read(frames).map(grey)
    }

    /// As [`read_grey`](Self::read_grey), of at most `most` frames spread over the whole stack, and of
    /// their middle part of at most this `side`.
    ///
    /// # Errors
    /// As [`Source::read`].
    pub fn survey(&self, most: usize, side: usize) -> Result<Array> {
        self.survey_of(0..self.count(), most, side)
    }

    /// As [`survey`](Self::survey), of some of the `frames`.
    pub(crate) fn survey_of(&self, frames: Range<usize>, most: usize, side: usize) -> Result<Array> {
        let count = most.min(frames.len());
        let middle =
            |&length: &usize| length.saturating_sub(side) / 2..length.saturating_sub(side) / 2 + length.min(side);
        let region: Vec<Range<usize>> = self.extent().iter().map(middle).collect();
        let frames = (0..count)
            .map(|i| frames.start + i * frames.len() / count)
            .map(|i| self.read_part(i..i + 1, &region).map(grey));
        Ok(Array::stack(&frames.collect::<Result<Vec<_>>>()?).reshaped(&[vec![count], lengths(&region)].concat()))
    }

    /// The layout of an array `[channels, ...extent]` once written: colours last, and no channel
    /// axis if there is one channel.
    pub fn frame_layout(&self, extent: &[usize], channels: usize) -> Layout {
        let shape = extent.iter().copied().chain((channels > 1).then_some(channels)).collect();
        let Notes { calibration, colour_profile, exif, .. } = self.layout.notes.clone();
        let notes = Notes {
            calibration,
            colour_profile: colour_profile.filter(|_| channels == self.channels()),
            // Its thumbnail would show what a crop leaves out.
            exif: exif
                .filter(|_| self.roles.space.iter().map(|&axis| self.layout.shape[axis]).eq(extent.iter().copied())),
            ..Notes::default()
        };
        Layout { shape, axes: Some(Axes::standard(0, extent.len(), channels > 1)), notes, ..Layout::default() }
    }

    /// The layout of one single-channel array of this `extent` per frame.
    pub fn stack_layout(&self, extent: &[usize]) -> Layout {
        let mut layout = self.frame_layout(extent, 1);
        layout.shape.insert(0, self.count());
        layout.axes = Some(Axes::standard(1, extent.len(), false));
        let (notes, samples) = (&self.layout.notes, &self.region[self.region.len() - 1]);
        layout.notes.names = notes.names.get(self.frames.clone()).unwrap_or_default().to_vec();
        layout.notes.sample_rate = notes.sample_rate;
        if extent == self.extent() {
            layout.notes.labels = notes.labels.iter().map(|column| column.part(samples)).collect();
        }
        layout.notes.trace_headers = notes.trace_headers.clone().filter(|_| layout.shape == self.layout.shape);
        layout
    }

    /// How the source was read, in words.
    pub fn description(&self) -> String {
        let axes = self.layout.axes.as_ref().map(Axes::to_string).unwrap_or_default();
        let frames = format!("{} frame{}", self.count(), if self.count() == 1 { "" } else { "s" });
        let channels = if self.channels() > 1 { format!(", {} channels", self.channels()) } else { String::new() };
        format!("{} ({axes}): {frames} of {}{channels}", describe(&self.layout.shape), describe(&self.extent()))
    }
}

/// `[frames, channels, ...extent]` to `[frames, ...extent]`.
fn grey(colours: Array) -> Array {
    let shape = [&colours.shape()[..1], &colours.shape()[2..]].concat();
    if colours.shape()[1] == 1 { colours.reshaped(&shape) } else { colours.moved(1, 0).mean_part() }
}

fn narrowed(whole: &Range<usize>, part: &Range<usize>) -> Range<usize> {
    whole.start + part.start..whole.end.min(whole.start.saturating_add(part.end))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::frames::Signal;

    #[test]
    fn every_order_of_axes_gives_the_same_frames() {
        let frames = Array::from_fn(&[4, 3, 5, 6], |at| (1000 * at[0] + 100 * at[1] + 10 * at[2] + at[3]) as f32);
        let orders = [("TCYX", [0, 1, 2, 3]), ("TYXC", [0, 2, 3, 1]), ("CTYX", [1, 0, 2, 3]), ("CYXT", [1, 2, 3, 0])];
        let moved = orders.map(|(axes, order)| (axes, frames.clone().permuted_axes(&order[..])));
        for (axes, array) in moved.into_iter().chain([("TTCYX", frames.clone().reshaped(&[2, 2, 3, 5, 6]))]) {
            let source = Signal::with_axes(array, axes).unwrap();
            let stack = Stack::new(&source).unwrap();
            assert_eq!(stack.read(0..4).unwrap(), frames, "{axes}");
            let part = stack.only_frames(2..9).unwrap().only_region(&[1..2, 4..99]).unwrap().only_channel(1).unwrap();
            assert_eq!(part.read(1..2).unwrap().into_values(), [3114., 3115.], "{axes}");
        }
    }
}
