//! Adam (Kingma & Ba) as a burn optimiser that takes one pass over the weights on the CPU.

use burn::optim::{AdaptiveMomentumState as Moments, LearningRate, Optimizer};
use burn::tensor::{Device, Tensor};
use rayon::prelude::*;

use super::host::lend;
use super::simd::vectorised;
use super::{on_cpu, tensor, values};

const MOMENTUM: f32 = 0.9;
const MEMORY: f32 = 0.99;
const EPSILON: f32 = 1e-12;

/// Weights that are worth a thread.
const PART: usize = 1 << 15;

/// Adam without the correction of its first moment, so that it starts gently wherever it starts.
#[derive(Clone)]
pub struct Adam;

impl Optimizer for Adam {
    type State<const D: usize> = Moments<D>;

    fn step<const D: usize>(
        &self,
        rate: LearningRate,
        weights: Tensor<D>,
        gradient: Tensor<D>,
        moments: Option<Moments<D>>,
    ) -> (Tensor<D>, Option<Moments<D>>) {
        let mut moments = moments.unwrap_or_else(|| Moments::new(0, gradient.zeros_like(), gradient.zeros_like()));
        moments.time += 1;
        let rate = rate as f32 * (1.0 - MEMORY.powf(moments.time as f32)).sqrt();
        let update = if on_cpu(&weights.device()) { fused } else { plain };
        let (weights, moments) = update(rate, weights, gradient, moments);
        (weights, Some(moments))
    }

    fn to_device<const D: usize>(moments: Moments<D>, device: &Device) -> Moments<D> {
        moments.to_device(device)
    }
}

fn plain<const D: usize>(
    rate: f32,
    weights: Tensor<D>,
    gradient: Tensor<D>,
    old: Moments<D>,
) -> (Tensor<D>, Moments<D>) {
    let first = old.moment_1 * MOMENTUM + gradient.clone() * (1.0 - MOMENTUM);
    let second = old.moment_2 * MEMORY + gradient.square() * (1.0 - MEMORY);
    (weights - first.clone() * rate / (second.clone().sqrt() + EPSILON), Moments::new(old.time, first, second))
}

fn fused<const D: usize>(
    rate: f32,
    weights: Tensor<D>,
    gradient: Tensor<D>,
    old: Moments<D>,
) -> (Tensor<D>, Moments<D>) {
    let (shape, device, gradient) = (weights.dims(), weights.device(), lend(&gradient));
    let [mut weights, mut first, mut second] = [weights, old.moment_1, old.moment_2].map(values);
    let parts = (
        weights.par_chunks_mut(PART),
        gradient.par_chunks(PART),
        first.par_chunks_mut(PART),
        second.par_chunks_mut(PART),
    );
    parts.into_par_iter().for_each(|(weights, gradient, first, second)| {
        vectorised(
            #[inline(always)]
            || update(rate, weights, gradient, first, second),
        );
    });
    let [weights, first, second] = [weights, first, second].map(|values| tensor(values, shape, &device));
    (weights, Moments::new(old.time, first, second))
}

#[inline(always)]
fn update(rate: f32, weights: &mut [f32], gradient: &[f32], first: &mut [f32], second: &mut [f32]) {
    for ((weight, slope), (first, second)) in weights.iter_mut().zip(gradient).zip(first.iter_mut().zip(second)) {
        // The moments of an idle weight would decay into subnormal numbers, which are slow.
        let slope = slope + 1e-18;
        *first = *first * MOMENTUM + slope * (1.0 - MOMENTUM);
        *second = *second * MEMORY + slope * slope * (1.0 - MEMORY);
        *weight -= *first * rate / (second.sqrt() + EPSILON);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::rows;
    use crate::compute::testing::{assert_close, noise};

    #[test]
    fn the_fused_step_matches_the_plain_one() {
        let [weights, gradient, first, root] = [1, 2, 3, 4].map(|stream| rows(noise(&[5, 7], stream), &Device::flex()));
        let moments = Moments::new(3, first, root.square());
        let [actual, expected] = [fused, plain].map(|update| {
            let (weights, moments) = update(0.1, weights.clone(), gradient.clone(), moments.clone());
            [weights, moments.moment_1, moments.moment_2].map(values).concat()
        });
        assert_close(&actual, &expected, 1e-6);
    }
}
