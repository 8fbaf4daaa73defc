//! Where the model fails, the picture gives way to a merge of the frames that are sharpest there. That cannot ring, is as
//! sharp as the best of them, and is no grainier than one.

use ndarray::{Axis, Zip};

use super::frames::Windows;
use super::kernel::centred;
use super::restore::Restored;
use crate::frames::detail::energy;
use crate::frames::filter::{binned, box_mean};
use crate::frames::{Array, ArrayExt, stats};

/// A tile is judged in squares of this side, each with those within this radius.
pub const SQUARE: usize = 4;
const RADIUS: usize = 3;

/// The picture fails where its residual is more than the frames' differences, and than this share of their detail; or
/// where its negative light is more than this share. It gives way wholly at twice that.
const UNEXPLAINED: f32 = 0.06;
const NEGATIVE: f32 = 0.25;

/// How a tile's picture holds up in each square. Powers are those of stored values that were binned 2×2.
pub struct Fit {
    /// Of each frame's gradients, `[frames, ...squares]`, and of the sharpest one's.
    details: Array,
    pub best: Array,
    /// Of the noise.
    pub floor: f32,
    /// From 0 where the picture explains the frames, to 1 where it does not, or rings.
    pub failure: Array,
}

fn local(powers: Array) -> Array {
    box_mean(&binned(powers, SQUARE / 2), 2, RADIUS)
}

/// The power of a picture's gradients, as in a [`Fit`].
pub fn detail(picture: &Array) -> Array {
    local(energy(&binned(picture.mean_part(), 2)))
}

impl Fit {
    pub fn new(restored: &Restored, windows: &Windows) -> Self {
        let frames = binned(windows.light.mean_part(), 2).mapv_into(|light| windows.tone.stored(light));
        let left = local(binned(restored.residual.clone(), 2).pow2().mean_part());
        let spread = local((&frames - &frames.mean_part()).pow2().mean_part());
        let details = local(energy(&frames) * binned(windows.seen.clone(), 2).floor());
        let best = details.fold_axis(Axis(0), f32::MIN_POSITIVE, |best: &f32, own| best.max(*own));
        let black = stats::extremes(&frames.values()).0.min(0.0);
        let negative = local(binned(restored.picture.mapv(|value| (value - black).min(0.0).powi(2)).mean_part(), 2));
        // Binning leaves a quarter of white noise, so this is four times what the quieter squares have left.
        let floor = restored.noise.powi(2).max(4.0 * stats::quantile(left.values().iter().copied(), 0.25));
        let failure =
            Zip::from(&left).and(&spread).and(&best).and(&negative).map_collect(|left, spread, best, negative| {
                // One frame is explained by any kernel.
                let unexplained =
                    if frames.shape()[0] == 1 { 0.0 } else { left / (floor + (spread).max(UNEXPLAINED * best)) };
                (unexplained.max(negative / (floor + NEGATIVE * best)) - 1.0).clamp(0.0, 1.0)
            });
        Self { details, best, floor, failure }
    }

    /// The detail of the frame that has most over all. The most in each square would grow with the number of frames, which lie apart.
    pub fn sharpest(&self) -> Array {
        self.details
            .part(stats::argmax(self.details.outer_iter().map(|own| own.sqrt().sum())))
            .zip(&self.best, |own, best| if own > 0.0 { own } else { best })
    }

    /// The `picture` `[channels, ...grid]`, with the merge where it failed.
    pub fn mended(&self, mut picture: Array, windows: &Windows, kernels: &Array) -> Array {
        /// A frame with a tenth less detail than the best counts a fifth as much.
        const PREFERENCE: i32 = 8;
        if self.failure.sum() == 0.0 {
            return picture;
        }
        let shape = &windows.seen.shape()[1..];
        let enlarged = |small: &Array| {
            let full = [&small.shape()[..small.ndim() - 2], shape].concat();
            let source = |axis: usize, i: usize| {
                if axis + 2 < full.len() { i } else { (i / SQUARE).min(small.shape()[axis] - 1) }
            };
            box_mean(&small.resampled(&full, source), 2, SQUARE / 2)
        };
        let weights =
            enlarged(&self.details.clone().zip(&self.best, |own, best| (own / best).powi(PREFERENCE) + f32::EPSILON));
        let (failure, total) = (enlarged(&self.failure), weights.mean_part());
        for (mut picture, light) in picture.outer_iter_mut().zip(windows.light.parts()) {
            let merged = (centred(&light, kernels) * &weights).mean_part() / &total;
            Zip::from(&mut picture)
                .and(&merged)
                .and(&failure)
                .for_each(|value, &light, share| *value += share * (windows.tone.stored(light) - *value));
        }
        picture
    }
}

#[cfg(test)]
mod tests {
    use super::super::tone::Tone;
    use super::*;

    #[test]
    fn where_the_picture_fails_the_sharper_frame_stands_in() {
        let (side, best) = (8 * SQUARE, Array::ones(vec![8, 8]));
        let failure = Array::from_fn(&[8, 8], |at| f32::from(at[1] < 4));
        let fit = Fit { details: Array::stack(&[&best * 0.3, best.clone()]), best, floor: 0.0, failure };
        let (light, seen) =
            (Array::from_fn(&[1, 2, side, side], |at| [0.9, 0.2][at[1]]), Array::ones(vec![2, side, side]));
        let windows = Windows { light, inside: seen.clone(), seen, clipped: None, white: 1.0, tone: Tone::Linear };
        let mended = fit.mended(Array::from_elem(vec![1, side, side], 0.5), &windows, &Array::ones(vec![2, 1, 1]));
        assert!((mended[[0, 5, 0]] - 0.2).abs() < 1e-3 && mended[[0, 5, side - 1]] == 0.5, "{mended}");
    }
}
