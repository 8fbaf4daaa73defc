//! How a newly trained prior does: its test error, its loss curves and a sheet of examples.

use super::plot::{Chart, Figure, Panel, Style, Tones, sheet};
use crate::context::Context;
use crate::denoise::{self, Method};
use crate::error::Result;
use crate::frames::{Array, ArrayExt, Source, Stack, read_all, stats};
use crate::prior::Checkpoint;
use crate::simulate::with_noise;
use crate::train::{Curve, Trained};

fn restored(prior: &Checkpoint, input: &Array, method: Method, context: &Context) -> Result<Array> {
    let (settings, mut values) =
        (denoise::Settings { prior: Some(prior.clone()), method, ..Default::default() }, Vec::new());
    denoise::denoise(input, &mut values, &settings, &context.inner(0))?;
    Ok(Array::new(input.shape(), values))
}

/// The autoencoder's mean squared error on 8-bit `digits`, with white at 1.
///
/// # Errors
/// If they are not of its shape.
pub fn test_error(prior: &Checkpoint, digits: &dyn Source, context: &Context) -> Result<f64> {
    let digits = read_all(digits)? / 255.0;
    Ok(stats::mean_squared_error(&restored(prior, &digits, Method::Autoencoder, context)?.values(), &digits.values()))
}

/// The training and validation loss of each epoch.
pub fn loss_curves(trained: &Trained) -> Figure {
    let chart = |Curve { network, epochs }: &Curve| {
        let chart = Chart::new(network, "epoch", "loss").logarithmic();
        let chart = chart.with("training", Style::Marked, (1..).zip(epochs.iter().map(|epoch| epoch.training)));
        Panel::Chart(chart.with("validation", Style::Marked, (1..).zip(epochs.iter().map(|epoch| epoch.validation))))
    };
    Figure {
        title: "Loss".into(),
        panels: trained.curves.iter().map(chart).collect(),
        columns: trained.curves.len(),
        cell: [640, 420],
    }
}

/// Samples beside their reconstructions; for a refiner alone, a noisy picture beside its result.
///
/// # Errors
/// If the `source` is not of the kind that the prior was trained on.
pub fn sheet_of_examples(prior: &Checkpoint, source: &dyn Source, context: &Context) -> Result<Figure> {
    let Some(generator) = &prior.generator else {
        let clean = Stack::planes(source, 2)?.survey(1, 380)?.part(0);
        let noisy = with_noise(clean.clone(), 0.4 * stats::deviation(&clean.values()), &mut context.random(0));
        let (tones, result) = (Tones::of(&clean), restored(prior, &noisy, Method::Auto, context)?);
        let panels = [("clean", clean), ("noisy", noisy), ("denoised", result)]
            .map(|(name, picture)| Panel::Picture(name.into(), picture, tones));
        return Ok(Figure { title: "A training picture".into(), panels: panels.into(), columns: 3, cell: [400, 420] });
    };
    let (shape, count) = (&generator.samples.shape, source.layout().shape[0].min(12));
    let samples = Array::new(&[&[count], &shape[..]].concat(), source.read(0..count * generator.size())?);
    let made = restored(prior, &samples, Method::Autoencoder, context)?;
    let title = "Samples and their reconstructions".into();
    if shape.len() == 1 {
        let chart = |i: usize| {
            Chart::new("", "position", "value").with_values("sample", 0, &samples.part(i).values()).with_values(
                "reconstruction",
                0,
                &made.part(i).values(),
            )
        };
        return Ok(Figure {
            title,
            panels: (0..6).map(|i| Panel::Chart(chart(i))).collect(),
            columns: 2,
            cell: [540, 280],
        });
    }
    let (low, high) = stats::extremes(&samples.values());
    let strip = |(name, array): (&str, Array)| {
        let grey = array
            .reshaped(&[count, shape[0], shape[1], generator.size() / (shape[0] * shape[1])])
            .moved(3, 0)
            .mean_part();
        Panel::Picture(name.into(), sheet(&grey, count, high), Tones::Between(low, high))
    };
    Ok(Figure {
        title,
        panels: [("samples", samples), ("reconstructions", made)].map(strip).into(),
        columns: 1,
        cell: [1064, 124],
    })
}

/// How training went, for programs. `test` is the [`test_error`], if there were digits to measure it on.
pub fn training_record(trained: &Trained, test: Option<f64>) -> serde_json::Value {
    let curves: serde_json::Map<_, _> =
        trained.curves.iter().map(|curve| (curve.network.into(), serde_json::json!(curve.epochs))).collect();
    serde_json::json!({ "curves": curves, "noise": trained.noise, "test_mse": test, "resumed_epochs": trained.resumed })
}
