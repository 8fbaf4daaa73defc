//! Heckel et al., §6: the error of compressed sensing with a random generator, beside σ²k/m.

use super::literal::{Trial, squared_distance};
use super::reproduction::{Effort, Reproduction, row};
use crate::compute::{map_parts, rows};
use crate::context::Context;
use crate::error::Result;
use crate::operator::Matrix;
use crate::prior::Generator;
use crate::report::plot::{Chart, Figure, Panel, Style};
use crate::simulate::gaussian;

const SIZE: usize = 1500;
const VARIANCE: f32 = 0.25;

pub fn run(effort: Effort, context: &Context) -> Result<Reproduction> {
    let (trials, device) = (effort.trials(30, 10), &context.device);
    let counts: &[usize] = effort.pick(&[25, 50, 100, 200, 300, 400, 600], &[100, 400]);
    let (mut chart, mut table) =
        (Chart::new("", "measurements m", "squared error of the image").logarithmic(), Vec::new());
    for k in [10, 20] {
        let generator = Generator::random(&[k, 500, SIZE], &mut context.random(k), device);
        let error = |&m: &usize| {
            let random = &mut context.inner(k).random(m);
            let matrix = Some(Matrix::new(rows(gaussian(&[m, SIZE], random), device) / (m as f32).sqrt()));
            let clean = generator.generate(rows(gaussian(&[trials, k], random), device));
            let trial = Trial {
                generator: &generator,
                matrix,
                clean: clean.clone(),
                variance: VARIANCE,
                iterations: effort.pick(300, 150),
            };
            Ok((m as f32, squared_distance(trial.run(&context.inner(k).inner(m))?.samples, clean)))
        };
        let points = map_parts(device, counts, error).into_iter().collect::<Result<Vec<_>>>()?;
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
