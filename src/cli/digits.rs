//! The built-in example of `unsmear denoise`: MNIST test digits, made noisy and restored.

use std::path::Path;

use serde_json::json;
use unsmear::denoise::{Method, Settings, denoise};
use unsmear::frames::{Array, Source};
use unsmear::io::{Format, mnist};
use unsmear::plot::{Figure, Panel, Tones, sheet};
use unsmear::prior::Prior;
use unsmear::simulate::{psnr, with_noise};
use unsmear::{Context, Result};

use super::outputs::Outputs;
use super::terminal::Summary;

const COUNT: usize = 256;
const SHOWN: usize = 12;

pub fn run(settings: Settings, path: &Path, mut outputs: Outputs, context: &Context) -> Result<Summary> {
    outputs.reserve(path)?;
    let prior = settings.prior.map_or_else(|| Prior::built_in("digits", &context.device), Ok)?;
    let (sigma, clean) = (settings.sigma.unwrap_or(0.4), mnist::test_digits(COUNT));
    let noisy = with_noise(clean.clone(), sigma, &mut context.random(0));
    let mut rows = vec![("noisy", "noisy", noisy.clone())];
    let mut chosen = noisy.clone();
    let generator = prior.generator.as_ref();
    for (method, key, name, possible) in [
        (
            Method::Autoencoder,
            "autoencoder",
            "autoencoder",
            generator.is_some_and(|generator| generator.encoder.is_some()),
        ),
        (Method::Descent, "descent", "descent (Algorithm 1)", generator.is_some()),
        (Method::Auto, "auto", "auto (the default)", true),
    ] {
        if possible || method == settings.method {
            let mut restored = Vec::new();
            let settings = Settings { prior: Some(prior.clone()), method, sigma: None, ..settings };
            denoise(&noisy, &mut restored, &settings, context)
                .map_err(|error| error.about(Path::new("the built-in digits")))?;
            rows.push((key, name, Array::new(&clean.shape, restored)));
        }
        if method == settings.method {
            chosen = rows[rows.len() - 1].2.clone();
        }
    }

    let score = |digits: &Array| psnr(&digits.clone().map(|value| value.clamp(0.0, 1.0)).values, &clean.values, 1.0);
    let title = format!("{COUNT} MNIST test digits with noise of σ = {sigma}, prior {}", prior.name);
    if matches!(Format::of(path)?, Format::Png | Format::Jpeg) {
        let strip = |title, digits: &Array| {
            Panel::Picture(
                title,
                sheet(&digits.window(&[0; 3], &[SHOWN, 28, 28]), SHOWN, 1.0),
                Tones::Between(0.0, 1.0),
            )
        };
        let restored = rows.iter().map(|(_, name, digits)| strip(format!("{name}: {:.1} dB", score(digits)), digits));
        let panels = std::iter::once(strip("clean".into(), &clean)).chain(restored).collect();
        outputs.figure(path, &Figure { title: title.clone(), panels, columns: 1, cell: [87 * SHOWN + 20, 124] })?;
    } else {
        outputs.array(path, &chosen.layout(), &chosen.values)?;
    }
    let lines = std::iter::once(title)
        .chain(rows.iter().map(|(_, name, digits)| format!("  {name:22} {:6.2} dB", score(digits))))
        .collect();
    let scores: serde_json::Map<_, _> =
        rows.iter().map(|(key, _, digits)| ((*key).into(), json!(score(digits)))).collect();
    Ok(Summary {
        lines,
        json: json!({ "prior": prior.name, "sigma": sigma, "psnr": scores }),
        written: outputs.commit()?.to_vec(),
        ..Summary::default()
    })
}
