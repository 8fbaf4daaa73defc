//! Lamps and other small lights that are far brighter than white.
//!
//! How bright is unknown, and a small error in a kernel, times that, would ring. So their streaks are left out of the
//! fit, and the lights are put back where every frame's streak leads. Other clipped pixels stay in it as lower bounds.

use ndarray::Axis;

use super::frames::Windows;
use super::kernel::centred;
use crate::compute::{rows, values};
use crate::frames::filter::box_mean;
use crate::frames::{Array, ArrayExt};
use crate::operator::{FrameBlurs, Grid, Operator};

/// Beside a clipped pixel, one of this share of white is burnt out too. A JPEG dims a thin streak that much.
const BURNT: f32 = 0.87;

/// A place is a light if between these shares of its own light, or more, fall on pixels that are burnt out.
const SURE: [f32; 2] = [0.7, 0.9];

/// Pixels around a streak that its soft edge and a JPEG's ringing spoil.
const RIM: usize = 2;

/// A light is larger than the blur, and draws no streak, if somewhere it gives this share of a pixel's value.
const LARGE: f32 = 0.9;

/// The frames say little of a place if between these shares of its light, or more, fall on streaks.
const BLIND: [f32; 2] = [0.3, 0.7];

pub struct Highlights {
    /// How surely each place of the grid is one, from 0 to 1.
    sureness: Array,
    /// How little the frames say of it without their streaks, from 0 to 1.
    blindness: Array,
    /// The darkest frame there, `[channels, ...grid]`. A streak only adds light.
    darkest: Array,
    white: f32,
}

impl Highlights {
    /// Finds them, if there are any, and takes their streaks out of what the `windows` see.
    pub fn find(windows: &mut Windows, grid: &Grid, kernels: &Array, blurs: &FrameBlurs) -> Option<Self> {
        let near = |marks: Array, radius: usize| box_mean(&marks, 2, radius).mapv_into(|share| f32::from(share > 0.0));
        let least = windows.tone.light(BURNT * windows.tone.stored(windows.white));
        let burnt = near(windows.clipped.as_ref()?.mean_part(), RIM)
            .zip(&windows.light.mean_part(), |near, light| near * f32::from(light > least));
        if burnt.sum() == 0.0 {
            return None;
        }
        let falling_on = |marks: &Array, [low, high]: [f32; 2]| {
            let shares = blurs.adjoint(rows(marks.clone(), grid.device())) / marks.shape()[0] as f32;
            ((shares - low) / (high - low)).clamp(0.0, 1.0)
        };
        let sureness = falling_on(&burnt, SURE);
        let reached = Array::new(burnt.shape(), values(blurs.apply(sureness.clone().sign())));
        let large = near(reached.mapv(|share| f32::from(share > LARGE)), grid.support[0] / 2 + RIM);
        // Rounding leaves a little everywhere.
        let lit = near(reached.mapv_into(|share| f32::from(share > 1e-3)), RIM);
        let streaks = near(burnt, RIM) * lit * (1.0 - &large);
        windows.seen *= &(1.0 - &streaks);
        // A large surface that is nearly white is no light, unless all its colours are clipped.
        let white_hot = windows.clipped.as_ref()?.fold_axis(Axis(0), 1.0, |all, own| all * own);
        let [loose, strict, blindness] = [sureness, falling_on(&white_hot, SURE), falling_on(&streaks, BLIND)]
            .map(|own| Array::new(grid.fourier.shape(), values(own)));
        let sureness =
            loose.zip(&large.mean_part(), |sure, large| sure * f32::from(large == 0.0)).zip(&strict, f32::max);
        let darkest =
            |light: Array| centred(&light, kernels).fold_axis(Axis(0), f32::MAX, |least, own| own.min(*least));
        Some(Self {
            sureness,
            // The picture rings around what it is blind to.
            blindness: box_mean(&blindness, 2, RIM).mapv_into(|share| (3.0 * share).min(1.0)),
            darkest: Array::stack(&windows.light.parts().map(darkest).collect::<Vec<_>>()),
            white: windows.white,
        })
    }

    /// A `picture` `[channels, ...grid]` with the lights in it.
    pub fn painted(&self, picture: Array) -> Array {
        let glowing = (&self.darkest - &picture) * &self.blindness + picture;
        glowing.zip(&self.sureness, |light, sureness| light + sureness * (self.white - light).max(0.0))
    }
}
