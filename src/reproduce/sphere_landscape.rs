//! Shi & Chi, Figure 1: the loss over the sphere at n = 3.

use super::reproduction::{Effort, Reproduction, row};
use crate::compute::{Fourier, Spectra, Spectrum, rows, scalar, vector};
use crate::context::Context;
use crate::deconvolve::Mgd;
use crate::error::Result;
use crate::frames::{Array, ArrayExt, Stack};
use crate::papers::shi_chi::{loss, precondition};
use crate::report::plot::{Chart, Figure, Map, Panel, Style};
use crate::simulate::{Recording, periodic};

const FRAMES: usize = 30;

/// The problem of Figures 1(c) and 2. The paper does not give its filter; this one has κ = 4.
pub fn problem(context: &Context) -> Recording {
    periodic(Array::new(&[1, 3], vec![1.0, 0.7, 0.4]), FRAMES, 0.3, &mut context.random(0))
}

pub fn run(effort: Effort, context: &Context) -> Result<Reproduction> {
    let Recording { frames, common, sparse } = problem(context);
    let (stack, fourier) = (Stack::new(&frames)?, Fourier::new(&[3], &context.device));
    let whitened = precondition(&stack, 0.3, false, context)?;
    let filter = fourier.spectrum(vector(common.into_values(), &context.device));
    let spectra = |frames: &Array| fourier.spectra(rows(frames.clone(), &context.device));
    let cases: [(&str, Spectra, Spectrum); 3] = [
        ("orthogonal filter", spectra(&sparse), Spectrum::real(filter.re.ones_like())),
        ("general filter", spectra(&frames), filter.clone()),
        (
            "general filter with preconditioning",
            whitened.chunk(0)?.spectra,
            filter.scaled(whitened.whitener.gains.clone()),
        ),
    ];

    let cells = effort.pick(60, 14);
    let degrees = |count: usize| {
        (0..count).map(|i| (i as f64 + 0.5 - count as f64 / 2.0) * 180.0 / cells as f64).collect::<Vec<_>>()
    };
    let (ticks, mut table, mut panels) = ([degrees(2 * cells), degrees(cells)], Vec::new(), Vec::new());
    for (name, frames, filter) in cases {
        let values = Array::from_fn(&[cells, 2 * cells], |at| {
            let (longitude, latitude) = (ticks[0][at[1]], ticks[1][at[0]]);
            // The third axis is not made the pole, where the map would smear a minimum over its edge.
            let h = turned(
                &[
                    latitude.to_radians().cos() * longitude.to_radians().cos(),
                    latitude.to_radians().cos() * longitude.to_radians().sin(),
                    latitude.to_radians().sin(),
                ],
                false,
            );
            let value = scalar(loss(
                &fourier,
                &frames,
                Mgd::default().log_cosh(3).0.penalty,
                vector(h.map(|x| x as f32).into(), &context.device),
            )) / FRAMES as f32;
            table.push(row![name, longitude, latitude, value]);
            value
        });
        let inverse = fourier.array(&filter.inverse(filter.re.zeros_like())).unit();
        let answers = (0..6).map(|i| {
            let answer = inverse.window(&[i / 2], &[3]) * if i % 2 == 0 { 1.0 } else { -1.0 };
            let [x, y, z] = turned(&[0, 1, 2].map(|axis| f64::from(answer[[axis]])), true);
            (y.atan2(x).to_degrees(), z.asin().to_degrees())
        });
        let chart =
            Chart::new(name, "longitude (°)", "latitude (°)").warm().with("true inverse filters", Style::Dots, answers);
        panels.push(Panel::Map(Map { chart, values, ticks: ticks.clone(), meaning: "loss".into(), range: None }));
    }
    let title = "The loss over the sphere (Shi & Chi, Fig. 1)\nn = 3, p = 30, θ = 0.3".into();
    Ok(Reproduction {
        figure: Figure { title, panels, columns: 1, cell: [820, 380] },
        columns: &["case", "longitude", "latitude", "loss"],
        rows: table,
    })
}

/// From the map's axes, whose pole is (1, 1, 1), to those of h; or `back`.
fn turned(point: &[f64; 3], back: bool) -> [f64; 3] {
    let (a, b, c) = (0.5f64.sqrt(), (1.0f64 / 6.0).sqrt(), (1.0f64 / 3.0).sqrt());
    let axes = [[a, -a, 0.0], [b, b, -2.0 * b], [c, c, c]];
    [0, 1, 2].map(|i| (0..3).map(|j| point[j] * if back { axes[i][j] } else { axes[j][i] }).sum())
}
