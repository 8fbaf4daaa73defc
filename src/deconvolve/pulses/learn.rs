//! Learning the pulse: a first one, and then rounds of events and pulse in turn.

use burn::tensor::Tensor;

use super::background::{Normalised, Observed, Scales};
use super::fit::{Events, Fit, Lasso};
use super::judge::{Findings, judge};
use super::model::Model;
use super::refit::{Moments, Refit};
use super::{shape, start};
use crate::compute::{Spectrum, map_parts, scalar, values};
use crate::context::Context;
use crate::deconvolve::settings::Settings;
use crate::error::{Result, require};
use crate::frames::{Array, ArrayExt, describe, stats};
use crate::operator::Grid;
use crate::outcome::{Limit, Measure, Outcome};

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

/// A one-sided pulse reaches this many decay times, and is held for the second number of them.
const DECAYS: [f32; 2] = [3.0, 8.0];

/// On clean data the threshold stays at this share of the matched filter's size, above the pulse's own error.
const LEAST_LEVEL: f32 = 0.15;

/// Refills of the margin in each round; the events go on from the last round's.
const REFILLS: usize = 2;

/// A given pulse is the recording's own if its events give it back with this cosine.
const SAME_PULSE: f32 = 0.98;

/// The model of these frames, and the loss at the start and after each round.
pub fn learn(frames: Normalised, settings: &Settings, context: &Context) -> Result<Outcome<(Model, Vec<f32>)>> {
    let (extent, device) = (frames.frames.shape()[1..].to_vec(), &context.device);
    let given = settings.common.as_ref().map(|given| fitting(given, &extent)).transpose()?;
    let scales_for = |reach: &[f32], reaches: f32| {
        let side = |axis: usize| {
            let wanted = settings.size.map_or((reaches * reach[axis]).ceil() as usize, |size| size / 2);
            given.as_ref().map_or(wanted.min((extent[axis] - 1) / 2) * 2 + 1, |given| given.shape()[axis])
        };
        Scales::new(Grid::new(&extent, &(0..extent.len()).map(side).collect::<Vec<_>>(), device), reach)
    };

    let mut reach = start::reach(&frames.frames, device);
    let mut scales = scales_for(&reach, RADIUS[extent.len() - 1]);
    let flat = scales.grid.crop(scales.flat(scales.grid.place(&frames.frames)));
    let skew = stats::skew(&flat.values());
    let sign = if skew <= -start::SKEW { -1.0 } else { 1.0 };
    let flat = flat * sign;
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
        reach = vec![DECAYS[0] * decay];
        scales = scales_for(&reach, DECAYS[1] / DECAYS[0]);
        pulse = given.clone().unwrap_or_else(|| shape::boxed(&fitted, &[0], &scales.grid.support).unit());
        (ONE_SIDED_LEVEL, ONE_SIDED_LEVEL)
    } else {
        // The threshold comes down from the matched filter's own size.
        let (grid, fourier) = (&scales.grid, &scales.grid.fourier);
        let strength =
            stats::rms(&grid.crop(fourier.filter(grid.place(&flat), &fourier.kernel(&pulse).conj())).values());
        (LEVEL.max(LEAST_LEVEL * strength), LEVEL.max(strength))
    };

    let (grid, observed) = (&scales.grid, frames.on(&scales.grid, sign));
    let levels: Vec<f32> =
        (0..ROUNDS).map(|round| first_level * (level / first_level).powf(round as f32 / (ROUNDS - 1) as f32)).collect();
    let rounds = Rounds { scales: &scales, kind, levels: &levels, fixed_pulse: given.is_some() };
    let Fitted { events, residual, used, refitted, misfits } =
        rounds.run(&observed, grid.fourier.kernel(&pulse), context)?;
    let [pulse, refitted] = [used, refitted].map(|pulse| grid.near_origin(&pulse).unit());
    let misfits = misfits.iter().map(|misfit| misfit / flat.len() as f32);
    let losses = std::iter::once(stats::rms(&flat.values()).powi(2)).chain(misfits).collect();

    let mut judgement =
        judge(&Findings { scales: &scales, kind, pulse: &pulse, events, residual, flat: &flat, kurtosis });
    if given.is_some() {
        let (fit, other) = (
            stats::cosine(&pulse.values(), &refitted.values()),
            "the given pulse is not this recording's; leave out `common` to find its own",
        );
        judgement = judgement.expect(Measure::FitOfGivenPulse, fit, Limit::Above(SAME_PULSE), other);
    }
    let pulse = given.unwrap_or(if kind == Events::OneSided { refitted } else { shape::centred(&refitted).unit() });
    let mut model = Model { pulse, kind, sign, reach, level, supralinear: false };
    if kind == Events::OneSided {
        let pulse = grid.fourier.kernel(&model.pulse);
        let misfit = |&bent: &bool| Ok(scalar(model.apply(&scales, &pulse, &observed, bent, context)?.1));
        let misfits = map_parts(device, &[false, true], misfit).into_iter().collect::<Result<Vec<f32>>>()?;
        let ratio = misfits[1] / misfits[0].max(f32::MIN_POSITIVE);
        model.supralinear = ratio < SUPRALINEAR;
        judgement = judgement.expect(
            Measure::SupralinearMisfit,
            ratio,
            Limit::Any,
            "the fit was not finite; look for wild values",
        );
    }
    Ok(Outcome { result: (model, losses), judgement })
}

/// Events and then the pulse, once for each of the threshold's `levels`.
struct Rounds<'a> {
    scales: &'a Scales,
    kind: Events,
    levels: &'a [f32],
    fixed_pulse: bool,
}

/// Where the rounds ended.
struct Fitted {
    /// `[count, size]`.
    events: Tensor<2>,
    residual: Tensor<2>,
    /// The pulse that the last events were fitted with, and the one that they give.
    used: Spectrum,
    refitted: Spectrum,
    /// Each round's sum of squares.
    misfits: Vec<f32>,
}

impl Rounds<'_> {
    fn run(&self, observed: &Observed, first: Spectrum, context: &Context) -> Result<Fitted> {
        let (scales, grid) = (self.scales, &self.scales.grid);
        let (refit, parts) = (Refit::new(grid, self.kind), grid.parts(observed.frames.dims()[0]));
        let mut fits = map_parts(grid.device(), &parts, |part| Fit::new(scales, observed.part(part)));
        let (mut used, mut refitted, mut misfits) = (first.clone(), first, Vec::new());
        context.progress.begin("learning the pulse", self.levels.len());
        for &level in self.levels {
            used = if self.fixed_pulse { used } else { refitted };
            let lasso = Lasso::new(scales, &used, self.kind, level);
            let improve = |fit: &Fit| {
                let fit = lasso.improve(fit.clone(), REFILLS, context)?;
                let moments = Moments::new(scales, fit.events(), &grid.fourier.spectra(fit.residual.clone()));
                Ok(((fit.residual.clone().square() * fit.seen.clone()).sum(), moments, fit))
            };
            let (squares, moments): (Vec<_>, Vec<_>);
            (squares, moments, fits) = map_parts(grid.device(), &fits, improve).into_iter().collect::<Result<_>>()?;
            refitted = refit.pulse(&moments.into_iter().reduce(|a, b| a + b).expect("there are frames"), &used);
            misfits.push(Tensor::cat(squares, 0).sum());
            context.advance(1)?;
        }
        let (events, residuals) = fits.into_iter().map(|fit| (fit.events(), fit.residual)).unzip();
        let misfits = values(Tensor::cat(misfits, 0));
        Ok(Fitted { events: Tensor::cat(events, 0), residual: Tensor::cat(residuals, 0), used, refitted, misfits })
    }
}

/// A given pulse `[1, ...]`, with odd sides and unit length.
fn fitting(given: &Array, extent: &[usize]) -> Result<Array> {
    require!(given.ndim() > 1 && !given.is_empty(), "the given pulse needs an axis of channels, and then its own");
    let pulse = given.mean_part();
    require!(pulse.iter().all(|value| value.is_finite()), "the given pulse holds NaN or infinity");
    let fits = pulse.ndim() == extent.len() && pulse.shape().iter().zip(extent).all(|(side, length)| side <= length);
    require!(fits, "the given pulse of {} does not fit in frames of {}", describe(pulse.shape()), describe(extent));
    require!(stats::rms(&pulse.values()) > 0.0, "the given pulse is zero");
    Ok(pulse.padded(&pulse.shape().iter().map(|side| side | 1).collect::<Vec<_>>()).unit())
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
                    let observed =
                        Observed { frames: scales.grid.place(&noise(&[2, 12], 2)), seen: scales.grid.seen.clone() };
                    let rounds = Rounds { scales: &scales, kind, levels: &vec![1.0; rounds], fixed_pulse: false };
                    rounds.run(&observed, scales.grid.fourier.kernel(&noise(&[5], 1)), &Context::default())
                };
                assert_eq!(Trips::of_an_iteration(rounds), Trips::default());
            }
        }
    }
}
