//! Shi & Chi, Figure 2: the error of eq. 24 along the descent, for the problem of Figure 1(c).

use burn::tensor::Tensor;

use super::reproduction::{Effort, Reproduction, row};
use super::sphere_landscape;
use crate::compute::vector;
use crate::context::Context;
use crate::deconvolve::Mgd;
use crate::error::Result;
use crate::frames::{Array, ArrayExt, Stack, stats};
use crate::papers::shi_chi::{inverse_filter, precondition, random_start};
use crate::report::plot::{Chart, Figure, Panel};
use crate::simulate::aligned;

pub fn run(effort: Effort, context: &Context) -> Result<Reproduction> {
    let problem = sphere_landscape::problem(context);
    let (stack, mgd) = (Stack::new(&problem.frames)?, Mgd::default());
    let data = precondition(&stack, mgd.theta(), false, context)?;
    let fourier = &data.whitener.fourier;
    let filter = fourier.spectrum(vector(problem.common.values().into(), &context.device));
    let truth = Array::stack(&[fourier.array(&filter.inverse(filter.re.zeros_like())).unit()]);
    let error = |h: &Tensor<1>| {
        let estimate = Array::stack(&[fourier.array(&inverse_filter(&data, h.clone()))]);
        (3.0 * stats::mean_squared_error(&aligned(&estimate, &truth).unit().values(), &truth.values())).sqrt() as f32
    };

    let (mut chart, mut rows) =
        (Chart::new("", "iteration", "distance from the true inverse filter").logarithmic(), Vec::new());
    for trial in 1..=effort.trials(5, 5) {
        let start = random_start(&data, &mut context.random(trial));
        let mut errors = vec![error(&start)];
        mgd.log_cosh(3).0.descend(&data, start, |h| errors.push(error(h)), context)?;
        rows.extend(errors.iter().enumerate().map(|(iteration, error)| row![trial, iteration, error]));
        chart = chart.with_values(&if trial <= 6 { format!("start {trial}") } else { String::new() }, 0, &errors);
    }
    let title =
        "Convergence on the sphere (Shi & Chi, Fig. 2)\nn = 3, p = 30, θ = 0.3, preconditioned, from random starts"
            .into();
    Ok(Reproduction {
        figure: Figure { title, panels: vec![Panel::Chart(chart)], columns: 1, cell: [720, 460] },
        columns: &["start", "iteration", "error"],
        rows,
    })
}
