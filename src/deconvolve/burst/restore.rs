//! The sharp picture for known kernels, a tile at a time.

use burn::tensor::Tensor;

use super::frames::Windows;
use super::kernels::{KNEE, Kernels, MOMENTUM, STEPS};
use super::observed::{Observed, patched};
use crate::compute::{extrapolate, rows, tensor, values};
use crate::context::Context;
use crate::error::Result;
use crate::frames::colour::OPPONENT;
use crate::frames::filter::box_mean;
use crate::frames::{Array, ArrayExt, stats};
use crate::operator::{FrameBlurs, Gradient, Grid};
use crate::prior::TotalVariation;
use crate::solve::{Admm, Problem};

/// Times that what is unseen is filled in from the picture so far. Ten gained under 0.1 dB; clipped
/// highlights get half as many again.
const REFILLS: usize = 6;

/// Highlights matter once more than this share of the pixels is clipped: a few in a tile.
const FEW_CLIPPED: f32 = 1e-5;

/// Pixels around a clipped one that a JPEG's halved colours and ringing spoil.
const RIM: usize = 2;

/// The total variation's weight over the noise's variance, and how far it spares strong edges.
const WEIGHT: f32 = 1.7;
const CONCAVITY: f32 = 0.5;

/// Colour differences are this much smoother than brightness. From 2 to 3 did alike.
const CHROMA: f32 = 2.0;

/// With next to no noise, the weight comes down gradually to that of this level, in typical gradients;
/// or the margin would never settle.
const LEAST_NOISE: f32 = 0.003;

/// The picture `[channels, ...grid]` behind windows of equal exposure, and each frame's residual
/// brightness `[frames, ...grid]`.
pub fn restore(windows: &Windows, grid: &Grid, found: &Kernels, context: &Context) -> Result<(Array, Array)> {
    let (device, unit, level) = (grid.device(), found.unit, stats::mean(&windows.light.values()));
    let (channels, parts) = (windows.light.shape()[0], grid.parts(windows.seen.shape()[0]));
    let kernels: Vec<_> = parts.iter().map(|part| rows(found.kernels.parts_in(part), device)).collect();
    let blurs = FrameBlurs::new(grid, &kernels);

    let any_clipped = stats::mean(&windows.clipped.values()) > FEW_CLIPPED;
    let seen = if any_clipped { without_streaks(windows) } else { windows.seen.clone() };
    let seen: Vec<Tensor<2>> = parts.iter().map(|part| rows(seen.parts_in(part), device)).collect();
    let (mut start, mut observed) = (Vec::new(), Vec::<Vec<Observed>>::new());
    for (light, clipped) in windows.light.parts().zip(windows.clipped.parts()) {
        let light = light.mapv_into(|value| (value - level) / unit);
        start.push(patched(&light, &windows.seen, found.sharpest));
        let each = parts.iter().zip(&seen);
        observed.push(
            each.map(|(part, seen)| Observed::new(light.parts_in(part), seen.clone(), clipped.parts_in(part)))
                .collect(),
        );
    }

    // Brightness and two colour differences, each with a third of one channel's noise variance.
    let mixture = if channels == 3 { OPPONENT.concat() } else { vec![1.0] };
    let to_planes = tensor(mixture, [channels, channels], device) / (channels as f32).sqrt();
    let to_channels = to_planes.clone().transpose() * channels as f32;
    let gradient = Gradient::new(&grid.fourier).weighted(&[1.0, CHROMA, CHROMA][..channels]);
    let prior = &TotalVariation { gradient: &gradient, concavity: CONCAVITY, pooled: true };

    let mut picture = to_planes.clone().matmul(rows(Array::stack(&start), device));
    let (mut ahead, mut admm) = (picture.clone(), Admm::new(picture.clone(), Some(&gradient)));
    let refills = if any_clipped { 3 * REFILLS / 2 } else { REFILLS };
    for refill in 0..refills {
        let correlations = blurs.map_frames(to_channels.clone().matmul(ahead.clone()), |channel, part, model| {
            blurs.correlate(part, observed[channel][part].misfit(model.clone()) + model)
        });
        let backprojection = to_planes.clone().matmul(blurs.gather(&correlations));
        let noise = (found.noise / unit).max(LEAST_NOISE.powf((refill + 1) as f32 / refills as f32));
        let variance = Tensor::full([1], WEIGHT * noise * noise, device);
        let problem = Problem { operator: &blurs, backprojection, variance, prior, level: KNEE.sqrt() };
        admm.run_from(ahead, &problem, STEPS, context)?;
        let momentum = if (1..refills - 1).contains(&refill) { MOMENTUM } else { 0.0 };
        (ahead, picture) = (extrapolate(&admm.fitted, &picture, momentum), admm.fitted.clone());
    }
    let colours = to_channels.matmul(picture);
    let residuals =
        blurs.map_frames(colours.clone(), |channel, part, model| values(observed[channel][part].misfit(model) * unit));
    let shape = [&[channels], grid.fourier.shape()].concat();
    Ok((
        Array::new(&shape, values(colours * unit + level)),
        Array::new(windows.light.shape(), residuals.concat()).mean_part(),
    ))
}

/// What is seen, but for streaks of clipped light: with their rims and in all colours, since cameras mix
/// them. What is clipped in every frame stays, as a lower bound.
fn without_streaks(windows: &Windows) -> Array {
    let clipped = windows.clipped.mean_part().mapv_into(f32::ceil);
    let always = clipped.fold_axis(ndarray::Axis(0), 1.0, |all, own| all * own);
    box_mean(&clipped, 2, RIM).zip(&always, |near, always| f32::from(near == 0.0 || always > 0.0)) * &windows.seen
}
