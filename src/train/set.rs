//! Training samples of one shape, in the networks' units.

use std::ops::Range;

use burn::tensor::{Device, Tensor};
use rand::seq::SliceRandom;

use super::shrinkage::Shrinkage;
use crate::compute::{ranges, rows, stream};
use crate::context::{Context, Random};
use crate::error::{Result, require};
use crate::frames::filter::filled;
use crate::frames::{Array, ArrayExt, Source, describe};
use crate::prior::Samples;

/// The most values in a sample. A generator's last layer alone then has 100 million weights.
const LARGEST_SAMPLE: usize = 1 << 18;

/// One sample in this many is held out, which is also the fewest that can be trained on; but no more are than
/// give the validation loss to a few percent.
const HELD_OUT_EVERY: usize = 10;
const MOST_HELD_OUT: usize = 1000;

/// Data with more than this share of zeros, and nothing below, has an exactly black background. It gets the
/// paper's last ReLU, which keeps it black.
const BLACK: f64 = 0.2;

/// The standard deviation of handwritten digits in 0..1. The learning rates were chosen on them.
const SPREAD: f64 = 0.3;

/// Values that are read at once.
const RUN: usize = 1 << 19;

/// The most samples and values of a survey: 32 samples for each principal component, in 64 MB.
const SURVEYED: [usize; 2] = [4096, 1 << 24];

/// Samples along a source's first axis. Some, spread evenly, are held out for validation.
pub struct Set<'a> {
    source: &'a dyn Source,
    pub samples: Samples,
    pub training: Vec<usize>,
    pub held_out: Vec<usize>,
    /// Whether any value is missing.
    pub has_gaps: bool,
    /// What cleans them as they are read, if they are noisy.
    pub shrinkage: Option<Shrinkage>,
}

impl<'a> Set<'a> {
    /// With `pixels`, the source holds 8-bit pictures, and they are scaled as in the paper.
    /// Otherwise the scaling comes from the values.
    pub fn new(source: &'a dyn Source, pixels: bool, context: &Context) -> Result<Self> {
        let layout = source.layout();
        layout.check()?;
        let (count, shape) = (layout.shape[0], layout.shape[1..].to_vec());
        require!(
            !shape.is_empty() && count >= HELD_OUT_EVERY,
            "it is {}, but training needs at least {HELD_OUT_EVERY} samples along the first axis",
            describe(&layout.shape)
        );
        let size = layout.size() / count;
        require!(
            size <= LARGEST_SAMPLE,
            "samples of {} are over the limit of {LARGEST_SAMPLE} values; use `model=refiner` for pictures",
            describe(&shape)
        );
        let (mut samples, mut has_gaps) =
            (Samples { shape, scale: u8::MAX.into(), ..Samples::undescribed(size) }, false);
        if !pixels {
            let (mut base, mut present, mut sum, mut squares, mut zeros, mut negative) =
                (None, 0.0, 0.0, 0.0, 0.0, false);
            for part in ranges(layout.size(), RUN) {
                for value in source.read(part)?.into_iter().filter(|value| !value.is_nan()).map(f64::from) {
                    let step = value - *base.get_or_insert(value);
                    (present, sum, squares) = (present + 1.0, sum + step, squares + step * step);
                    (zeros, negative) = (zeros + f64::from(value == 0.0), negative || value < 0.0);
                }
            }
            let deviation = (squares / present - (sum / present).powi(2)).sqrt();
            require!(deviation > 0.0, "all its values are the same or missing, so there is nothing to learn");
            let rectified = !negative && zeros > BLACK * present;
            let offset = if rectified { 0.0 } else { (base.unwrap_or_default() + sum / present) as f32 };
            samples = Samples { rectified, pixels, offset, scale: (deviation / SPREAD) as f32, ..samples };
            has_gaps = present < layout.size() as f64;
        }
        let every = (count / MOST_HELD_OUT).max(HELD_OUT_EVERY);
        let (held_out, training) = (0..count).partition(|index| index % every == every - 1);
        let set = Self { source, samples, training, held_out, has_gaps, shrinkage: None };
        Ok(Self { shrinkage: if pixels { None } else { Shrinkage::new(set.survey()?, context) }, ..set })
    }

    pub fn size(&self) -> usize {
        self.samples.shape.iter().product()
    }

    pub fn count(&self) -> usize {
        self.training.len() + self.held_out.len()
    }

    /// Every sample, [`completed`](Self::completed), through a `map` to this `width`, as `[count, width]`.
    pub fn mapped(
        &self,
        width: usize,
        map: impl Fn(Tensor<2>) -> Tensor<2> + Sync + Send,
        device: &Device,
    ) -> Result<Tensor<2>> {
        let mut all = Tensor::zeros([self.count(), width], device);
        let part = |part: &Range<usize>| {
            Ok((part.clone(), map(rows(self.completed(self.read(&part.clone().collect::<Vec<_>>())?), device))))
        };
        stream(device, &ranges(self.count(), RUN / self.size()), RUN, part, |(part, mapped)| {
            all.inplace(|all| all.slice_assign(part, mapped));
            Ok(())
        })?;
        Ok(all)
    }

    /// Samples with a guess at what is missing, which a network can be shown but is not held to.
    pub fn completed(&self, samples: Array) -> Array {
        if self.has_gaps { filled(samples, self.samples.shape.len()) } else { samples }
    }

    /// These samples, as `[count, ...shape]`.
    pub fn read(&self, which: &[usize]) -> Result<Array> {
        let (size, Samples { offset, scale, .. }) = (self.size(), &self.samples);
        let mut values = Vec::with_capacity(which.len() * size);
        for index in which {
            values.extend(
                self.source.read(index * size..(index + 1) * size)?.iter().map(|value| (value - offset) / scale),
            );
        }
        let samples = Array::new(&[&[which.len()], &self.samples.shape[..]].concat(), values);
        let Some(shrinkage) = &self.shrinkage else { return Ok(samples) };
        let least = if self.samples.rectified { 0.0 } else { f32::NEG_INFINITY };
        Ok(shrinkage
            .apply(self.completed(samples.clone()))
            .zip(&samples, |clean, own| if own.is_nan() { own } else { clean.max(least) }))
    }

    /// Training samples from all over the set, completed: enough to estimate a covariance.
    pub fn survey(&self) -> Result<Array> {
        let most = (SURVEYED[1] / self.size()).min(SURVEYED[0]);
        let which: Vec<usize> = self.training.iter().copied().step_by(self.training.len().div_ceil(most)).collect();
        Ok(self.completed(self.read(&which)?))
    }

    /// `count` training samples in random order, each as often as any other.
    pub fn shuffled(&self, count: usize, random: &mut Random) -> Vec<usize> {
        let mut order = self.training.repeat(count.div_ceil(self.training.len()));
        order.shuffle(random);
        order
    }
}
