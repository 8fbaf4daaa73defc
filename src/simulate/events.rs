//! What molecules and neurons look like.

use std::f32::consts::TAU;

use super::microscope::Detector;
use crate::context::Random;
use crate::frames::{Array, ArrayExt};

/// One molecule in one frame.
#[derive(Clone, Copy, Debug)]
pub struct Spot {
    /// Counted from 0.
    pub frame: usize,
    /// Its row and column; a whole number is a pixel's centre.
    pub place: [f32; 2],
    /// Its whole light.
    pub photons: f32,
    /// Its Gaussian's deviation, down and across.
    pub widths: [f32; 2],
}

/// The light of these molecules in a movie of this `shape`: frames, rows and columns.
pub fn spots(molecules: &[Spot], shape: [usize; 3]) -> Array {
    let mut light = Array::zeros(&shape[..]);
    for Spot { frame, place, photons, widths } in molecules {
        let [down, across] = [0, 1].map(|axis| {
            let (middle, width) = (place[axis], widths[axis]);
            let near = (middle - 5.0 * width) as usize..shape[axis + 1].min((middle + 5.0 * width + 1.0) as usize);
            near.map(move |i| (i, (-((i as f32 - middle) / width).powi(2) / 2.0).exp() / (TAU.sqrt() * width)))
        });
        for (y, row) in down {
            across.clone().for_each(|(x, column)| light[[*frame, y, x]] += photons * row * column);
        }
    }
    light
}

/// The photons that a camera with this much `read_noise` counts of some `light`.
pub fn photon_counts(light: &Array, read_noise: f32, random: &mut Random) -> Array {
    Detector { pulse_variance: 0.0, read_noise }.record(light, random)
}

/// A trace in which each of the `spikes` starts exp(−(t+1)/decay) − exp(−(t+1)/rise).
pub fn calcium(spikes: &[f32], rise: f32, decay: f32) -> Array {
    let (kept, mut state) = ([decay, rise].map(|time| (-1.0 / time).exp()), [0.0; 2]);
    Array::from_fn(&[spikes.len()], |at| {
        state = [0, 1].map(|i| kept[i] * (state[i] + spikes[at[0]]));
        state[0] - state[1]
    })
}
