//! Whether the inputs that a filter gives are too sparse to be an accident. `benches/verdicts` counts how
//! often these limits are wrong.

use super::refit::Model;
use crate::compute::{scalar, tensor, values};
use crate::error::Result;
use crate::frames::stats;
use crate::outcome::Limit::{Above, Below};
use crate::outcome::{Judgement, Measure, Verdict};
use crate::papers::observations::{Chunk, Observations};
use crate::papers::shi_chi::{Descent, Stop};

/// The error that the paper's test of success allows: √(1 − 0.99²). Where chance could hide so large an
/// echo, there are too few samples to tell.
const ALLOWED_ERROR: f32 = 0.14;

/// How much smaller than a Gaussian's the inputs' small samples must be. Noise holds the gain down however
/// right the filter is. In `benches/verdicts`, no filter that passed the other tests was wrong above a gain of 2.
const LEAST_GAIN: f32 = 2.5;

/// Below this gain nothing was found; and below the next, the inputs are Gaussian, which no refit changes.
const NO_GAIN: f32 = 2.0;
const PLATEAU: f32 = 1.1;

/// Beyond this gain the small samples are rounding.
const EXACT: f32 = 1e6;

/// The small samples are this share of all, which in a Gaussian lie within so many standard deviations.
const SMALL_SHARE: f32 = 0.25;
const GAUSSIAN_SMALL: f32 = 0.3186;

/// The largest correlation between an input and a shifted copy of it, beyond chance. A filter that
/// leaves an echo of every spike gives sparse inputs too.
const LARGEST_ECHO: f32 = 0.1;

/// Frames must be nearer two distinct ones than one. Below the next figure they are the same but for noise.
const LEAST_DISTINCT: f32 = 1.5;
const ALL_ALIKE: f32 = 1.1;

/// The most frames that are compared with each other, and the most samples that quantiles are taken of.
const COMPARED: usize = 32;
const SAMPLES: usize = 1 << 17;

/// Filling in from the spikes makes anything sparse, so it counts only while this share of the
/// frequencies is measured.
const MEASURED: f32 = 0.6;

/// What a model's inputs show.
pub struct Evidence {
    diverged: bool,
    distinct_frames: f32,
    sparsity_gain: f32,
    echo: f32,
    /// The largest echo that independent samples would show.
    echo_by_chance: f32,
}

/// Weighs the model on the first `chunks` chunks.
pub fn weigh(observations: &Observations, model: &Model, descent: &Descent, chunks: usize) -> Result<Evidence> {
    let (fourier, count) = (&observations.whitener.fourier, observations.count_in(chunks));
    let unfiltered = |chunk: &Chunk| {
        let gaps = chunk.gaps.clone().map_or(0.0, |gaps| scalar(gaps.sum()));
        Ok((values(model.unfiltered(&model.completed(chunk), Some(MEASURED))), gaps))
    };
    let (mut inputs, gaps) =
        observations.sum(chunks, unfiltered, |(a, in_a), (b, in_b)| ([a, b].concat(), in_a + in_b))?;
    let some = |inputs: &[f32]| inputs.iter().copied().step_by((inputs.len() / SAMPLES) | 1).collect::<Vec<_>>();
    let baseline = stats::median(some(&inputs));
    inputs.iter_mut().for_each(|value| *value -= baseline);
    let (mean, sample, samples) = (stats::mean(&inputs), some(&inputs), inputs.len() as f32);
    let inputs = tensor(inputs, [count, fourier.size()], fourier.device()) - mean;

    // The effective rank of the frames' Gram matrix, which chance correlations lower.
    let compared = count.min(COMPARED);
    let first = inputs.clone().narrow(0, 0, compared);
    let gram = values(first.clone().matmul(first.transpose()));
    let (trace, chance) =
        (gram.iter().step_by(compared + 1).sum::<f32>(), (compared - 1) as f32 / fourier.size() as f32);
    let rank = trace.powi(2) / (stats::dot(&gram, &gram) as f32).max(f32::MIN_POSITIVE) * (1.0 + chance);
    let distinct_frames = rank.clamp(1.0, count as f32);

    // Any filter can zero one frame's worth of samples, and any guess at a gap one more. Only what lies
    // beyond that counts.
    let frames = if 2.0 * distinct_frames > compared as f32 { count as f32 } else { distinct_frames };
    let free = (1.0 / frames + gaps / samples).min(1.0);
    let small = stats::quantile(sample.iter().map(|value| value.abs()), free + SMALL_SHARE * (1.0 - free));

    let spectra = fourier.spectra(inputs);
    let correlation = values(fourier.signal(&fourier.cross(&spectra, &spectra)).abs());
    Ok(Evidence {
        diverged: descent.stop == Stop::Diverged,
        distinct_frames,
        sparsity_gain: (GAUSSIAN_SMALL * stats::rms(&sample) / small.max(f32::MIN_POSITIVE)).min(EXACT),
        echo: stats::extremes(&correlation[1..]).1 / correlation[0].max(f32::MIN_POSITIVE),
        echo_by_chance: (2.0 * (fourier.size() as f32).ln() / samples).sqrt(),
    })
}

impl Evidence {
    /// Whether a refit has anything to build on.
    pub fn is_promising(&self) -> bool {
        self.sparsity_gain > PLATEAU
    }

    /// Whether no other start could do better.
    pub fn is_hopeless(&self) -> bool {
        self.distinct_frames < ALL_ALIKE
    }

    /// Higher for a better model.
    pub fn merit(&self) -> (Verdict, f32) {
        (self.judge().verdict, self.sparsity_gain)
    }

    pub fn judge(&self) -> Judgement {
        let (gain, echo) = (self.sparsity_gain, ALLOWED_ERROR.min(LARGEST_ECHO + self.echo_by_chance));
        let few = "record more frames, or try `kind=pulses` if the filter is short and the borders are real";
        Judgement::new(format!("the inputs came out sparse: their small samples are {gain:.0} times smaller than chance allows"))
            .require(Measure::Diverged, f32::from(self.diverged), Below(1.0), "the descent's gradient was not finite, so nothing was found; try a smaller `step`")
            .require(Measure::DistinctFrames, self.distinct_frames, Above(LEAST_DISTINCT), "the frames are all alike, so any filter explains them; record frames whose inputs differ")
            .require(Measure::SparsityGain, gain, Above(NO_GAIN), &format!("no filter made the inputs sparse: they are dense or noise, or the frames too few; {few}"))
            .expect(Measure::SparsityGain, gain, Above(LEAST_GAIN), &format!("the inputs are only partly sparse, so the filter is rough at best; {few}"))
            .expect(Measure::Echo, self.echo, Below(echo), "the inputs' spikes have echoes, which may belong to the filter; record more frames, or try `kind=burst` for photographs")
    }
}
