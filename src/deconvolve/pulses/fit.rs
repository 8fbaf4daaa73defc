//! One half of the bilinear fit: events for a pulse.

use burn::tensor::Tensor;
use burn::tensor::activation::relu;

use super::background::Scales;
use crate::compute::Spectrum;

/// ADMM's coupling, for a pulse of unit length, and its over-relaxation. Couplings from 0.5 to 1.5
/// did nearly alike.
const COUPLING: f32 = 1.5;
const RELAXATION: f32 = 1.7;

/// ADMM steps between two refills of the margin.
const STEPS: usize = 5;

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
