//! Points on the sphere to descend from.
//!
//! A random point overlaps the answer by about 1/√n, where the loss is flat. For large frames that
//! is too little, and the other starts here take their overlap from the data.

use burn::tensor::{Int, Tensor};
use rand::RngExt;

use crate::compute::{Penalty, Spectra, Spectrum, map_parts, scalar, value_and_gradient, values};
use crate::context::{Context, Random};
use crate::error::Result;
use crate::papers::observations::{Chunk, Observations};
use crate::papers::shi_chi::{Descent, Stop, loss, objective, random_start};
use crate::solve::sphere::{project, retract};

/// Newton's steps that have not converged by now are wandering on the plateau.
const NEWTON_STEPS: usize = 15;

/// The most samples whose products [`Lags`] holds, at 4 bytes each.
const MOST_SAMPLES: usize = 1 << 26;

/// Lags added at a time. Eight do where the frames are plenty, and 24 near the limit.
const LAGS: usize = 8;

/// Power iterations for a lag's component, and for the phases. More of either recovered no more.
const COMPONENT_STEPS: usize = 16;
const AGREEING_STEPS: usize = 60;

/// The share of each row's match with itself that is taken out of its score. Without that, the eigenvalue
/// sought would barely stand above the others.
const SELF_MATCH: f32 = 0.8;

/// Newton's steps converge at least quadratically, so after a move this short little is left.
const SHORTEST_MOVE: f32 = 0.05;

/// Starts from a whitened frame, reversed. That undoes the filter and leaves the frame's own sparse
/// input in its place, whose largest spike then takes over. The frame matches itself perfectly, so
/// it is left out of the loss.
pub fn from_frame(observations: &Observations, theta: f32, attempt: usize, context: &Context) -> Result<Descent> {
    let (fourier, first) = (&observations.whitener.fourier, observations.chunk(0)?.spectra);
    let frame = fourier.frames(&first, None).narrow(0, attempt % first.count(), 1);
    let start = fourier.signal(&fourier.spectrum(frame.clone().flatten(0, 1)).conj());
    newton(observations, theta, start, Some(&fourier.spectra(frame)), context)
}

/// Newton's steps on the ℓ4 loss. On white data of variance θ its Hessian is that of Gaussian noise, −3nθ²
/// times the identity, so a step costs one gradient (Hyvärinen and Oja's fixed-point iteration).
pub fn newton(
    observations: &Observations,
    theta: f32,
    start: Tensor<1>,
    left_out: Option<&Spectra>,
    context: &Context,
) -> Result<Descent> {
    let (fourier, count) = (&observations.whitener.fourier, observations.count() as f32);
    let curvature = -3.0 * fourier.size() as f32 * theta.powi(2) * (1.0 - f32::from(left_out.is_some()) / count);
    let (mut point, mut losses) = (retract(start), Vec::new());
    let stop = loop {
        context.proceed()?;
        let (mut value, mut gradient) = objective(observations, Penalty::Quartic, false, &point)?;
        if let Some(frame) = left_out {
            let (own, of_own) = value_and_gradient(&point, |h| loss(fourier, frame, Penalty::Quartic, h) / count);
            (value, gradient) = (value - own, gradient - of_own);
        }
        losses.push(value);
        let step = project(&point, gradient.clone()) / (curvature - point.clone().dot(gradient));
        match scalar(step.clone().square().sum()).sqrt() {
            length if !length.is_finite() => break Stop::Diverged,
            ..SHORTEST_MOVE => break Stop::Converged,
            _ if losses.len() > NEWTON_STEPS => break Stop::Exhausted,
            _ => point = retract(point - step),
        }
    };
    Ok(Descent { point, losses: values(Tensor::cat(losses, 0)), stop })
}

/// A start whose need for frames grows as n θ², where that of [`from_frame`] grows as its square.
///
/// A whitened frame's spectrum is Z = U X, with U the filter's unknown phase. For a fixed lag δ, the
/// products Z(a + δ) conj Z(a) share one component across frames, U(a + δ) conj U(a), because the
/// energy of a sparse input is uneven. It is their leading principal component. A few such lags tie
/// each frequency's phase to others all over the spectrum, and the phases that agree best with all
/// ties are a leading eigenvector.
#[derive(Default)]
pub struct Lags {
    /// Each lag's component, and the positions of a + δ and of a − δ.
    ties: Vec<(Spectrum, [Tensor<1, Int>; 2])>,
}

impl Lags {
    /// Measures [`LAGS`] more random lags, and returns the start that all so far give.
    pub fn extend(&mut self, observations: &Observations, random: &mut Random, context: &Context) -> Result<Tensor<1>> {
        let fourier = &observations.whitener.fourier;
        let chunks = observations.chunks_for(MOST_SAMPLES / fourier.size());
        let noise = |random: &mut Random| fourier.spectrum(random_start(observations, random));
        for _ in 0..LAGS {
            context.proceed()?;
            let lag: Vec<usize> = fourier.shape().iter().map(|&length| random.random_range(0..length)).collect();
            let back: Vec<usize> = fourier.shape().iter().zip(&lag).map(|(length, step)| length - step).collect();
            let (ahead, behind) = (fourier.stepped(&lag), fourier.stepped(&back));
            // The products are equal at a and −a − δ, so half of them say it all.
            let (half, whole) = fourier.halved(&lag);
            let further = ahead.clone().select(0, half.clone());
            let products = |chunk: &Chunk| {
                let parts = fourier.unpaired(&chunk.spectra);
                let [[a, b], [c, d]] = [&half, &further].map(|at| parts.clone().map(|part| part.select(1, at.clone())));
                Ok(vec![[c.clone() * a.clone() + d.clone() * b.clone(), d * a - c * b]])
            };
            let products = observations.sum(chunks, products, |a, b| [a, b].concat())?;
            self.ties.push((leading_component(&products, noise(random).picked(&half)).picked(&whole), [ahead, behind]));
        }
        let pull = |phase: &Spectrum| {
            let pulls = self
                .ties
                .iter()
                .map(|(tie, [ahead, behind])| (tie * phase).picked(behind) + &tie.conj() * &phase.picked(ahead));
            pulls.reduce(|a, b| a + b).expect("there are lags")
        };
        let phase = (0..AGREEING_STEPS).fold(unit(&noise(random)), |phase, _| unit(&(unit(&pull(&phase)) + phase)));
        Ok(retract(fourier.signal(&phase.conj())))
    }
}

/// The leading principal component of complex rows, in chunks of real and imaginary parts.
fn leading_component(rows: &[[Tensor<2>; 2]], start: Spectrum) -> Spectrum {
    let device = start.re.device();
    let energies = map_parts(&device, rows, |[re, im]| (re.clone().square() + im.clone().square()).sum_dim(1));
    let parts: Vec<_> = rows.iter().zip(energies).collect();
    // Scores and loadings in turn.
    let (mut component, mut scores) = (start, vec![None::<Tensor<2>>; rows.len()]);
    for _ in 0..COMPONENT_STEPS {
        let size = (component.power().sum().sqrt()).reshape([1, 1]);
        let both = Tensor::stack::<2>(vec![component.re, component.im], 1) / size.clone();
        let step = |&i: &usize| {
            let ([re, im], energy) = &parts[i];
            let [by_re, by_im] = [re, im].map(|part| part.clone().matmul(both.clone()));
            let turned = Tensor::cat(vec![by_im.clone().narrow(1, 1, 1), -by_im.narrow(1, 0, 1)], 1);
            let mut score = by_re + turned;
            if let Some(old) = &scores[i] {
                score = score - old.clone() * energy.clone() * SELF_MATCH / size.clone();
            }
            let [of_re, of_im] = [re, im].map(|part| score.clone().transpose().matmul(part.clone()));
            let row = |matrix: &Tensor<2>, i: usize| matrix.clone().narrow(0, i, 1).flatten::<1>(0, 1);
            (Some(score), Spectrum { re: row(&of_re, 0) - row(&of_im, 1), im: row(&of_im, 0) + row(&of_re, 1) })
        };
        let loadings: Vec<Spectrum>;
        (scores, loadings) = map_parts(&device, &(0..rows.len()).collect::<Vec<_>>(), step).into_iter().unzip();
        component = loadings.into_iter().reduce(|a, b| a + b).expect("there are rows");
    }
    unit(&component)
}

fn unit(spectrum: &Spectrum) -> Spectrum {
    spectrum.scaled(spectrum.power().sum().sqrt().clamp_min(f32::MIN_POSITIVE).recip())
}
