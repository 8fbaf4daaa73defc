//! Pictures and movies that are noisy themselves. They are denoised first, a movie across time, and the refiner then
//! learns to get that from each picture alone, and from its own noise.

use rand::RngExt;

use super::exposure::Exposure;
use crate::context::{Context, Random};
use crate::denoise::{Settings, denoise};
use crate::error::Result;
use crate::frames::{Array, ArrayExt, Signal, stats};
use crate::noise::{Noise, NoiseMap};

/// A picture is noisy if its noise has this share of its range. Good photographs have a third of that.
const NOISY: f32 = 0.015;

/// The level of the noise in `pictures` `[channels, height, width]`, if most are noisy.
pub fn level<'a>(pictures: impl Iterator<Item = &'a Array>) -> Option<f32> {
    let level = |picture: &Array| {
        let ((low, high), sigma) =
            (stats::extremes(&picture.values()), Noise::estimate(std::slice::from_ref(picture)).sigma);
        if sigma > NOISY * (high - low) { sigma } else { 0.0 }
    };
    Some(stats::median(pictures.map(level))).filter(|&sigma| sigma > 0.0)
}

/// One file's `frames`, each `[channels, height, width]`, without their noise.
pub fn denoised(frames: &[Array], context: &Context) -> Result<Vec<Array>> {
    let (all, mut values) = (Array::stack(frames).moved(1, 3), Vec::new());
    let shape = all.shape().to_vec();
    denoise(&Signal::with_axes(all, "TYXC")?, &mut values, &Settings::default(), &context.inner(0))?;
    Ok(Array::new(&shape, values).moved(3, 1).parts().collect())
}

/// A picture as it was recorded, and as it was denoised.
pub struct Pair {
    whole: Exposure,
}

impl Pair {
    /// `None` if it has gaps, or channels that are denoised apart.
    pub fn new(noisy: Array, clean: Array) -> Option<Self> {
        let [(_, shown)] = Noise::estimate(std::slice::from_ref(&noisy)).maps(&noisy).try_into().ok()?;
        (!noisy.has_gaps()).then_some(Self { whole: Exposure { clean, noisy, shown } })
    }

    /// A random crop of this `extent`, perhaps flipped. Where the picture is smaller, its noise is mirrored too.
    pub fn crop(&self, extent: [usize; 2], random: &mut Random) -> Exposure {
        let Exposure { clean, noisy, shown } = &self.whole;
        let [top, left] = [0, 1].map(|axis| {
            let length = clean.shape()[axis + 1];
            (random.random_range(0..=length.saturating_sub(extent[axis])) + length * random.random_range(0..2)) as isize
        });
        let [clean, noisy, levels] = [clean, noisy, &shown.levels]
            .map(|all| all.mirrored(&[0, top, left], &[all.shape()[0], extent[0], extent[1]]));
        Exposure { clean, noisy, shown: NoiseMap { levels, grain: shown.grain } }
    }
}
