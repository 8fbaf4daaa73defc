//! Training samples of one shape, in the networks' units.

use std::ops::Range;

use burn::tensor::{Device, Tensor};
use rand::seq::SliceRandom;

use crate::Random;
use crate::compute::{ranges, rows, stream};
use crate::error::{Result, require};
use crate::frames::{Array, Source, describe};
use crate::prior::Samples;

/// The most values in a sample. A generator's last layer alone then has 100 million weights.
const LARGEST_SAMPLE: usize = 1 << 18;

/// Samples along a source's first axis. Some, spread evenly, are held out for validation.
pub struct Set<'a> {
    source: &'a dyn Source,
    pub samples: Samples,
    pub training: Vec<usize>,
    pub held_out: Vec<usize>,
}

impl<'a> Set<'a> {
    /// With `pixels`, the source holds 8-bit pictures, and they are scaled as in the paper.
    /// Otherwise the scaling comes from the values.
    pub fn new(source: &'a dyn Source, pixels: bool) -> Result<Self> {
        let layout = source.layout();
        let (count, shape) = (layout.shape[0], layout.shape[1..].to_vec());
        require!(
            !shape.is_empty() && count >= 10,
            "it is {}, but training needs at least 10 samples along the first axis",
            describe(&layout.shape)
        );
        let size = layout.size() / count;
        require!(
            size <= LARGEST_SAMPLE,
            "samples of {} are over the limit of {LARGEST_SAMPLE} values; use --model refiner for pictures",
            describe(&shape)
        );
        let mut samples = Samples { shape, scale: 255.0, ..Samples::undescribed(size) };
        if !pixels {
            let (base, total) = (f64::from(source.read(0..1)?[0]), layout.size() as f64);
            let (mut sum, mut squares, mut zeros, mut negative) = (0.0, 0.0, 0.0, false);
            for part in ranges(layout.size(), 1 << 20) {
                for value in source.read(part)? {
                    let step = f64::from(value) - base;
                    (sum, squares) = (sum + step, squares + step * step);
                    (zeros, negative) = (zeros + f64::from(value == 0.0), negative || value < 0.0);
                }
            }
            let deviation = (squares / total - (sum / total).powi(2)).sqrt();
            require!(deviation > 0.0, "all its values are the same, so there is nothing to learn");
            // Data on an exactly black background gets the paper's last ReLU, which keeps it black.
            let rectified = !negative && zeros > 0.2 * total;
            let offset = if rectified { 0.0 } else { (base + sum / total) as f32 };
            // Handwritten digits in 0..1 have this spread, and the learning rates were chosen on them.
            samples = Samples { rectified, pixels, offset, scale: (deviation / 0.3) as f32, ..samples };
        }
        let every = (count / 1000).max(10);
        let (held_out, training) = (0..count).partition(|index| index % every == every - 1);
        Ok(Self { source, samples, training, held_out })
    }

    pub fn size(&self) -> usize {
        self.samples.shape.iter().product()
    }

    pub fn count(&self) -> usize {
        self.training.len() + self.held_out.len()
    }

    /// Every sample through a `map` to this `width`, as `[count, width]`.
    pub fn mapped(
        &self,
        width: usize,
        map: impl Fn(Tensor<2>) -> Tensor<2> + Sync + Send,
        device: &Device,
    ) -> Result<Tensor<2>> {
        let mut all = Tensor::zeros([self.count(), width], device);
        let part =
            |part: &Range<usize>| Ok((part.clone(), map(rows(self.read(&part.clone().collect::<Vec<_>>())?, device))));
        stream(device, &ranges(self.count(), (1 << 19) / self.size()), part, |(part, mapped)| {
            all.inplace(|all| all.slice_assign(part, mapped));
            Ok(())
        })?;
        Ok(all)
    }

    /// These samples, as `[count, size]`.
    pub fn read(&self, which: &[usize]) -> Result<Array> {
        let (size, Samples { offset, scale, .. }) = (self.size(), &self.samples);
        let mut values = Vec::with_capacity(which.len() * size);
        for index in which {
            values.extend(
                self.source.read(index * size..(index + 1) * size)?.iter().map(|value| (value - offset) / scale),
            );
        }
        Ok(Array::new(&[which.len(), size], values))
    }

    /// Training samples from all over the set: enough to estimate a covariance.
    pub fn survey(&self) -> Result<Array> {
        let most = ((1 << 24) / self.size()).min(4096);
        self.read(&self.training.iter().copied().step_by(self.training.len().div_ceil(most)).collect::<Vec<_>>())
    }

    /// `count` training samples in random order, each as often as any other.
    pub fn shuffled(&self, count: usize, random: &mut Random) -> Vec<usize> {
        let mut order = self.training.repeat(count.div_ceil(self.training.len()));
        order.shuffle(random);
        order
    }
}
