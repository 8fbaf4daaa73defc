//! Heckel et al., Figure 4, left and middle: the error with a random generator, beside σ²k/n.

use super::literal::{Trial, squared_distance};
use super::reproduction::{Effort, Reproduction, row};
use crate::compute::{map_parts, rows};
use crate::context::Context;
use crate::error::Result;
use crate::prior::Generator;
use crate::report::plot::{Chart, Figure, Panel, Style};
use crate::simulate::gaussian;

const SIZE: usize = 1500;

pub fn run(effort: Effort, context: &Context) -> Result<Reproduction> {
    let trials = effort.trials(40, 12);
    let latents: &[usize] = effort.pick(&[5, 10, 20, 30, 40, 50, 75, 100], &[10, 30, 50]);
    let variances: &[f32] = effort.pick(&[0.0, 0.1, 0.2, 0.4, 0.6, 0.8, 1.0], &[0.0, 0.5, 1.0]);
    let errors = |&(k, variance): &(usize, f32)| {
        let random = &mut context.inner(k).random(variance.to_bits() as usize);
        let generator = Generator::random(&[k, 500, SIZE], random, &context.device);
        let truth = rows(gaussian(&[trials, k], random), &context.device);
        let clean = generator.generate(truth.clone());
        let trial = Trial {
            generator: &generator,
            matrix: None,
            clean: clean.clone(),
            variance,
            iterations: effort.pick(200, 100),
        };
        let found = trial.run(&context.inner(k).inner(variance.to_bits() as usize))?;
        Ok([
            squared_distance(found.latents, truth),
            squared_distance(found.samples, clean),
            variance * k as f32 / SIZE as f32,
        ])
    };

    let (mut panels, mut table) = (Vec::new(), Vec::new());
    let by_latent: Vec<_> = latents.iter().map(|&k| (k, 0.25)).collect();
    let by_noise: Vec<_> = variances.iter().map(|&variance| (50, variance)).collect();
    for (title, axis, cases) in [("σ² = 0.25", "k", by_latent), ("k = 50", "σ²", by_noise)] {
        let found = map_parts(&context.device, &cases, errors).into_iter().collect::<Result<Vec<_>>>()?;
        table.extend(cases.iter().zip(&found).map(|((k, variance), errors)| row![k, variance, errors[0], errors[1]]));
        let series = |i: usize| {
            cases
                .iter()
                .zip(&found)
                .map(move |(&(k, variance), errors)| (if axis == "k" { k as f32 } else { variance }, errors[i]))
        };
        let chart = Chart::new(title, axis, "squared error").with("of the latent", Style::Marked, series(0));
        panels.push(Panel::Chart(chart.with("of the image", Style::Marked, series(1)).with(
            "σ²k/n",
            Style::Dashed,
            series(2),
        )));
    }
    let title = format!(
        "Denoising with a random k-500-1500 generator (Heckel et al., Fig. 4, left and middle)\n{trials} trials a point"
    );
    Ok(Reproduction {
        figure: Figure { title, panels, columns: 2, cell: [560, 420] },
        columns: &["k", "variance", "latent_mse", "image_mse"],
        rows: table,
    })
}
