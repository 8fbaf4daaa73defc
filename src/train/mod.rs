//! Making priors: training sets, and the one loop that every network goes through.

mod autoencoder;
mod fit;
mod photos;
mod refiner;
mod set;
mod snapshot;

use autoencoder::Autoencoder;
use fit::Lesson;
use photos::Photos;
use refiner::{Refining, Subject};
use set::Set;
pub use snapshot::Epoch;
use snapshot::{Snapshot, Stage};

use crate::Context;
use crate::error::{Result, require};
use crate::frames::{Source, describe, stats};
use crate::prior::{Prior, Refiner};

/// Clean data to learn from.
pub enum Data<'a> {
    /// MNIST's 8-bit digits `[count, 28, 28]`, for the paper's model: no biases, and pixels in 0..1.
    Digits(&'a dyn Source),
    /// Samples of one shape along the first axis, in any units, for a generator.
    Samples(&'a dyn Source),
    /// Pictures of any sizes, for a refiner; and a prior with a refiner to start from, if any.
    Pictures(Vec<&'a dyn Source>, Option<&'a Prior>),
}

/// What to train. Whatever is `None` comes from the data.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Settings {
    /// k, the length of a generator's latent.
    pub latent: usize,
    /// The width of an autoencoder's two hidden layers.
    pub hidden: usize,
    /// Epochs of each network.
    pub epochs: Option<usize>,
    /// Examples in each step; of the refiner's, if there is one.
    pub batch: Option<usize>,
    /// Whether a generator of grey pictures gets a refiner too.
    pub refine: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self { latent: 20, hidden: 400, epochs: None, batch: None, refine: false }
    }
}

/// A new prior, and how its training went.
pub struct Trained {
    /// The prior.
    pub prior: Prior,
    /// Each network's name and losses.
    pub curves: Vec<(&'static str, Vec<Epoch>)>,
    /// The number of epochs that were taken over from an earlier run.
    pub resumed: usize,
}

/// Trains a prior. After each epoch `keep` is given bytes from which the same run can go on, should
/// it be cut short: pass them as `earlier`. Bytes of any other run are ignored.
///
/// # Errors
/// If the data is too little or too large to learn from, or reading or `keep` fails.
pub fn train(
    data: &Data,
    settings: &Settings,
    earlier: Option<&[u8]>,
    keep: &mut dyn FnMut(&[u8]) -> Result<()>,
    context: &Context,
) -> Result<Trained> {
    let run = |signature: Vec<f32>| {
        serde_json::json!([env!("CARGO_PKG_VERSION"), settings, context.seed, signature]).to_string()
    };
    let mut course = Course { snapshot: Snapshot::default(), keep, curves: Vec::new(), resumed: 0, context };
    let (generator, refiner) = match data {
        Data::Digits(source) | Data::Samples(source) => {
            let set = Set::new(*source, matches!(data, Data::Digits(_)))?;
            let shape = &set.samples.shape;
            require!(
                !settings.refine || shape.len() == 2,
                "a refiner needs grey pictures, but the samples are {}",
                describe(shape)
            );
            let signature = vec![
                set.size() as f32,
                set.training.len() as f32,
                stats::rms(&set.survey()?.values),
                set.samples.scale,
            ];
            course.snapshot = Snapshot::resume(earlier, run(signature));
            let lesson = Autoencoder::new(&set, settings, context)?;
            let generator = lesson.finish(&course.teach(0, &lesson)?)?;
            let refiner = settings
                .refine
                .then(|| course.refiner(Refining { subject: Subject::Samples(&set, &generator), settings }))
                .transpose()?;
            (Some(generator), refiner)
        }
        Data::Pictures(sources, start) => {
            let (photos, start) = (Photos::new(sources)?, start.and_then(|prior| prior.refiner.clone()));
            course.snapshot =
                Snapshot::resume(earlier, run([photos.signature(), vec![f32::from(start.is_some())]].concat()));
            (None, Some(course.refiner(Refining { subject: Subject::Photos(photos, start), settings })?))
        }
    };
    Ok(Trained {
        prior: Prior { name: "trained".into(), generator, refiner },
        curves: course.curves,
        resumed: course.resumed,
    })
}

/// The lessons of one run, with one snapshot for them all.
struct Course<'a> {
    snapshot: Snapshot,
    keep: &'a mut dyn FnMut(&[u8]) -> Result<()>,
    curves: Vec<(&'static str, Vec<Epoch>)>,
    resumed: usize,
    context: &'a Context,
}

impl Course<'_> {
    fn teach(&mut self, place: usize, lesson: &dyn Lesson) -> Result<Vec<burn::tensor::Tensor<2>>> {
        let mut stage = self.snapshot.stages[place].clone();
        self.resumed += stage.curve.len();
        let mut save = |stage: &Stage| {
            self.snapshot.stages[place] = stage.clone();
            (self.keep)(&self.snapshot.to_bytes())
        };
        let weights = fit::fit(lesson, &mut stage, &mut save, self.context)?;
        self.curves.push((lesson.name(), stage.curve));
        Ok(weights)
    }

    fn refiner(&mut self, lesson: Refining) -> Result<Refiner> {
        Ok(Refiner { weights: self.teach(1, &lesson)?, hourglass: lesson.hourglass() })
    }
}
