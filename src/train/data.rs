//! What training learns from.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::compute::modules::weights;
use crate::context::Context;
use crate::error::Result;
use crate::frames::{ArrayExt, Source};
use crate::prior::{Checkpoint, Frozen};

/// Values that are read at once.
const RUN: usize = 1 << 20;

/// Data to learn from, clean or noisy. Missing samples are not fitted.
pub enum Data<'a> {
    /// MNIST's 8-bit digits `[count, 28, 28]`, for the paper's model: no biases, and pixels in 0..1.
    Digits(&'a dyn Source),
    /// Samples of one shape along the first axis, in any units, for a generator.
    Samples(&'a dyn Source),
    /// Pictures of any sizes, for a refiner; and a prior with a refiner to start from, if any.
    Pictures(Vec<&'a dyn Source>, Option<&'a Checkpoint>),
}

impl Data<'_> {
    /// A number that changes with any value of the data, and with how it is read.
    pub(super) fn fingerprint(&self, context: &Context) -> Result<u64> {
        let mut hasher = DefaultHasher::new();
        std::mem::discriminant(self).hash(&mut hasher);
        let (sources, start) = match self {
            Self::Digits(source) | Self::Samples(source) => (std::slice::from_ref(source), None),
            Self::Pictures(sources, start) => {
                (&sources[..], start.and_then(|prior| prior.refiner.as_ref().map(Frozen::network)))
            }
        };
        for source in sources {
            let layout = source.layout();
            format!("{:?}", (&layout.shape, &layout.axes, layout.depth)).hash(&mut hasher);
            for first in (0..layout.size()).step_by(RUN) {
                context.proceed()?;
                hasher.write(bytemuck::cast_slice(&source.read(first..layout.size().min(first + RUN))?));
            }
        }
        start
            .iter()
            .flat_map(|&network| weights(network))
            .for_each(|weight| hasher.write(bytemuck::cast_slice(&weight.values())));
        Ok(hasher.finish())
    }
}
