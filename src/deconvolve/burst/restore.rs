//! The sharp picture for known kernels, a tile at a time.

use burn::tensor::Tensor;
use burn::tensor::activation::relu;

use super::kernels::{Estimate, MOMENTUM};
use super::shots::Windows;
use super::slopes::{Sharpener, Smoothness, softened};
use crate::compute::{Spectra, Spectrum, map_parts, rows, tensor, values};
use crate::deconvolve::grid::Grid;
use crate::frames::{Array, OPPONENT_COLOURS, stats};

/// Times that what is unseen is filled in from the picture so far. Ten gained under 0.1 dB; clipped
/// highlights get half as many again.
const REFILLS: usize = 6;

/// Pixels around a clipped one that a JPEG's halved colours and ringing spoil.
const RIM: usize = 2;

/// The total variation's weight over the noise's variance, and how far strong edges are spared.
const WEIGHT: f32 = 1.7;
const SPARING: f32 = 0.5;

/// Frames `[count, size]`, and what is known of each pixel.
#[derive(Clone)]
pub struct Observed {
    pub values: Tensor<2>,
    pub seen: Tensor<2>,
    pub clipped: Option<Tensor<2>>,
}

impl Observed {
    pub fn new(values: Array, seen: Tensor<2>, clipped: Array) -> Self {
        let clipped = clipped.values.contains(&1.0).then(|| rows(clipped, &seen.device()));
        Self { values: rows(values, &seen.device()), seen, clipped }
    }

    /// What the model leaves unexplained. A clipped pixel only says that the light was at least that.
    pub fn misfit(&self, model: Tensor<2>) -> Tensor<2> {
        let misfit = self.values.clone() - model;
        self.clipped.iter().fold(misfit, |misfit, clipped| relu(-misfit.clone()) * clipped.clone() + misfit)
            * self.seen.clone()
    }
}

/// One of the `frames` `[count, ...]`, completed by the mean of the others where only they see.
pub fn patched(frames: &Array, seen: &Array, first: usize) -> Array {
    let (sum, share) = (frames.clone().zip(seen, |value, seen| value * seen).mean_part(), seen.mean_part());
    let mut patched = frames.part(first);
    for (i, own) in seen.part(first).values.into_iter().enumerate() {
        if own == 0.0 && share.values[i] > 0.0 {
            patched.values[i] = sum.values[i] / share.values[i];
        }
    }
    patched
}

/// The picture `[channels, ...grid]` behind windows of equal exposure, and each frame's residual
/// brightness `[frames, ...grid]`.
pub fn restore(windows: &Windows, grid: &Grid, estimate: &Estimate) -> (Array, Array) {
    let (fourier, device, unit) = (&grid.fourier, grid.device(), estimate.unit);
    let (channels, count, level) = (windows.light.shape[0], windows.seen.shape[0], stats::mean(&windows.light.values));
    let parts = grid.parts(count);
    let blurs: Vec<Spectra> =
        map_parts(device, &parts, |part| grid.kernels(rows(estimate.kernels.slice(part), device)));
    let power = blurs.iter().map(|blur| fourier.cross(blur, blur).re).reduce(|a, b| a + b).expect("there are frames");
    let (mut start, mut observed, any_clipped) = (Vec::new(), Vec::new(), stats::mean(&windows.clipped.values) > 1e-5);
    // Streaks of clipped light are unseen, with their rims and in all colours, since cameras mix them.
    // What is clipped in every frame is a lower bound.
    let mut seen = windows.seen.clone();
    if any_clipped {
        let clipped = windows.clipped.mean_part().map(|share| f32::from(share > 0.0));
        let usable =
            softened(&clipped, RIM).zip(&clipped.mean_part(), |near, share| f32::from(near == 0.0 || share > 0.999));
        seen = seen.zip(&usable, |seen, usable| seen * usable);
    }
    let seen: Vec<Tensor<2>> = parts.iter().map(|part| rows(seen.slice(part), device)).collect();
    for (light, clipped) in windows.light.parts().zip(windows.clipped.parts()) {
        let light = light.map(|value| (value - level) / unit);
        start.push(patched(&light, &windows.seen, estimate.sharpest));
        let each = parts.iter().zip(&blurs).zip(&seen).map(|((part, blur), seen)| {
            (start.len() - 1, blur, Observed::new(light.slice(part), seen.clone(), clipped.slice(part)))
        });
        observed.extend(each);
    }

    // Brightness and two colour differences, each with a third of one channel's noise variance.
    let weights: Vec<f32> = if channels == 3 {
        OPPONENT_COLOURS.concat().iter().map(|weight| weight / 3f32.sqrt()).collect()
    } else {
        vec![1.0]
    };
    let to_planes = tensor(weights, [channels, channels], device);
    let to_channels = to_planes.clone().transpose() * channels as f32;
    let residuals = |planes: &Tensor<2>| {
        let colours = to_channels.clone().matmul(planes.clone()).split(1, 0);
        let sharp: Vec<Spectrum> = map_parts(device, &colours, |colour| fourier.spectrum(colour.clone().flatten(0, 1)));
        move |(channel, blur, observed): &(usize, &Spectra, Observed)| {
            let model = fourier.frames(blur, Some(&sharp[*channel]));
            (observed.misfit(model.clone()), model)
        }
    };
    let mut picture = to_planes.clone().matmul(rows(Array::stack(&start), device));
    let (mut ahead, mut sharpener) = (picture.clone(), Sharpener::new(grid, &picture));
    let refills = if any_clipped { 3 * REFILLS / 2 } else { REFILLS };
    for refill in 0..refills {
        let residual = residuals(&ahead);
        let pulls = map_parts(device, &observed, |part| {
            let (residual, model) = residual(part);
            fourier.cross(part.1, &fourier.spectra(model + residual))
        });
        let sums: Vec<Spectrum> = pulls
            .chunks(parts.len())
            .map(|pulls| pulls.iter().cloned().reduce(|a, b| a + b).expect("there are frames"))
            .collect();
        let mixed = |of: fn(&Spectrum) -> Tensor<1>| {
            to_planes.clone().matmul(Tensor::stack::<2>(sums.iter().map(of).collect(), 0)).split(1, 0)
        };
        let data = mixed(|sum| sum.re.clone()).into_iter().zip(mixed(|sum| sum.im.clone()));
        let data: Vec<Spectrum> =
            data.map(|(re, im)| Spectrum { re: re.flatten(0, 1), im: im.flatten(0, 1) }).collect();
        // With next to no noise, the weight comes down gradually, or the margin would never settle.
        let weight = WEIGHT * (estimate.noise / unit).max(0.003f32.powf((refill + 1) as f32 / refills as f32)).powi(2);
        let weight = Tensor::full([1], weight, device);
        let next = sharpener.run(ahead, &data, &power, Smoothness { weight, sparing: SPARING, pooled: true });
        let push = if (1..refills - 1).contains(&refill) { MOMENTUM } else { 0.0 };
        (ahead, picture) = (next.clone() + (next.clone() - picture) * push, next);
    }
    let residual = residuals(&picture);
    let residual =
        Array::new(&windows.light.shape, map_parts(device, &observed, |part| values(residual(part).0 * unit)).concat());
    (
        Array::new(&[&[channels], fourier.shape()].concat(), values(to_channels.matmul(picture) * unit + level)),
        residual.mean_part(),
    )
}
