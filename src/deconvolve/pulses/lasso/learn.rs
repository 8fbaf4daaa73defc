//! Learning the pulse: a first one, and then rounds of events and pulse in turn.

use burn::tensor::Tensor;

use super::background::{Normalised, Observed, Scales};
use super::fit::{Fit, Lasso};
use super::judge::{Findings, judge};
use super::model::Model;
use super::refit::{Moments, Refit};
use super::start;
use crate::compute::{Spectrum, map_parts, values};
use crate::context::Context;
use crate::deconvolve::pulses::events::Events;
use crate::deconvolve::pulses::shape;
use crate::error::Result;
use crate::frames::filter::box_mean;
use crate::frames::{Array, ArrayExt, stats};
use crate::operator::Grid;
use crate::outcome::Outcome;

/// The pulse's half-length in reaches, by rank: wavelets have long tails, and volumes are costly.
const RADIUS: [f32; 3] = [3.0, 2.0, 1.5];

/// Rounds of events and then pulse. A PSF's match passes 0.9999 at about 8.
const ROUNDS: usize = 10;

/// Events stand this many noise levels high, which noise does 3 times in 100,000 samples.
const LEVEL: f32 = 4.0;

/// On clean data the threshold stays at this share of the matched filter's size, above the pulse's own error.
const LEAST_LEVEL: f32 = 0.15;

/// Refills of the margin in each round; the events go on from the last round's.
const REFILLS: usize = 2;

/// Values this skewed are of one sign, in traces and in pictures. Signed echoes gave 0.01, lone spots 0.94 and crowded ones 0.4.
const SKEWS: [f32; 2] = [0.3, 0.15];

/// What frames show at first sight.
#[derive(Clone)]
pub struct Sighting {
    /// See [`start::reach`].
    pub reach: Vec<f32>,
    pub kind: Events,
    /// −1 if the events are dips.
    pub sign: f32,
}

impl Sighting {
    pub fn of(frames: &Normalised, context: &Context) -> Self {
        let (reach, rank) = (start::reach(&frames.frames, &context.device), frames.frames.ndim() - 1);
        // Spots are the fine detail of a picture, and stand out from the noise over a few pixels.
        let [near, far] = [usize::from(rank > 1), (2.0 * stats::extremes(&reach).1) as usize];
        let [near, far] = [near, far].map(|radius| box_mean(&frames.frames, rank, radius));
        let skew = stats::skew(&(near - far).values());
        let kind = if skew.abs() < SKEWS[usize::from(rank > 1)] { Events::Signed } else { Events::Positive };
        Self { reach, kind, sign: if kind == Events::Positive { skew.signum() } else { 1.0 } }
    }
}

/// Frames on a grid that suits their pulse, and a first guess at that.
pub struct Learner<'a> {
    frames: &'a Normalised,
    sighting: Sighting,
    scales: Scales,
    /// The frames without their drift, times the sign.
    flat: Array,
    first: Array,
    given: bool,
}

impl<'a> Learner<'a> {
    /// The pulse is a `given` one, or has this `size` if that is.
    pub fn new(
        frames: &'a Normalised,
        sighting: Sighting,
        size: Option<usize>,
        given: Option<&Array>,
        context: &Context,
    ) -> Self {
        let extent = &frames.frames.shape()[1..];
        let side = |axis: usize| {
            let wanted =
                size.map_or((RADIUS[extent.len() - 1] * sighting.reach[axis]).ceil() as usize, |size| size / 2);
            given.map_or(wanted.min((extent[axis] - 1) / 2) * 2 + 1, |given| given.shape()[axis])
        };
        let grid = Grid::new(extent, &(0..extent.len()).map(side).collect::<Vec<_>>(), &context.device);
        let scales = Scales::new(grid, &sighting.reach);
        let flat = scales.grid.crop(scales.flat(scales.grid.place(&frames.frames))) * sighting.sign;
        let first = start::on_sphere(&scales.grid, &flat, sighting.kind == Events::Signed);
        Self {
            frames,
            sighting,
            scales,
            flat,
            first: given.map_or(first, |given| given.clone().unit()),
            given: given.is_some(),
        }
    }

    /// So many rounds, and the last one's threshold.
    fn run(&self, count: usize, context: &Context) -> Result<(Fitted, f32)> {
        let (grid, pulse) = (&self.scales.grid, self.scales.grid.fourier.kernel(&self.first));
        // The threshold comes down from the matched filter's own size.
        let strength = stats::rms(&grid.crop(grid.fourier.filter(grid.place(&self.flat), &pulse.conj())).values());
        let (last, first) = (LEVEL.max(LEAST_LEVEL * strength), LEVEL.max(strength));
        let levels: Vec<f32> =
            (0..count).map(|round| first * (last / first).powf(round as f32 / (count - 1) as f32)).collect();
        let rounds =
            Rounds { scales: &self.scales, kind: self.sighting.kind, levels: &levels, fixed_pulse: self.given };
        Ok((rounds.run(&self.frames.on(grid, self.sighting.sign), pulse, context)?, last))
    }

    /// The pulse after so many `rounds`, centred and of unit length.
    pub fn pulse(&self, rounds: usize, context: &Context) -> Result<Array> {
        Ok(shape::centred(&self.scales.grid.near_origin(&self.run(rounds, context)?.0.refitted)).unit())
    }

    /// The model of the frames, and the loss at the start and after each round.
    pub fn learn(self, context: &Context) -> Result<Outcome<(Model, Vec<f32>)>> {
        let (Fitted { events, residual, used, refitted, misfits }, level) = self.run(ROUNDS, context)?;
        let half = |&later: &bool| {
            let (half, size) = (self.frames.half(later), self.scales.grid.support.iter().max().copied());
            Learner::new(&half, self.sighting.clone(), size, self.given.then_some(&self.first), context)
                .pulse(ROUNDS, &context.inner(0))
        };
        let halves = map_parts(&context.device, &[false, true], half).into_iter().collect::<Result<Vec<Array>>>()?;
        let Self { sighting, scales: Scales { grid, .. }, flat, .. } = self;
        let [pulse, refitted] = [used, refitted].map(|pulse| grid.near_origin(&pulse).unit());
        let powers = [&flat, &grid.crop(residual)].map(|own| stats::rms(&own.values()).powi(2));
        let losses =
            std::iter::once(powers[0]).chain(misfits.iter().map(|misfit| misfit / flat.len() as f32)).collect();
        let mut judgement = judge(&Findings { pulse: &pulse, halves: &halves, events: &grid.crop(events), powers });
        if self.given {
            judgement = judgement.of_given_pulse(stats::cosine(&pulse.values(), &refitted.values()));
        }
        let pulse = if self.given { self.first } else { shape::centred(&refitted).unit() };
        let Sighting { reach, kind, sign } = sighting;
        Ok(Outcome { result: (Model { pulse, kind, sign, reach, level }, losses), judgement })
    }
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::testing::{Trips, gpus, noise};

    #[test]
    fn on_a_gpu_a_round_never_visits_the_host() {
        for device in gpus() {
            let scales = Scales::new(Grid::new(&[12], &[5], &device), &[2.0]);
            for kind in [Events::Signed, Events::Positive] {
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
