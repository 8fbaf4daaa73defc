//! From an inverse filter to the common signal and the sparse inputs, as they are handed over.

use burn::tensor::Tensor;
use ndarray::Axis;
use serde::Serialize;

use super::moments::{Moments, Regression};
use super::present;
use super::refit::Model;
use crate::compute::{Spectrum, rows, scalar, values, vector};
use crate::context::Context;
use crate::deconvolve::estimate::Estimate;
use crate::error::Result;
use crate::frames::{Array, ArrayExt, Stack};
use crate::papers::observations::{Chunk, Observations, Whitener};
use crate::papers::shi_chi::{Descent, Stop, read_out};
use crate::solve::{Cut, Tile, Tiling};

/// Times that colours with gaps are fitted again, with the last fit in the gaps. Each leaves the gaps'
/// share of the error.
const REFITS: usize = 3;

/// What the periodic model finds besides the filter.
#[derive(Clone, Debug, Serialize)]
pub struct Periodic {
    /// The constant under each channel.
    pub background: Vec<f32>,
    /// Why the descent ended.
    pub descent: Stop,
    #[serde(skip)]
    pub(crate) picture: bool,
    #[serde(skip)]
    model: Box<Model>,
    /// What the model's inputs are multiplied by.
    #[serde(skip)]
    unit: f32,
}

/// Finds each channel's filter, and fixes shift, sign and scale.
pub fn finish(observations: &Observations, mut model: Model, descent: Descent) -> Result<Estimate<Periodic>> {
    let Whitener { fourier, offsets, scale, .. } = &observations.whitener;
    let (filters, background): (Vec<Spectrum>, Vec<f32>) = if !model.sparse && offsets.len() == 1 {
        (vec![read_out(observations, descent.point)], offsets.clone())
    } else {
        let mut fits = regress(observations, &model, None)?;
        for _ in 0..if offsets.len() > 1 && observations.has_gaps { REFITS } else { 0 } {
            fits = regress(observations, &model, Some(&fits))?;
        }
        fits.into_iter().zip(offsets).map(|(fit, offset)| (fit.filter, offset + scalar(fit.constant) * scale)).unzip()
    };
    let common = Array::stack(&filters.iter().map(|filter| fourier.array(filter)).collect::<Vec<_>>());

    // The spikes get unit variance, as in the paper's model, so a simulated picture keeps its units.
    let inputs = model.inputs(&model.completed(&observations.chunk(0)?));
    let share = if model.sparse { scalar(inputs.clone().not_equal_elem(0.0).float().mean()) } else { model.theta };
    let height =
        Some((scalar(inputs.square().mean()) / share).sqrt()).filter(|height| height.is_normal()).unwrap_or(1.0);
    let (corner, sign) = present::corner_and_sign(&common.mean_part());
    let common = common.window(&[&[0], &corner[..]].concat(), common.shape()) * (sign * height * scale);
    let filter = fourier.array(&model.filter).window(&corner, fourier.shape());
    model.filter = fourier.spectrum(vector(filter.into_values(), fourier.device()));

    let picture = present::is_picture(&common.mean_part());
    let details = Periodic { background, descent: descent.stop, picture, model: Box::new(model), unit: sign / height };
    Ok(Estimate { common, losses: descent.losses, details })
}

/// Fits each channel to the shared inputs over all frames, with an `earlier` fit in its gaps.
///
/// For the paper's methods the inputs are the mean's through R h, and there is no constant. So each colour
/// gets the paper's read-out times its ratio to the mean, and the colours stay in register.
fn regress(observations: &Observations, model: &Model, earlier: Option<&[Regression]>) -> Result<Vec<Regression>> {
    let Whitener { fourier, gains, offsets, scale } = &observations.whitener;
    let of_chunk = |chunk: &Chunk| {
        let frames = model.completed(chunk);
        let inputs = fourier.spectra(model.inputs(&frames));
        if offsets.len() == 1 {
            return Ok(vec![Moments::new(
                fourier,
                &inputs,
                &fourier.filtered(&frames, &Spectrum::real(gains.clone().recip())),
            )]);
        }
        let mut channels = observations.stack.read(chunk.frames.clone())?;
        if chunk.present.len() < chunk.frames.len() {
            channels = channels.select(Axis(0), &chunk.present);
        }
        let of_channel = |(index, channel): (usize, Array)| {
            let (offset, gain) = (offsets[index], scale.recip());
            let known = channel.mapv_into(move |value| if value.is_nan() { 0.0 } else { (value - offset) * gain });
            let mut frames = rows(known, fourier.device());
            if let Some((gaps, fit)) = chunk.gaps.clone().zip(earlier.map(|fits| &fits[index])) {
                let guess = fourier.frames(&inputs, Some(&fit.filter)) + fit.constant.clone().unsqueeze();
                frames = frames.clone() + (guess - frames) * gaps;
            }
            Moments::new(fourier, &inputs, &fourier.spectra(frames))
        };
        Ok(channels.moved(1, 0).parts().enumerate().map(of_channel).collect())
    };
    let add = |a: Vec<Moments>, b: Vec<Moments>| a.into_iter().zip(b).map(|(a, b)| a + b).collect();
    let channels = observations.sum(observations.chunks(), of_chunk, add)?.into_iter();
    Ok(channels.map(|moments| if model.sparse { moments } else { moments.without_constant() }.solve(fourier)).collect())
}

impl Periodic {
    /// Hands the inputs of these frames to `take`, a few at a time.
    pub(crate) fn find_inputs(
        &self,
        stack: &Stack,
        take: &mut dyn FnMut(Array) -> Result<()>,
        context: &Context,
    ) -> Result<()> {
        let (model, size) = (&self.model, stack.size());
        let find = |tile: &Tile| {
            let shape = [vec![tile.own[0].len()], stack.extent()].concat();
            let Some(chunk) = model.whitener.read(stack, tile.own[0].clone())? else {
                return Ok((Array::zeros(shape), ()));
            };
            let mut inputs: Tensor<2> = model.inputs(&model.completed(&chunk)) * self.unit;
            if let Some(gaps) = chunk.gaps {
                inputs = inputs * (1f32 - gaps) + 0.0;
            }
            let mut inputs = values(inputs);
            for absent in (0..shape[0]).filter(|frame| chunk.present.binary_search(frame).is_err()) {
                inputs.splice(absent * size..absent * size, vec![0.0; size]);
            }
            Ok((Array::new(&shape, inputs), ()))
        };
        let time = Cut { longest: model.whitener.chunk_length(), halo: 0, step: 2 };
        Tiling::in_time(stack, time).run("finding the inputs", find, take, context).map(drop)
    }
}
