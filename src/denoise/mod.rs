//! Denoising and recovery with a prior (Heckel et al.).
//!
//! [`Problem`] is the paper's Algorithm 1. The default method runs it, and then gives back the detail
//! that the generator lacks: by a refiner where the prior has one, and otherwise by loosening the
//! generator's layers. Pictures of any size go through a refiner alone.

mod curvature;
mod descent;
mod loosen;
mod noise;
mod operator;
mod pictures;
mod recover;
mod samples;
mod suits;

use std::ops::Range;

pub use descent::{Descent, Problem, SignFlip, Start};
pub use operator::Operator;
use pictures::Pictures;
pub use recover::{Measurement, recover, recovered_layout};
use samples::{Reader, Restorer};

use crate::Context;
use crate::compute::{ranges, stream};
use crate::error::{Error, Result, require};
use crate::frames::{Array, Layout, Sink, Source, describe, stats};
use crate::prior::{Generator, Prior};

/// The share of samples that may go unexplained before the whole result is in doubt.
const STRAYS: f32 = 0.05;

/// How a prior is applied.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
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
    pub prior: Option<Prior>,
    /// The noise's standard deviation, in the data's units. By default it is estimated.
    pub sigma: Option<f32>,
    /// How the prior is applied.
    pub method: Method,
    /// How Algorithm 1 runs.
    pub descent: Descent,
    /// Whether to return each sample's latent in the report.
    pub keep_latents: bool,
}

/// What was done, and whether it can be trusted.
#[derive(Clone, Debug, Default, serde::Serialize)]
pub struct Report {
    /// The name of the prior.
    pub prior: String,
    /// How the input was read, in words.
    pub read_as: String,
    /// The median noise level, in the data's units, where the method needed one.
    pub sigma: Option<f32>,
    /// The number of samples or pictures that the prior does not explain.
    pub unexplained: usize,
    /// Why the result should not be trusted, and what to try.
    pub doubt: Option<String>,
    /// `[count, k]`, if asked for.
    #[serde(skip)]
    pub latents: Option<Array>,
}

/// Writes `input` without its noise to `output`, in the same shape and units.
///
/// ```
/// use unsmear::denoise::{Settings, denoise};
/// use unsmear::{Context, frames::Array, simulate};
///
/// let context = Context::default();
/// let clean = Array::from_fn(&[64, 64], |at| if at[1] < 30 { 10.0 } else { 50.0 });
/// let noisy = simulate::with_noise(clean.clone(), 5.0, &mut context.random(0));
/// let mut restored = Vec::new();
/// let report = denoise(&noisy, &mut restored, &Settings::default(), &context)?;
/// assert_eq!(report.prior, "photo");
/// assert!(simulate::psnr(&restored, &clean.values, 50.0) > 32.0);
/// # Ok::<(), unsmear::Error>(())
/// ```
///
/// # Errors
/// If the input does not have the prior's shape, or reading or writing fails.
pub fn denoise(input: &dyn Source, output: &mut dyn Sink, settings: &Settings, context: &Context) -> Result<Report> {
    let layout = input.layout();
    if settings.sigma == Some(0.0) && settings.method == Method::Auto {
        ranges(layout.size(), 1 << 22).into_iter().try_for_each(|part| output.write(&input.read(part)?))?;
        let read_as = format!("{} ({})", describe(&layout.shape), layout.picture_axes());
        return Ok(Report { prior: "none".into(), read_as, sigma: Some(0.0), ..Report::default() });
    }
    if let Some(prior) = &settings.prior {
        return match (&prior.generator, &prior.refiner) {
            (Some(generator), _) => {
                denoise_samples(input, output, (prior, generator), settings, context).map(Option::unwrap_or_default)
            }
            _ => denoise_pictures(input, output, prior, settings, context),
        };
    }
    if settings.method != Method::Auto || layout.size().is_multiple_of(28 * 28) {
        let digits = Prior::built_in("digits", &context.device)?;
        let generator = digits
            .generator
            .as_ref()
            .filter(|generator| settings.method != Method::Auto || interleaving(input, generator).is_ok());
        if let Some(generator) = generator
            && let Some(report) = denoise_samples(input, output, (&digits, generator), settings, context)?
        {
            return Ok(report);
        }
    }
    denoise_pictures(input, output, &Prior::built_in("photo", &context.device)?, settings, context)
}

fn denoise_pictures(
    input: &dyn Source,
    output: &mut dyn Sink,
    prior: &Prior,
    settings: &Settings,
    context: &Context,
) -> Result<Report> {
    let refiner = prior.refiner.as_ref().filter(|_| settings.method == Method::Auto && !settings.keep_latents);
    let refiner = refiner.ok_or_else(|| {
        Error::Usage(format!("the prior {} has no generator, so no latents and no method but auto", prior.name))
    })?;
    let pictures = Pictures::new(input);
    let noises = pictures.denoise(refiner, settings.sigma, output, context)?;
    let unexplained = noises.iter().filter(|noise| noise.featureless).count();
    let doubt = (2 * unexplained > pictures.count).then(|| {
        "nothing in it looks like a picture, so all of it was taken for noise; if it holds samples of another kind, train a prior with `unsmear train`".into()
    });
    let sigma = Some(stats::median(noises.iter().map(|noise| noise.sigma)));
    let layout = input.layout();
    let read_as = format!(
        "{} ({}): {} of {}×{}",
        describe(&layout.shape),
        layout.picture_axes(),
        counted(pictures.count, if pictures.colours == 3 { "colour picture" } else { "picture" }),
        pictures.height,
        pictures.width
    );
    Ok(Report { prior: prior.name.clone(), read_as, sigma, unexplained, doubt, latents: None })
}

/// Returns `None`, having written nothing, if the prior was only a guess and does not suit the data.
fn denoise_samples(
    input: &dyn Source,
    output: &mut dyn Sink,
    (prior, generator): (&Prior, &Generator),
    settings: &Settings,
    context: &Context,
) -> Result<Option<Report>> {
    let (layout, size) = (input.layout(), generator.size());
    let (channels, colours) = interleaving(input, generator)?;
    let planes = |range: Range<usize>| -> Result<Array> {
        let values = input.read(range.start * size * channels..range.end * size * channels)?;
        Ok(Array::new(&[range.len(), size, channels], values).moved(2, 1))
    };
    // The colours of a picture are samples of their own, one after another.
    let read = |range: Range<usize>| {
        let planes = planes(range.clone())?;
        let planes = if colours < channels { planes.window(&[0; 3], &[range.len(), colours, size]) } else { planes };
        Ok((planes.reshaped(&[range.len() * colours, size]), Operator::Identity))
    };
    let count = layout.size() / (size * channels);
    let restorer =
        Restorer::new((generator, prior.refiner.as_ref()), (&read as Reader, count, layout.depth), settings, context)?;
    if settings.prior.is_none() && !restorer.suits {
        return Ok(None);
    }
    let mut report = restore_all(&restorer, count, generator, settings, context, |range, restored| {
        if colours == channels {
            return output.write(&Array::new(&[range.len(), channels, size], restored).moved(1, 2).values);
        }
        let mut all = planes(range)?;
        for (picture, restored) in all.values.chunks_mut(channels * size).zip(restored.chunks(colours * size)) {
            picture[..restored.len()].copy_from_slice(restored);
        }
        output.write(&all.moved(1, 2).values)
    })?;
    report.prior.clone_from(&prior.name);
    report.read_as =
        format!("{}: {} of {}", describe(&layout.shape), counted(count, "sample"), describe(&generator.samples.shape));
    Ok(Some(report))
}

/// Restores `count` samples batch by batch, and hands each batch's values to `write`.
fn restore_all(
    restorer: &Restorer,
    count: usize,
    generator: &Generator,
    settings: &Settings,
    context: &Context,
    mut write: impl FnMut(Range<usize>, Vec<f32>) -> Result<()>,
) -> Result<Report> {
    let (mut sigmas, mut latents, mut unexplained, mut total) = (Vec::new(), Vec::new(), 0, 0);
    context.progress.begin("restoring", count);
    let restore = |&batch: &usize| Ok((restorer.batches[batch].clone(), restorer.restore(batch, context)?));
    stream(&context.device, &(0..restorer.batches.len()).collect::<Vec<_>>(), restore, |(range, restored)| {
        context.progress.advance(range.len());
        sigmas.extend(restored.sigmas);
        latents.extend(restored.latents.into_iter().filter(|_| settings.keep_latents));
        (unexplained, total) = (unexplained + restored.unexplained, total + restored.samples.shape[0]);
        write(range, restored.samples.values)
    })?;
    let doubt = (unexplained as f32 > STRAYS * total as f32).then(|| {
        format!("the prior does not explain {unexplained} of {total} samples; train one on clean data of this kind with `unsmear train`")
    });
    let sigma = (!sigmas.is_empty()).then(|| stats::median(sigmas));
    let latents = settings.keep_latents.then(|| Array::new(&[total, generator.latent()], latents));
    Ok(Report { sigma, unexplained, doubt, latents, ..Report::default() })
}

/// The number of channels that are interleaved with a sample's values, and how many are not alpha.
fn interleaving(input: &dyn Source, generator: &Generator) -> Result<(usize, usize)> {
    let Layout { shape, .. } = input.layout();
    if ends_in_samples(&shape, generator) {
        return Ok((1, 1));
    }
    let pictures = Pictures::new(input);
    require!(
        pictures.channels > 1 && ends_in_samples(&[pictures.height, pictures.width], generator),
        "it is {}, which does not end in the prior's samples of {}; resize it, or use --prior photo",
        describe(&shape),
        describe(&generator.samples.shape)
    );
    Ok((pictures.channels, pictures.colours))
}

/// Whether the last axes are a sample's, as they are or flattened.
fn ends_in_samples(shape: &[usize], generator: &Generator) -> bool {
    let long = |shape: &[usize]| shape.iter().copied().filter(|&length| length > 1).collect::<Vec<_>>();
    let (shape, own) = (long(shape), long(&generator.samples.shape));
    let flattens = (0..=shape.len()).any(|axis| shape[axis..].iter().product::<usize>() == generator.size());
    shape.ends_with(&own) || shape.ends_with(&[generator.size()]) || (own.len() == 1 && flattens)
}

fn counted(count: usize, thing: &str) -> String {
    format!("{count} {thing}{}", if count == 1 { "" } else { "s" })
}
