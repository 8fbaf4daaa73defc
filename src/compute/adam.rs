//! Adam (Kingma & Ba) in one pass over the weights on the CPU, where burn's own takes a dozen, and makes a run on
//! digits a fifth longer.

use burn::optim::{AdamConfig, AdamState, AdaptiveMomentumState, LearningRate, Optimizer};
use burn::tensor::{Device, Tensor};
use rayon::prelude::*;

use super::device::on_cpu;
use super::host::{lend, tensor, values};
use super::simd::vectorised;

/// Kingma and Ba's β₁.
const BETA_1: f32 = 0.9;

/// Their β₂ of 0.999 would remember half of a default run.
const BETA_2: f32 = 0.99;

/// Far below any gradient that matters; it only keeps 0/0 away.
const EPSILON: f32 = 1e-12;

/// Added to each gradient, since the moments of an idle weight would decay into subnormal numbers,
/// which are slow. Its square is still normal.
const TRICKLE: f32 = 1e-18;

/// Weights that are worth a thread.
const PART: usize = 1 << 15;

/// burn's Adam, fused on the CPU.
#[derive(Clone)]
pub struct Adam;

fn plain() -> burn::optim::Adam {
    AdamConfig::new().with_beta_1(BETA_1).with_beta_2(BETA_2).with_epsilon(EPSILON).build()
}

impl Optimizer for Adam {
    type State<const D: usize> = AdamState<D>;

    fn step<const D: usize>(
        &self,
        rate: LearningRate,
        weights: Tensor<D>,
        gradient: Tensor<D>,
        state: Option<AdamState<D>>,
    ) -> (Tensor<D>, Option<AdamState<D>>) {
        let (shape, device) = (weights.dims(), weights.device());
        if !on_cpu(&device) {
            return plain().step(rate, weights, gradient, state);
        }
        let zeros = || AdaptiveMomentumState::new(0, gradient.zeros_like(), gradient.zeros_like());
        let old = state.map_or_else(zeros, |state| state.momentum);
        let (time, gradient) = (old.time + 1, lend(&gradient));
        let rate = rate as f32 * (1.0 - BETA_2.powf(time as f32)).sqrt() / (1.0 - BETA_1.powf(time as f32));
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
        (weights, Some(AdamState::new(AdaptiveMomentumState::new(time, first, second))))
    }

    fn to_device<const D: usize>(state: AdamState<D>, device: &Device) -> AdamState<D> {
        burn::optim::Adam::to_device(state, device)
    }
}

#[inline(always)]
fn update(rate: f32, weights: &mut [f32], gradient: &[f32], first: &mut [f32], second: &mut [f32]) {
    for ((weight, slope), (first, second)) in weights.iter_mut().zip(gradient).zip(first.iter_mut().zip(second)) {
        let slope = slope + TRICKLE;
        *first = *first * BETA_1 + slope * (1.0 - BETA_1);
        *second = *second * BETA_2 + slope * slope * (1.0 - BETA_2);
        *weight -= *first * rate / (second.sqrt() + EPSILON);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::rows;
    use crate::compute::testing::{assert_close, noise};

    fn five_steps(optimiser: &impl Optimizer) -> Vec<f32> {
        let draw = |stream| rows(noise(&[5, 7], stream), &Device::flex());
        values((1..6).fold((draw(0), None), |(weights, state), i| optimiser.step(0.1, weights, draw(i), state)).0)
    }

    #[test]
    fn the_fused_steps_are_burn_s() {
        assert_close(&five_steps(&Adam), &five_steps(&plain()), 1e-5);
    }
}
