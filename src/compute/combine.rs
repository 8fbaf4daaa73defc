//! Weighted sums of tensors in one pass, outside the autodiff graph.

use burn::tensor::Tensor;

use super::device::on_cpu;
use super::host::{lend, tensor};
use super::simd::vectorised;

/// Σ weight · tensor, of tensors of one shape. An iterative solver's updates are such sums, and as
/// separate operations they cost as much as its transforms.
pub fn combine<const N: usize>(terms: [(f32, &Tensor<2>); N]) -> Tensor<2> {
    let (shape, device) = (terms[0].1.dims(), terms[0].1.device());
    if !on_cpu(&device) {
        return plain(terms);
    }
    let (size, weights, lent) = (shape[0] * shape[1], terms.map(|term| term.0), terms.map(|term| lend(term.1)));
    let mut sums = vec![0.0; size];
    vectorised(
        #[inline(always)]
        || {
            let terms = lent.each_ref().map(|values| &values[..size]);
            for (i, sum) in sums[..size].iter_mut().enumerate() {
                *sum = (1..N).fold(weights[0] * terms[0][i], |sum, term| sum + weights[term] * terms[term][i]);
            }
        },
    );
    tensor(sums, shape, &device)
}

fn plain<const N: usize>(terms: [(f32, &Tensor<2>); N]) -> Tensor<2> {
    terms.map(|(weight, tensor)| tensor.clone() * weight).into_iter().reduce(|a, b| a + b).expect("there is a term")
}

/// `next`, carried on by a share of the step that led to it from `last`: Nesterov's momentum.
pub fn extrapolate(next: &Tensor<2>, last: &Tensor<2>, momentum: f32) -> Tensor<2> {
    combine([(1.0 + momentum, next), (-momentum, last)])
}

#[cfg(test)]
mod tests {
    use burn::tensor::Device;

    use super::*;
    use crate::compute::testing::{assert_close, noise};
    use crate::compute::{rows, values};

    #[test]
    fn one_pass_gives_the_plain_sum() {
        let [a, b, c] = [1, 2, 3].map(|stream| rows(noise(&[5, 37], stream), &Device::flex()));
        let terms = [(1.0, &a), (-2.5, &b), (0.3, &c)];
        assert_close(&values(combine(terms)), &values(plain(terms)), 1e-6);
    }
}
