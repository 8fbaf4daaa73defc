//! What a U-Net is shown. It never sees the data's offset, and its answer scales with the data's units.
//!
//! Checkpoints were trained with the constants and the order here, so those are part of the format.

use burn::tensor::{Device, Tensor};
use rayon::prelude::*;

use super::unet::{Architecture, Features, pixel_unshuffle};
use crate::compute::{interleaved, tensor};
use crate::frames::colour::to_opponent;
use crate::frames::filter::box_mean;
use crate::frames::{Array, ArrayExt};
use crate::noise::NoiseMap;

/// What bring the features to about the noise level: a picture's detail, the noise's grain, and a guide in a
/// generator's units.
const DETAIL_SCALE: f32 = 0.4;
const GRAIN_SCALE: f32 = 0.5;
const GUIDE_SCALE: f32 = 3.0;

/// The radius of the two box blurs that find a picture's local brightness. It is wide enough to leave the
/// network the slow part of the noise as well, of which a camera's colours have much.
const GREY_RADIUS: usize = 8;
const COLOUR_RADIUS: usize = 16;

/// Detail of more noise levels than this is shown on a logarithmic scale. Training has little of it, and beside a
/// bright star the network would find noise that is not there.
const KNEE: f32 = 100.0;

/// Shows `noisy` samples `[count, height, width]` beside the generator's `fit` to them, in units of their noise
/// levels `sigmas` `[count, 1, 1]`. All are in the generator's units.
pub fn guided(architecture: &Architecture, noisy: Tensor<3>, sigmas: Tensor<3>, fit: Tensor<3>) -> Features {
    let [count, height, width] = noisy.dims();
    let [rows, columns] = [height, width].map(|length| length.next_multiple_of(architecture.cell()));
    let padded = |plane: Tensor<3>| plane.pad([(0, 0), (0, rows - height), (0, columns - width)], 0.0).flatten(0, 2);
    // The constant tells the picture from its padding.
    let (detail, ones) = ((noisy - fit.clone()) * (sigmas.clone().recip() * DETAIL_SCALE), fit.ones_like());
    let planes = interleaved([detail, ones.clone(), fit * GUIDE_SCALE, ones * (sigmas * GUIDE_SCALE)].map(padded));
    Features { cells: pixel_unshuffle(planes.reshape([count, rows, columns, 4])), extent: [height, width] }
}

/// Shows `pictures` `[1 or 3, height, width]` of one extent, each with its noise, in opponent colours.
///
/// A cell holds each of its pixels' detail in brightness and noise level. For a network of colours there follow
/// their detail in both colours, each channel's noise level, and the level in each band of the grain.
pub fn pictures(architecture: &Architecture, pictures: &[(&Array, &NoiseMap)], device: &Device) -> Features {
    let extent = [1, 2].map(|axis| pictures[0].0.shape()[axis]);
    let [rows, columns] = extent.map(|length| length.next_multiple_of(architecture.cell()) / 2);
    let shape = [pictures.len(), rows, columns, architecture.features()];
    let mut all = vec![0.0; shape.iter().product()];
    for (cells, (noisy, noise)) in all.chunks_mut(rows * columns * shape[3]).zip(pictures) {
        let radius = if architecture.colours { COLOUR_RADIUS } else { GREY_RADIUS };
        let brightness = box_mean(&box_mean(noisy, 2, radius), 2, radius);
        let detail = to_opponent((*noisy - brightness).zip(&noise.levels, compressed) * DETAIL_SCALE);
        let (mean, grain) = (noise.mean_level(), noise.grain.levels.map(|plane| plane.map(|band| band * GRAIN_SCALE)));
        let (detail, mean, levels) = (detail.values(), mean.values(), noise.levels.values());
        let (size, coloured) = (mean.len(), noisy.shape()[0] == 3);
        let show = |cell: &mut [f32], y: usize, x: usize| {
            let at = y * extent[1] + x;
            let pixel = 2 * (y % 2 * 2 + x % 2);
            cell[pixel..][..2].copy_from_slice(&[detail[at], mean[at]]);
            if architecture.colours && coloured {
                cell[8 + pixel..][..2].copy_from_slice(&[detail[size + at], detail[2 * size + at]]);
            }
            if architecture.colours && pixel == 0 {
                (0..3).for_each(|channel| cell[16 + channel] = levels[usize::from(coloured) * channel * size + at]);
                let bands = grain[..=usize::from(coloured)].as_flattened();
                cell[19..].iter_mut().zip(bands).for_each(|(feature, band)| *feature = band * mean[at]);
            }
        };
        cells.par_chunks_mut(columns * shape[3]).enumerate().for_each(|(row, cells)| {
            for y in 2 * row..extent[0].min(2 * row + 2) {
                (0..extent[1]).for_each(|x| show(&mut cells[x / 2 * shape[3]..][..shape[3]], y, x));
            }
        });
    }
    Features { cells: tensor(all, shape, device), extent }
}

/// Some `detail` as it is shown, under noise of this `level`.
fn compressed(detail: f32, level: f32) -> f32 {
    let knee = KNEE * level;
    if detail.abs() > knee && knee > 0.0 {
        (knee * (1.0 + (detail.abs() / knee).ln())).copysign(detail)
    } else {
        detail
    }
}
