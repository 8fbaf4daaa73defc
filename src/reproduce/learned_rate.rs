//! Heckel et al., Figure 4, right: the error with the two learned generators, against the noise.

use super::literal::{Trial, digits, squared_distance};
use super::reproduction::{Effort, Reproduction, row};
use crate::compute::map_parts;
use crate::context::Context;
use crate::error::Result;
use crate::frames::stats::{self, Point};
use crate::report::plot::{Chart, Figure, Panel, Style};

pub fn run(effort: Effort, context: &Context) -> Result<Reproduction> {
    let trials = effort.trials(200, 40);
    let variances: Vec<usize> = (0..=6).step_by(effort.pick(1, 3)).collect();
    let (mut chart, mut rows) = (Chart::new("", "σ²", "squared error of the image"), Vec::new());
    for k in [10, 20] {
        let (generator, clean) = digits(&format!("digits-{k}"), trials, context)?;
        let error = |&variance: &usize| {
            let iterations = effort.pick(500, 400);
            let trial = Trial {
                generator: &generator,
                matrix: None,
                clean: clean.clone(),
                variance: variance as f32,
                iterations,
            };
            let error = squared_distance(trial.run(&context.inner(variance))?.samples, clean.clone());
            Ok(Point { x: variance as f64, y: error.into(), weight: 1.0 })
        };
        let points = map_parts(&context.device, &variances, error).into_iter().collect::<Result<Vec<_>>>()?;
        rows.extend(points.iter().map(|point| row![k, point.x, point.y as f32]));
        let (intercept, slope) = stats::fit_line(&points);
        chart = chart.with(&format!("k = {k}"), Style::Dots, points.iter().map(|point| (point.x, point.y)));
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
