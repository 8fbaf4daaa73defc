//! The options of `train`, and which network its examples call for.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use strum::{Display, EnumMessage, IntoStaticStr, VariantArray};

use crate::context::Context;
use crate::error::{At, Result, refuse_unused, require};
use crate::frames::{Array, ArrayExt, Axes, AxisKind, Layout, Source, read_all};
use crate::io::{Input, Listing, Staged, mnist, open_frames};
use crate::outcome::Outcome;
use crate::prior::Checkpoint;
use crate::report::test_error;
use crate::train::{Data, Settings, Trained, train};

/// Pictures of more values than this are too varied for a generator, and get a refiner.
const LARGEST_GENERATED: usize = 64 * 64 * 3;

/// Which network to train.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, Display, EnumMessage, IntoStaticStr, VariantArray)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Model {
    /// A refiner for pictures that are large or of different sizes, and otherwise a generator
    #[default]
    Auto,
    /// The paper's autoencoder, for samples of one shape
    Generator,
    /// A convolutional network, for pictures of any size
    Refiner,
    /// A generator of small grey pictures, and a refiner that restores their detail
    Both,
}

/// Those that are no arrays or files.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
#[allow(missing_docs, reason = "`Settings` describes them")]
pub struct Training {
    pub latent: Option<usize>,
    pub hidden: Option<usize>,
    pub epochs: Option<usize>,
    pub batch: Option<usize>,
    pub model: Model,
    /// Whether a refiner of pictures starts from random weights, and not from the photo prior's.
    pub from_scratch: bool,
}

/// What is learnt from: one array of samples, or several that are a sample or a picture each.
pub struct Examples<'a> {
    /// Of MNIST, the training digits and the test digits.
    pub sources: Vec<Box<dyn Source + 'a>>,
    /// Whether they are those.
    pub digits: bool,
    /// The files that they are in.
    pub listing: Listing,
    dataset: Option<String>,
}

impl<'a> Examples<'a> {
    /// Of arrays.
    pub fn new(sources: Vec<Box<dyn Source + 'a>>) -> Self {
        Self { sources, digits: false, listing: Listing::default(), dataset: None }
    }

    /// Of an MNIST folder, or of files and other folders, from each of which the `dataset` is taken.
    ///
    /// # Errors
    /// If they cannot be read.
    pub fn open(paths: &[PathBuf], dataset: Option<&str>) -> Result<Self> {
        if let Some(folder) = paths.first().filter(|_| paths.len() == 1).and_then(|path| mnist::find(path)) {
            refuse_unused(&[("dataset", dataset.is_some())], "MNIST's files hold one array each")?;
            let listing = Listing { files: mnist::files(&folder).into_iter().collect(), skipped: Vec::new() };
            return Ok(Self {
                sources: mnist::load(&folder)?.into_iter().map(|own| own as _).collect(),
                digits: true,
                listing,
                dataset: None,
            });
        }
        let listing = Listing::of(paths)?;
        let open = |path: &PathBuf| Input::open_dataset(path, dataset).map(|input| Box::new(input.closed()) as _);
        let sources = listing.files.iter().map(open).collect::<Result<_>>()?;
        Ok(Self { sources, digits: false, listing, dataset: dataset.map(Into::into) })
    }

    /// Those to show a prior at work on: of MNIST, the test digits.
    pub fn shown(&self) -> &dyn Source {
        &*self.sources[self.sources.len() - 1]
    }

    /// The error of a `prior`'s autoencoder on MNIST's test digits, if there are both.
    ///
    /// # Errors
    /// If they cannot be read.
    pub fn test_error(&self, prior: &Checkpoint, context: &Context) -> Result<Option<f64>> {
        (self.digits && prior.generator.is_some()).then(|| test_error(prior, self.shown(), context)).transpose()
    }

    /// Whether they are pictures that one generator could not cover.
    fn need_refiner(&self) -> bool {
        let layouts: Vec<_> = self.sources.iter().map(|source| source.layout()).collect();
        let is_picture = |layout: &Layout| {
            let flat = matches!(layout.shape[..], [_, _] | [_, _, 3]);
            layout.axes.as_ref().is_some_and(Axes::has_pictures) || (layouts.len() > 1 && flat)
        };
        let large = |layout: &Layout| {
            layout.size() / if layout.picture_axes()[0] == AxisKind::Y { 1 } else { layout.shape[0] }
                > LARGEST_GENERATED
        };
        !self.digits
            && layouts.iter().all(is_picture)
            && layouts.iter().any(|layout| layout.shape != layouts[0].shape || large(layout))
    }

    /// Samples are drawn at random thousands of times, so many small ones are read just once.
    fn together(&self) -> Result<Array> {
        if !self.listing.files.is_empty() {
            return read_all(&open_frames(&self.listing.files, self.dataset.as_deref())?);
        }
        let each = self.sources.iter().map(|source| read_all(&**source)).collect::<Result<Vec<_>>>()?;
        require!(each.iter().all(|own| own.shape() == each[0].shape()), "a generator needs samples of one shape");
        Ok(Array::stack(&each))
    }
}

impl Training {
    /// The settings, once they are checked.
    ///
    /// # Errors
    /// If one is out of range.
    pub fn settings(&self) -> Result<Settings> {
        let (usual, &Self { epochs, batch, .. }) = (Settings::default(), self);
        let (latent, hidden) = (self.latent.unwrap_or(usual.latent), self.hidden.unwrap_or(usual.hidden));
        let settings = Settings { latent, hidden, epochs, batch, refine: self.model == Model::Both };
        settings.validate().map(|()| settings)
    }

    /// Trains a prior. With a file for what is `unfinished`, the same run goes on from its last epoch; remove it once the
    /// prior is safe. Several samples are left as one array.
    ///
    /// # Errors
    /// As [`train`], or if an option would be ignored.
    pub fn run(
        &self,
        examples: &mut Examples,
        unfinished: Option<&Path>,
        context: &Context,
    ) -> Result<Outcome<Trained>> {
        let settings = self.settings()?;
        require!(!examples.sources.is_empty(), "there is nothing to learn from");
        examples.sources.iter().try_for_each(|source| source.layout().check())?;
        let convolutional = self.model == Model::Refiner || (self.model == Model::Auto && examples.need_refiner());
        if convolutional {
            let given = [("latent", self.latent.is_some()), ("hidden", self.hidden.is_some())];
            refuse_unused(&given, "these pictures train a refiner; for a generator give `model=generator`")?;
        } else {
            refuse_unused(
                &[("from_scratch", self.from_scratch)],
                "only a refiner of pictures starts from the photo prior",
            )?;
            if !examples.digits && examples.sources.len() > 1 {
                examples.sources = vec![Box::new(examples.together()?)];
            }
        }
        let start = (convolutional && !self.from_scratch)
            .then(|| Checkpoint::built_in("photo", &context.device))
            .transpose()?;
        let sources =
            examples.sources.iter().take(if examples.digits { 1 } else { usize::MAX }).map(|source| &**source);
        let data = match (convolutional, examples.digits) {
            (true, _) => Data::Pictures(sources.collect(), start.as_ref()),
            (_, true) => Data::Digits(&*examples.sources[0]),
            _ => Data::Samples(&*examples.sources[0]),
        };
        let earlier = unfinished.filter(|path| path.exists()).map(|path| std::fs::read(path).at(path)).transpose()?;
        let mut keep = |bytes: &[u8]| unfinished.map_or(Ok(()), |path| Staged::with_bytes(path, bytes)?.commit());
        train(&data, &settings, earlier.as_deref(), &mut keep, context)
    }
}
