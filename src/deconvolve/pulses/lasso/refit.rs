//! The other half of the bilinear fit: a pulse for the events.

use std::ops::Add;

use burn::tensor::Tensor;
use burn::tensor::activation::relu;

use super::background::Scales;
use crate::compute::{Spectra, Spectrum};
use crate::deconvolve::pulses::events::Events;
use crate::operator::Grid;

/// The share of the off-grid spread that is given back to the pulse. All of it would keep the
/// pixel's own blur, 5% too wide at σ = 0.8; half leaves it too narrow.
const SPREAD: f32 = 0.8;

/// The events' spectrum counts as at least this share of its mean, where the high-pass filter has removed it.
const LEAST_POWER: f32 = 0.3;

/// All that the pulse depends on: the events' high-passed correlations with themselves and with the
/// residual.
pub struct Moments {
    auto: Spectrum,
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
}

impl Add for Moments {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { auto: self.auto + other.auto, cross: self.cross + other.cross }
    }
}

/// Least squares over the pulses that suit a kind of events.
pub struct Refit<'a> {
    grid: &'a Grid,
    non_negative: bool,
    /// The cosine of each frequency along each axis.
    cosines: Vec<Tensor<1>>,
}

impl<'a> Refit<'a> {
    pub fn new(grid: &'a Grid, kind: Events) -> Self {
        let rank = grid.extent.len();
        let cosines = (0..rank).map(|axis| grid.fourier.per_frequency(|radians| radians[axis].cos())).collect();
        Self { grid, non_negative: kind == Events::Positive && rank > 1, cosines }
    }

    /// The best pulse of unit length, from the `old` one that left the residual.
    pub fn pulse(&self, Moments { auto, cross }: &Moments, old: &Spectrum) -> Spectrum {
        let grid = self.grid;
        // Events are nearly white, so dividing by their smoothed spectrum solves the normal equations.
        let energy = auto.re.clone().mean().clamp_min(1e-20);
        let power = (grid.shortened(auto).re / energy.clone()).clamp_min(LEAST_POWER) * energy.clone();
        let taps = grid.taps(&(old.clone() + grid.shortened(cross).scaled(power.recip())));
        let pulse = grid.kernel(if self.non_negative { relu(taps) } else { taps });
        // An event between two samples is shared by them, and the pulse comes out narrower by as
        // much. Shares (1 − t, t) have a correlation ρ at lag one, and a variance of ρ / (1 + 2ρ).
        let pulse = self.cosines.iter().fold(pulse, |pulse, cosine| {
            let correlation = relu((auto.re.clone() * cosine.clone()).mean() / energy.clone());
            let spread = correlation.clone() * SPREAD / (correlation * 2.0 + 1.0);
            pulse.scaled((cosine.clone() - 1.0) * spread + 1.0)
        });
        pulse.scaled(pulse.power().mean().sqrt().clamp_min(1e-20).recip())
    }
}
