//! Going beyond the generator's range, to the maximum a posteriori sample.
//!
//! Algorithm 1 returns a point of G's range, so its error never falls below G's own. Here every
//! layer's output may stray a little from what the latent gives it, at a price. What hidden layers
//! add looks like the training data; and since the ReLU comes after the last layer's share, a
//! background that G holds firmly at zero stays there.

use burn::tensor::activation::relu;
use burn::tensor::{Device, Int, Tensor};

use super::batch::Batch;
use super::curvature::sensitivities;
use super::descent::Search;
use crate::compute::{rows, tensor};
use crate::context::Context;
use crate::error::Result;
use crate::frames::{Array, ArrayExt};
use crate::operator::Operator;
use crate::papers::heckel::Problem;
use crate::prior::{Bounds, Generator};
use crate::solve::lbfgs::{self, Limits, Rows};
use crate::solve::{self, Admm};

/// The shares of the generator's error that the hidden layers and the last are each allowed. On
/// digits, a third or three times as much cost under half a decibel.
const HIDDEN_SHARE: f32 = 1.0;
const LAST_SHARE: f32 = 1.5;

/// Exact measurements are met in the end by [`meet_measurements`]. Taking them until then to have this
/// share of the generator's error as noise gets there much sooner.
const SLACK: f32 = 0.02;

/// A measurement is clearly within a limit if it is this many noise levels from it, which noise is 3
/// times in a million.
const CLEARLY: f32 = 4.5;

/// A fifth of this tolerance gains 0.04 dB on digits, and takes two thirds longer.
const LIMITS: Limits = Limits { iterations: 200, tolerance: 5e-4 };

/// The longest axis that is smoothed, at a cost of its length squared.
const LONGEST_SMOOTHED: usize = 1024;

/// Steps of [`meet_measurements`].
const FEASIBILITY_STEPS: usize = 100;

/// The negative log posterior, times σ², of a latent followed by each layer's departure.
#[derive(Clone)]
struct Posterior<'a> {
    problem: Problem<'a>,
    /// σ² over the prior variance of each unknown, `[count, unknowns]`.
    prices: Tensor<2>,
    /// Where values are measured one by one: 1 where each may be at its lower limit, and at its upper.
    /// A limit passes no gradient, so it is lifted wherever the measurement is clearly within it.
    limited: Option<[Tensor<2>; 2]>,
    /// Per layer, the size of a departure that moves the sample about as much as a latent does.
    units: Vec<f32>,
    /// Per axis of a sample, the matrix that gives the last departure its correlation.
    smoothers: Vec<Option<Tensor<2>>>,
}

impl Posterior<'_> {
    /// The decoder's output, before it is limited.
    fn output(&self, unknowns: Tensor<2>) -> Tensor<2> {
        let generator = self.problem.generator;
        let parts = unknowns.split_with_sizes(generator.decoder.widths(), 1);
        let depart = |layer: usize, output| {
            let departure = parts[layer + 1].clone() * self.units[layer];
            output + if layer + 2 == parts.len() { self.smoothed(departure) } else { departure }
        };
        generator.decoder.forward_with(parts[0].clone(), depart)
    }

    /// Each axis in turn is smoothed while it is last, and then rotated to the front.
    fn smoothed(&self, departures: Tensor<2>) -> Tensor<2> {
        let [count, size] = departures.dims();
        let axes = self.problem.generator.samples.shape.iter().zip(&self.smoothers).rev();
        axes.fold(departures, |departures, (&length, smoother)| {
            let mut lines = departures.reshape([count * size / length, length]);
            if let Some(smoother) = smoother {
                lines = lines.matmul(smoother.clone());
            }
            lines.reshape([count, size / length, length]).swap_dims(1, 2).reshape([count, size])
        })
    }
}

impl Rows for Posterior<'_> {
    fn loss(&self, unknowns: Tensor<2>) -> Tensor<1> {
        let price = (unknowns.clone().square() * self.prices.clone()).sum_dim(1).flatten::<1>(0, 1);
        let output = self.output(unknowns);
        let samples = match &self.limited {
            Some([below, above]) => {
                relu(-output.clone()) * below.clone() - relu(output.clone() - 1.0) * above.clone() + output
            }
            None => allowed(self.problem.generator, output),
        };
        self.problem.misfit(samples) + price * 0.5
    }

    fn only(&self, rows: &Tensor<1, Int>) -> Self {
        let only = |values: Tensor<2>| values.select(0, rows.clone());
        Self {
            problem: self.problem.only(rows),
            prices: only(self.prices.clone()),
            limited: self.limited.clone().map(|both| both.map(only)),
            ..self.clone()
        }
    }
}

/// The likeliest samples `[count, n]` near the batch's, given each one's noise variance and the mean
/// squared `error` of the generator.
pub fn map_refinement(
    Batch { problem, latents, .. }: &Batch,
    search: &Search,
    variances: &[f32],
    error: f32,
    context: &Context,
) -> Result<Tensor<2>> {
    let (generator, device) = (problem.generator, latents.device());
    let (widths, size, sensitivities) = (generator.decoder.widths(), generator.size() as f32, sensitivities(generator));
    let units: Vec<f32> = sensitivities[1..].iter().map(|own| (sensitivities[0] / own).sqrt() / 2.0).collect();

    // Each layer is given the variance with which it alone would make up its share of the error.
    let mut precisions = vec![f32::from(generator.samples.error.is_some()); widths[0]];
    for (layer, &width) in widths.iter().enumerate().skip(1) {
        let share = if layer + 1 == widths.len() { LAST_SHARE } else { HIDDEN_SHARE / (widths.len() - 2) as f32 };
        let variance = share * error * size / (width as f32 * sensitivities[layer]);
        precisions.extend(vec![units[layer - 1].powi(2) / variance; width]);
    }
    let variances = tensor(variances.to_vec(), [variances.len(), 1], &device).clamp_min(SLACK * error * search.gain);
    let limited = (generator.samples.rectified && problem.operator.is_pointwise()).then(|| {
        let margin = variances.clone().sqrt() * CLEARLY;
        let near = |distance: Tensor<2>| (distance - margin.clone()).lower_elem(0.0).float();
        [near(problem.measured.clone()), near(-problem.measured.clone() + 1.0) * f32::from(bounded(generator))]
    });
    // Errors reach further than their correlation between neighbours shows; its root does better.
    let correlation =
        |axis: usize| generator.samples.error.as_ref().and_then(|error| error.correlations.get(axis).copied());
    let smoother = |(axis, &length): (usize, &usize)| smoother(length, correlation(axis)?.max(0.0).sqrt(), &device);
    let unknowns = precisions.len();
    let posterior = Posterior {
        problem: problem.clone(),
        prices: variances * tensor(precisions, [1, unknowns], &device),
        limited,
        units,
        smoothers: generator.samples.shape.iter().enumerate().map(smoother).collect(),
    };

    let start = latents.clone().pad([(0, 0), (0, unknowns - widths[0])], 0.0);
    Ok(allowed(generator, posterior.output(lbfgs::minimise(&posterior, start, search.typical_step, LIMITS, context)?)))
}

/// The matrix that turns white noise of this length into noise whose neighbours have this correlation.
/// A Gaussian filter of variance v gives exp(−1/4v).
fn smoother(length: usize, correlation: f32, device: &Device) -> Option<Tensor<2>> {
    let variance = -0.25 / correlation.clamp(1e-3, 0.99).ln();
    let weight = |from: usize, to: usize| (-(from.abs_diff(to).pow(2) as f32) / (2.0 * variance)).exp();
    (length <= LONGEST_SMOOTHED).then(|| {
        let lines: Vec<Array> =
            (0..length).map(|from| Array::from_fn(&[length], |to| weight(from, to[0])).unit()).collect();
        // Far tails would be subnormal numbers, which are slow.
        rows(Array::stack(&lines).mapv_into(|weight| if weight > 1e-4 { weight } else { 0.0 }), device)
    })
}

/// Whether the generator's data lies in 0..1.
fn bounded(generator: &Generator) -> bool {
    generator.samples.pixels && generator.samples.error.is_some()
}

/// The nearest values that the generator's data can take.
fn allowed(generator: &Generator, samples: Tensor<2>) -> Tensor<2> {
    if bounded(generator) { relu(samples.clone()) - relu(samples - 1.0) } else { generator.finish(samples) }
}

/// Samples near these that have the problem's measurements and, as far as that allows, keep to the values
/// that the generator's data can take.
pub fn meet_measurements(
    problem: &Problem,
    search: &Search,
    samples: Tensor<2>,
    context: &Context,
) -> Result<Tensor<2>> {
    let Problem { generator, operator, measured } = problem;
    if operator.is_pointwise() {
        return Ok(samples.clone() - operator.apply(samples) + measured.clone());
    }
    let lowest = if generator.samples.rectified { 0.0 } else { f32::MIN };
    let prior = &Bounds(lowest, if bounded(generator) { 1.0 } else { f32::MAX });
    let mut admm = Admm::new(samples, None);
    let steps = if generator.samples.rectified { FEASIBILITY_STEPS } else { 1 };
    // Many steps meet the measurements with a firmer coupling too, which conjugate gradients need in `f32`.
    let (backprojection, variance) =
        (operator.adjoint(measured.clone()), search.weak_coupling(measured) * steps as f32);
    admm.run(&solve::Problem { operator, backprojection, variance, prior, level: 1.0 }, steps, context)?;
    Ok(admm.fitted)
}
