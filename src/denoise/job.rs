//! Choosing a prior for the data.

use super::choice::suits_better;
use super::movie::Sequence;
use super::pictures::{Pictures, pictures_of};
use super::restorer::Restorer;
use super::samples::{Samples, denoise_samples};
use super::settings::{Method, Report, Settings};
use crate::context::Context;
use crate::error::Result;
use crate::frames::{Array, ArrayExt, Depth, Layout, Sink, Source, Stack, describe, stats};
use crate::noise::Noise;
use crate::outcome::{Judgement, Outcome};
use crate::prior::Checkpoint;
use crate::solve::{Cut, Tile, Tiling};

/// The values of a digit. Only input of a multiple of them is worth loading the digit prior for.
const DIGIT: usize = 28 * 28;

/// Values that are copied at once.
const RUN: usize = 1 << 20;

/// Writes `input` without its noise to `output`, in the same shape and units. Missing samples stay NaN.
///
/// ```
/// use ndarray::Array2;
/// use unsmear::denoise::{Settings, denoise};
/// use unsmear::frames::ArrayExt;
/// use unsmear::{Context, Verdict, simulate};
///
/// let context = Context::default();
/// let clean = Array2::from_shape_fn((64, 64), |(_, x)| if x < 30 { 10.0 } else { 50.0 }).into_dyn();
/// let noisy = simulate::with_noise(clean.clone(), 5.0, &mut context.random(0));
/// let mut restored = Vec::new();
/// let report = denoise(&noisy, &mut restored, &Settings::default(), &context)?;
/// assert_eq!((&*report.prior, report.judgement.verdict), ("photo", Verdict::Recovered));
/// assert!(simulate::psnr(&restored, &clean.values(), 50.0) > 32.0);
/// # Ok::<(), unsmear::Error>(())
/// ```
///
/// # Errors
/// If the settings are wrong, the input does not have the prior's shape, or reading or writing fails.
pub fn denoise(
    input: &dyn Source,
    output: &mut dyn Sink,
    settings: &Settings,
    context: &Context,
) -> Result<Outcome<Report>> {
    with_model(input, settings, context, |model| match model {
        Model::None => copy(input, output, context),
        Model::Samples(_, samples, restorer) => denoise_samples(samples, restorer, output, context),
        Model::Pictures(prior) => {
            let (stack, network) = pictures_of(input, prior, settings)?;
            let sequence = Sequence::of(&stack);
            Pictures { stack, sequence, sigma: settings.sigma, noises: &[] }.denoise(
                &prior.name,
                network,
                output,
                context,
            )
        }
    })
}

/// What an input is taken for, and by which prior.
pub(super) enum Model<'a> {
    /// It has no noise.
    None,
    Samples(&'a Checkpoint, &'a Samples<'a>, &'a Restorer<'a>),
    Pictures(&'a Checkpoint),
}

/// Chooses the model of an `input`, and hands it to `then`.
pub(super) fn with_model<T>(
    input: &dyn Source,
    settings: &Settings,
    context: &Context,
    then: impl FnOnce(Model) -> Result<T>,
) -> Result<T> {
    settings.validate()?;
    input.layout().check()?;
    if settings.sigma == Some(0.0) {
        settings.without_generator("with `sigma=0` the input is returned as it is")?;
        return then(Model::None);
    }
    let built_in = |name| Checkpoint::built_in(name, &context.device);
    let prior = match &settings.prior {
        Some(prior) => prior.clone(),
        None if settings.method != Method::Auto => built_in("digits")?,
        None => {
            let photo = built_in("photo")?;
            let digits = input.layout().size().is_multiple_of(DIGIT).then(|| built_in("digits")).transpose()?;
            if let (Some(digits), Some(network)) = (&digits, &photo.refiner)
                && let Some(samples) = digits.generator.as_ref().and_then(|own| Samples::new(input, own).ok())
            {
                let restorer = Restorer::new(digits, samples.recording(), settings, context)?;
                if restorer.in_distribution && suits_better(&samples, digits, restorer.sigma(), network, context)? {
                    return then(Model::Samples(digits, &samples, &restorer));
                }
            }
            photo
        }
    };
    let Some(generator) = &prior.generator else { return then(Model::Pictures(&prior)) };
    let samples = Samples::new(input, generator)?;
    then(Model::Samples(&prior, &samples, &Restorer::new(&prior, samples.recording(), settings, context)?))
}

/// The layout in which to store the result for an `input`: its own, but in floating point if it holds so few counts that
/// whole numbers would lose the result, and the light of its dim parts.
///
/// # Errors
/// If the input cannot be read.
pub fn denoised_layout(input: &dyn Source) -> Result<Layout> {
    /// With fewer counts than this between dark and bright, rounding adds more error than denoising leaves.
    const FEW: f32 = 48.0;
    let layout = input.layout();
    if layout.depth == Depth::Float {
        return Ok(layout);
    }
    let stack = Stack::planes(input, 2)?;
    let survey = stack.survey(4, 512)?;
    let [dark, bright] = [0.01, 0.99].map(|share| stats::quantile(survey.iter().copied(), share));
    let few = bright - dark < FEW && Noise::of_frame(&stack, stack.count() / 2)?.sigma > 0.0;
    Ok(if few { Layout { depth: Depth::Float, ..layout } } else { layout })
}

fn copy(input: &dyn Source, output: &mut dyn Sink, context: &Context) -> Result<Outcome<Report>> {
    let layout = input.layout();
    let read = |tile: &Tile| Ok((Array::new(&[tile.own[0].len()], input.read(tile.own[0].clone())?), ()));
    Tiling::new([(layout.size(), Cut::every(RUN))]).run(
        "copying",
        read,
        |part| output.write(&part.values()),
        context,
    )?;
    let read_as = format!("{} ({})", describe(&layout.shape), layout.picture_axes());
    let result = Report { prior: "none".into(), read_as, sigma: Some(0.0), ..Report::default() };
    Ok(Outcome { result, judgement: Judgement::new("there was no noise to remove") })
}
