//! Learning a movie's PSF, its camera and how its molecules vary: from a lasso's PSF, in turn with the molecules.

use rayon::prelude::*;

use super::background::Background;
use super::camera::Camera;
use super::frame::{Candidate, Frame};
use super::judge::{Evidence, clumping, judge};
use super::lesson::Lesson;
use super::model::Molecules;
use super::prior::Prior;
use super::psf::{Psf, without_ripple};
use super::variation::{LOOSE, brighter, price, spread, tolerance};
use crate::context::Context;
use crate::deconvolve::pulses::events::Events;
use crate::deconvolve::pulses::lasso::{Learner, Normalised, Sighting};
use crate::deconvolve::pulses::shape::resized;
use crate::error::Result;
use crate::frames::{Array, ArrayExt, stats};
use crate::outcome::Outcome;

/// A Gaussian spot's autocorrelation reaches this many of its deviations.
const REACH: f32 = 2.75;

/// A PSF is followed no further than this many of them.
const FURTHEST: f32 = 6.0;

/// The most rounds of molecules and then PSF; they end once it changes by less than this share of its energy, and the gain by less than
/// the second.
const ROUNDS: usize = 8;
const SETTLED: [f32; 2] = [1e-4, 0.15];

/// The lasso looks at this many samples, of the liveliest frames, for so many rounds. With none, a side lobe became a molecule.
const LIVELIEST: usize = 1 << 17;
const LASSO_ROUNDS: usize = 4;

/// A round looks at frames until it has this many molecules.
const ENOUGH: usize = 1200;

/// From this on the matched filter's noise is more than its estimate's scatter; and from the second, far more.
const DISPERSED: f32 = 1.2;
const UNCOUNTED: f32 = 1.5;

/// A lasso's PSF for `frames` of counts.
fn first_psf(
    frames: &[Array],
    background: &Background,
    sighting: Sighting,
    size: Option<usize>,
    context: &Context,
) -> Result<Psf> {
    let whitened =
        |counts: &Array| counts.clone().zip(&background.under(counts), |count, under| (count - under) / under.sqrt());
    let mut frames: Vec<(f32, Array)> = frames
        .par_iter()
        .map(whitened)
        .map(|frame| (stats::mean(&frame.mapv(|z| z.min(5.0).powi(3)).values()), frame))
        .collect();
    frames.sort_by(|a, b| b.0.total_cmp(&a.0));
    let (count, zeros) = ((LIVELIEST / frames[0].1.len()).max(2), Array::zeros(frames[0].1.shape()));
    let frames = Normalised::new(
        Array::stack(&frames.into_iter().take(count).map(|(_, frame)| frame).collect::<Vec<_>>()),
        &zeros,
    );
    let learner =
        Learner::new(&frames, Sighting { kind: Events::Positive, sign: 1.0, ..sighting }, size, None, context);
    let pulse = learner.pulse(LASSO_ROUNDS, context)?;
    // Molecules between two pixels cannot show the finest ripple, so none may be left for them to keep.
    let pulse = without_ripple(pulse);
    // Most of its box is empty, and shows its noise.
    let noise = stats::quantile(pulse.abs(), 0.6).max(1e-3);
    let spike = Array::from_fn(pulse.shape(), |at| {
        1e-6 * f32::from(at.iter().zip(pulse.shape()).all(|(&i, side)| i == side / 2))
    });
    Ok(Psf::denoised(
        &(&pulse + spike),
        &Array::from_elem(pulse.shape(), 4.0 * noise * noise),
        size.map(|_| pulse.shape()),
    ))
}

/// The fits of some frames.
struct Round(Vec<Lesson>);

impl Round {
    /// Of the first `frames` that hold enough molecules.
    fn new(
        frames: &[Array],
        Molecules { camera, prior }: &Molecules,
        background: &Background,
        context: &Context,
    ) -> Result<Self> {
        let (mut round, lesson) = (Self(Vec::new()), |frame: &Array| {
            Lesson::new(&Frame::fit(camera.counts(frame.clone()), background, prior), prior, camera.grain)
        });
        for some in frames.chunks(8) {
            round.0.par_extend(some.par_iter().map(lesson));
            context.proceed()?;
            if round.candidates().count() >= ENOUGH {
                break;
            }
        }
        Ok(round)
    }

    fn candidates(&self) -> impl Iterator<Item = &Candidate> {
        self.0.iter().flat_map(|lesson| &lesson.candidates)
    }

    fn total(&self, of: fn(&Lesson) -> f32) -> f32 {
        self.0.iter().map(of).sum::<f32>().max(1.0)
    }

    fn density(&self) -> f32 {
        self.candidates().count() as f32 / self.total(|lesson| lesson.samples)
    }

    /// The `psf` after one step of Jacobi's method on its samples, in a box that is at most the `widest`; and what noise takes off
    /// its match with the true one. The molecules' usual stretch belongs to it.
    fn refitted(&self, psf: &Psf, widest: &[usize], sides: Option<&[usize]>) -> (Psf, f32) {
        let sum =
            |of: fn(&Lesson) -> &Array| self.0[1..].iter().fold(of(&self.0[0]).clone(), |sum, lesson| sum + of(lesson));
        let variances = sum(|lesson| &lesson.weights).mapv_into(|weight| (weight + 1.0).recip());
        let stretched = resized(
            &psf.stretched(stats::median(self.candidates().map(|own| own.molecule.stretch))),
            variances.shape(),
        );
        let energy = stretched.pow2().sum();
        let error = (stretched.mapv(|value| f32::from(value > 0.05 * energy)) * &variances).sum() / energy / 2.0;
        let room: Vec<usize> = variances.shape().iter().zip(widest).map(|(&side, &widest)| side.min(widest)).collect();
        let next = Psf::denoised(
            &resized(&(stretched + sum(|lesson| &lesson.sums) * &variances), &room),
            &resized(&variances, &room),
            sides,
        );
        (if next.samples.iter().all(|value| value.is_finite()) { next } else { psf.clone() }, error)
    }

    fn evidence(&self, Prior { psf, price, .. }: &Prior, [error, change, dispersion]: [f32; 3]) -> Evidence {
        let (energy, each) =
            (psf.samples.pow2(), |of: fn(&Candidate) -> f32| self.candidates().map(of).collect::<Vec<_>>());
        let powers = each(|own| own.molecule.power);
        Evidence {
            molecules: powers.len() as f32,
            error,
            unexplained: (self.total(|lesson| lesson.squares) - self.total(|lesson| lesson.samples))
                / powers.iter().sum::<f32>().max(1.0),
            spread: stats::deviation(&each(|own| own.molecule.stretch)),
            clumping: clumping(&self.0.iter().map(|lesson| &lesson.candidates[..]).collect::<Vec<_>>(), psf),
            crowding: self.density() / energy.sum(),
            peak_share: stats::extremes(&energy.values()).1 / energy.sum(),
            change,
            prominence: stats::median(powers) / price / dispersion,
        }
    }
}

/// From `frames` `[count, ...extent]`, and those `sampled` for their scene. The PSF is a `given` one, or has this `size` if that is.
/// Returns the loss after each round too.
pub fn learn(
    frames: &Array,
    sampled: &[Array],
    sighting: Sighting,
    size: Option<usize>,
    given: Option<&Array>,
    context: &Context,
) -> Result<Outcome<(Molecules, Vec<f32>)>> {
    let (camera, extent) = (Camera::new(frames, sighting.sign), &frames.shape()[1..]);
    // Any first few of the frames are spread over the whole movie.
    let mut order: Vec<usize> = (0..frames.shape()[0]).collect();
    order.sort_by_key(|number| number.reverse_bits());
    let frames: Vec<Array> = order.into_iter().map(|number| frames.part(number)).collect();
    let in_counts = |frames: &[Array]| frames.par_iter().map(|frame| camera.counts(frame.clone())).collect::<Vec<_>>();
    let widths: Vec<f32> = sighting.reach.iter().map(|reach| reach / REACH).collect();
    let widest = |psf: &Psf, axis: usize| {
        let wanted = 2 * (FURTHEST * widths[axis].max(psf.widths[psf.axes()][axis])) as usize + 1;
        given.map_or(size.map_or(wanted, |size| size | 1).min((extent[axis] - 1) | 1), |given| given.shape()[axis])
    };
    let mut background = Background::new(&in_counts(sampled), &widths);
    let psf = given.map_or_else(
        || first_psf(&in_counts(&frames), &background, sighting, size, context),
        |given| Ok(Psf::new(given)),
    )?;
    let mut model =
        Molecules { camera, prior: Prior { price: price(&psf, 0.0), psf, spread: LOOSE[0], tolerance: LOOSE[1] } };
    let (mut losses, mut dispersion) = (Vec::new(), 1.0);
    context.progress.begin("fitting molecules", ROUNDS);
    loop {
        let (round, first) = (Round::new(&frames, &model, &background, context)?, losses.is_empty());
        let (old, Molecules { camera, prior }) = (model.camera, &mut model);
        losses.push(round.total(|lesson| lesson.squares) / round.total(|lesson| lesson.samples));
        let sides = prior.psf.samples.shape();
        let (next, error) = round.refitted(
            &prior.psf,
            &(0..extent.len()).map(|axis| widest(&prior.psf, axis)).collect::<Vec<_>>(),
            size.map(|_| sides),
        );
        let change = 1.0 - stats::cosine(&resized(&next.samples, sides).values(), &prior.psf.samples.values());

        // Noise that is correlated, as after registration, is stronger through the PSF than a chequerboard shows.
        let measured = dispersion * stats::median(round.0.iter().map(|lesson| lesson.dispersion));
        dispersion = if measured > DISPERSED && !first { measured.min(100.0) } else { 1.0 };
        *camera = old.refitted(
            round.0.iter().flat_map(|lesson| &lesson.noises).map(|&[count, square]| [count, dispersion * square]),
        );
        camera.grain = if first { old.grain } else { round.0[0].grain };
        background = background.mapped(|count| camera.photons.count(old.sign * old.value(count)));

        prior.price = price(&prior.psf, round.density());
        prior.spread = spread(&brighter(round.candidates().filter(|own| !own.molecule.blurred)), prior.spread);
        if first {
            // This round took blends for single molecules. It shows how lone ones vary, but not the PSF.
            (prior.spread, prior.tolerance) =
                (prior.spread.min(LOOSE[0]), tolerance(&brighter(round.candidates().filter(|own| own.alone))));
        } else if given.is_none() {
            prior.psf = next;
        }
        context.advance(1)?;
        let settled = (given.is_some() || change < SETTLED[0] + error / 2.0)
            && (camera.photons.gain / old.photons.gain - 1.0).abs() < SETTLED[1];
        if losses.len() == ROUNDS || (settled && !first) {
            // Correlated noise says nothing of the gain.
            camera.photons.counted &= dispersion < UNCOUNTED && camera.grain == 1;
            let judgement = match given {
                Some(_) => judge(&round.evidence(prior, [error, 0.0, dispersion]), Some(1.0 - change)),
                None => judge(&round.evidence(prior, [error, change, dispersion]), None),
            };
            return Ok(Outcome { result: (model, losses), judgement });
        }
    }
}
