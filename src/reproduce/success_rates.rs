//! Shi & Chi, Figure 3: how often log-cosh and ℓ4 recover a random filter.

use super::reproduction::{Effort, Reproduction, row};
use crate::compute::map_parts;
use crate::context::Context;
use crate::deconvolve::{Method, Settings, deconvolve};
use crate::error::{Error, Result};
use crate::frames::{Array, ArrayExt, Stack};
use crate::report::plot::{Chart, Figure, Map, Panel};
use crate::simulate::{inverse_filter_score, periodic, random_filter};

/// n, θ and κ: each one's name, its values in turn, and its value while another varies.
const VARIED: [(&str, [f64; 6], f64); 3] = [
    ("n", [8.0, 16.0, 32.0, 64.0, 128.0, 256.0], 64.0),
    ("θ", [0.1, 0.2, 0.3, 0.4, 0.5, 0.6], 0.3),
    ("κ", [1.0, 2.0, 4.0, 8.0, 32.0, 128.0], 8.0),
];

const COUNTS: [f64; 6] = [8.0, 16.0, 32.0, 64.0, 128.0, 256.0];

pub fn run(effort: Effort, context: &Context) -> Result<Reproduction> {
    let (trials, every) = (effort.trials(10, 2), effort.pick(1, 2));
    let counts: Vec<f64> = COUNTS.into_iter().step_by(every).collect();
    let (mut panels, mut rows) = (Vec::new(), Vec::new());
    context.progress.begin("success rates", 6 * counts.len().pow(2));
    for (method, key, name) in [(Method::Mgd, "mgd", "log-cosh"), (Method::L4, "l4", "ℓ4")] {
        for (varied, (symbol, levels, _)) in VARIED.into_iter().enumerate() {
            let levels: Vec<f64> = levels.into_iter().step_by(every).collect();
            let mut rates = Vec::new();
            for (&level, &count) in levels.iter().flat_map(|level| counts.iter().map(move |count| (level, count))) {
                let [n, theta, kappa] = [0, 1, 2].map(|i| if i == varied { level } else { VARIED[i].2 });
                // Both methods get the same problems.
                let cell = context.inner(varied * 100 + rates.len());
                let trial = |&trial: &usize| {
                    recovers(method, (n as usize, count as usize, theta as f32, kappa as f32), &cell.inner(trial))
                };
                let outcomes = map_parts(&context.device, &(0..trials).collect::<Vec<_>>(), trial)
                    .into_iter()
                    .collect::<Result<Vec<_>>>()?;
                rates.push(outcomes.iter().filter(|&&recovered| recovered).count() as f32 / trials as f32);
                rows.push(row![key, n, count, theta, kappa, rates[rates.len() - 1]]);
                context.advance(1)?;
            }
            let (chart, values) = (
                Chart::new(&format!("{name}: ({symbol}, p)"), "frames p", symbol),
                Array::new(&[levels.len(), counts.len()], rates),
            );
            panels.push(Panel::Map(Map {
                chart,
                values,
                ticks: [counts.clone(), levels],
                meaning: "success rate".into(),
                range: Some((0.0, 1.0)),
            }));
        }
    }
    let title =
        format!("Success rates (Shi & Chi, Fig. 3)\n{trials} trials a cell; n = 64, θ = 0.3 and κ = 8 unless varied");
    Ok(Reproduction {
        figure: Figure { title, panels, columns: 3, cell: [460, 370] },
        columns: &["method", "n", "p", "theta", "kappa", "success_rate"],
        rows,
    })
}

fn recovers(method: Method, (n, count, theta, kappa): (usize, usize, f32, f32), context: &Context) -> Result<bool> {
    let random = &mut context.inner(0).random(0);
    let truth = random_filter(&[n], kappa, random);
    let recording = periodic(Array::stack(std::slice::from_ref(&truth)), count, theta, random);
    let mut settings = Settings { method, ..Settings::default() };
    settings.mgd.theta = Some(theta);
    let stack = Stack::new(&recording.frames)?;
    // A few sparse frames can all be empty, and then there is nothing to recover from.
    match deconvolve(&stack, &settings, context) {
        Err(Error::Data(_)) => Ok(false),
        found => Ok(inverse_filter_score(&found?.common.part(0), &truth) > 0.99),
    }
}
