//! Heckel et al., Proposition 1: how much of pure noise passes through an hourglass network.

use burn::tensor::activation::relu;

use super::reproduction::{Effort, Reproduction, row};
use crate::compute::{rows, values};
use crate::context::Context;
use crate::error::Result;
use crate::frames::stats;
use crate::prior::Generator;
use crate::report::plot::{Chart, Figure, Panel, Style};
use crate::simulate::gaussian;

const HIDDEN: usize = 500;

pub fn run(effort: Effort, context: &Context) -> Result<Reproduction> {
    // The proposition asks for n ≥ 32 k log(2 n₁ n), so n has to be large.
    let (size, trials, device) = (effort.pick(10_000, 2000), effort.trials(200, 50), &context.device);
    let logarithm = ((2 * HIDDEN * size) as f32).ln();
    let shares = |k: usize| {
        let random = &mut context.random(k);
        let generator = Generator::random(&[k, HIDDEN, size], random, device);
        let encoder = rows(gaussian(&[size, k], random), device) / (size as f32).sqrt();
        let noise = rows(gaussian(&[trials, size], random), device);
        let passed = generator.generate(relu(noise.clone().matmul(encoder)));
        let shares = values(passed.square().sum_dim(1) / noise.square().sum_dim(1));
        (k, [stats::mean(&shares), stats::extremes(&shares).1, 5.0 * k as f32 / size as f32 * logarithm])
    };
    let found = [1, 2, 4, 8, 12, 16, 24, 32].map(shares);
    let series = |i: usize| found.iter().map(move |(k, shares)| (*k as f32, shares[i]));
    let chart = Chart::new("", "k", "‖H(η)‖² / ‖η‖²").logarithmic().with("mean", Style::Marked, series(0)).with(
        "largest",
        Style::Marked,
        series(1),
    );
    let chart = chart.with("the bound, 5 (k/n) log(2 n₁ n)", Style::Line, series(2));
    let largest = (size as f32 / 32.0 / logarithm) as usize;
    let title = format!(
        "Noise through an hourglass (Heckel et al., Proposition 1)\nA random {size}-k-{HIDDEN}-{size} network, {trials} trials; the bound is claimed for k ≤ {largest}"
    );
    let rows = found.iter().map(|(k, [mean, largest, bound])| row![k, size, mean, largest, bound]).collect();
    Ok(Reproduction {
        figure: Figure { title, panels: vec![Panel::Chart(chart)], columns: 1, cell: [760, 460] },
        columns: &["k", "n", "mean_share", "largest_share", "bound"],
        rows,
    })
}
