//! Heckel et al., Figure 4, right: the error with the two learned generators, against the noise.

use super::literal::{algorithm_1, digits, squared_distance};
use super::{Effort, Reproduction, row};
use crate::Context;
use crate::compute::map_parts;
use crate::denoise::Operator;
use crate::error::Result;
use crate::frames::stats;
use crate::plot::{Chart, Figure, Panel, Style};

pub fn run(effort: Effort, context: &Context) -> Result<Reproduction> {
    let trials = effort.trials(200, 40);
    let variances: Vec<usize> = (0..=6).step_by(effort.pick(1, 3)).collect();
    let (mut chart, mut rows) = (Chart::new("", "σ²", "squared error of the image"), Vec::new());
    for k in [10, 20] {
        let (generator, clean) = digits(&format!("digits-{k}"), trials, context)?;
        let error = |&variance: &usize| {
            let (noisy, iterations) = ((clean.clone(), variance as f32), effort.pick(500, 400));
            let (latents, _) =
                algorithm_1((&generator, Operator::Identity), noisy, iterations, &context.inner(variance));
            (variance as f64, f64::from(squared_distance(generator.generate(latents), clean.clone())), 1.0)
        };
        let points = map_parts(&context.device, &variances, error);
        rows.extend(points.iter().map(|(variance, error, _)| row![k, variance, *error as f32]));
        let (intercept, slope) = stats::fit_line(&points);
        chart = chart.with(&format!("k = {k}"), Style::Dots, points.iter().map(|point| (point.0, point.1)));
        chart = chart.with(
            &format!("fit, slope {slope:.4}"),
            Style::Dashed,
            [0.0, 6.0].map(|variance| (variance, intercept + slope * variance)),
        );
    }
    let title = format!(
        "Denoising digits (Heckel et al., Fig. 4, right)\n{trials} test digits of unit length, noise of covariance σ²/n"
    );
    Ok(Reproduction {
        figure: Figure { title, panels: vec![Panel::Chart(chart)], columns: 1, cell: [720, 460] },
        columns: &["k", "variance", "image_mse"],
        rows,
    })
}
