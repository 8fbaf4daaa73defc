//! How far one picture is shifted against another.

use burn::tensor::Device;

use crate::compute::{Fourier, fast_length, rows};
use crate::frames::detail::gradients;
use crate::frames::filter::box_mean;
use crate::frames::{Array, ArrayExt};

/// Pixels over which a picture's gradients fade out at its border, whose jump would match anything.
const FADE: usize = 8;

/// The shift d, to a fraction of a pixel, at which b(p + d) is most like a(p); and the cosine
/// between their gradients there. It may be a quarter of the shorter side.
pub fn offset(a: &Array, b: &Array) -> ([f32; 2], f32) {
    let (shape, reach) = ([a.shape()[0], a.shape()[1]], a.shape()[0].min(a.shape()[1]) / 4);
    let grid = shape.map(|length| fast_length(length * 5 / 4));
    let fourier = Fourier::new(&grid, &Device::flex());
    let fade = Array::from_fn(&shape, |at| {
        (0..2).map(|axis| at[axis].min(shape[axis] - 1 - at[axis]).saturating_sub(1).min(FADE) as f32).product()
    });
    let [a, b] = [a, b].map(|picture| {
        let both = gradients(&box_mean(picture, 2, 1));
        fourier.spectra(rows(
            Array::stack(&both).zip(&fade, |gradient, weight| gradient * weight).unit().padded(&[2, grid[0], grid[1]]),
            fourier.device(),
        ))
    });
    let cosines = fourier.array(&fourier.cross(&a, &b)).around_origin(&[2 * reach + 3; 2]);
    let peak: Vec<usize> = cosines.middle(2 * reach + 1).peak().iter().map(|i| i + 1).collect();
    let along = |axis: usize| {
        let [before, top, after] =
            [0, 1, 2].map(|step| cosines[[0, 1].map(|own| if own == axis { peak[own] + step - 1 } else { peak[own] })]);
        // The top of the parabola through the three.
        peak[axis] as f32 - (reach + 1) as f32
            + ((after - before) / (4.0 * top - 2.0 * before - 2.0 * after).max(f32::MIN_POSITIVE)).clamp(-0.5, 0.5)
    };
    ([along(0), along(1)], cosines[&peak[..]])
}
