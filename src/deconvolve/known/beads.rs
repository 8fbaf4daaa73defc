//! A PSF of three axes as it was measured: off centre, on an offset, noisy, and at any size and voxel size.

use std::f32::consts::PI;

use ndarray::Axis;

use crate::error::{Result, require};
use crate::frames::filter::{box_mean, gaussian_mean};
use crate::frames::{Array, ArrayExt, stats};

/// How far a PSF is followed from its peak, in a stack's voxels. Haze from further away is smooth, and counts as background.
pub const REACH: [usize; 3] = [32, 64, 64];

/// The outer share of a PSF that was cut at its sides fades, so that the cut draws no edge.
const TAPER: f32 = 0.25;

/// A value is kept at the finest of these radii across a slice at which it stands this many standard errors above the offset.
const RADII: [usize; 4] = [0, 1, 3, 9];
const SIGNIFICANT: f32 = 4.0;

/// Peaks are looked for under a Gaussian of this width, in voxels.
const SMOOTHED: f32 = 0.7;

/// Another bead is at least this share as bright, and this many half widths of the peak to its side.
const ANOTHER: f32 = 0.2;
const APART: f32 = 6.0;

/// The PSF in a `stack` of one bead, odd-sized about its peak.
pub fn centred(stack: &Array) -> Result<Array> {
    let stack = &without_spikes(stack);
    let peak = gaussian_mean(stack, 3, SMOOTHED).peak();
    // A PSF's voxels may be finer than the stack's.
    let reach = [0, 1, 2].map(|axis| peak[axis].max(stack.shape()[axis] - 1 - peak[axis]).min(2 * REACH[axis]));
    // What was recorded on one side only stands for the other too.
    let psf = stack.resampled(&reach.map(|reach| 2 * reach + 1), |axis, i| {
        let inside = (peak[axis] + i).checked_sub(reach[axis]).filter(|&at| at < stack.shape()[axis]);
        inside.unwrap_or_else(|| peak[axis] + reach[axis] - i)
    });
    let (offset, noise) = dark(&psf);
    let psf = denoised(psf - offset, noise);
    let height = psf[reach];
    require!(
        height > SIGNIFICANT * noise && height > 0.0,
        "the PSF has no peak above its noise; give a stack of one bead"
    );
    let half_width = (1..)
        .take_while(|i| psf.get([reach[0], reach[1], reach[2] + i]).is_some_and(|&own| own > height / 2.0))
        .count()
        + 1;
    let another = gaussian_mean(&psf, 2, SMOOTHED).indexed_iter().any(|(at, &own)| {
        own > ANOTHER * height
            && (at[1].abs_diff(reach[1]) as f32).hypot(at[2].abs_diff(reach[2]) as f32) > APART * half_width as f32
    });
    require!(!another, "the PSF shows more than one bead; crop it to one");
    let shifted = |psf: Array, axis: usize| {
        let top = top(&psf, axis);
        interpolated(&psf, axis, around(reach[axis]).map(|step| step + top), 1.0)
    };
    Ok((0..3).fold(psf / height, shifted).mapv_into(|tap| tap.max(0.0)))
}

/// Without hot pixels and cosmic rays: bright voxels that have next to no light beside them, as no lens leaves a point.
fn without_spikes(stack: &Array) -> Array {
    /// A spike is this many times as far above the offset as its neighbours' mean, and has this share of the highest value.
    const ALONE: f32 = 25.0;
    const BRIGHT: f32 = 0.02;
    let offset = stats::median(stack.iter().copied().step_by((stack.len() / 100_000) | 1));
    let least = BRIGHT * (stats::extremes(&stack.values()).1 - offset);
    box_mean(stack, 2, 1).zip(stack, |mean, own| {
        let around = (9.0 * mean - own) / 8.0;
        if own - offset > least.max(ALONE * (around - offset)) { around } else { own }
    })
}

/// The offset and its noise level, from the corners. Under haze those are darkest in focus, and otherwise far from it.
fn dark(psf: &Array) -> (f32, f32) {
    let [depth, height, width] = [0, 1, 2].map(|axis| psf.shape()[axis]);
    let outer = |i: usize, length: usize| i.min(length - 1 - i) < length.div_ceil(10);
    let corners = |slices: &[usize]| -> Vec<f32> {
        let each = slices.iter().flat_map(|&slice| psf.index_axis(Axis(0), slice).into_iter().enumerate());
        each.filter(|(i, _)| outer(i / width, height) && outer(i % width, width)).map(|(_, &value)| value).collect()
    };
    let [focus, ends] =
        [corners(&[(depth / 2).saturating_sub(1), depth / 2, (depth / 2 + 1) % depth]), corners(&[0, depth - 1])];
    let darker = if stats::mean(&focus) < stats::mean(&ends) { focus } else { ends };
    // Neighbours differ by noise alone.
    let steps: Vec<f32> = darker.windows(2).map(|pair| pair[1] - pair[0]).collect();
    let (middle, noise) = (stats::median(darker.iter().copied()), stats::rms(&steps) / 2f32.sqrt());
    let usual: Vec<f32> = darker.into_iter().filter(|value| (value - middle).abs() <= SIGNIFICANT * noise).collect();
    (if usual.is_empty() { middle } else { stats::mean(&usual) }, noise)
}

/// Haze is far below the noise, but holds most of the light. So each value is averaged as far as it takes to see it.
fn denoised(psf: Array, noise: f32) -> Array {
    RADII.iter().rev().fold(Array::zeros(psf.shape()), |coarser, &radius| {
        let least = SIGNIFICANT * noise / (2 * radius + 1) as f32;
        let means = box_mean(&psf, 2, radius);
        coarser.zip(&means, |coarser, mean| if mean > least { mean } else { coarser.min(mean.max(0.0) + least) })
    })
}

/// How far the top of a centred `psf` lies from its middle voxel along an axis, by a parabola through the logarithms. Channels
/// whose beads lay differently between voxels would otherwise come out of register.
fn top(psf: &Array, axis: usize) -> f32 {
    let core = gaussian_mean(&psf.middle(9), 3, SMOOTHED);
    let [before, own, after] = [0, 1, 2].map(|step| {
        let at =
            [0, 1, 2].map(|other| (core.shape()[other] / 2 + if other == axis { step } else { 1 }).wrapping_sub(1));
        core.get(at).map_or(f32::NAN, |value| value.ln())
    });
    Some((after - before) / (4.0 * own - 2.0 * (before + after))).filter(|offset| offset.abs() < 1.0).unwrap_or(0.0)
}

/// A centred `psf` at these `places` along an axis, in voxels from its middle, by Lanczos's interpolation. If they are more
/// than a voxel `apart` that is stretched, and so averages.
fn interpolated(psf: &Array, axis: usize, places: impl Iterator<Item = f32>, apart: f32) -> Array {
    const LOBES: f32 = 4.0;
    let sinc = |x: f32| if x == 0.0 { 1.0 } else { (PI * x).sin() / (PI * x) };
    let slice = |place: f32| {
        let (mut sum, mut total) = (Array::zeros(psf.index_axis(Axis(axis), 0).shape()), 0.0);
        for (j, given) in psf.axis_iter(Axis(axis)).enumerate() {
            let distance = (place + (psf.shape()[axis] / 2) as f32 - j as f32) / apart.max(1.0);
            if distance.abs() < LOBES {
                let weight = sinc(distance) * sinc(distance / LOBES);
                sum.scaled_add(weight, &given);
                total += weight;
            }
        }
        sum / total
    };
    Array::stack(&places.map(slice).collect::<Vec<_>>()).moved(0, axis)
}

/// The whole numbers up to this far from zero.
fn around(reach: usize) -> impl Iterator<Item = f32> {
    (0..=2 * reach).map(move |i| i as f32 - reach as f32)
}

/// A centred `psf` on voxels that are so many times as long along each axis, as far as it matters in a stack of this `extent`.
pub fn fitted(psf: &Array, ratios: [f32; 3], extent: [usize; 3]) -> Array {
    let along = |psf: Array, axis: usize| {
        let (ratio, whole) = (ratios[axis], ((psf.shape()[axis] / 2) as f32 / ratios[axis]) as usize);
        let reach = whole.min(REACH[axis]).min(extent[axis] - 1);
        let mut psf = interpolated(&psf, axis, around(reach).map(|step| step * ratio), ratio);
        for (mut plane, step) in psf.axis_iter_mut(Axis(axis)).zip(around(reach)).filter(|_| axis > 0 && reach < whole)
        {
            let outer = (step.abs() / (reach + 1) as f32 - (1.0 - TAPER)).max(0.0) / TAPER;
            plane *= (outer * PI / 2.0).cos().powi(2);
        }
        psf
    };
    let taps = (0..3).fold(psf.clone(), along).mapv_into(|tap| tap.max(0.0));
    &taps / taps.sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::testing::{assert_close, noise};

    /// A bell that widens away from its focus, with the same light in each slice.
    fn cone(shape: [usize; 3], peak: [usize; 3], voxel: [f32; 3]) -> Array {
        Array::from_fn(&shape, |at| {
            let [z, y, x] = [0, 1, 2].map(|axis| at[axis].abs_diff(peak[axis]) as f32 * voxel[axis]);
            let variance = 3.0 + z * z / 2.0;
            (-(y * y + x * x) / (2.0 * variance)).exp() / variance
        })
    }

    #[test]
    fn place_offset_noise_and_voxel_size_do_not_change_it() {
        let expected = cone([17, 61, 61], [8, 30, 30], [1.0; 3]);
        let mut recorded = cone([15, 70, 51], [8, 30, 20], [1.0; 3]) * 2e4 + 100.0 + noise(&[15, 70, 51], 1) * 3.0;
        recorded[[3, 10, 40]] = 9e4;
        let finer = cone([13, 121, 121], [6, 60, 60], [4.0 / 3.0, 0.5, 0.5]);
        for (given, ratios) in [(recorded, [1.0; 3]), (finer, [0.75, 2.0, 2.0])] {
            let found = fitted(&centred(&given).unwrap(), ratios, [99; 3]);
            let [found, expected] = [&found, &(&expected / expected.sum())].map(|own| own.at_origin(&[32, 128, 128]));
            assert_close(&found.values(), &expected.values(), 0.05);
        }
    }

    #[test]
    fn two_beads_and_none_are_refused() {
        let two = cone([9, 61, 61], [4, 30, 20], [1.0; 3]) + cone([9, 61, 61], [4, 30, 45], [1.0; 3]) * 0.6;
        assert!(centred(&two).unwrap_err().to_string().contains("more than one bead"));
        assert!(centred(&Array::ones(vec![5, 9, 9])).unwrap_err().to_string().contains("no peak"));
    }
}
