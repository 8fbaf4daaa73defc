//! Whether samples are of the kind that a generator was trained on.

use burn::tensor::Tensor;

use super::batch::Batch;
use crate::compute::values;
use crate::frames::{Array, ArrayExt, stats};
use crate::prior::{Generator, Misfit};

/// A sample is unexplained if the generator misses it by this many times its usual error, beyond
/// the noise.
pub const STRANGE_SAMPLE: f32 = 5.0;

/// The same for the median sample of a batch, which varies far less; and the fewest that make a batch.
pub const STRANGE_BATCH: f32 = 1.8;
const SMALLEST_BATCH: usize = 8;

/// How far off the noise's variance may be, as shares of it: over the root of a sample's size, and over
/// that of their number. With [`STRANGE_BATCH`] they part digits from printed letters, as the tests check.
const BIAS: f32 = 1.2;
const SCATTER: f32 = 0.3;

/// Standard errors of a covariance that are put down to chance, which passes them once in 4,000.
const BY_CHANCE: f32 = 3.5;

/// The least correlation that is allowed to a generator's errors, so that nearly white ones do not bar
/// every sample.
const LEAST_CORRELATION: f32 = 0.3;

/// Whether the generator explains the `batches`, whose typical residual is noise of this `variance` and an
/// `excess`. One whose usual error is not known is taken to. `whole` says that the samples themselves
/// were recorded.
pub fn in_distribution(generator: &Generator, batches: &[Batch], variance: f32, excess: f32, whole: bool) -> bool {
    let Some(usual) = &generator.samples.error else { return true };
    let (shape, size) = (&generator.samples.shape, generator.size() as f32);
    let count: usize = batches.iter().map(|batch| batch.residuals.len()).sum();
    let allowed = usual.mean_square * if count < SMALLEST_BATCH { STRANGE_SAMPLE } else { STRANGE_BATCH };
    let tolerance = BIAS / size.sqrt() + SCATTER / (count as f32).sqrt();
    let small_enough = excess < allowed + tolerance * variance;
    if !whole {
        return small_enough;
    }

    // Noise adds nothing on average to how neighbouring residuals go together. So that still shows
    // samples of another kind where the noise is too strong for the residuals' size to.
    let residuals = Tensor::cat(batches.iter().map(Batch::residual).collect(), 0);
    let centred = values(residuals.clone() - residuals.mean_dim(1));
    let found = Misfit::of(&Array::new(&[&[count], &shape[..]].concat(), centred));
    let correlation = stats::mean(&usual.correlations);
    // The fit takes away k/n of the noise, and that part is at least as smooth as its errors.
    let fitted_noise = correlation * variance * generator.latent() as f32 / size;
    let chance = BY_CHANCE * found.mean_square / (size * (count * shape.len()) as f32).sqrt();
    let covariance = found.mean_square * stats::mean(&found.correlations);
    small_enough && covariance < correlation.max(LEAST_CORRELATION) * allowed - fitted_noise + chance
}
