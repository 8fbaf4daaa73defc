//! Going beyond the generator's range.
//!
//! Algorithm 1 returns a point of G's range, so its error never falls below G's own. Here every
//! layer's output may stray a little from what the latent gives it, at a price. What hidden layers
//! add looks like the training data; and since the ReLU comes after the last layer's share, a
//! background that G holds firmly at zero stays there.

use burn::tensor::activation::relu;
use burn::tensor::{Device, Int, Tensor};

use super::{Operator, Problem};
use crate::compute::{rows, scalar, tensor};
use crate::frames::Array;
use crate::optim::lbfgs::{self, Limits, Rows};
use crate::prior::Generator;

/// The shares of the generator's error that the hidden layers and the last are each allowed. On
/// digits, a third or three times as much cost under half a decibel.
const SHARES: [f32; 2] = [1.0, 1.5];

/// Exact measurements are met in the end by [`agree`]. Taking them until then to have this share of
/// the generator's error as noise gets there much sooner.
const SLACK: f32 = 0.02;

/// A measurement is clearly within a limit if it is this many noise levels from it.
const CLEARLY: f32 = 4.5;

const LIMITS: Limits = Limits { iterations: 200, tolerance: 1e-4 };

/// Rounds of [`agree`]. Three times as many gained nothing on digits.
const AGREEMENT_ROUNDS: usize = 200;

/// The negative log posterior, times σ², of a latent followed by each layer's departure.
#[derive(Clone)]
struct Loosened<'a> {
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

impl Loosened<'_> {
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
            let lines = departures.reshape([count * size / length, length]);
            let lines = smoother.iter().fold(lines, |lines, smoother| lines.matmul(smoother.clone()));
            lines.reshape([count, size / length, length]).swap_dims(1, 2).reshape([count, size])
        })
    }
}

impl Rows for Loosened<'_> {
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

/// The likeliest samples `[count, n]` near G(latents), given each sample's noise variance and the
/// mean squared `error` of the generator.
pub fn loosen(problem: &Problem, latents: Tensor<2>, variances: &[f32], error: f32) -> Tensor<2> {
    let (generator, device) = (problem.generator, latents.device());
    let (widths, size) = (generator.decoder.widths(), generator.size() as f32);
    let effects = effects(generator);
    let units: Vec<f32> = effects[1..].iter().map(|effect| (effects[0] / effect).sqrt() / 2.0).collect();

    // Each layer is given the variance with which it alone would make up its share of the error.
    let mut precisions = vec![f32::from(generator.samples.error.is_some()); widths[0]];
    for (layer, &width) in widths.iter().enumerate().skip(1) {
        let share = if layer + 1 == widths.len() { SHARES[1] } else { SHARES[0] / (widths.len() - 2) as f32 };
        let variance = share * error * size / (width as f32 * effects[layer]);
        precisions.extend(vec![units[layer - 1].powi(2) / variance; width]);
    }
    let slack = SLACK * error * problem.operator.gain();
    let variances =
        tensor(variances.iter().map(|variance| variance.max(slack)).collect(), [variances.len(), 1], &device);
    let limited = (generator.samples.rectified && !matches!(problem.operator, Operator::Matrix { .. })).then(|| {
        let margin = variances.clone().sqrt() * CLEARLY;
        let near = |distance: Tensor<2>| (distance - margin.clone()).lower_elem(0.0).float();
        [near(problem.measured.clone()), near(-problem.measured.clone() + 1.0) * f32::from(bounded(generator))]
    });
    // Errors reach further than their correlation between neighbours shows; its root does better.
    let correlation =
        |axis: usize| generator.samples.error.as_ref().and_then(|error| error.correlations.get(axis).copied());
    let smoothers = generator
        .samples
        .shape
        .iter()
        .enumerate()
        .map(|(axis, &length)| smoother(length, correlation(axis)?.max(0.0).sqrt(), &device))
        .collect();
    let unknowns = precisions.len();
    let loosened = Loosened {
        problem: problem.clone(),
        prices: variances * tensor(precisions, [1, unknowns], &device),
        limited,
        units,
        smoothers,
    };

    let (step, start) = (problem.typical_step, latents.pad([(0, 0), (0, unknowns - widths[0])], 0.0));
    allowed(generator, loosened.output(lbfgs::minimise(&loosened, start, step, LIMITS)))
}

/// The matrix that turns white noise of this length into noise whose neighbours have this correlation.
fn smoother(length: usize, correlation: f32, device: &Device) -> Option<Tensor<2>> {
    let width = -0.25 / correlation.clamp(1e-3, 0.99).ln();
    let weight = |from: usize, to: usize| (-(from.abs_diff(to).pow(2) as f32) / (2.0 * width)).exp();
    (length <= 1024).then(|| {
        let lines: Vec<Array> =
            (0..length).map(|from| Array::from_fn(&[length], |to| weight(from, to[0])).unit()).collect();
        // Far tails would be subnormal numbers, which are slow.
        rows(Array::stack(&lines).map(|weight| if weight > 1e-4 { weight } else { 0.0 }), device)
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

/// The squared change of the sample per squared change of the latent, and of each layer's output.
fn effects(generator: &Generator) -> Vec<f32> {
    let mut random = crate::Context::default().random(0);
    let mut draw = |width: usize| rows(crate::simulate::gaussian(&[16, width], &mut random), &generator.device());
    let widths = generator.decoder.widths();
    let latents = generator.typical(draw(widths[0]));
    let effect = |(place, &width): (usize, &usize)| {
        let nudge = draw(width) * 0.01;
        let nudged = |at: usize, values: Tensor<2>| if at == place { values + nudge.clone() } else { values };
        let output =
            generator.decoder.forward_with(nudged(0, latents.clone()), |layer, output| nudged(layer + 1, output));
        let moved = generator.finish(output) - generator.generate(latents.clone());
        scalar(moved.square().sum() / nudge.square().sum()).max(1e-12)
    };
    widths.iter().enumerate().map(effect).collect()
}

/// Samples near these that have exactly the problem's measurements and, as far as that allows, keep
/// to the values that the generator's data can take: alternating projections, with momentum.
pub fn agree(problem: &Problem, samples: Tensor<2>) -> Tensor<2> {
    let Problem { generator, operator, measured, .. } = problem;
    let fit = |samples: Tensor<2>| samples.clone() + operator.invert(measured.clone() - operator.apply(samples));
    let mut current = fit(allowed(generator, samples));
    if generator.samples.rectified && matches!(operator, Operator::Matrix { .. }) {
        let mut ahead = current.clone();
        for round in 0..AGREEMENT_ROUNDS {
            let next = fit(allowed(generator, ahead));
            ahead = next.clone() + (next.clone() - current) * (round as f32 / (round + 3) as f32);
            current = next;
        }
    }
    current
}
