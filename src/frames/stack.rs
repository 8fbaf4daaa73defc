//! A source seen as frames of one size.

use std::ops::Range;

use super::{Array, Layout, Notes, Source, describe, read_all};
use crate::error::{Result, require};

/// The most values in one frame: a 100-megapixel picture with alpha fits.
const LARGEST_FRAME: usize = 1 << 29;

/// Frames of one to three spatial axes and any number of channels, whatever the order of the
/// source's axes. It can be narrowed to some of the frames, a region, or one channel.
pub struct Stack<'a> {
    source: &'a dyn Source,
    /// A copy with the frame axes first, if the source has them elsewhere.
    reordered: Option<Array>,
    /// One stored frame's shape, and the order that puts its channel axis first.
    stored: (Vec<usize>, Vec<usize>),
    frames: Range<usize>,
    /// The part kept of a frame `[channels, ...extent]`.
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
        Self::with_axes(source, source.layout().stack_axes())
    }

    /// As [`new`](Self::new), but as [`Layout::picture_axes`] says, with depth counted as frames.
    ///
    /// # Errors
    /// If the axes describe no pictures.
    pub fn pictures(source: &'a dyn Source) -> Result<Self> {
        Self::with_axes(source, source.layout().picture_axes().replace('Z', "T"))
    }

    /// As [`new`](Self::new), but with exactly these axes. Without a `T` there is one frame.
    ///
    /// # Errors
    /// If the axes describe no frames that a solver could take.
    pub fn with_axes(source: &'a dyn Source, axes: String) -> Result<Self> {
        let layout = source.layout().with_axes(&axes)?;
        let positions = |letters: &str| -> Vec<usize> {
            axes.char_indices().filter(|(_, axis)| letters.contains(*axis)).map(|(i, _)| i).collect()
        };
        let lengths = |axes: &[usize]| -> Vec<usize> { axes.iter().map(|&axis| layout.shape[axis]).collect() };
        let (time, within, space) = (positions("T"), positions("ZYXC"), positions("ZYX"));
        require!((1..=3).contains(&space.len()), "frames need one to three spatial axes, but the axes are {axes}");
        let size: usize = lengths(&within).iter().product();
        require!(
            size <= LARGEST_FRAME,
            "a frame of {} is over the limit of {LARGEST_FRAME} values",
            describe(&lengths(&within))
        );

        let order = [time.clone(), within.clone()].concat();
        let reordered = (!order.is_sorted()).then(|| read_all(source)).transpose()?.map(|all| all.permuted(&order));
        let mut channels_first: Vec<usize> = (0..within.len()).collect();
        channels_first.sort_by_key(|&i| space.contains(&within[i]));
        let channels: usize = lengths(&positions("C")).iter().product();
        let alpha = axes.ends_with("YXC") && matches!(channels, 2 | 4);
        let kept = [vec![channels - usize::from(alpha)], lengths(&space)].concat();
        Ok(Self {
            source,
            reordered,
            stored: (lengths(&within), channels_first),
            frames: 0..lengths(&time).iter().product(),
            region: kept.iter().map(|&length| 0..length).collect(),
            layout,
        })
    }

    /// Keeps only these frames. The range may run past the last frame.
    ///
    /// # Errors
    /// If it holds none.
    pub fn only_frames(mut self, frames: Range<usize>) -> Result<Self> {
        require!(frames.start < self.count().min(frames.end), "there are only {} frames", self.count());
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
        self.region[1..].iter_mut().zip(region).for_each(|(kept, part)| *kept = narrowed(kept, part));
        Ok(self)
    }

    /// Keeps only this channel, counted from 0.
    ///
    /// # Errors
    /// If there is no such channel.
    pub fn only_channel(mut self, channel: usize) -> Result<Self> {
        require!(channel < self.channels(), "there are only {} channels, counted from 0", self.channels());
        self.region[0] = narrowed(&self.region[0], &(channel..channel + 1));
        Ok(self)
    }

    /// The number of frames.
    pub fn count(&self) -> usize {
        self.frames.len()
    }

    /// The number of colours or channels.
    pub fn channels(&self) -> usize {
        self.region[0].len()
    }

    /// Whether there is one channel, or three that are colours.
    pub fn is_grey_or_colour(&self) -> bool {
        self.channels() == 1 || (self.channels() == 3 && self.layout.stack_axes().ends_with('C'))
    }

    /// A frame's length along each spatial axis.
    pub fn extent(&self) -> Vec<usize> {
        self.region[1..].iter().map(Range::len).collect()
    }

    /// The number of samples in one channel of one frame.
    pub fn size(&self) -> usize {
        self.extent().iter().product()
    }

    /// Where the kept part begins in the source: the first frame, and the corner of the region.
    pub fn origin(&self) -> (usize, Vec<usize>) {
        (self.frames.start, self.region[1..].iter().map(|part| part.start).collect())
    }

    /// Reads frames as `[frames, channels, ...extent]`.
    ///
    /// # Errors
    /// As [`Source::read`].
    pub fn read(&self, frames: Range<usize>) -> Result<Array> {
        let (shape, order) = &self.stored;
        let (size, rank) = (shape.iter().product::<usize>(), self.region.len() - 1);
        let source = self.reordered.as_ref().map_or(self.source, |copy| copy);
        let values = source.read((self.frames.start + frames.start) * size..(self.frames.start + frames.end) * size)?;
        let order: Vec<usize> = std::iter::once(0).chain(order.iter().map(|axis| axis + 1)).collect();
        let whole = Array::new(&[&[frames.len()], &shape[..]].concat(), values).permuted(&order);
        let extent = whole.shape[whole.shape.len() - rank..].to_vec();
        let channels = size / extent.iter().product::<usize>();
        let whole = whole.reshaped(&[&[frames.len(), channels], &extent[..]].concat());
        let kept = [vec![frames.len(), self.channels()], self.extent()].concat();
        Ok(if kept == whole.shape {
            whole
        } else {
            whole.resampled(&kept, |axis, i| if axis == 0 { i } else { self.region[axis - 1].start + i })
        })
    }

    /// Reads the mean of the channels, as `[frames, ...extent]`.
    ///
    /// # Errors
    /// As [`Source::read`].
    pub fn read_grey(&self, frames: Range<usize>) -> Result<Array> {
        let shape = [vec![frames.len()], self.extent()].concat();
        let colours = self.read(frames)?;
        Ok(if self.channels() == 1 { colours.reshaped(&shape) } else { colours.moved(1, 0).mean_part() })
    }

    /// As [`read_grey`](Self::read_grey), of at most `most` frames spread over the whole stack, and of
    /// their middle part of at most this `side`.
    ///
    /// # Errors
    /// As [`Source::read`].
    pub fn survey(&self, most: usize, side: usize) -> Result<Array> {
        let count = most.min(self.count());
        let frames = (0..count)
            .map(|i| i * self.count() / count)
            .map(|index| Ok(self.read_grey(index..index + 1)?.part(0).middle(side)));
        Ok(Array::stack(&frames.collect::<Result<Vec<_>>>()?))
    }

    /// The layout of an array `[channels, ...extent]` once written: colours last, and no channel
    /// axis if there is one channel.
    pub fn frame_layout(&self, extent: &[usize], channels: usize) -> Layout {
        let (mut shape, mut axes) = (extent.to_vec(), "ZYX"[3 - extent.len()..].to_owned());
        if channels > 1 {
            shape.push(channels);
            axes.push('C');
        }
        let Notes { calibration, colour_profile, .. } = self.layout.notes.clone();
        let notes = Notes {
            calibration,
            colour_profile: colour_profile.filter(|_| channels == self.channels()),
            ..Notes::default()
        };
        Layout { shape, axes: Some(axes), notes, ..Layout::default() }
    }

    /// The layout of one single-channel array of this `extent` per frame.
    pub fn stack_layout(&self, extent: &[usize]) -> Layout {
        let mut layout = self.frame_layout(extent, 1);
        layout.shape.insert(0, self.count());
        layout.axes = layout.axes.map(|axes| format!("T{axes}"));
        let (notes, samples) = (&self.layout.notes, &self.region[self.region.len() - 1]);
        layout.notes.names = notes.names.get(self.frames.clone()).unwrap_or_default().to_vec();
        layout.notes.sample_rate = notes.sample_rate;
        if extent == self.extent() {
            let part =
                |(name, cells): &(String, Vec<String>)| Some((name.clone(), cells.get(samples.clone())?.to_vec()));
            layout.notes.indices = notes.indices.iter().filter_map(part).collect();
        }
        layout
    }
}

fn narrowed(whole: &Range<usize>, part: &Range<usize>) -> Range<usize> {
    whole.start + part.start..whole.end.min(whole.start.saturating_add(part.end))
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Named(Array, &'static str);

    impl Source for Named {
        fn layout(&self) -> Layout {
            self.0.layout().with_axes(self.1).unwrap()
        }
        fn read(&self, range: Range<usize>) -> Result<Vec<f32>> {
            self.0.read(range)
        }
    }

    #[test]
    fn every_order_of_axes_gives_the_same_frames() {
        let frames = Array::from_fn(&[4, 3, 5, 6], |at| (1000 * at[0] + 100 * at[1] + 10 * at[2] + at[3]) as f32);
        for (axes, order) in [("TCYX", [0, 1, 2, 3]), ("TYXC", [0, 2, 3, 1]), ("CYXT", [1, 2, 3, 0])] {
            let source = Named(frames.clone().permuted(&order), axes);
            let stack = Stack::new(&source).unwrap();
            assert_eq!(stack.read(0..4).unwrap(), frames, "{axes}");
            let part = stack.only_frames(2..9).unwrap().only_region(&[1..2, 4..99]).unwrap().only_channel(1).unwrap();
            assert_eq!(part.read(1..2).unwrap().values, [3114., 3115.], "{axes}");
        }
    }
}
