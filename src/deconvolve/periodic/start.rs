//! Points on the sphere to descend from.
//!
//! A random point overlaps the answer by about 1/√n, where the loss is flat. For large frames that
//! is too little, and the other starts here take their overlap from the data.

use burn::tensor::{Int, Tensor};
use rand::RngExt;

use super::mgd::{loss, loss_and_gradient};
use super::whiten::Whitened;
use crate::Random;
use crate::compute::{Penalty, Spectra, Spectrum, map_parts, value_and_gradient, vector};
use crate::error::Result;
use crate::optim::sphere::{Descent, Step, descend, retract};
use crate::simulate::gaussian;

/// Newton's steps that have not converged by now are wandering on the plateau.
const NEWTON_STEPS: usize = 15;

/// The most samples whose products [`Lags`] holds, at 4 bytes each.
const MOST_SAMPLES: usize = 1 << 26;

/// Lags added at a time. Eight do where the frames are plenty, and 24 near the limit.
const LAGS: usize = 8;

/// Power iterations for a lag's component, and for the phases. More of either recovered no more.
const COMPONENT_STEPS: usize = 16;
const AGREEING_STEPS: usize = 60;

pub fn random(data: &Whitened, random: &mut Random) -> Tensor<1> {
    vector(gaussian(&[data.fourier.size()], random).values, data.fourier.device())
}

/// Starts from a whitened frame, reversed. That undoes the filter and leaves the frame's own sparse
/// input in its place, whose largest spike then takes over. The frame matches itself perfectly, so
/// it is left out of the loss.
pub fn from_frame(data: &Whitened, attempt: usize) -> Result<Descent> {
    let (fourier, first) = (&data.fourier, data.chunk(0)?);
    let frame = fourier.spectra(fourier.frames(&first, None).narrow(0, attempt % first.count(), 1));
    let start = fourier.signal(&fourier.spectrum(fourier.frames(&frame, None).flatten(0, 1)).conj());
    newton(data, start, Some(&frame))
}

/// Newton's steps on the ℓ4 loss. On white data its Hessian is that of Gaussian noise, a multiple of
/// the identity, so a step costs one gradient (Hyvärinen and Oja's fixed-point iteration).
pub fn newton(data: &Whitened, start: Tensor<1>, left_out: Option<&Spectra>) -> Result<Descent> {
    let (count, size) = (data.stack.count() as f32, data.fourier.size() as f32);
    let evaluate = |h: &Tensor<1>| {
        let all = loss_and_gradient(data, Penalty::Quartic, h)?;
        Ok(left_out.iter().fold(all, |(value, gradient), frame| {
            let own = value_and_gradient(h, |h| loss(&data.fourier, frame, Penalty::Quartic, h) / count);
            (value - own.0, gradient - own.1)
        }))
    };
    let share = 1.0 - f32::from(left_out.is_some()) / count;
    descend(start, evaluate, Step::Newton { curvature: -3.0 * share * size * data.theta.powi(2) }, NEWTON_STEPS, |_| ())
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
    pub fn extend(&mut self, data: &Whitened, random: &mut Random) -> Result<Tensor<1>> {
        let (fourier, chunks) = (&data.fourier, data.chunks_for(MOST_SAMPLES / data.fourier.size()).max(1));
        let noise = |random: &mut Random| fourier.spectrum(self::random(data, random));
        for _ in 0..LAGS {
            let lag: Vec<usize> = fourier.shape().iter().map(|&length| random.random_range(0..length)).collect();
            let back: Vec<usize> = fourier.shape().iter().zip(&lag).map(|(length, step)| length - step).collect();
            let (ahead, behind) = (fourier.stepped(&lag), fourier.stepped(&back));
            // The products are equal at a and −a − δ, so half of them say it all.
            let (half, whole) = fourier.halved(&lag);
            let further = ahead.clone().select(0, half.clone());
            let products = |_, frames: &Spectra| {
                let parts = fourier.unpaired(frames);
                let [[a, b], [c, d]] = [&half, &further].map(|at| parts.clone().map(|part| part.select(1, at.clone())));
                Ok(vec![[c.clone() * a.clone() + d.clone() * b.clone(), d * a - c * b]])
            };
            let products = data.sum(chunks, products, |a, b| [a, b].concat())?;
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
    // Scores and loadings in turn. Most of each row's match with itself is taken out of its score;
    // without that, the eigenvalue sought would barely stand above the others.
    let (mut component, mut scores) = (start, vec![None::<Tensor<2>>; rows.len()]);
    for _ in 0..COMPONENT_STEPS {
        let size = (component.power().sum().sqrt()).reshape([1, 1]);
        let both = Tensor::stack::<2>(vec![component.re, component.im], 1) / size.clone();
        let step = |&i: &usize| {
            let ([re, im], energy) = &parts[i];
            let [by_re, by_im] = [re, im].map(|part| part.clone().matmul(both.clone()));
            let turned = Tensor::cat(vec![by_im.clone().narrow(1, 1, 1), -by_im.narrow(1, 0, 1)], 1);
            let score = scores[i]
                .iter()
                .fold(by_re + turned, |score, old| score - old.clone() * energy.clone() * 0.8 / size.clone());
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
    spectrum.scaled(spectrum.power().sum().sqrt().clamp_min(1e-30).recip())
}
