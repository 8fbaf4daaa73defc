//! Whether the inputs that a filter gives are too sparse to be an accident.

use super::refit::Model;
use super::whiten::Whitened;
use crate::compute::{Spectra, tensor, values};
use crate::deconvolve::{Judgement, Verdict};
use crate::error::Result;
use crate::frames::stats;

/// How much smaller than a Gaussian's the inputs' small samples must be. The gain is about one over
/// the filter's relative error, so this is one over [`ALLOWED_ERROR`].
const LEAST_GAIN: f32 = 7.0;

/// Below this gain nothing was found at all.
const NO_GAIN: f32 = 2.0;

/// The largest correlation between an input and a shifted copy of it, beyond chance. A filter that
/// leaves an echo of every spike gives sparse inputs too.
const LARGEST_ECHO: f32 = 0.1;

/// The error that the paper's test of success allows. Where chance could hide so large an echo, there
/// are too few samples to tell.
const ALLOWED_ERROR: f32 = 0.14;

/// Filling in from the spikes makes anything sparse, so it counts only while this share of the
/// frequencies is measured.
const MEASURED: f32 = 0.6;

/// Judges the model on the first `chunks` chunks.
pub fn judge(data: &Whitened, model: &Model, chunks: usize) -> Result<Judgement> {
    let (fourier, count) = (&data.fourier, data.chunks[chunks - 1].end);
    let unfiltered = |_, frames: &Spectra| Ok(values(model.unfiltered(data, frames, Some(MEASURED))));
    let mut inputs = data.sum(chunks, unfiltered, |a, b| [a, b].concat())?;
    let some = |inputs: &[f32]| inputs.iter().copied().step_by(inputs.len() >> 17 | 1).collect::<Vec<_>>();
    let baseline = stats::median(some(&inputs));
    inputs.iter_mut().for_each(|value| *value -= baseline);
    let (mean, sample) = (stats::mean(&inputs), some(&inputs));
    let inputs = tensor(inputs, [count, fourier.size()], fourier.device()) - mean;

    // Any filter can zero one frame's worth of samples, so only what lies beyond that counts.
    let compared = inputs.clone().narrow(0, 0, count.min(32));
    let gram = values(compared.clone().matmul(compared.transpose()));
    let trace: f32 = gram.iter().step_by(count.min(32) + 1).sum();
    let chance = (count.min(32) - 1) as f32 / fourier.size() as f32;
    let distinct =
        (trace.powi(2) / stats::dot(&gram, &gram).max(1e-30) as f32 * (1.0 + chance)).clamp(1.0, count as f32);
    let free = if distinct > 0.5 * count.min(32) as f32 { 1.0 / count as f32 } else { 1.0 / distinct };
    let small = stats::quantile(sample.iter().map(|value| value.abs()), free + 0.25 * (1.0 - free));
    let gain = (0.3186 * stats::rms(&sample) / small.max(1e-30)).min(1e6);

    let spectra = fourier.spectra(inputs);
    let correlation = fourier.array(&fourier.cross(&spectra, &spectra)).values;
    let echo = correlation[1..].iter().fold(0.0, |most: f32, lag| most.max(lag.abs())) / correlation[0].max(1e-30);
    let by_chance = (2.0 * (fourier.size() as f32).ln() / (count * fourier.size()) as f32).sqrt();

    let few = "record more frames, or try --kind pulses if the filter is short and the borders are real";
    Ok(Judgement::new(format!("the inputs came out sparse: their small samples are {gain:.0} times smaller than chance allows"))
        .test("distinct_frames", distinct, distinct > 1.5, Verdict::Failed, "the frames are all alike, so any filter explains them; record frames whose inputs differ")
        .test("sparsity_gain", gain, gain > NO_GAIN, Verdict::Failed, &format!("no filter made the inputs sparse: they are dense or noise, or the frames too few; {few}"))
        .test("sparsity_gain", gain, gain > LEAST_GAIN, Verdict::Doubtful, &format!("the inputs are only partly sparse, so the filter is rough at best; {few}"))
        .test("echo", echo, echo < ALLOWED_ERROR.min(LARGEST_ECHO + by_chance), Verdict::Doubtful, "the inputs' spikes have echoes, which may belong to the filter; record more frames, or try --kind burst for photographs"))
}
