//! Lamps and other small lights that are far brighter than white.
//!
//! How bright is unknown, and a small error in a kernel, times that, would ring. So their streaks are left out of the
//! fit, and the lights are put back where every frame's streak leads. Other clipped pixels stay in it as lower bounds.

use ndarray::Axis;

use super::frames::Windows;
use crate::compute::{rows, values};
use crate::frames::filter::box_mean;
use crate::frames::{Array, ArrayExt};
use crate::operator::{FrameBlurs, Grid, Operator};

/// A place is a light if between these shares of its own light, or more, fall on pixels that are clipped in all colours.
const SURE: [f32; 2] = [0.7, 0.9];

/// Pixels around a streak that its soft edge and a JPEG's ringing spoil.
const RIM: usize = 2;

/// A light is larger than the blur, and draws no streak, if somewhere it gives this share of a pixel's value.
const LARGE: f32 = 0.9;

pub struct Highlights {
    /// How surely each place of the grid is one, from 0 to 1.
    sureness: Array,
    white: f32,
}

impl Highlights {
    /// Finds them, if there are any, and takes their streaks out of what the `windows` see.
    pub fn find(windows: &mut Windows, grid: &Grid, blurs: &FrameBlurs) -> Option<Self> {
        let burnt = windows.clipped.as_ref()?.fold_axis(Axis(0), 1.0, |all, own| all * own);
        if burnt.sum() == 0.0 {
            return None;
        }
        let shares = blurs.adjoint(rows(burnt.clone(), grid.device())) / burnt.shape()[0] as f32;
        let sureness = ((shares - SURE[0]) / (SURE[1] - SURE[0])).clamp(0.0, 1.0);
        let reached = Array::new(burnt.shape(), values(blurs.apply(sureness.clone().sign())));
        let near = |marks: Array, radius: usize| box_mean(&marks, 2, radius).mapv_into(|share| f32::from(share > 0.0));
        let large = near(reached.mapv(|share| f32::from(share > LARGE)), grid.support[0] / 2 + RIM);
        // Rounding leaves a little everywhere.
        let lit = near(reached.mapv_into(|share| f32::from(share > 1e-3)), RIM);
        windows.seen *= &(1.0 - near(burnt, RIM) * lit * (1.0 - large));
        Some(Self { sureness: Array::new(grid.fourier.shape(), values(sureness)), white: windows.white })
    }

    /// A `picture` `[channels, ...grid]` with the lights in it.
    pub fn painted(&self, picture: Array) -> Array {
        picture.zip(&self.sureness, |light, sureness| light + sureness * (self.white - light).max(0.0))
    }
}
