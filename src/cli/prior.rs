//! What `denoise` and `recover` share: choosing a prior, and writing what it restores.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::flags::{self, as_flags, choice};
use super::terminal::{Summary, significant};
use crate::context::Context;
use crate::denoise::{Descent, Method, Report, Settings, SignFlip, Start};
use crate::error::{Result, refuse_unused};
use crate::frames::ArrayExt;
use crate::frames::{Layout, Sink, Source};
use crate::io::{Input, Outputs};
use crate::outcome::Outcome;
use crate::request::{Denoising, load_prior, psnr_against};

/// The flags that `denoise` and `recover` share.
#[derive(clap::Args)]
pub struct PriorFlags {
    /// A checkpoint, or one of digits, digits-10, digits-20 and photo [default: by content]
    #[arg(long, value_name = "PRIOR")]
    prior: Option<PathBuf>,
    /// The noise's standard deviation, in the input's units [default: estimated]
    #[arg(long, allow_negative_numbers = true)]
    sigma: Option<f32>,
    /// How the prior is applied
    #[arg(long, value_parser = choice::<Method>(), default_value_t)]
    method: Method,
    /// The input's axes, such as TYX or YXC
    #[arg(long, value_parser = flags::axes)]
    pub axes: Option<String>,
    /// The array to read from an HDF5 or .npz file, or the series of an OME-TIFF [default: by far the largest]
    #[arg(long, value_name = "NAME")]
    pub dataset: Option<String>,
    /// Score the result against this known answer
    #[arg(long, value_name = "FILE", hide_short_help = true)]
    truth: Option<PathBuf>,
    /// Also write each sample's latent to this file
    #[arg(long, value_name = "FILE", hide_short_help = true)]
    pub latents: Option<PathBuf>,
    /// Where the descent begins
    #[arg(long, value_parser = choice::<Start>(), default_value_t, hide_short_help = true)]
    start: Start,
    /// When a latent x is replaced by −x, if that fits better
    #[arg(long, value_parser = choice::<SignFlip>(), default_value_t, hide_short_help = true)]
    sign_flip: SignFlip,
    /// The total number of starts [default: 1 from the encoder, otherwise 4]
    #[arg(long, value_name = "N", hide_short_help = true)]
    restarts: Option<usize>,
    /// The most steps from each start [default: 300]
    #[arg(long, value_name = "N", hide_short_help = true)]
    iterations: Option<usize>,
    /// Take exactly --iterations plain gradient steps of --step
    #[arg(long, hide_short_help = true)]
    fixed_step: bool,
    /// The size of a fixed step [default: one over the largest curvature]
    #[arg(long, hide_short_help = true)]
    step: Option<f32>,
}

impl PriorFlags {
    pub fn settings(&self, context: &Context) -> Result<Settings> {
        let Self { sigma, method, start, sign_flip, restarts, iterations, fixed_step, step, .. } = *self;
        let descent = Descent { start, sign_flip, restarts, iterations, fixed_step, step };
        let prior = self.prior.as_deref().map(|name| load_prior(name, context)).transpose()?;
        Ok(Denoising { sigma, method, descent, latents: self.latents.is_some() }.settings(prior))
    }

    /// Refuses the flags that need a single input.
    pub fn refuse_single(&self, because: &str) -> Result<()> {
        refuse_unused(&[("truth", self.truth.is_some()), ("latents", self.latents.is_some())], because)
    }

    /// The files that these flags have read.
    pub fn inputs(&self) -> impl Iterator<Item = &PathBuf> {
        self.prior.iter().chain(&self.truth)
    }

    /// An input, as these flags say that it is read.
    pub fn open(&self, path: &Path) -> Result<Input> {
        Input::open_dataset(path, self.dataset.as_deref())?.with_axes(self.axes.as_deref())
    }

    /// Runs `job` into a new file of this layout, scores it and stages it with its latents.
    pub fn restore(
        &self,
        outputs: &mut Outputs,
        path: &Path,
        layout: &Layout,
        job: impl FnOnce(&mut dyn Sink) -> Result<Outcome<Report>>,
    ) -> Result<Summary> {
        let mut output = outputs.begin(path, layout)?;
        let (report, psnr) = if let Some(path) = &self.truth {
            let score = psnr_against(&Input::open(path)?, &layout.shape).map_err(|error| error.about(path))?;
            let mut result = Vec::new();
            let report = job(&mut result)?;
            output.write(&result)?;
            (report, Some(score(&result)))
        } else {
            (job(&mut output)?, None)
        };
        outputs.add(output.finish()?)?;
        if let (Some(path), Some(latents)) = (&self.latents, &report.latents) {
            outputs.array(path, &latents.layout(), &latents.values())?;
        }
        let noise = report.sigma.map(|sigma| {
            format!(", noise level {}{}", significant(sigma), if self.sigma.is_some() { "" } else { " (estimated)" })
        });
        let mut lines =
            vec![format!("read as {}", report.read_as), format!("prior {}{}", report.prior, noise.unwrap_or_default())];
        lines.extend(report.noise.map(|noise| format!("found {noise}")));
        lines.extend(report.across.map(|across| across.to_string()));
        lines.extend(psnr.map(|psnr| format!("{psnr:.2} dB against the truth")));
        let (mut json, warning) = (json!(report.result), report.judgement.warning().map(as_flags));
        (json["psnr"], json["doubt"]) = (json!(psnr), json!(warning));
        Ok(Summary { lines, json, warning, ..Summary::default() })
    }
}
