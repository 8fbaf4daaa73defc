//! Quantiles of a tensor, found where it lies.

use burn::tensor::{Int, Tensor};

use super::device::on_cpu;
use super::host::{lend, vector};
use crate::frames::stats;

/// Each pass narrows the search by this factor; all passes together, far past the precision of `f32`.
const CUTS: usize = 64;
const PASSES: usize = 6;

/// The value `[1]` that a `share` of the values lie below. A GPU holds [`CUTS`] copies of them.
pub fn quantile(values: Tensor<1>, share: f32) -> Tensor<1> {
    if on_cpu(&values.device()) {
        vector(vec![stats::quantile(lend(&values).iter().copied(), share)], &values.device())
    } else {
        by_counting(values, share)
    }
}

/// burn sorts on the host, so this counts the values below ever closer cuts instead.
fn by_counting(values: Tensor<1>, share: f32) -> Tensor<1> {
    let rank = (share * (values.dims()[0] - 1) as f32).round();
    let steps = Tensor::<1, Int>::arange(0..CUTS as i64, &values.device()).float();
    let mut low = values.clone().min();
    let mut spacing = values.clone().max() - low.clone();
    for _ in 0..PASSES {
        spacing = spacing / CUTS as f32;
        let cuts = steps.clone() * spacing.clone() + low;
        let below = (values.clone().unsqueeze::<2>() - cuts.clone().unsqueeze_dim(1)).lower_elem(0.0).float();
        low = cuts.mask_fill(below.sum_dim(1).flatten(0, 1).greater_elem(rank), f32::MIN).max();
    }
    values.clone().mask_fill((values - low).lower_elem(0.0), f32::MAX).min()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::scalar;
    use crate::compute::testing::{devices, noise};
    use crate::frames::ArrayExt;

    #[test]
    fn counting_finds_what_sorting_does() {
        let spiky = noise(&[1000], 1).mapv(|value| if value.abs() > 1.5 { value } else { value * 1e-6 }).into_values();
        for device in devices() {
            for values in [noise(&[1000], 2).into_values(), spiky.clone(), vec![7.0; 1000]] {
                for share in [0.0, 0.33, 0.5, 1.0] {
                    let expected = stats::quantile(values.iter().copied(), share);
                    assert_eq!(scalar(by_counting(vector(values.clone(), &device), share)), expected);
                }
            }
        }
    }
}
