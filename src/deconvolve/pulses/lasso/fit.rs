//! One half of the bilinear fit: events for a pulse.

use burn::tensor::Tensor;

use super::background::{Observed, Scales};
use crate::compute::Spectrum;
use crate::context::Context;
use crate::deconvolve::pulses::events::Events;
use crate::error::Result;
use crate::operator::Convolution;
use crate::prior::Sparsity;
use crate::solve::{Admm, Problem};

/// ADMM's coupling, for a pulse of unit length, and its over-relaxation. Couplings from 0.5 to 1.5
/// did nearly alike.
const COUPLING: f32 = 1.5;
const RELAXATION: f32 = 1.7;

/// ADMM steps between two refills of the margin.
const STEPS: usize = 5;

/// The events of one pulse at one threshold: they minimise
/// ½‖high-pass(frames − pulse ⊛ events)‖² + level ‖events‖₁.
pub struct Lasso<'a> {
    scales: &'a Scales,
    pulse: &'a Spectrum,
    kind: Events,
    level: f32,
    /// The pulse under the root of the high-pass filter, and the filter from frames to its backprojection.
    operator: Convolution,
    backproject: Spectrum,
}

/// A few frames, and their events so far. All tensors are `[count, size]`.
#[derive(Clone)]
pub struct Fit {
    /// The frames, with what is unseen filled in.
    frames: Tensor<2>,
    pub seen: Tensor<2>,
    /// What pulse and background leave unexplained.
    pub residual: Tensor<2>,
    admm: Admm,
}

impl<'a> Lasso<'a> {
    pub fn new(scales: &'a Scales, pulse: &'a Spectrum, kind: Events, level: f32) -> Self {
        let operator = Convolution::new(&scales.grid.fourier, pulse.scaled(scales.detail.clone().sqrt()));
        Self { scales, pulse, kind, level, operator, backproject: pulse.conj().scaled(scales.detail.clone()) }
    }

    /// Improves a `fit`, filling in what is unseen so many times.
    pub fn improve(&self, mut fit: Fit, refills: usize, context: &Context) -> Result<Fit> {
        let (fourier, unseen) = (&self.scales.grid.fourier, 1f32 - fit.seen.clone());
        let (high_pass, variance) = (Spectrum::real(self.scales.detail.clone()), Tensor::ones([1], fourier.device()));
        for _ in 0..refills {
            let observed = fourier.spectra(fit.frames.clone());
            // Reweighting lets large events go unshrunk.
            let weights = (fit.events().abs() + self.level).recip() * self.level.powi(2);
            let problem = Problem {
                operator: &self.operator,
                backprojection: fourier.frames(&observed, Some(&self.backproject)),
                variance: variance.clone(),
                prior: &Sparsity { weights, signed: self.kind == Events::Signed },
                level: COUPLING.sqrt().recip(),
            };
            fit.admm.run(&problem, STEPS, context)?;
            let explained = fourier.filtered(&fourier.spectra(fit.events()), self.pulse);
            fit.residual = fourier.frames(&(observed - explained), Some(&high_pass));
            fit.frames = fit.frames - fit.residual.clone() * unseen.clone();
        }
        Ok(fit)
    }
}

impl Fit {
    /// Begins with no events.
    pub fn new(scales: &Scales, Observed { frames, seen }: Observed) -> Self {
        let (zeros, margin) = (frames.zeros_like(), scales.smooth(frames.clone()) * (1f32 - scales.grid.seen.clone()));
        Self {
            frames: frames + margin,
            seen,
            residual: zeros.clone(),
            admm: Admm::new(zeros, None).relaxed(RELAXATION),
        }
    }

    pub fn events(&self) -> Tensor<2> {
        self.admm.clean.clone()
    }
}
