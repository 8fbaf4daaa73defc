//! Learning the pulse: a first one, and then rounds of events and pulse in turn.

use burn::tensor::Tensor;

use super::background::Scales;
use super::fit::{Events, Fit};
use super::model::Model;
use super::refit::{Moments, Refit};
use super::{judge, shape, start};
use crate::Context;
use crate::compute::{Spectrum, map_parts, scalar, values};
use crate::deconvolve::grid::Grid;
use crate::deconvolve::{Judgement, Settings, Verdict};
use crate::error::{Result, require};
use crate::frames::{Array, describe, stats};

/// The pulse's half-length in reaches, by rank: wavelets have long tails, and volumes are costly.
const RADIUS: [f32; 3] = [3.0, 2.0, 1.5];

/// Rounds of events and then pulse. A PSF's match passes 0.9999 at about 8.
const ROUNDS: usize = 10;

/// Events stand this many noise levels high, which noise does 3 times in 100,000 samples.
const LEVEL: f32 = 4.0;

/// A neuron's single spikes are faint. Levels from 1 to 2.2 did alike.
const ONE_SIDED_LEVEL: f32 = 1.5;

/// The response is taken to bend unless that costs this factor in misfit. Linear traces gave 1.11 and
/// more, and GCaMP6f from 0.96 to 1.02.
const SUPRALINEAR: f32 = 1.05;

/// Learns from normalised frames `[count, ...extent]`.
pub fn learn(frames: Array, settings: &Settings, context: &Context) -> Result<(Model, Judgement, Vec<f32>)> {
    let (extent, device) = (frames.shape[1..].to_vec(), &context.device);
    let given = settings.common.as_ref().map(|given| fitting(given, &extent)).transpose()?;
    let scales_for = |reach: &[f32], reaches: f32| {
        let side = |axis: usize| {
            let wanted = settings.size.map_or((reaches * reach[axis]).ceil() as usize, |size| size / 2);
            given.as_ref().map_or(wanted.min((extent[axis] - 1) / 2) * 2 + 1, |given| given.shape[axis])
        };
        Scales::new(Grid::new(&extent, &(0..extent.len()).map(side).collect::<Vec<_>>(), device), reach)
    };

    let mut reach = start::reach(&frames, device);
    let mut scales = scales_for(&reach, RADIUS[extent.len() - 1]);
    let flat = scales.grid.crop(scales.flat(scales.grid.place(&frames)));
    let skew = stats::skew(&flat.values);
    let sign = if skew <= -start::SKEW { -1.0 } else { 1.0 };
    let (frames, flat) = (frames.map(|value| value * sign), flat.map(|value| value * sign));
    let kind = match extent.len() {
        _ if skew.abs() < start::SKEW => Events::Signed,
        1 if start::rises_abruptly(&flat, reach[0]) => Events::OneSided,
        _ => Events::Positive,
    };
    let (mut pulse, kurtosis) = start::on_sphere(&scales.grid, &flat, kind == Events::Signed);
    pulse = given.clone().unwrap_or(pulse);
    let (level, first_level) = if kind == Events::OneSided {
        // Bursts of spikes stretch the autocorrelation, so the scales come from the decay instead.
        let (fitted, decay) = start::one_sided(&pulse, device);
        reach = vec![3.0 * decay];
        scales = scales_for(&reach, 8.0 / 3.0);
        pulse = given.clone().unwrap_or_else(|| shape::boxed(&fitted, &[0], &scales.grid.support).unit());
        (ONE_SIDED_LEVEL, ONE_SIDED_LEVEL)
    } else {
        // The threshold comes down from the matched filter's own size; on clean data, not all the way.
        let matched = scales.grid.filter(scales.grid.place(&flat), &scales.grid.fourier.kernel(&pulse).conj());
        let strength = stats::rms(&scales.grid.crop(matched).values);
        (LEVEL.max(0.15 * strength), LEVEL.max(strength))
    };

    let (grid, placed) = (&scales.grid, scales.grid.place(&frames));
    let levels: Vec<f32> =
        (0..ROUNDS).map(|round| first_level * (level / first_level).powf(round as f32 / (ROUNDS - 1) as f32)).collect();
    let fitted = alternate(&scales, &placed, (grid.fourier.kernel(&pulse), given.is_some()), kind, &levels, context);
    let [pulse, refitted] = [&fitted.used, &fitted.refitted].map(|pulse| grid.near_origin(pulse).unit());
    let misfits = fitted.misfits.iter().map(|misfit| misfit / frames.values.len() as f32);
    let losses = std::iter::once(stats::rms(&flat.values).powi(2)).chain(misfits).collect();

    let mut judgement = judge::judge(&scales, &fitted.fit, &flat, &pulse, kind, kurtosis);
    if given.is_some() {
        let fit = stats::cosine(&pulse.values, &refitted.values);
        judgement = judgement.test(
            "fit_of_given_pulse",
            fit,
            fit > 0.98,
            Verdict::Doubtful,
            "the given pulse is not this recording's; leave out --common to find its own",
        );
    }
    let pulse = given.unwrap_or(if kind == Events::OneSided { refitted } else { shape::centred(&refitted).unit() });
    let mut model = Model { pulse, kind, sign, reach, level, supralinear: false };
    if kind == Events::OneSided {
        let pulse = grid.fourier.kernel(&model.pulse);
        let misfits = map_parts(device, &[false, true], |&supralinear| {
            scalar(model.apply(&scales, &pulse, placed.clone(), supralinear).1)
        });
        model.supralinear = misfits[1] < SUPRALINEAR * misfits[0];
        judgement.evidence.insert("supralinear_misfit", misfits[1] / misfits[0]);
    }
    Ok((model, judgement, losses))
}

/// Where the rounds ended.
struct Fitted {
    fit: Fit,
    /// The pulse that the last events were fitted with, and the one that they give.
    used: Spectrum,
    refitted: Spectrum,
    /// Each round's sum of squares.
    misfits: Vec<f32>,
}

/// One round for each of the threshold's `levels` on `frames` `[count, size]`, from a first pulse,
/// which may be `fixed`.
fn alternate(
    scales: &Scales,
    frames: &Tensor<2>,
    (first, fixed): (Spectrum, bool),
    kind: Events,
    levels: &[f32],
    context: &Context,
) -> Fitted {
    let (grid, refit) = (&scales.grid, Refit::new(&scales.grid, kind));
    let mut fits = map_parts(grid.device(), &grid.parts(frames.dims()[0]), |part| {
        Fit::new(scales, frames.clone().narrow(0, part.start, part.len()))
    });
    let (mut used, mut refitted, mut misfits) = (first.clone(), first, Vec::new());
    context.progress.begin("learning the pulse", levels.len());
    for &level in levels {
        used = if fixed { used } else { refitted };
        let sums: Vec<(Moments, Tensor<1>)>;
        (fits, sums) = (map_parts(grid.device(), &fits, |fit| {
            let fit = fit.run(scales, &used, kind, level, 2);
            let moments = Moments::new(scales, fit.events.clone(), &grid.fourier.spectra(fit.residual.clone()));
            let misfit = (fit.residual.clone().square() * grid.seen.clone()).sum();
            (fit, (moments, misfit))
        }))
        .into_iter()
        .unzip();
        let (moments, misfit) = sums.into_iter().reduce(|a, b| (a.0.plus(b.0), a.1 + b.1)).expect("there are frames");
        refitted = refit.pulse(&moments, &used);
        misfits.push(misfit);
        context.progress.advance(1);
    }
    Fitted { fit: Fit::joined(&fits), used, refitted, misfits: values(Tensor::cat(misfits, 0)) }
}

/// A given pulse `[1, ...]`, with odd sides and unit length.
fn fitting(given: &Array, extent: &[usize]) -> Result<Array> {
    let pulse = given.mean_part();
    let fits = pulse.shape.len() == extent.len() && pulse.shape.iter().zip(extent).all(|(side, length)| side <= length);
    require!(fits, "the given pulse of {} does not fit in frames of {}", describe(&pulse.shape), describe(extent));
    require!(stats::rms(&pulse.values) > 0.0, "the given pulse is zero");
    Ok(pulse.padded(&pulse.shape.iter().map(|side| side | 1).collect::<Vec<_>>()).unit())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::testing::{Trips, gpus, noise};

    #[test]
    fn on_a_gpu_a_round_never_visits_the_host() {
        for device in gpus() {
            let scales = Scales::new(Grid::new(&[12], &[5], &device), &[2.0]);
            for kind in [Events::Signed, Events::OneSided] {
                let rounds = |rounds| {
                    let first = (scales.grid.fourier.kernel(&noise(&[5], 1)), false);
                    let frames = scales.grid.place(&noise(&[2, 12], 2));
                    alternate(&scales, &frames, first, kind, &vec![1.0; rounds], &Context::default())
                };
                assert_eq!(Trips::of_an_iteration(rounds), Trips::default());
            }
        }
    }
}
