//! `unsmear recover`.

use std::path::PathBuf;

use super::prior::PriorFlags;
use super::terminal::Summary;
use crate::context::Context;
use crate::denoise::{Measurement, check_matrix, recover, recovered_layout};
use crate::error::{Error, Result};
use crate::frames::Sink;
use crate::io::{Input, Outputs};

/// Recover samples from a few linear measurements, or fill in missing values
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("measurement").required(true), after_help = "\
The prior must have a generator, so it cannot be photo; by default it is digits. The method cannot be autoencoder.

Examples:
  unsmear recover measured.npy --matrix A.npy --prior digits
  unsmear recover holed.npy --mask known.npy --prior spectra.safetensors")]
pub struct Flags {
    /// Measurements [count, m] with --matrix, or samples with --mask
    input: PathBuf,
    /// The matrix [m, n] that each sample was measured through
    #[arg(long, value_name = "A", group = "measurement")]
    matrix: Option<PathBuf>,
    /// Not zero where values are known, for one sample or for each
    #[arg(long, value_name = "M", group = "measurement")]
    mask: Option<PathBuf>,
    /// The file to write
    #[arg(short, long, value_name = "OUT", default_value = "recovered.npy")]
    output: PathBuf,
    #[command(flatten)]
    prior: PriorFlags,
}

pub fn run(flags: &Flags, context: &Context) -> Result<Summary> {
    let settings = flags.prior.settings(context)?;
    let input = flags.prior.open(&flags.input)?;
    let operand =
        flags.matrix.iter().chain(&flags.mask).next().ok_or_else(|| Error::Usage("give --matrix or --mask".into()))?;
    let file = Input::open(operand)?;
    if flags.matrix.is_some() {
        let shape = file.matrix_shape();
        check_matrix(&shape, &input, &settings, context).map_err(|error| error.about(&flags.input))?;
    }
    let measurement =
        if flags.mask.is_some() { Measurement::Mask(&file) } else { Measurement::Matrix(file.matrix()?.into()) };
    let layout =
        recovered_layout(&input, &measurement, &settings, context).map_err(|error| error.about(&flags.input))?;
    let mut outputs = Outputs::new([&flags.input, operand].into_iter().chain(flags.prior.inputs()));
    outputs.reserve_all(flags.prior.latents.iter().chain([&flags.output]))?;
    let job = |sink: &mut dyn Sink| {
        recover(&input, &measurement, sink, &settings, context).map_err(|error| error.about(&flags.input))
    };
    let summary = flags.prior.restore(&mut outputs, &flags.output, &layout, job)?;
    Ok(Summary { written: outputs.commit()?.to_vec(), ..summary })
}
