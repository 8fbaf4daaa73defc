//! A scene that moves: each frame is averaged with its aligned neighbours wherever they match it, and the network is
//! told how much noise that has left. A frame that has no such neighbours is denoised as if it were alone.

use ndarray::{ArrayViewMutD, Axis, Slice};

use crate::compute::{map_parts, stream};
use crate::denoise::refine::Denoiser;
use crate::error::Result;
use crate::frames::filter::{box_mean, filled};
use crate::frames::{Array, ArrayExt, stats};
use crate::noise::Noise;
use crate::prior::Refiner;
use crate::solve::offset;

/// The neighbours on each side.
const REACH: usize = 4;

/// Frames are aligned on their middle, of at most this side.
const ALIGNED_SIDE: usize = 512;

/// The cosine between the smoothed gradients of noise has a standard deviation of about 2 over the root of the pixels'
/// number. A shift counts from this on.
const BY_CHANCE: f32 = 15.0;

/// Differences are judged as they are, and as means within the first radius, which show faint, slow ones. Their squares
/// are averaged within the second.
const SLOW: usize = 2;
const WINDOW: usize = 4;

/// Noise alone gives those squares 1, and seldom more than this.
const OF_NOISE: [f32; 2] = [1.15, 1.8];

/// A neighbour counts by a quarter where its mismatch has this share of the noise's variance: about what the network
/// would leave of that.
const TOLERATED: f32 = 0.15;

/// One that counts for less than this on average is of another scene.
const SAME_SCENE: f32 = 0.55;

/// Denoises `frames` `[moments, channels, height, width]` in place, each with the noise that is found in it. Returns
/// whether most had a neighbour's help.
pub fn merge(
    frames: &mut ArrayViewMutD<f32>,
    noise_of: &(dyn Fn(usize, Array) -> Noise + Sync),
    denoiser: Denoiser,
) -> Result<bool> {
    let (noisy, context) = (frames.to_owned(), denoiser.context);
    let (moments, size): (Vec<usize>, _) = ((0..noisy.shape()[0]).collect(), noisy.len() / noisy.shape()[0]);
    let step = |&moment: &usize| {
        let [a, b] = [moment - 1, moment].map(|moment| filled(noisy.part(moment).mean_part().middle(ALIGNED_SIDE), 2));
        let (shift, cosine) = offset(&a, &b);
        if cosine > BY_CHANCE / (a.len() as f32).sqrt() { shift } else { [0.0; 2] }
    };
    let mut places = vec![[0.0_f32; 2]];
    for (i, step) in map_parts(&context.device, &moments[1..], step).into_iter().enumerate() {
        places.push([0, 1].map(|axis| places[i][axis] + step[axis]));
    }

    let denoise = |&moment: &usize| {
        let own = noisy.part(moment);
        let noise = noise_of(moment, own.clone());
        let neighbours =
            (moment.saturating_sub(REACH)..moments.len().min(moment + REACH + 1)).filter(|&other| other != moment);
        let aligned = neighbours.map(|other| {
            shifted(&noisy, other, [0, 1].map(|axis| (places[other][axis] - places[moment][axis]).round() as isize))
        });
        let (mean, share) = merged(own, aligned, &noise);
        Ok((moment, share.iter().any(|&share| share < 1.0), denoiser.with_levels(&mean, &noise, &share)?))
    };
    let mut helped = 0;
    stream(&context.device, &moments, size * Refiner::HELD, denoise, |(moment, merged, clean)| {
        frames.index_axis_mut(Axis(0), moment).assign(&clean);
        helped += usize::from(merged);
        context.advance(1)
    })?;
    Ok(2 * helped > moments.len())
}

/// One of the `frames` at each place plus the `shift`; NaN where that lies outside.
fn shifted(frames: &Array, moment: usize, shift: [isize; 2]) -> Array {
    let mut moved = Array::from_elem(&frames.shape()[1..], f32::NAN);
    let within = |sign: isize| {
        move |axis: ndarray::AxisDescription| {
            let (by, length) = (axis.axis.0.checked_sub(1).map_or(0, |axis| sign * shift[axis]), axis.len as isize);
            Slice::from(by.clamp(0, length)..(length + by).clamp(0, length))
        }
    };
    moved.slice_each_axis_mut(within(-1)).assign(&frames.index_axis(Axis(0), moment).slice_each_axis(within(1)));
    moved
}

/// The weighted mean of a frame and its `neighbours`, and the share of the noise's level that each sample has left.
fn merged(own: Array, neighbours: impl Iterator<Item = Array>, noise: &Noise) -> (Array, Array) {
    let maps = noise.maps(&filled(own.clone(), 2));
    let levels = Array::stack(&maps.iter().flat_map(|(_, map)| map.levels.parts()).collect::<Vec<_>>());
    let slow_level = stats::mean(&(0..own.shape()[0]).map(|channel| noise.bands(channel)[3]).collect::<Vec<_>>());
    let (mut sum, mut total, mut squares) = (own.clone(), Array::ones(own.shape()), Array::ones(own.shape()));
    for neighbour in neighbours {
        let difference =
            (&neighbour - &own).zip(&levels, |difference, level| difference / (level * std::f32::consts::SQRT_2));
        let seen = difference.mapv(|value| f32::from(value.is_finite()));
        let difference = difference.mapv_into(|value| if value.is_finite() { value } else { 0.0 });
        let (area, present) = (((2 * SLOW + 1).pow(2)) as f32, box_mean(&seen.mean_part(), 2, WINDOW));
        let slow = box_mean(&difference, 2, SLOW).pow2() * (area / slow_level.powi(2));
        let [fine, slow] =
            [difference.pow2(), slow].map(|squares| box_mean(&squares.mean_part(), 2, WINDOW) / &present);
        let weights = seen.clone().zip(
            &fine.zip(&slow, |fine, slow| {
                (fine - OF_NOISE[0]).max(0.0) + (slow - OF_NOISE[1]).max(0.0) * SLOW.pow(2) as f32 / area
            }),
            |seen, excess| seen * (1.0 + 2.0 * excess / TOLERATED).powi(-2),
        );
        if weights.sum() > SAME_SCENE * seen.sum() {
            sum += &neighbour.zip(&weights, |value, weight| if weight > 0.0 { value * weight } else { 0.0 });
            squares += &weights.pow2();
            total += &weights;
        }
    }
    (sum / &total, squares.sqrt() / total)
}
