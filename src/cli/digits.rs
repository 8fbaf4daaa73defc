//! `unsmear denoise` with no input.

use std::path::Path;

use serde_json::json;

use super::terminal::Summary;
use crate::context::Context;
use crate::denoise::Settings;
use crate::error::Result;
use crate::frames::{ArrayExt, Source};
use crate::io::{Format, Outputs};
use crate::report::DigitTrial;

pub fn run(settings: &Settings, path: &Path, mut outputs: Outputs, context: &Context) -> Result<Summary> {
    outputs.reserve(path)?;
    let trial = DigitTrial::run(settings, context).map_err(|error| error.about(Path::new("the built-in digits")))?;
    match trial.results.iter().find(|(method, _)| *method == Some(settings.method)) {
        Some((_, digits)) if !matches!(Format::of(path)?, Format::Png | Format::Jpeg) => {
            outputs.array(path, &digits.layout(), &digits.values())?
        }
        _ => outputs.picture(path, &trial.figure().draw())?,
    }
    let lines =
        std::iter::once(trial.title()).chain(trial.scores().map(|(name, score)| format!("  {name:22} {score:6.2} dB")));
    let keys = trial.results.iter().map(|(method, _)| method.map_or("noisy", Into::into));
    let scores: serde_json::Map<_, _> =
        keys.zip(trial.scores()).map(|(key, (_, score))| (key.into(), json!(score))).collect();
    let json = json!({ "prior": trial.prior, "sigma": trial.sigma, "psnr": scores });
    Ok(Summary { lines: lines.collect(), json, written: outputs.commit()?.to_vec(), ..Summary::default() })
}
