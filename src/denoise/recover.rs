//! Compressed sensing and missing values (Heckel et al., §6): the denoiser behind another operator.

use std::ops::Range;

use super::samples::{Reader, Restorer};
use super::{Method, Operator, Report, Settings, counted, ends_in_samples, restore_all};
use crate::Context;
use crate::compute::rows;
use crate::error::{Error, Result, require};
use crate::frames::{Array, Layout, Sink, Source, describe};
use crate::prior::{Generator, Prior};

/// The most rows or columns of a matrix, whichever are fewer; its pseudo-inverse costs their cube.
const LARGEST_MATRIX: usize = 8192;

/// How the samples were measured.
pub enum Measurement<'a> {
    /// Each row of the input is this matrix `[m, n]` times a sample.
    Matrix(Array),
    /// The input is the samples, known where this is not zero. It covers one sample or each.
    Mask(&'a dyn Source),
}

/// Writes the samples that `input` measures to `output`, in the shape of [`recovered_layout`].
/// Without a prior in the settings, the samples are taken to be digits.
///
/// # Errors
/// If the input, the measurement and the prior do not fit together, or reading or writing fails.
pub fn recover(
    input: &dyn Source,
    measurement: &Measurement,
    output: &mut dyn Sink,
    settings: &Settings,
    context: &Context,
) -> Result<Report> {
    let (prior, generator) = prior(settings, context)?;
    let (layout, size) = (input.layout(), generator.size());
    let count = recovered_layout(input, measurement, settings, context)?.size() / size;
    let per_sample = layout.size() / count;
    let matrix = match measurement {
        Measurement::Matrix(matrix) => Operator::matrix(rows(matrix.clone(), &context.device)),
        Measurement::Mask(_) => Operator::Identity,
    };
    let read = |range: Range<usize>| {
        let span = range.start * per_sample..range.end * per_sample;
        let mut measured = Array::new(&[range.len(), per_sample], input.read(span.clone())?);
        let Measurement::Mask(mask) = measurement else { return Ok((measured, matrix.clone())) };
        let seen =
            if mask.layout().size() == size { mask.read(0..size)?.repeat(range.len()) } else { mask.read(span)? };
        let seen = Array::new(&measured.shape, seen).map(|seen| f32::from(seen != 0.0));
        measured.values.iter_mut().zip(&seen.values).for_each(|(value, seen)| *value *= seen);
        Ok((measured, Operator::Mask(rows(seen, &context.device))))
    };
    let restorer = Restorer::new((&generator, None), (&read as Reader, count, layout.depth), settings, context)?;
    let report = restore_all(&restorer, count, &generator, settings, context, |_, samples| output.write(&samples))?;
    let read_as = format!("{}: {} of {per_sample} values", describe(&layout.shape), counted(count, "row"));
    Ok(Report { prior, read_as, ..report })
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
    let (layout, (_, generator)) = (input.layout(), prior(settings, context)?);
    let (shape, size) = (describe(&layout.shape), generator.size());
    match measurement {
        Measurement::Matrix(matrix) => {
            let (m, own) = (matrix.shape[0], describe(&matrix.shape));
            require!(
                matrix.values.len() == m * size,
                "the matrix is {own}, but needs one column for each of the prior's {size} values"
            );
            require!(
                layout.shape.last() == Some(&m),
                "it is {shape}, but the matrix of {own} gives rows of {m} measurements"
            );
            require!(m.min(size) <= LARGEST_MATRIX, "the matrix of {own} is over the limit of {LARGEST_MATRIX} rows");
            Ok(Layout::new(&[&[layout.size() / m], &generator.samples.shape[..]].concat()))
        }
        Measurement::Mask(mask) => {
            let (mask, own) = (mask.layout(), describe(&generator.samples.shape));
            require!(
                ends_in_samples(&layout.shape, &generator),
                "it is {shape}, which does not end in the prior's samples of {own}"
            );
            require!(
                [size, layout.size()].contains(&mask.size()),
                "the mask is {}, but must cover one sample of {own} or all of {shape}",
                describe(&mask.shape)
            );
            Ok(layout)
        }
    }
}

fn prior(settings: &Settings, context: &Context) -> Result<(String, Generator)> {
    if settings.method == Method::Autoencoder {
        return Err(Error::Usage("the autoencoder needs whole samples; use --method auto or descent".into()));
    }
    let Prior { name, generator, .. } =
        settings.prior.clone().map_or_else(|| Prior::built_in("digits", &context.device), Ok)?;
    let missing = || {
        Error::Usage(format!("the prior {name} has no generator, which recovery needs; make one with `unsmear train`"))
    };
    Ok((name.clone(), generator.ok_or_else(missing)?))
}
