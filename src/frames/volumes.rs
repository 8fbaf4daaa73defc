//! A source seen as volumes: one for each channel and moment, whatever the order of its axes.

use std::ops::Range;

use super::array::{Array, ArrayExt};
use super::axes::AxisKind::{C, X, Y, Z};
use super::index::coordinates;
use super::layout::{Layout, describe};
use super::stream::{Sink, Source};
use crate::error::{Result, require};

pub struct Volumes<'a> {
    source: &'a dyn Source,
    /// With its axes named as they were read.
    pub layout: Layout,
    /// Where depth, rows and columns lie among the source's axes, and where the rest do.
    space: [usize; 3],
    others: Vec<usize>,
}

fn space(layout: &Layout) -> Result<[usize; 3]> {
    let axes = layout.axes_of_rank(3);
    require!(
        axes.rank() == 3,
        "the PSF has three axes, but the input of {} ({axes}) is no z-stack; give a PSF of fewer, or name the input's `axes`",
        describe(&layout.shape)
    );
    Ok([Z, Y, X].map(|kind| axes.iter().position(|&own| own == kind).expect("it has all three")))
}

impl<'a> Volumes<'a> {
    /// Unless its axes are known, the last three are space.
    pub fn new(source: &'a dyn Source) -> Result<Self> {
        let mut layout = source.layout();
        layout.check()?;
        let (axes, space) = (layout.axes_of_rank(3), space(&layout)?);
        let others = (0..axes.len()).filter(|axis| !space.contains(axis)).collect();
        layout.axes = Some(axes);
        Ok(Self { source, layout, space, others })
    }

    /// That of each volume in an array of this layout.
    pub fn extent_of(layout: &Layout) -> Result<[usize; 3]> {
        Ok(space(layout)?.map(|axis| layout.shape[axis]))
    }

    /// The number of its channels.
    pub fn channels_of(layout: &Layout) -> usize {
        layout.axes_of_rank(3).iter().position(|&axis| axis == C).map_or(1, |axis| layout.shape[axis])
    }

    pub fn extent(&self) -> [usize; 3] {
        self.space.map(|axis| self.layout.shape[axis])
    }

    fn counts(&self) -> Vec<usize> {
        self.others.iter().map(|&axis| self.layout.shape[axis]).collect()
    }

    pub fn count(&self) -> usize {
        self.counts().iter().product()
    }

    /// The channel that a volume belongs to.
    pub fn channel(&self, volume: usize) -> usize {
        let axes = self.layout.axes_of_rank(3);
        self.others
            .iter()
            .position(|&axis| axes[axis] == C)
            .map_or(0, |place| coordinates(volume, &self.counts())[place])
    }

    /// The volumes whose values are interleaved, in the order in which they are stored.
    pub fn groups(&self) -> impl Iterator<Item = Range<usize>> {
        let together: usize = self.interleaved().map(|axis| self.layout.shape[axis]).product();
        (0..self.count() / together).map(move |group| group * together..(group + 1) * together)
    }

    fn interleaved(&self) -> impl Iterator<Item = usize> {
        self.others.iter().copied().filter(|axis| self.space.iter().any(|spatial| spatial < axis))
    }

    /// A `region` of one volume, with depth first.
    pub fn read(&self, volume: usize, region: &[Range<usize>]) -> Result<Array> {
        let order = [&self.others[..], &self.space].concat();
        let ranges = coordinates(volume, &self.counts()).into_iter().map(|i| i..i + 1).chain(region.iter().cloned());
        let mut wanted = vec![0..0; order.len()];
        order.iter().zip(ranges).for_each(|(&axis, range)| wanted[axis] = range);
        Ok(self
            .source
            .read_region(&wanted)?
            .permuted(&order)
            .reshaped(&region.iter().map(Range::len).collect::<Vec<_>>()))
    }

    /// Writes a `group` of volumes in the source's order, a slice at a time. `part` gives a region of one.
    pub fn write(
        &self,
        group: Range<usize>,
        mut part: impl FnMut(usize, &[Range<usize>]) -> Result<Array>,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        let (axes, extent): (Vec<usize>, _) = (self.interleaved().chain(self.space).collect(), self.extent());
        let mut order: Vec<usize> = (0..axes.len()).collect();
        order.sort_by_key(|&place| axes[place]);
        let slowest = order[0] + 3 - axes.len();
        for slice in 0..extent[slowest] {
            let region = [0, 1, 2].map(|axis| if axis == slowest { slice..slice + 1 } else { 0..extent[axis] });
            let parts = group.clone().map(|volume| part(volume, &region)).collect::<Result<Vec<_>>>()?;
            let shape: Vec<usize> =
                self.interleaved().map(|axis| self.layout.shape[axis]).chain(region.iter().map(Range::len)).collect();
            sink.write(&Array::stack(&parts).reshaped(&shape).permuted(&order).values())?;
        }
        Ok(())
    }

    /// How the source was read, in words.
    pub fn description(&self) -> String {
        let (count, axes) = (self.count(), self.layout.axes_of_rank(3));
        let plural = if count == 1 { "" } else { "s" };
        format!("{} ({axes}): {count} z-stack{plural} of {}", describe(&self.layout.shape), describe(&self.extent()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::frames::Signal;

    #[test]
    fn every_order_of_axes_gives_the_same_volumes_and_is_written_back() {
        let all = Array::from_fn(&[2, 3, 4, 5, 6], |at| at.iter().fold(0, |sum, i| 10 * sum + i) as f32);
        for (axes, order) in [("TCZYX", [0, 1, 2, 3, 4]), ("TZCYX", [0, 2, 1, 3, 4]), ("YXZTC", [3, 4, 2, 0, 1])] {
            let stored = all.clone().permuted(&order);
            let source = Signal::with_axes(stored.clone(), axes).unwrap();
            let (volumes, mut written) = (Volumes::new(&source).unwrap(), Vec::new());
            assert_eq!((volumes.channel(5), volumes.read(5, &[0..4, 0..5, 0..6]).unwrap()), (2, all.part(1).part(2)));
            volumes
                .groups()
                .for_each(|group| volumes.write(group, |own, region| volumes.read(own, region), &mut written).unwrap());
            assert_eq!(written, stored.into_values(), "{axes}");
        }
    }
}
