//! The options of `denoise` and `recover`.

use std::path::Path;

use serde::Deserialize;

use crate::context::Context;
use crate::denoise::{Descent, Method, Settings};
use crate::error::{Error, Result, require};
use crate::frames::{Source, describe, stats};
use crate::prior::{BUILT_IN, Checkpoint};
use crate::simulate::psnr;

/// Those that are no arrays or files. See [`Settings`].
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
#[allow(missing_docs, reason = "they are the settings")]
pub struct Denoising {
    pub sigma: Option<f32>,
    pub method: Method,
    #[serde(flatten)]
    pub descent: Descent,
    pub latents: bool,
}

impl Denoising {
    /// With this `prior`, or else one that suits the data.
    pub fn settings(self, prior: Option<Checkpoint>) -> Settings {
        Settings { prior, sigma: self.sigma, method: self.method, descent: self.descent, keep_latents: self.latents }
    }
}

/// The built-in prior of this `name`, or else the checkpoint in that file.
///
/// # Errors
/// If there is neither, or it is damaged.
pub fn load_prior(name: &Path, context: &Context) -> Result<Checkpoint> {
    let text = name.to_string_lossy();
    if BUILT_IN.iter().any(|(own, _)| *own == text) {
        return Checkpoint::built_in(&text, &context.device);
    }
    let names = BUILT_IN.map(|(name, _)| name).join(", ");
    let bytes = std::fs::read(name)
        .map_err(|cause| Error::file(name, format!("{cause}; give a checkpoint or one of {names}")))?;
    Checkpoint::from_bytes(&text, &bytes, &context.device).map_err(|error| error.about(name))
}

/// What scores a result of this `shape` against the `truth`, in decibels. What either lacks is left out.
///
/// # Errors
/// If the truth is of another size, or cannot be read.
pub fn psnr_against(truth: &dyn Source, shape: &[usize]) -> Result<impl Fn(&[f32]) -> f32 + use<>> {
    let layout = truth.layout();
    require!(
        layout.size() == shape.iter().product::<usize>(),
        "the truth is {}, but the result is {}",
        describe(&layout.shape),
        describe(shape)
    );
    let values = truth.read(0..layout.size())?;
    let (low, high) = stats::extremes(&values);
    Ok(move |result: &[f32]| {
        let both = result.iter().zip(&values).filter(|(found, right)| !(*found + *right).is_nan());
        let (result, values): (Vec<f32>, Vec<f32>) = both.unzip();
        psnr(&result, &values, layout.depth.white().unwrap_or(high - low))
    })
}
