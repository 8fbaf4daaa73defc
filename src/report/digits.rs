//! The built-in example of denoising: MNIST test digits, made noisy and restored by each method.

use super::plot::{Figure, Panel, Tones, sheet};
use crate::context::Context;
use crate::denoise::{Descent, Method, Settings, denoise};
use crate::error::Result;
use crate::frames::{Array, ArrayExt};
use crate::io::mnist;
use crate::prior::Checkpoint;
use crate::simulate::{psnr, with_noise};

const COUNT: usize = 256;
const SHOWN: usize = 12;

/// The noise unless another is asked for, with white at 1: digits can just be read.
const SIGMA: f32 = 0.4;

/// The same noisy digits through every method that a prior allows.
pub struct DigitTrial {
    /// The prior's name.
    pub prior: String,
    /// The noise that was added. No method is told it.
    pub sigma: f32,
    clean: Array,
    /// The noisy digits, which have no method, and then each method's result.
    pub results: Vec<(Option<Method>, Array)>,
}

impl DigitTrial {
    /// Here the settings' `sigma` is the noise to add.
    ///
    /// # Errors
    /// If the settings are wrong, or the prior does not take digits.
    pub fn run(settings: &Settings, context: &Context) -> Result<Self> {
        Settings { sigma: None, ..settings.clone() }.validate()?;
        let sigma = settings.sigma.unwrap_or(SIGMA);
        Settings { sigma: Some(sigma), ..Settings::default() }.validate()?;
        let prior = settings.prior.clone().map_or_else(|| Checkpoint::built_in("digits", &context.device), Ok)?;
        let (clean, generator) = (mnist::test_digits(COUNT), prior.generator.as_ref());
        let mut results = vec![(None, with_noise(clean.clone(), sigma, &mut context.random(0)))];
        let encodes = generator.is_some_and(|generator| generator.encoder.is_some());
        for (method, possible) in
            [(Method::Autoencoder, encodes), (Method::Descent, generator.is_some()), (Method::Auto, true)]
        {
            if possible || method == settings.method {
                let descent = if method == Method::Autoencoder { Descent::default() } else { settings.descent };
                let (own, mut restored) =
                    (Settings { prior: Some(prior.clone()), method, descent, ..Settings::default() }, Vec::new());
                denoise(&results[0].1, &mut restored, &own, context)?;
                results.push((Some(method), Array::new(clean.shape(), restored)));
            }
        }
        Ok(Self { prior: prior.name, sigma, clean, results })
    }

    /// What was tried, in words.
    pub fn title(&self) -> String {
        format!("{COUNT} MNIST test digits with noise of σ = {}, prior {}", self.sigma, self.prior)
    }

    /// Each result's name, and its PSNR in dB once clipped to 0..1.
    pub fn scores(&self) -> impl Iterator<Item = (&'static str, f32)> {
        self.results.iter().map(|(method, digits)| {
            let name = match method {
                None => "noisy",
                Some(Method::Autoencoder) => "autoencoder",
                Some(Method::Descent) => "descent (Algorithm 1)",
                Some(Method::Auto) => "auto (the default)",
            };
            (name, psnr(&digits.clamp(0.0, 1.0).values(), &self.clean.values(), 1.0))
        })
    }

    /// A strip of digits for each result.
    pub fn figure(&self) -> Figure {
        let strip = |title, digits: &Array| {
            Panel::Picture(title, sheet(&digits.parts_in(&(0..SHOWN)), SHOWN, 1.0), Tones::Between(0.0, 1.0))
        };
        let each = self
            .scores()
            .zip(&self.results)
            .map(|((name, score), (_, digits))| strip(format!("{name}: {score:.1} dB"), digits));
        let panels = std::iter::once(strip("clean".into(), &self.clean)).chain(each).collect();
        Figure { title: self.title(), panels, columns: 1, cell: [87 * SHOWN + 20, 124] }
    }
}
