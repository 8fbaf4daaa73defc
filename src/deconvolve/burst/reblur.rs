//! Whether a photograph has edges that are sharper than a kernel allows.
//!
//! Blurring it again takes little from slopes that have been through the kernel once: no more than it would from white noise
//! that has, since no scene is finer than that. From a sharp edge it takes far more.

use crate::compute::{Fourier, rows, values};
use crate::frames::filter::{binned, box_mean, gaussian_mean};
use crate::frames::{Array, ArrayExt, stats};

/// Slopes are taken under a Gaussian of this width, along these steps, and summed in squares of this side.
const SMOOTHED: f32 = 0.5;
const DIRECTIONS: [[isize; 2]; 4] = [[1, 0], [0, 1], [1, 1], [1, -1]];
const SQUARE: usize = 4;

/// The least radius over which squares are pooled, in squares.
const LEAST_RADIUS: usize = 3;

/// Noise is what this share of the places have at most, and up to this many times that is no edge.
const QUIETEST: f32 = 0.03;
const NOISE: f32 = 3.0;

/// The sharpest edges are those with this share of the slopes' power.
const SHARPEST: f32 = 0.05;

/// What the `kernel` takes from the sharpest edges of a `picture`, over what it could if it were their blur. Only places with
/// full `weights` count. Both lie on the `fourier` grid.
pub fn excess_sharpness(picture: &Array, weights: &Array, kernel: &Array, fourier: &Fourier) -> f32 {
    let filter = fourier.kernel(kernel);
    let with_blurred = |own: Array| {
        let blurred = Array::new(
            own.shape(),
            values(fourier.filter(rows(Array::stack(std::slice::from_ref(&own)), fourier.device()), &filter)),
        );
        [own, blurred].map(|own| gaussian_mean(&own, 2, SMOOTHED))
    };
    let middle = [0, 1].map(|axis| -(picture.shape()[axis] as isize) / 2);
    let [pictures, points] =
        [picture.clone(), kernel.at_origin(picture.shape()).window(&middle, picture.shape())].map(with_blurred);
    let (radius, counted) = ((kernel.shape()[0] / (2 * SQUARE)).max(LEAST_RADIUS), binned(weights.clone(), SQUARE));
    let along = |step: [isize; 2]| {
        let power = |own: &Array| (own.window(&step, own.shape()) - own).pow2();
        let allowed = power(&points[0]).sum() / power(&points[1]).sum();
        let [once, twice] = pictures.each_ref().map(|own| box_mean(&binned(power(own) * weights, SQUARE), 2, radius));
        let places =
            || once.iter().zip(&twice).zip(&counted).filter(|(_, counted)| **counted > 0.9).map(|(powers, _)| powers);
        let noise = NOISE * stats::quantile(places().map(|(&once, _)| once), QUIETEST);
        let mut losses: Vec<[f32; 2]> =
            places().map(|(&once, twice)| [(once - noise).max(0.0) / (twice + f32::MIN_POSITIVE), once]).collect();
        losses.sort_by(|a, b| b[0].total_cmp(&a[0]));
        let mut left = SHARPEST * losses.iter().map(|[_, power]| power).sum::<f32>();
        let reached = losses.iter().find(|[_, power]| {
            left -= power;
            left < 0.0
        });
        reached.map_or(0.0, |[loss, _]| (loss / allowed).sqrt())
    };
    DIRECTIONS.map(along).into_iter().fold(0.0, f32::max)
}

#[cfg(test)]
mod tests {
    use burn::tensor::Device;

    use super::super::kernel::bell;
    use super::*;

    #[test]
    fn an_edge_is_too_sharp_for_a_kernel_until_it_has_been_through_it() {
        let square = Array::from_fn(&[96, 96], |at| f32::from(at.iter().all(|i| (30..60).contains(i))));
        let fourier = Fourier::new(&[96, 96], &Device::flex());
        let excess = |picture: &Array| excess_sharpness(picture, &Array::ones(vec![96, 96]), &bell(4.0), &fourier);
        assert!(excess(&square) > 1.3 && excess(&gaussian_mean(&square, 2, 4.0)) < 1.0);
    }
}
