//! Heckel et al., Figure 1: the loss of a random generator with two latents, and what the flip does.

use super::reproduction::{Effort, Reproduction, row};
use crate::compute::{rows, tensor, values};
use crate::context::Context;
use crate::error::Result;
use crate::frames::{Array, ArrayExt};
use crate::operator::Masked;
use crate::papers::heckel::Problem;
use crate::prior::Generator;
use crate::report::plot::{Chart, Figure, Map, Panel, Style};

const START: [f32; 2] = [-1.7, 0.4];
const STEP: f32 = 0.2;
const ITERATIONS: usize = 40;

pub fn run(effort: Effort, context: &Context) -> Result<Reproduction> {
    let generator = Generator::random(&[2, 300, 784], &mut context.random(0), &context.device);
    let latent = |point: [f32; 2]| tensor(point.into(), [1, 2], &context.device);
    let problem = Problem {
        generator: &generator,
        operator: Masked::samples(None),
        measured: generator.generate(latent([1.0, 0.0])),
    };
    let distances = |points: &Array| values((problem.loss(rows(points.clone(), &context.device)) * 2.0).sqrt());

    let cells = effort.pick(101, 21);
    let ticks: Vec<f64> = (0..cells).map(|i| 4.0 * i as f64 / (cells - 1) as f64 - 2.0).collect();
    let points =
        Array::from_fn(&[cells * cells, 2], |at| ticks[if at[1] == 0 { at[0] % cells } else { at[0] / cells }] as f32);
    let surface = Array::new(&[cells, cells], distances(&points));
    let rows_of = |name: &str, points: &Array, losses: &[f32]| {
        points.parts().zip(losses).map(|(at, loss)| row![name, at[[0]], at[[1]], loss]).collect::<Vec<_>>()
    };
    let mut table = rows_of("surface", &points, &surface.values());

    let mut map = Chart::new("‖G(x) − G(x*)‖ with x* = (1, 0)", "x₁", "x₂").warm();
    let mut curves = Chart::new("along the descent", "iteration", "‖G(x) − G(x*)‖").logarithmic().warm();
    for (name, flip) in [("without the flip", false), ("with the flip", true)] {
        let path = std::iter::successors(Some(latent(START)), |x| Some(problem.iterate(x.clone(), STEP, flip)));
        let path = Array::new(&[ITERATIONS + 1, 2], path.take(ITERATIONS + 1).flat_map(values).collect());
        table.extend(rows_of(name, &path, &distances(&path)));
        map = map.with(name, Style::Marked, path.outer_iter().map(|at| (at[[0]], at[[1]])));
        curves = curves.with_values(name, 0, &distances(&path));
    }
    let map =
        Map { chart: map, values: surface, ticks: [ticks.clone(), ticks], meaning: "distance".into(), range: None };
    let title = format!(
        "The loss of a random 2-300-784 generator (Heckel et al., Fig. 1)\nAlgorithm 1 from {START:?}, with steps of {STEP}"
    );
    let figure = Figure { title, panels: vec![Panel::Map(map), Panel::Chart(curves)], columns: 2, cell: [620, 530] };
    Ok(Reproduction { figure, columns: &["series", "x1", "x2", "distance"], rows: table })
}
