//! Denoising an array that holds samples of a generator's shape.

use std::ops::Range;

use super::restorer::{Recording, Restorer, Sensing};
use super::settings::Report;
use crate::context::Context;
use crate::error::{Result, require};
use crate::frames::{Array, ArrayExt, Sink, Source, Stack, describe};
use crate::outcome::Outcome;
use crate::prior::Generator;

/// A source as samples. The colours of a picture are samples of their own, one after another.
pub struct Samples<'a> {
    source: &'a dyn Source,
    generator: &'a Generator,
    count: usize,
    /// The channels that are interleaved with a sample's values, and those that are not alpha.
    channels: usize,
    colours: usize,
}

impl<'a> Samples<'a> {
    pub fn new(source: &'a dyn Source, generator: &'a Generator) -> Result<Self> {
        let layout = source.layout();
        let (channels, colours) = if ends_in_samples(&layout.shape, generator) {
            (1, 1)
        } else {
            let pictures = Stack::planes(source, 2)?;
            require!(
                pictures.stored_channels() > 1 && ends_in_samples(&pictures.extent(), generator),
                "it is {}, which does not end in the prior's samples of {}; resize it, or use `prior=photo`",
                describe(&layout.shape),
                describe(&generator.samples.shape)
            );
            (pictures.stored_channels(), pictures.channels())
        };
        Ok(Self { source, generator, count: layout.size() / (generator.size() * channels), channels, colours })
    }

    /// How many of the source's axes count them.
    pub fn leading(&self) -> usize {
        let shape = self.source.layout().shape;
        (0..shape.len()).rfind(|&axes| shape[..axes].iter().product::<usize>() == self.count).unwrap_or(0)
    }

    /// Them, to be read colour by colour.
    pub fn recording(&self) -> Recording<'_> {
        let read = |range: Range<usize>| {
            let (planes, shape) = (self.planes(&range)?, [range.len(), self.colours, self.generator.size()]);
            let planes = if self.colours < self.channels { planes.window(&[0; 3], &shape) } else { planes };
            Ok(planes.reshaped(&[shape[0] * shape[1], shape[2]]))
        };
        Recording {
            read: Box::new(read),
            count: self.count,
            depth: self.source.layout().depth,
            sensing: Sensing::Whole,
        }
    }

    /// The length of a sample's lines as they are stored: all of it, if it is flattened.
    pub fn width(&self) -> usize {
        let (own, size) = (&self.generator.samples.shape, self.generator.size());
        if self.source.layout().shape.contains(&size) { size } else { own[own.len() - 1] }
    }

    /// `[count, channels, n]`.
    fn planes(&self, range: &Range<usize>) -> Result<Array> {
        let size = self.generator.size() * self.channels;
        let values = self.source.read(range.start * size..range.end * size)?;
        Ok(Array::new(&[range.len(), self.generator.size(), self.channels], values).moved(2, 1))
    }
}

pub fn denoise_samples(
    samples: &Samples,
    restorer: &Restorer,
    output: &mut dyn Sink,
    context: &Context,
) -> Result<Outcome<Report>> {
    let Samples { source, generator, count, channels, colours } = *samples;
    let write = |range: Range<usize>, restored: Array| {
        // Alpha and what is missing stay as they are.
        let (mut all, size) = (samples.planes(&range)?, generator.size());
        for (picture, restored) in
            all.values_mut().chunks_mut(channels * size).zip(restored.values().chunks(colours * size))
        {
            picture
                .iter_mut()
                .zip(restored)
                .for_each(|(value, &own)| *value = if value.is_nan() { *value } else { own });
        }
        output.write(&all.moved(1, 2).values())
    };
    let (shape, own) = (describe(&source.layout().shape), describe(&generator.samples.shape));
    let read_as = format!("{shape}: {count} sample{} of {own}", if count == 1 { "" } else { "s" });
    Ok(restorer.run(write, context)?.map(|report| Report { read_as, ..report }))
}

/// Whether the last axes are a sample's, as they are or flattened.
pub fn ends_in_samples(shape: &[usize], generator: &Generator) -> bool {
    let long = |shape: &[usize]| shape.iter().copied().filter(|&length| length > 1).collect::<Vec<_>>();
    let (shape, own) = (long(shape), long(&generator.samples.shape));
    let flattens = (0..=shape.len()).any(|axis| shape[axis..].iter().product::<usize>() == generator.size());
    shape.ends_with(&own) || shape.ends_with(&[generator.size()]) || (own.len() == 1 && flattens)
}
