//! Lamps and other lights that are brighter than white.
//!
//! How bright is unknown, and a small error in a kernel, times that, would ring. So their streaks are left out of the
//! fit, and the lights are put back where every frame's streak leads.

use super::frames::Windows;
use super::knob::knob;
use crate::compute::{rows, values};
use crate::frames::filter::box_mean;
use crate::frames::{Array, ArrayExt};
use crate::operator::{FrameBlurs, Operator};

/// How surely each place of the picture is clipped, from 0 to 1: `[channels, ...grid]`.
pub struct Highlights {
    sureness: Array,
    white: f32,
}

impl Highlights {
    /// Finds them, if there are any, and takes their streaks out of what the `windows` see.
    pub fn find(windows: &mut Windows, blurs: &FrameBlurs) -> Option<Self> {
        let (clipped, device) = (windows.clipped.as_ref()?, blurs.power.device());
        let (channels, count, shape) = (clipped.shape()[0], clipped.shape()[1], &clipped.shape()[2..]);
        // The share of a place's light that falls on clipped pixels.
        let shares = blurs.adjoint(rows(clipped.clone().reshaped(&[channels * count, shape[0] * shape[1]]), &device)) / count as f32;
        let [low, high] = [knob("hl", 0.7), knob("hh", 0.9)];
        let sureness = Array::new(&[&[channels], shape].concat(), values(((shares - low) / (high - low)).clamp(0.0, 1.0)));
        let lights = sureness.mean_part().mapv_into(|sureness| f32::from(sureness > 0.0));
        if lights.sum() == 0.0 {
            return None;
        }
        let reached = Array::new(windows.seen.shape(), values(blurs.apply(rows(Array::stack(&[lights]), &device))));
        let rim = knob("rim", 2.0) as usize;
        // Deep inside a large light, the other colours still tell.
        let deep = knob("deep", 0.9);
        let streaks = box_mean(&reached, 2, rim).zip(&box_mean(&clipped.mean_part(), 2, rim), |reached, near| f32::from(near > 0.0 && (1e-3..deep).contains(&reached)));
        windows.seen *= &(1.0 - streaks);
        Some(Self { sureness, white: windows.white })
    }

    /// A `picture` `[channels, ...grid]` with the lights in it.
    pub fn painted(&self, picture: Array) -> Array {
        picture.zip(&self.sureness, |light, sureness| light + sureness * (self.white - light).max(0.0))
    }
}
