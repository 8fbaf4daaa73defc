//! What denoising and recovery are told, and what they tell.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumMessage, IntoStaticStr, VariantArray};

use super::descent::Descent;
use crate::error::{Result, refuse_unused, within};
use crate::frames::Array;
use crate::noise::Character;
use crate::prior::Checkpoint;

/// How a prior is applied.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Display,
    EnumMessage,
    IntoStaticStr,
    VariantArray,
    Deserialize,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Method {
    /// The best that the prior allows
    #[default]
    Auto,
    /// The paper's Algorithm 1: the nearest sample in the generator's range
    Descent,
    /// One pass through the encoder and the decoder (the paper's §3)
    Autoencoder,
}

/// What to denoise with. The default needs no tuning.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// By default a built-in prior, chosen by the data's content.
    pub prior: Option<Checkpoint>,
    /// The noise's standard deviation, in the data's units. By default it is estimated.
    pub sigma: Option<f32>,
    /// How the prior is applied.
    pub method: Method,
    /// How Algorithm 1 runs.
    pub descent: Descent,
    /// Whether to return each sample's latent in the report.
    pub keep_latents: bool,
}

impl Settings {
    /// Checks what can be checked without the data. Every job does so itself.
    ///
    /// # Errors
    /// If a setting is out of range, or the method would ignore it.
    pub fn validate(&self) -> Result<()> {
        within("sigma", self.sigma, 0.0..=1e15)?;
        self.descent.validate()?;
        if self.method != Method::Auto {
            refuse_unused(&[("sigma", self.sigma.is_some())], "only `method=auto` needs the noise level")?;
        }
        if self.method == Method::Autoencoder {
            refuse_unused(&self.descent.given(), "the autoencoder does not descend")?;
        }
        Ok(())
    }

    /// Refuses the settings that need a generator.
    pub(super) fn without_generator(&self, because: &str) -> Result<()> {
        refuse_unused(&[("method", self.method != Method::Auto), ("latents", self.keep_latents)], because)?;
        refuse_unused(&self.descent.given(), because)
    }
}

/// How a stack was denoised across time or depth.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Display)]
#[serde(rename_all = "lowercase")]
pub enum Across {
    /// The scene moves.
    #[strum(to_string = "each frame was merged with its neighbours where they match")]
    Merged,
    /// It stays in place.
    #[strum(to_string = "the frames were denoised together")]
    Together,
}

/// What was done.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    /// The name of the prior.
    pub prior: String,
    /// How the input was read, in words.
    pub read_as: String,
    /// The median noise level, in the data's units, where the method needed one.
    pub sigma: Option<f32>,
    /// What kind of noise that is, where it was estimated from pictures or traces and there is any.
    pub noise: Option<Character>,
    /// How the frames or slices of a stack helped each other, if they did.
    pub across: Option<Across>,
    /// The number of samples or pictures that the prior does not explain.
    pub unexplained: usize,
    /// `[count, k]`, if asked for.
    #[serde(skip)]
    pub latents: Option<Array>,
}
