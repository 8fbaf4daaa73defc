//! `unsmear train`.

use std::path::{Path, PathBuf};

use super::flags::{as_flags, choice};
use super::terminal::{Summary, significant};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::frames::describe;
use crate::io::{Outputs, Staged};
use crate::report::{loss_curves, sheet_of_examples, training_record};
use crate::request::{Examples, Model, Training};
use crate::train::Curve;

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
    #[arg(long, value_parser = choice::<Model>(), default_value_t)]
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
    let Flags { latent, hidden, epochs, batch, model, from_scratch, .. } = *flags;
    let training = Training { latent, hidden, epochs, batch, model, from_scratch };
    training.settings()?;
    if flags.data == Path::new("data") && !flags.data.exists() {
        let advice = "there is no such folder here. Get MNIST's four files (train-images-idx3-ubyte.gz and so on) from \
            data/mnist in unsmear's repository or https://ossci-datasets.s3.amazonaws.com/mnist/, and name their folder: unsmear train FOLDER";
        return Err(Error::file(&flags.data, advice));
    }
    let mut data = Examples::open(std::slice::from_ref(&flags.data), flags.dataset.as_deref())?;
    let mut outputs = Outputs::new(&data.listing.files);
    let [curve, examples, unfinished] =
        ["-loss.png", "-examples.png", ".unfinished"].map(|ending| flags.beside(ending));
    outputs.reserve_all([&flags.output, &curve, &examples, &unfinished])?;

    let trained = training.run(&mut data, Some(&unfinished), context).map_err(|error| error.about(&flags.data))?;
    let sources = &data.sources;
    outputs.add(Staged::with_bytes(&flags.output, &trained.prior.to_bytes())?)?;
    outputs.picture(&curve, &loss_curves(&trained).draw())?;
    outputs.picture(&examples, &sheet_of_examples(&trained.prior, data.shown(), context)?.draw())?;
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
    let test = data.test_error(&trained.prior, context)?;
    lines.extend(test.map(|error| format!("autoencoder: mean squared error {error:.5} on the test digits")));
    Ok(Summary {
        lines,
        json: training_record(&trained, test),
        warning: trained.judgement.warning().map(as_flags),
        written,
        verbatim: None,
    }
    .after(&data.listing))
}
