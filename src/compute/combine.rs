//! Weighted sums and inner products of tensors in one pass, outside the autodiff graph.

use std::array::from_fn;

use burn::tensor::Tensor;

use super::device::on_cpu;
use super::host::{lend, tensor, values};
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

/// Each of the `rows` plus the same row of `others`, times its own of the `weights` `[count, 1]`.
pub fn add_to_rows(rows: Tensor<2>, weights: &Tensor<2>, others: &Tensor<2>) -> Tensor<2> {
    let (shape, device) = (rows.dims(), rows.device());
    if !on_cpu(&device) {
        return rows + others.clone() * weights.clone();
    }
    let (weights, others, mut sums) = (lend(weights), lend(others), values(rows));
    vectorised(
        #[inline(always)]
        || {
            for ((row, other), weight) in sums.chunks_mut(shape[1]).zip(others.chunks(shape[1])).zip(weights.iter()) {
                row.iter_mut().zip(other).for_each(|(sum, other)| *sum += weight * other);
            }
        },
    );
    tensor(sums, shape, &device)
}

/// The inner product `[count, 1]` of each row of `a` with the same row of `b`, or with its only one.
pub fn row_dots(a: &Tensor<2>, b: &Tensor<2>) -> Tensor<2> {
    let ([count, size], device) = (a.dims(), a.device());
    if !on_cpu(&device) {
        return (a.clone() * b.clone()).sum_dim(1);
    }
    let (a, b, mut dots) = (lend(a), lend(b), Vec::with_capacity(count));
    vectorised(
        #[inline(always)]
        || {
            for (a, b) in a.chunks(size).zip(b.chunks(size).cycle()) {
                dots.push(dot(a, b));
            }
        },
    );
    tensor(dots, [count, 1], &device)
}

/// The inner product in `f32`, for a loop that is [`vectorised`].
#[inline(always)]
pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    let ((a, a_rest), (b, b_rest), mut sums) = (a.as_chunks::<16>(), b.as_chunks::<16>(), [0.0; 16]);
    for (a, b) in a.iter().zip(b) {
        sums = from_fn(|i| sums[i] + a[i] * b[i]);
    }
    let halves: [f32; 8] = from_fn(|i| sums[i] + sums[i + 8]);
    let quarters: [f32; 4] = from_fn(|i| halves[i] + halves[i + 4]);
    let whole = (quarters[0] + quarters[2]) + (quarters[1] + quarters[3]);
    a_rest.iter().zip(b_rest).fold(whole, |sum, (a, b)| sum + a * b)
}

#[cfg(test)]
mod tests {
    use burn::tensor::Device;

    use super::*;
    use crate::compute::rows;
    use crate::compute::testing::{assert_close, noise};

    #[test]
    fn one_pass_gives_the_plain_sum() {
        let [a, b, c] = [1, 2, 3].map(|stream| rows(noise(&[5, 37], stream), &Device::flex()));
        let terms = [(1.0, &a), (-2.5, &b), (0.3, &c)];
        assert_close(&values(combine(terms)), &values(plain(terms)), 1e-6);
        let dots = row_dots(&a, &b);
        assert_close(&values(dots.clone()), &values((a.clone() * b.clone()).sum_dim(1)), 1e-6);
        assert_close(&values(add_to_rows(c.clone(), &dots, &a)), &values(c + a * dots), 1e-6);
    }
}
