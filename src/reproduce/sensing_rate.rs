//! Heckel et al., §6: the error of compressed sensing with a random generator, beside σ²k/m.

use super::literal::{algorithm_1, squared_distance};
use super::{Effort, Reproduction, row};
use crate::Context;
use crate::compute::{map_parts, rows};
use crate::denoise::Operator;
use crate::error::Result;
use crate::plot::{Chart, Figure, Panel, Style};
use crate::simulate::{gaussian, random_generator};

const SIZE: usize = 1500;
const VARIANCE: f32 = 0.25;

pub fn run(effort: Effort, context: &Context) -> Result<Reproduction> {
    let (trials, device) = (effort.trials(30, 10), &context.device);
    let counts: &[usize] = effort.pick(&[25, 50, 100, 200, 300, 400, 600], &[100, 400]);
    let (mut chart, mut table) =
        (Chart::new("", "measurements m", "squared error of the image").logarithmic(), Vec::new());
    for k in [10, 20] {
        let generator = random_generator(&[k, 500, SIZE], &mut context.random(k), device);
        let error = |&m: &usize| {
            let random = &mut context.inner(k).random(m);
            let operator = Operator::matrix(rows(gaussian(&[m, SIZE], random), device) / (m as f32).sqrt());
            let clean = generator.generate(rows(gaussian(&[trials, k], random), device));
            let measured = (operator.apply(clean.clone()), VARIANCE);
            let (latents, _) =
                algorithm_1((&generator, operator), measured, effort.pick(300, 150), &context.inner(k).inner(m));
            (m as f32, squared_distance(generator.generate(latents), clean))
        };
        let points = map_parts(device, counts, error);
        table.extend(points.iter().map(|(m, error)| row![k, m, error, VARIANCE * k as f32 / m]));
        chart = chart.with(&format!("k = {k}"), Style::Marked, points.clone()).with(
            "σ²k/m",
            Style::Dashed,
            points.iter().map(|&(m, _)| (m, VARIANCE * k as f32 / m)),
        );
    }
    let title = format!(
        "Compressed sensing (Heckel et al., §6)\nA random k-500-1500 generator, noise of covariance {VARIANCE}/m, {trials} trials a point"
    );
    Ok(Reproduction {
        figure: Figure { title, panels: vec![Panel::Chart(chart)], columns: 1, cell: [720, 460] },
        columns: &["k", "m", "image_mse", "rate"],
        rows: table,
    })
}
