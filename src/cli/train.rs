//! `unsmear train`.

use std::path::{Path, PathBuf};

use serde_json::json;
use unsmear::frames::{Axes, AxisKind, Layout, Source, describe, read_all};
use unsmear::io::{Input, Listing, Outputs, Staged, mnist, open_frames};
use unsmear::prior::Checkpoint;
use unsmear::report::{loss_curves, sheet_of_examples, test_error};
use unsmear::train::{Curve, Data, Settings, train};
use unsmear::{Context, Error, Result, refuse_unused};

use super::flags::as_flags;
use super::terminal::{Summary, significant};

/// Pictures of more values than this are too varied for a generator, and get a refiner.
const LARGEST_GENERATED: usize = 64 * 64 * 3;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Model {
    /// A refiner for pictures that are large or of different sizes, and otherwise a generator
    Auto,
    /// The paper's autoencoder, for samples of one shape
    Generator,
    /// A convolutional network, for pictures of any size
    Refiner,
    /// A generator of small grey pictures, and a refiner that restores their detail
    Both,
}

/// Learn a prior from examples, clean or noisy
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  unsmear train --latent 10 -o digits-10.safetensors    the paper's autoencoder, on MNIST
  unsmear train spectra.npy -o spectra.safetensors      your own samples, along the first axis

An interrupted run goes on from its last epoch when the same command is given again.")]
pub struct Flags {
    /// An MNIST folder, an array of samples, or a folder of pictures
    #[arg(default_value = "data")]
    data: PathBuf,
    /// The checkpoint to write; its loss curve and a sheet of examples go beside it
    #[arg(short, long, value_name = "PRIOR", default_value = "prior.safetensors")]
    output: PathBuf,
    /// The array to read from an HDF5 or .npz file, or the series of an OME-TIFF [default: by far the largest]
    #[arg(long, value_name = "NAME", hide_short_help = true)]
    dataset: Option<String>,
    /// The length k of a latent [default: 20]
    #[arg(long, value_name = "K")]
    latent: Option<usize>,
    /// The width of the hidden layers [default: 400]
    #[arg(long, value_name = "H")]
    hidden: Option<usize>,
    /// Epochs to train for [default: from the data]
    #[arg(long, value_name = "E")]
    epochs: Option<usize>,
    /// Which network to train
    #[arg(long, value_enum, default_value_t = Model::Auto)]
    model: Model,
    /// Examples in each step; with --model both, the refiner's [default: from the model]
    #[arg(long, value_name = "N", hide_short_help = true)]
    batch: Option<usize>,
    /// Start a refiner of pictures from random weights, not from the photo prior's
    #[arg(long, hide_short_help = true)]
    from_scratch: bool,
}

impl Flags {
    fn beside(&self, ending: &str) -> PathBuf {
        let mut name = self.output.file_stem().unwrap_or_default().to_owned();
        name.push(ending);
        self.output.with_file_name(name)
    }
}

pub fn run(flags: &Flags, context: &Context) -> Result<Summary> {
    let (usual, epochs, batch) = (Settings::default(), flags.epochs, flags.batch);
    let (latent, hidden) = (flags.latent.unwrap_or(usual.latent), flags.hidden.unwrap_or(usual.hidden));
    let settings = Settings { latent, hidden, epochs, batch, refine: flags.model == Model::Both };
    settings.validate()?;
    let digits = mnist::find(&flags.data);
    if digits.is_none() && flags.data == Path::new("data") && !flags.data.exists() {
        let advice = "there is no such folder here. Get MNIST's four files (train-images-idx3-ubyte.gz and so on) from \
            data/mnist in unsmear's repository or https://ossci-datasets.s3.amazonaws.com/mnist/, and name their folder: unsmear train FOLDER";
        return Err(Error::file(&flags.data, advice));
    }
    refuse_unused(&[("dataset", digits.is_some() && flags.dataset.is_some())], "MNIST's files hold one array each")?;
    let listing = if digits.is_some() { Listing::default() } else { Listing::of(std::slice::from_ref(&flags.data))? };
    let (paths, dataset) = (&listing.files, flags.dataset.as_deref());
    let inputs =
        paths.iter().map(|path| Input::open_dataset(path, dataset).map(Input::closed)).collect::<Result<Vec<_>>>()?;
    let in_digits: Vec<PathBuf> = digits.iter().flat_map(|folder| mnist::files(folder)).collect();
    let mut outputs = Outputs::new(paths.iter().chain(&in_digits));
    let [curve, examples, unfinished] =
        ["-loss.png", "-examples.png", ".unfinished"].map(|ending| flags.beside(ending));
    outputs.reserve_all([&flags.output, &curve, &examples, &unfinished])?;

    let convolutional = flags.model == Model::Refiner || (flags.model == Model::Auto && needs_refiner(&inputs));
    if convolutional {
        let given = [("latent", flags.latent.is_some()), ("hidden", flags.hidden.is_some())];
        refuse_unused(&given, "these pictures train a refiner; for a generator give `model=generator`")?;
    } else {
        refuse_unused(
            &[("from_scratch", flags.from_scratch)],
            "only a refiner of pictures starts from the photo prior",
        )?;
    }
    let sources: Vec<Box<dyn Source>> = match digits {
        Some(ref folder) => mnist::load(folder)?.into(),
        None if convolutional || inputs.len() == 1 => {
            inputs.into_iter().map(|input| Box::new(input) as Box<dyn Source>).collect()
        }
        // Samples are drawn at random thousands of times, so many small files are read just once.
        None => vec![Box::new(read_all(&open_frames(paths, dataset)?)?)],
    };
    let start =
        (convolutional && !flags.from_scratch).then(|| Checkpoint::built_in("photo", &context.device)).transpose()?;
    let data = if convolutional {
        Data::Pictures(
            sources.iter().take(if digits.is_some() { 1 } else { usize::MAX }).map(AsRef::as_ref).collect(),
            start.as_ref(),
        )
    } else if digits.is_some() {
        Data::Digits(&*sources[0])
    } else {
        Data::Samples(&*sources[0])
    };

    let earlier = std::fs::read(&unfinished).ok();
    let mut keep = |bytes: &[u8]| Staged::with_bytes(&unfinished, bytes)?.commit();
    let trained =
        train(&data, &settings, earlier.as_deref(), &mut keep, context).map_err(|error| error.about(&flags.data))?;
    outputs.add(Staged::with_bytes(&flags.output, &trained.prior.to_bytes())?)?;
    outputs.picture(&curve, &loss_curves(&trained).draw())?;
    let shown = &*sources[sources.len() - 1];
    outputs.picture(&examples, &sheet_of_examples(&trained.prior, shown, context)?.draw())?;
    let written = outputs.commit()?.to_vec();
    std::fs::remove_file(&unfinished).map_err(|cause| Error::file(&unfinished, cause))?;

    let mut lines = vec![match &trained.prior.generator {
        Some(generator) => {
            format!("read {} samples of {}", sources[0].layout().shape[0], describe(&generator.samples.shape))
        }
        None => format!("read {} files of pictures", sources.len()),
    }];
    lines.push(trained.noise.map_or("they show no noise, so they were learnt as they are".into(), |sigma| {
        format!("they have noise of level {}, so they were cleaned first and then learnt", significant(sigma))
    }));
    lines.extend((trained.resumed > 0).then(|| format!("went on from an earlier run's {} epochs", trained.resumed)));
    lines.extend(trained.curves.iter().map(|Curve { network, epochs }| {
        format!("{network}: validation loss {:.3e} after {} epochs", epochs[epochs.len() - 1].validation, epochs.len())
    }));
    let test = matches!(data, Data::Digits(_)).then(|| test_error(&trained.prior, shown, context)).transpose()?;
    lines.extend(test.map(|error| format!("autoencoder: mean squared error {error:.5} on the test digits")));
    let curves: serde_json::Map<_, _> =
        trained.curves.iter().map(|curve| (curve.network.into(), json!(curve.epochs))).collect();
    Ok(Summary {
        lines,
        json: json!({ "curves": curves, "noise": trained.noise, "test_mse": test, "resumed_epochs": trained.resumed }),
        warning: trained.judgement.warning().map(as_flags),
        written,
        verbatim: None,
    }
    .after(&listing))
}

/// Whether the files are pictures that one generator could not cover.
fn needs_refiner(inputs: &[Input]) -> bool {
    let layouts: Vec<_> = inputs.iter().map(Source::layout).collect();
    let pictures = layouts.iter().all(|layout| {
        layout.axes.as_ref().is_some_and(Axes::has_pictures) || (inputs.len() > 1 && layout.shape.len() == 2)
    });
    let large = |layout: &Layout| {
        layout.size() / if layout.picture_axes()[0] == AxisKind::Y { 1 } else { layout.shape[0] } > LARGEST_GENERATED
    };
    pictures && layouts.iter().any(|layout| layout.shape != layouts[0].shape || large(layout))
}
