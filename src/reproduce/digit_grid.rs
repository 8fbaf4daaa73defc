//! Heckel et al., Figure 3: digits at rising noise, and what Algorithm 1 makes of them.

use burn::tensor::Tensor;

use super::literal::{Found, Trial, digits, squared_distance};
use super::reproduction::{Effort, Reproduction, row};
use crate::compute::values;
use crate::context::Context;
use crate::error::Result;
use crate::frames::{Array, ArrayExt};
use crate::report::plot::{Figure, Panel, Tones, sheet};

const SHOWN: usize = 8;

pub fn run(effort: Effort, context: &Context) -> Result<Reproduction> {
    let (generator, clean) = digits("digits-20", SHOWN, context)?;
    let strip = |title: String, digits: Tensor<2>| {
        Panel::Picture(
            title,
            sheet(&Array::new(&[SHOWN, 28, 28], values(digits)), SHOWN, 1.0),
            Tones::Between(0.0, 0.14),
        )
    };
    let (mut panels, mut rows) = (Vec::new(), Vec::new());
    for (i, variance) in [0.0, 0.5, 1.0, 2.0, 4.0, 6.0].into_iter().enumerate() {
        let iterations = effort.pick(1000, 300);
        let trial = Trial { generator: &generator, matrix: None, clean: clean.clone(), variance, iterations };
        let Found { noisy, samples: restored, .. } = trial.run(&context.inner(i))?;
        let [before, after] = [&noisy, &restored].map(|digits| squared_distance(digits.clone(), clean.clone()));
        panels.extend([
            strip(format!("noisy, σ² = {variance}"), noisy),
            strip(format!("recovered, squared error {after:.2}"), restored),
        ]);
        rows.push(row![variance, before, after]);
    }
    let title = "Denoising with a learned prior (Heckel et al., Fig. 3)\nk = 20; digits of unit length, noise of covariance σ²/n".into();
    Ok(Reproduction {
        figure: Figure { title, panels, columns: 2, cell: [480, 92] },
        columns: &["variance", "noisy_mse", "image_mse"],
        rows,
    })
}
