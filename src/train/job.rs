//! Training a prior: which networks, in which order, and how it went.

use super::autoencoder::Reconstruction;
use super::data::Data;
use super::fit::{Task, fit};
use super::photos::Photos;
use super::refiner::{Denoising, Subject};
use super::set::Set;
use super::settings::Settings;
use super::snapshot::{Epoch, Snapshot, Stage};
use crate::context::Context;
use crate::error::{Result, refuse_unused, require};
use crate::frames::describe;
use crate::outcome::{Judgement, Limit, Measure, Outcome};
use crate::prior::{Checkpoint, Frozen};

/// A new prior, and how its training went.
#[derive(Clone, Debug)]
pub struct Trained {
    /// The prior.
    pub prior: Checkpoint,
    /// Of each network.
    pub curves: Vec<Curve>,
    /// The number of epochs that were taken over from an earlier run.
    pub resumed: usize,
    /// The level of the data's own noise, if it was noisy and so was cleaned first.
    pub noise: Option<f32>,
}

/// One network's losses.
#[derive(Clone, Debug, PartialEq)]
pub struct Curve {
    /// `autoencoder` or `refiner`.
    pub network: &'static str,
    /// In order.
    pub epochs: Vec<Epoch>,
}

/// Trains a prior. After each epoch `keep` is given bytes from which the same run can go on, should
/// it be cut short: pass them as `earlier`. Bytes of any other run are ignored.
///
/// # Errors
/// If the settings are wrong, the data is too little or too large to learn from, or reading or `keep` fails.
pub fn train(
    data: &Data,
    settings: &Settings,
    earlier: Option<&[u8]>,
    keep: &mut dyn FnMut(&[u8]) -> Result<()>,
    context: &Context,
) -> Result<Outcome<Trained>> {
    settings.validate()?;
    let run =
        serde_json::json!([env!("CARGO_PKG_VERSION"), settings, context.seed, data.fingerprint(context)?]).to_string();
    let mut run = {
        let judgement = Judgement::new("the prior does better on held-out data than learning nothing");
        Run { snapshot: Snapshot::resume(earlier, run), curves: Vec::new(), resumed: 0, judgement }
    };
    let (generator, refiner, noise) = match data {
        Data::Digits(source) | Data::Samples(source) => {
            let set = Set::new(*source, matches!(data, Data::Digits(_)), context)?;
            let shape = &set.samples.shape;
            require!(
                !settings.refine || shape.len() == 2,
                "a refiner needs grey pictures, but the samples are {}",
                describe(shape)
            );
            // Noisy samples show only so many components, and more latents than that would let noise through.
            let most = set.shrinkage.as_ref().filter(|_| settings.latent == Settings::default().latent);
            let settings = &Settings {
                latent: most.map_or(settings.latent, |own| own.rank().clamp(1, settings.latent)),
                ..settings.clone()
            };
            let task = Reconstruction::new(&set, settings, context)?;
            let generator = task.finish(run.fit(&task, keep, context)?)?;
            let refiner = || run.fit(&Denoising::new(Subject::samples(&set, &generator), settings), keep, context);
            let refiner = settings.refine.then(refiner).transpose()?;
            (Some(generator), refiner, set.shrinkage.as_ref().map(|own| own.sigma * set.samples.scale))
        }
        Data::Pictures(sources, start) => {
            let usual = Settings::default();
            let given = [
                ("latent", settings.latent != usual.latent),
                ("hidden", settings.hidden != usual.hidden),
                ("refine", settings.refine),
            ];
            refuse_unused(&given, "pictures of any size train a refiner, which has no generator")?;
            let (photos, start) =
                (Photos::new(sources, context)?, start.and_then(|prior| prior.refiner.as_ref().map(Frozen::network)));
            require!(
                start.is_none_or(|start| !start.architecture.guided),
                "a refiner that needs a generator is no start for pictures"
            );
            let noise = photos.noise;
            let refiner = run.fit(&Denoising::new(Subject::Photos(photos, start), settings), keep, context)?;
            (None, Some(refiner), noise)
        }
    };
    let (Run { curves, resumed, judgement, .. }, refiner) = (run, refiner.map(Frozen::new));
    Ok(Outcome {
        result: Trained { prior: Checkpoint { name: "trained".into(), generator, refiner }, curves, resumed, noise },
        judgement,
    })
}

/// The networks of one run, with one snapshot for them all.
struct Run {
    snapshot: Snapshot,
    curves: Vec<Curve>,
    resumed: usize,
    judgement: Judgement,
}

impl Run {
    /// Trains the next network.
    fn fit<T: Task>(
        &mut self,
        task: &T,
        keep: &mut dyn FnMut(&[u8]) -> Result<()>,
        context: &Context,
    ) -> Result<T::Network> {
        let place = self.curves.len();
        let stage = self.snapshot.stages[place].clone();
        let mut save = |stage: Stage| {
            self.snapshot.stages[place] = stage;
            keep(&self.snapshot.to_bytes())
        };
        let fitted = fit(task, stage, &mut save, context)?;
        let nothing = format!("the {} does no better on held-out data than learning nothing; give more data", T::NAME);
        self.judgement =
            self.judgement.clone().expect(Measure::ValidationLoss, fitted.relative_loss, Limit::Below(1.0), &nothing);
        self.curves.push(Curve { network: T::NAME, epochs: fitted.curve });
        self.resumed += fitted.resumed;
        Ok(fitted.network)
    }
}
