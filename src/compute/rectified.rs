//! A ReLU and the matrix product after it, as one differentiable operation.

use burn::tensor::Tensor;
use burn::tensor::activation::relu;

use super::custom::attach;
use super::device::on_cpu;
use super::host::{lend, tensor, vector};
use super::sparse::{NARROWEST, Positives};

/// Skipping zeros pays up to about this share of active units. A digit decoder has a quarter to a third.
const DENSEST: f32 = 0.45;

/// relu(`input`) · `weights`. On the CPU, the units that the ReLU silences cost nothing.
///
/// # Shapes
/// - `input`: `[count, inputs]`
/// - `weights`: `[inputs, outputs]`
/// - result: `[count, outputs]`
pub fn rectified_product(input: Tensor<2>, weights: Tensor<2>) -> Tensor<2> {
    let ([count, inputs], outputs, device) = (input.dims(), weights.dims()[1], input.device().without_autodiff());
    if !on_cpu(&device) || outputs < NARROWEST {
        return relu(input).matmul(weights);
    }
    let units = lend(&input);
    let active = Positives::new(&units, [count, inputs], [inputs, 1]);
    if active.share() > DENSEST {
        return relu(input).matmul(weights);
    }
    let matrix = lend(&weights);
    let output = tensor(active.times(&matrix), [count, outputs], &device);
    attach([input.flatten(0, 1), weights.flatten(0, 1)], output, move |which, upstream| {
        let gradient = match which {
            0 => active.sample(&lend(&upstream), &matrix),
            _ => Positives::new(&units, [inputs, count], [1, inputs]).times(&lend(&upstream)),
        };
        vector(gradient, &device)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::testing::{assert_close, assert_gradient, devices, noise};
    use crate::compute::{rows, value_and_gradient, values};

    #[test]
    fn it_matches_its_definition_and_finite_differences() {
        let clear_of_the_kink = |value: f32| value + 0.1f32.copysign(value);
        for device in devices().into_iter().filter(on_cpu) {
            for (count, inputs, outputs) in [(1, 9, 128), (110, 213, 131), (7, 50, 300)] {
                let input = rows(noise(&[count, inputs], 1).mapv(|value| value - 0.7).mapv(clear_of_the_kink), &device);
                let weights = rows(noise(&[inputs, outputs], 2), &device);
                assert!(Positives::new(&lend(&input), [count, inputs], [inputs, 1]).share() < DENSEST);
                let [used, plain] = [rectified_product, |input, weights| relu(input).matmul(weights)].map(|product| {
                    let loss = |input, weights| Tensor::<2>::flatten(product(input, weights).square(), 0, 1);
                    let (value, of_input) = value_and_gradient(&input, |input| loss(input, weights.clone()));
                    let (_, of_weights) = value_and_gradient(&weights, |weights| loss(input.clone(), weights));
                    [values(value), values(of_input), values(of_weights)]
                });
                used.iter().zip(&plain).for_each(|(used, plain)| assert_close(used, plain, 1e-5));
                assert_gradient(&input, |input| rectified_product(input, weights.clone()).square().sum());
            }
        }
    }
}
