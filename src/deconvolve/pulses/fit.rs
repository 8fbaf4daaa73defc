//! The two halves of the bilinear fit: events for a pulse, and a pulse for the events.

use burn::tensor::Tensor;
use burn::tensor::activation::relu;

use super::background::Scales;
use super::shape::rise_and_decay;
use crate::compute::{Spectra, Spectrum};
use crate::frames::Array;

/// ADMM's coupling, for a pulse of unit length, and its over-relaxation. Couplings from 0.5 to 1.5
/// did nearly alike.
const COUPLING: f32 = 1.5;
const RELAXATION: f32 = 1.7;

/// ADMM steps between two refills of the margin.
const STEPS: usize = 5;

/// The share of the off-grid spread that is given back to the pulse. All of it would keep the
/// pixel's own blur, 5% too wide at σ = 0.8; half leaves it too narrow.
const SPREAD: f32 = 0.8;

/// What the events are like.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Events {
    /// Of either sign, like reflections.
    Signed,
    /// Of one sign, like molecules.
    Positive,
    /// Of one sign, each starting a pulse that rises fast and decays, like a neuron's spikes.
    OneSided,
}

/// A few frames, and their events so far. All tensors are `[count, size]`.
#[derive(Clone)]
pub struct Fit {
    /// The frames, with the margin filled in.
    pub frames: Tensor<2>,
    /// The events.
    pub events: Tensor<2>,
    /// What pulse and background leave unexplained.
    pub residual: Tensor<2>,
    /// The events before thresholding: ADMM's whole state.
    rough: Tensor<2>,
}

impl Fit {
    /// Begins with no events, on frames that are zero in the margin.
    pub fn new(scales: &Scales, frames: Tensor<2>) -> Self {
        let (zeros, margin) = (frames.zeros_like(), scales.smooth(frames.clone()) * (1f32 - scales.grid.seen.clone()));
        Self { frames: frames + margin, events: zeros.clone(), residual: zeros.clone(), rough: zeros }
    }

    /// `blocks` of ADMM steps on ½‖high-pass(frames − pulse ⊛ events)‖² + level ‖events‖₁.
    pub fn run(&self, scales: &Scales, pulse: &Spectrum, kind: Events, level: f32, blocks: usize) -> Self {
        let (Scales { grid, detail, .. }, Self { mut frames, mut events, mut residual, mut rough }) =
            (scales, self.clone());
        let solve = (detail.clone() * pulse.power() + COUPLING).recip() * RELAXATION;
        let (to_pull, keep) = (pulse.conj().scaled(detail.clone() * solve.clone()), Spectrum::real(solve * COUPLING));
        let (high_pass, margin) = (Spectrum::real(detail.clone()), 1f32 - grid.seen.clone());
        for _ in 0..blocks {
            let observed = grid.fourier.spectra(frames.clone());
            let pull = grid.fourier.frames(&observed, Some(&to_pull));
            // Reweighting lets large events go unshrunk. Spikes in bursts do better without it.
            let reweighted = if kind == Events::OneSided { events.zeros_like() } else { events.clone().abs() / level };
            let cut = (reweighted + 1.0).recip() * (level / COUPLING);
            for _ in 0..STEPS {
                rough = grid.filter(events.clone() * 2.0 - rough.clone(), &keep) + pull.clone() + rough
                    - events * RELAXATION;
                events = relu(rough.clone() - cut.clone());
                if kind == Events::Signed {
                    events = events - relu(-(rough.clone() + cut.clone()));
                }
            }
            let explained = grid.fourier.filtered(&grid.fourier.spectra(events.clone()), pulse);
            residual = grid.fourier.frames(&(observed - explained), Some(&high_pass));
            frames = frames - residual.clone() * margin.clone();
        }
        Self { frames, events, residual, rough }
    }

    /// The fits as one.
    pub fn joined(fits: &[Self]) -> Self {
        let all = |part: fn(&Self) -> &Tensor<2>| Tensor::cat(fits.iter().map(|fit| part(fit).clone()).collect(), 0);
        Self {
            frames: all(|fit| &fit.frames),
            events: all(|fit| &fit.events),
            residual: all(|fit| &fit.residual),
            rough: all(|fit| &fit.rough),
        }
    }
}

/// All that the pulse depends on: the events' high-passed correlations with themselves and with the
/// residual.
pub struct Moments {
    pub auto: Spectrum,
    cross: Spectrum,
}

impl Moments {
    /// Of all or some of a fit's events, given the spectra of its residual.
    pub fn new(scales: &Scales, events: Tensor<2>, residual: &Spectra) -> Self {
        let (fourier, events) = (&scales.grid.fourier, scales.grid.fourier.spectra(events));
        Self {
            auto: fourier.cross(&events, &events).scaled(scales.detail.clone()),
            cross: fourier.cross(&events, residual),
        }
    }

    pub fn plus(self, other: Self) -> Self {
        Self { auto: self.auto + other.auto, cross: self.cross + other.cross }
    }

    /// The least-squares pulse of unit length, from the one that left the residual.
    pub fn pulse(&self, scales: &Scales, old: &Spectrum, kind: Events) -> Array {
        let (grid, auto) = (&scales.grid, scales.grid.near_origin(&self.auto));
        let middle = auto.values.len() / 2;
        if kind == Events::OneSided {
            let cross = grid.near_origin(&(&self.auto * old + self.cross.clone()));
            return rise_and_decay(&auto.values[middle..], &cross.values[middle..]).0;
        }
        // Events are nearly white, so dividing by their smoothed spectrum solves the normal equations.
        let energy = auto.values[middle].max(1e-20);
        let power = grid.fourier.kernel(&auto).re.clamp_min(0.3 * energy);
        let step = grid.fourier.kernel(&grid.near_origin(&self.cross)).scaled(power.recip());
        let mut pulse = grid.near_origin(&(old.clone() + step));
        if kind == Events::Positive && pulse.shape.len() > 1 {
            pulse = pulse.map(|value| value.max(0.0));
        }
        // An event between two samples is shared by them, and the pulse comes out narrower by as
        // much. Shares (1 − t, t) have a correlation ρ at lag one, and a variance of ρ / (1 + 2ρ).
        for axis in 0..pulse.shape.len() {
            let moved = |array: &Array, by: isize| {
                array.window(
                    &(0..array.shape.len()).map(|own| by * isize::from(own == axis)).collect::<Vec<_>>(),
                    &array.shape,
                )
            };
            let correlation = (moved(&auto, 1).values[middle] / energy).max(0.0);
            let spread = SPREAD * correlation / (1.0 + 2.0 * correlation);
            let neighbours = moved(&pulse, 1).zip(&moved(&pulse, -1), f32::midpoint);
            pulse = pulse.zip(&neighbours, |own, around| own + spread * (around - own));
        }
        pulse.unit()
    }
}
