//! How much of a stack's detail a result does not explain.

use std::ops::Add;

use ndarray::{ArrayViewD, Axis, Slice};

use crate::frames::filter::{binned, chequerboard};
use crate::frames::{Array, ArrayExt, stats};

/// Detail is the second difference along each axis, of pairs of slices that are binned by these.
const BINS: [usize; 2] = [2, 4];

/// How much it counts along each axis. Flicker and aberrations spoil a real stack most in depth.
const WEIGHTS: [f32; 3] = [0.5, 1.0, 1.0];

/// Detail counts from this share of the noise's power on, since that is not known exactly.
const FAINT: f32 = 0.5;

/// Four standard deviations of a sum of squares that overlap, as a share of it, times the root of their number.
const BY_CHANCE: f32 = 8.0;

/// Summed squares of one kind of detail.
#[derive(Clone, Copy, Default)]
struct Band {
    recorded: f32,
    residual: f32,
    /// What the residual would have if it were white.
    white: f32,
    count: usize,
}

#[derive(Clone, Copy, Default)]
pub struct Mismatch([Band; 3 * BINS.len()]);

impl Mismatch {
    /// Of the `predicted` values and the `residual` that they leave.
    pub fn new(predicted: &Array, residual: &Array) -> Self {
        let power = |slice: ArrayViewD<f32>| stats::rms(&chequerboard(&slice.to_owned(), 1).values()).powi(2);
        let variance = || stats::mean(&residual.outer_iter().map(power).collect::<Vec<_>>());
        let small = || {
            let pairs = [predicted, residual].map(|own| {
                let end = own.shape()[0] as isize / 2 * 2;
                let every_other = |first: isize| own.slice_axis(Axis(0), Slice::new(first, Some(end), 2));
                (&every_other(0) + &every_other(own.shape()[0].min(2) as isize / 2)) / 2.0
            });
            BINS.map(|by| pairs.each_ref().map(|own| binned(own.clone(), by)))
        };
        let (variance, small) = rayon::join(variance, small);
        Self(std::array::from_fn(|band| {
            let ([predicted, residual], axis, by) = (&small[band / 3], Axis(band % 3), BINS[band / 3]);
            if residual.is_empty() || residual.len_of(axis) < 3 {
                return Band::default();
            }
            let [recorded, residual] = [&(predicted + residual), residual].map(|own| own.diff(2, axis).pow2());
            Band {
                recorded: recorded.sum(),
                residual: residual.sum(),
                count: residual.len(),
                white: 6.0 * variance * (residual.len() / (2 * by * by)) as f32,
            }
        }))
    }

    /// The largest share of any kind of detail that is left in the residual.
    pub fn share(&self) -> f32 {
        let share = |band: &Band| {
            (band.residual - band.white * (1.0 + BY_CHANCE / (band.count as f32).sqrt()))
                / ((band.recorded - band.white).max(0.0) + FAINT * band.white)
        };
        self.0.iter().zip(WEIGHTS.iter().cycle()).map(|(band, weight)| weight * share(band)).fold(0.0, f32::max)
    }
}

impl Add for Mismatch {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(std::array::from_fn(|band| {
            let [a, b] = [self.0[band], other.0[band]];
            Band {
                recorded: a.recorded + b.recorded,
                residual: a.residual + b.residual,
                white: a.white + b.white,
                count: a.count + b.count,
            }
        }))
    }
}
