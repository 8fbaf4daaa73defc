//! Compressed sensing and missing values (Heckel et al., §6): the denoiser behind another operator.

use std::ops::Range;
use std::sync::Arc;

use super::restorer::{Recording, Restorer, Sensing, generator_of};
use super::samples::ends_in_samples;
use super::settings::{Method, Report, Settings};
use crate::compute::rows;
use crate::context::Context;
use crate::error::{Error, Result, require};
use crate::frames::{Array, ArrayExt, Layout, Sink, Source, describe};
use crate::operator::Matrix;
use crate::outcome::{Limit, Measure, Outcome};
use crate::prior::{Checkpoint, Generator};

/// The most rows or columns of a matrix, whichever are fewer; its singular vectors cost their cube.
const LARGEST_MATRIX: usize = 8192;

/// The most entries of a matrix, which is held several times over.
const MOST_ENTRIES: usize = 1 << 29;

/// How the samples were measured.
pub enum Measurement<'a> {
    /// Each row of the input is this matrix `[m, n]` times a sample.
    Matrix(Array),
    /// The input is the samples, known where this is not zero. It covers one sample or each.
    Mask(&'a dyn Source),
}

/// Writes the samples that `input` measures to `output`, in the shape of [`recovered_layout`].
/// Without a prior in the settings, the samples are taken to be digits. NaN is a measurement that was
/// not made.
///
/// # Errors
/// If the input, the measurement and the prior do not fit together, or reading or writing fails.
pub fn recover(
    input: &dyn Source,
    measurement: &Measurement,
    output: &mut dyn Sink,
    settings: &Settings,
    context: &Context,
) -> Result<Outcome<Report>> {
    let prior = prior(settings, context)?;
    let (layout, generator) = (input.layout(), generator_of(&prior)?);
    let size = generator.size();
    let count = layout_of(&layout, measurement, generator)?.size() / size;
    let per_sample = layout.size() / count;
    let read = |range: Range<usize>| {
        let span = range.start * per_sample..range.end * per_sample;
        let measured = Array::new(&[range.len(), per_sample], input.read(span.clone())?);
        let Measurement::Mask(mask) = measurement else { return Ok(measured) };
        let known = mask.read(if mask.layout().size() == size { 0..size } else { span })?;
        Ok(measured
            .zip(&Array::new(&[known.len()], known), |value, known| if known.abs() > 0.0 { value } else { f32::NAN }))
    };
    let (sensing, rank) = match measurement {
        Measurement::Matrix(matrix) => {
            let matrix = Matrix::new(rows(matrix.clone(), &context.device));
            require!(matrix.gain() > 0.0, "the matrix is all zeros, so nothing was measured");
            let rank = matrix.rank();
            (Sensing::Matrix(Arc::new(matrix)), rank)
        }
        Measurement::Mask(_) => (Sensing::Masked, size),
    };
    let recording = Recording { read: Box::new(&read), count, depth: layout.depth, sensing };
    let (latent, mut undetermined) = (generator.latent(), 0);
    let write = |range, samples: Array| {
        let measured = |row: &[f32]| rank.min(row.iter().filter(|value| !value.is_nan()).count());
        undetermined += read(range)?.values().chunks(per_sample).filter(|row| measured(row) < latent).count();
        output.write(&samples.values())
    };
    let mut outcome = Restorer::new(&prior, recording, settings, context)?.run(write, context)?;
    let reason = format!(
        "{undetermined} of {count} samples have fewer independent measurements than the prior's {latent} unknowns, so they \
         are its guess; measure more"
    );
    outcome.judgement =
        outcome.judgement.require(Measure::Undetermined, undetermined as f32, Limit::Below(1.0), &reason);
    let read_as =
        format!("{}: {count} row{} of {per_sample} values", describe(&layout.shape), if count == 1 { "" } else { "s" });
    Ok(outcome.map(|report| Report { read_as, ..report }))
}

/// The layout of what [`recover`] writes.
///
/// # Errors
/// If the input, the measurement and the prior do not fit together.
pub fn recovered_layout(
    input: &dyn Source,
    measurement: &Measurement,
    settings: &Settings,
    context: &Context,
) -> Result<Layout> {
    layout_of(&input.layout(), measurement, generator_of(&prior(settings, context)?)?)
}

/// Checks that a matrix of this `shape` would do, before it is read.
///
/// # Errors
/// If it is too large, or does not fit the input and the prior.
pub fn check_matrix(shape: &[usize], input: &dyn Source, settings: &Settings, context: &Context) -> Result<()> {
    measurements(shape, &input.layout(), generator_of(&prior(settings, context)?)?.size()).map(drop)
}

/// The rows of a `matrix` that measures samples of this `size`, and gives the `input`.
fn measurements(matrix: &[usize], input: &Layout, size: usize) -> Result<usize> {
    let (m, own, shape) = (matrix.first().copied().unwrap_or(1), describe(matrix), describe(&input.shape));
    require!(
        matrix.iter().skip(1).product::<usize>() == size,
        "the matrix is {own}, but needs one column for each of the prior's {size} values"
    );
    require!(input.shape.last() == Some(&m), "it is {shape}, but the matrix of {own} gives rows of {m} measurements");
    require!(m.min(size) <= LARGEST_MATRIX, "the matrix of {own} is over the limit of {LARGEST_MATRIX} rows");
    require!(m * size <= MOST_ENTRIES, "the matrix of {own} is over the limit of {MOST_ENTRIES} entries");
    Ok(m)
}

fn layout_of(layout: &Layout, measurement: &Measurement, generator: &Generator) -> Result<Layout> {
    layout.check()?;
    let (shape, size) = (describe(&layout.shape), generator.size());
    match measurement {
        Measurement::Matrix(matrix) => {
            let m = measurements(matrix.shape(), layout, size)?;
            require!(
                matrix.iter().all(|value| value.is_finite()),
                "the matrix holds NaN or infinity; every entry must be a number"
            );
            Ok(Layout::new(&[&[layout.size() / m], &generator.samples.shape[..]].concat()))
        }
        Measurement::Mask(mask) => {
            let (mask, own) = (mask.layout(), describe(&generator.samples.shape));
            require!(
                ends_in_samples(&layout.shape, generator),
                "it is {shape}, which does not end in the prior's samples of {own}"
            );
            require!(
                [size, layout.size()].contains(&mask.size()),
                "the mask is {}, but must cover one sample of {own} or all of {shape}",
                describe(&mask.shape)
            );
            Ok(layout.clone())
        }
    }
}

fn prior(settings: &Settings, context: &Context) -> Result<Checkpoint> {
    settings.validate()?;
    if settings.method == Method::Autoencoder {
        return Err(Error::Usage("the autoencoder needs whole samples; use `method=auto` or `method=descent`".into()));
    }
    settings.prior.clone().map_or_else(|| Checkpoint::built_in("digits", &context.device), Ok)
}
