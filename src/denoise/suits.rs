//! Whether samples are of the kind that a generator was trained on.

use burn::tensor::Tensor;

use super::Operator;
use super::samples::Fitted;
use crate::compute::values;
use crate::frames::{Array, stats};
use crate::prior::{Generator, Misfit};

/// A sample is unexplained if the generator misses it by this many times its usual error, beyond
/// the noise.
pub const STRANGE_SAMPLE: f32 = 5.0;

/// The same for the median sample of a batch, which varies far less.
pub const STRANGE_BATCH: f32 = 1.8;

/// Whether the generator explains the batches `seen`, whose typical residual is noise of this
/// `variance` and an `excess`. One whose usual error is not known is taken to.
pub fn suits(generator: &Generator, seen: &[Fitted], variance: f32, excess: f32) -> bool {
    let Some(usual) = &generator.samples.error else { return true };
    let (shape, size) = (&generator.samples.shape, generator.size() as f32);
    let count: usize = seen.iter().map(|fitted| fitted.residuals.len()).sum();
    let allowed = usual.mean_square * if count < 8 { STRANGE_SAMPLE } else { STRANGE_BATCH };
    // How far off the noise level may be, for samples of this size and number.
    let doubt = 1.2 / size.sqrt() + 0.3 / (count as f32).sqrt();
    let small_enough = excess < allowed + doubt * variance;
    if !matches!(seen[0].problem.operator, Operator::Identity) {
        return small_enough;
    }

    // Noise adds nothing on average to how neighbouring residuals go together. So that still shows
    // samples of another kind where the noise is too strong for the residuals' size to.
    let residuals = Tensor::cat(seen.iter().map(|fit| fit.problem.measured.clone() - fit.samples.clone()).collect(), 0);
    let centred = values(residuals.clone() - residuals.mean_dim(1));
    let found = Misfit::of(&Array::new(&[&[count], &shape[..]].concat(), centred));
    let correlation = stats::mean(&usual.correlations);
    // The fit takes away k/n of the noise, and that part is at least as smooth as its errors.
    let fitted_noise = correlation * variance * generator.latent() as f32 / size;
    let chance = 3.5 * found.mean_square / (size * (count * shape.len()) as f32).sqrt();
    let covariance = found.mean_square * stats::mean(&found.correlations);
    small_enough && covariance < correlation.max(0.3) * allowed - fitted_noise + chance
}
