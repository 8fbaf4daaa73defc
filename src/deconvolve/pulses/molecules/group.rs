//! The joint fit of a few neighbouring molecules, by Fisher scoring on Poisson's likelihood.

use std::array::from_fn;

use nalgebra::{DMatrix, DVector};

use super::background::DARKEST;
use super::psf::{Psf, STRETCHES};
use super::region::{Place, Region};
use crate::compute::{dot, vectorised};

/// The values that are summed side by side.
const LANES: usize = 16;

/// The fit ends after so many steps, or where another would take less than this off the deviance: a fifth of a deviation.
const STEPS: usize = 12;
const SETTLED: f64 = 0.04;

/// A step moves no molecule by more than this many of the PSF's deviations, and takes no more than this share of its photons.
const FURTHEST: f32 = 1.0;
const DIMMEST: f32 = 0.8;

/// The spread of the stretches of molecules that are out of focus, and what it costs in deviance to be one: one in 400 is.
const BLURRED: f32 = 0.4;
pub const BLURRING: f32 = 12.0;

/// What a fit gives of one molecule.
#[derive(Clone, Copy, Debug, Default)]
pub struct Molecule {
    pub photons: f32,
    /// The logarithm of its width over the PSF's.
    pub stretch: f32,
    /// Whether it is out of focus, so that any stretch is as likely.
    pub blurred: bool,
    pub at: Place,
    /// The squared signal-to-noise ratio that it would have alone.
    pub power: f32,
    /// Cramér and Rao's bounds: of the photons, the stretch, and the place along a row or a column.
    pub photon_variance: f32,
    pub stretch_variance: f32,
    pub place_variance: f32,
}

/// A part of a frame, without the light of the molecules that are fitted there.
pub struct Window<'a> {
    psf: &'a Psf,
    /// The deviation of the stretches.
    spread: f32,
    region: Region,
    /// These are padded to whole lanes. A missing count is 0.
    counts: Vec<f32>,
    seen: Vec<f32>,
    rest: Vec<f32>,
}

pub struct Fit {
    pub molecules: Vec<Molecule>,
    /// Twice the logarithm of the likelihood that is lost, with the stretches' prior.
    pub deviance: f32,
    /// One row for each parameter: the slope of one photon's light, in noise levels.
    jacobian: Vec<f32>,
    /// In noise levels.
    residual: Vec<f32>,
}

/// Poisson's deviance by Loader's series, which needs no logarithm and does not cancel.
#[inline(always)]
fn deviance(count: f32, expected: f32) -> f32 {
    let ratio = (count - expected) / (count + expected);
    let square = ratio * ratio;
    let series =
        square * (1.0 / 3.0 + square * (1.0 / 5.0 + square * (1.0 / 7.0 + square * (1.0 / 9.0 + square / 5.0))));
    2.0 * ratio * (count - expected + 2.0 * count * series)
}

impl<'a> Window<'a> {
    /// Around these `molecules`, in a frame of `counts` where the `others`' light and the background are expected.
    pub fn new(
        psf: &'a Psf,
        spread: f32,
        molecules: &[Molecule],
        frame: Region,
        counts: &[f32],
        others: [&[f32]; 2],
    ) -> Self {
        let around = molecules.iter().map(|molecule| psf.region(molecule.at)).reduce(Region::union);
        let region = around.unwrap_or(frame).intersection(frame);
        let length = region.size().max(1).next_multiple_of(LANES);
        let (mut own, mut rest) = (vec![f32::NAN; length], vec![DARKEST; length]);
        region.update(&mut own, frame, counts, |_, count| count);
        region.update(&mut rest, frame, others[0], |_, light| light.max(0.0));
        region.update(&mut rest, frame, others[1], |light, background| light + background);
        let seen = own.iter().map(|count| f32::from(!count.is_nan())).collect();
        Self { psf, spread, region, counts: own.into_iter().map(|count| count.max(0.0)).collect(), seen, rest }
    }

    fn spread_of(&self, molecule: &Molecule) -> f32 {
        if molecule.blurred { BLURRED } else { self.spread }
    }

    fn parameters(&self) -> usize {
        2 + self.psf.rank()
    }

    #[inline(always)]
    fn evaluate(&self, molecules: Vec<Molecule>) -> Fit {
        let (length, size) = (self.counts.len(), self.psf.samples.len());
        let (mut jacobian, mut light) = (vec![0.0; molecules.len() * self.parameters() * length], Vec::new());
        let mut expected = self.rest.clone();
        for (molecule, rows) in molecules.iter().zip(jacobian.chunks_exact_mut(self.parameters() * length)) {
            let (slopes, patch) =
                (self.psf.render(molecule.at, molecule.stretch, &mut light), self.psf.region(molecule.at));
            for (row, values) in
                rows.chunks_exact_mut(length).zip(std::iter::once(&light[..]).chain(slopes.chunks_exact(size)))
            {
                self.region.update(row, patch, values, |_, value| value);
            }
            expected
                .iter_mut()
                .zip(&*rows)
                .for_each(|(expected, light)| *expected += molecule.photons * light.max(0.0));
        }
        let (mut residual, mut deviances) = (self.counts.clone(), self.counts.clone());
        for (((weight, residual), own), seen) in
            expected.iter_mut().zip(&mut residual).zip(&mut deviances).zip(&self.seen)
        {
            let (count, expected) = (*residual, *weight);
            *weight = seen / expected.sqrt();
            (*own, *residual) = (deviance(count, expected), (count - expected) * *weight);
        }
        for row in jacobian.chunks_exact_mut(length) {
            row.iter_mut().zip(&expected).for_each(|(slope, weight)| *slope *= weight);
        }
        let prior: f32 = molecules
            .iter()
            .map(|own| (own.stretch / self.spread_of(own)).powi(2) + BLURRING * f32::from(own.blurred))
            .sum();
        Fit { deviance: dot(&deviances, &self.seen) + prior, molecules, jacobian, residual }
    }

    /// Fisher's information, and the log-likelihood's gradient. Photons are in shares of each molecule's own.
    #[inline(always)]
    fn normal_equations(&self, fit: &Fit) -> (DMatrix<f64>, DVector<f64>) {
        let (each, length) = (self.parameters(), self.counts.len());
        let count = each * fit.molecules.len();
        let row = |i: usize| &fit.jacobian[i * length..][..length];
        let (mut information, mut gradient) = (DMatrix::zeros(count, count), DVector::zeros(count));
        for (i, molecule) in
            fit.molecules.iter().enumerate().flat_map(|(m, own)| (m * each..(m + 1) * each).map(move |i| (i, own)))
        {
            let own = f64::from(molecule.photons);
            gradient[i] = own * f64::from(dot(row(i), &fit.residual));
            for (m, other) in fit.molecules[..=i / each].iter().enumerate() {
                for j in m * each..((m + 1) * each).min(i + 1) {
                    information[(i, j)] = own * f64::from(other.photons) * f64::from(dot(row(i), row(j)));
                }
            }
            if i % each == 1 {
                information[(i, i)] += f64::from(self.spread_of(molecule).powi(-2));
                gradient[i] -= f64::from(molecule.stretch / self.spread_of(molecule).powi(2));
            }
            // What the data cannot tell, as of two molecules in one place, stays where it is.
            information[(i, i)] = information[(i, i)] * (1.0 + 1e-5) + 0.1;
        }
        (information, gradient)
    }

    fn moved(&self, molecules: &[Molecule], step: &DVector<f64>, share: f32) -> Vec<Molecule> {
        let moved = |(molecule, step): (&Molecule, &[f64])| {
            let mut at = molecule.at;
            self.psf.axes().zip(&step[2..]).for_each(|(axis, &step)| at[axis] += share * step as f32);
            let stretch = (molecule.stretch + share * step[1] as f32).clamp(STRETCHES[0], STRETCHES[1]);
            Molecule { photons: molecule.photons * (1.0 + share * step[0] as f32), stretch, at, ..*molecule }
        };
        molecules.iter().zip(step.as_slice().chunks(self.parameters())).map(moved).collect()
    }

    /// The likeliest molecules, from these.
    pub fn fit(&self, molecules: Vec<Molecule>) -> Fit {
        vectorised(
            #[inline(always)]
            || {
                let (mut fit, each) = (self.evaluate(molecules), self.parameters());
                for steps in 1.. {
                    let (information, gradient) = self.normal_equations(&fit);
                    for (i, molecule) in fit.molecules.iter_mut().enumerate() {
                        molecule.power = information[(i * each, i * each)] as f32;
                    }
                    let Some(factor) = information.cholesky() else { break };
                    let step = factor.solve(&gradient);
                    let faded = fit.molecules.iter().any(|molecule| molecule.power < 0.5);
                    let go_on = steps < STEPS && step.dot(&gradient) > SETTLED && !faded;
                    if let Some(better) = if go_on { self.descend(&fit, &step) } else { None } {
                        fit = better;
                        continue;
                    }
                    let covariance = factor.inverse();
                    for (i, molecule) in fit.molecules.iter_mut().enumerate() {
                        let variance =
                            |parameter: usize| covariance[(i * each + parameter, i * each + parameter)] as f32;
                        molecule.photon_variance = variance(0) * molecule.photons.powi(2);
                        molecule.stretch_variance = variance(1);
                        molecule.place_variance = f32::midpoint(variance(each - 2), variance(each - 1));
                    }
                    break;
                }
                fit
            },
        )
    }

    /// The fit after as much of a `step` as makes it better.
    #[inline(always)]
    fn descend(&self, fit: &Fit, step: &DVector<f64>) -> Option<Fit> {
        let excess = |own: &[f64]| {
            let far = self
                .psf
                .axes()
                .zip(&own[2..])
                .map(|(axis, step)| step.abs() as f32 / (FURTHEST * self.psf.widths[axis]));
            far.fold(-own[0] as f32 / DIMMEST, f32::max)
        };
        let most = step.as_slice().chunks(self.parameters()).map(excess).fold(1.0, f32::max).recip();
        for share in [most, most / 3.0] {
            let trial = self.evaluate(self.moved(&fit.molecules, step, share));
            if trial.deviance < fit.deviance {
                return Some(trial);
            }
        }
        None
    }

    /// How much the `index`-th molecule of a fit looks like two: the largest squared score of a second derivative, and its
    /// direction, in the PSF's deviations.
    pub fn elongation(&self, fit: &Fit, index: usize) -> (f32, Place) {
        const HALF: f32 = std::f32::consts::FRAC_1_SQRT_2;
        let directions = [[0., 0., 1.], [0., 1., 0.], [0., HALF, HALF], [0., HALF, -HALF], [1., 0., 0.]];
        let (length, [_, height, width]) = (self.counts.len(), self.region.shape);
        let (light, at) = (&fit.jacobian[index * self.parameters() * length..][..length], fit.molecules[index].at);
        let score = |direction: &Place| {
            let pace: Place = from_fn(|axis| direction[axis] / self.psf.widths[axis]);
            let mut bend = vec![0.0; length];
            for (line, bends) in bend[..self.region.size()].chunks_exact_mut(width.max(1)).enumerate() {
                let within = [line / height, line % height, 0];
                let start: f32 = (0..3)
                    .map(|axis| pace[axis] * ((self.region.corner[axis] + within[axis] as isize) as f32 - at[axis]))
                    .sum();
                // Hermite's second polynomial, which a change of the photons cannot mimic.
                (0..).zip(bends).for_each(|(x, bend): (i32, _)| *bend = (start + pace[2] * x as f32).powi(2) - 0.5);
            }
            bend.iter_mut().zip(light).for_each(|(bend, light)| *bend *= light);
            (dot(&bend, &fit.residual).max(0.0).powi(2) / dot(&bend, &bend).max(f32::MIN_POSITIVE), *direction)
        };
        directions[..2 + self.psf.rank()]
            .iter()
            .map(score)
            .fold((0.0, directions[0]), |a, b| if b.0 > a.0 { b } else { a })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::frames::{Array, ArrayExt};

    fn spot(at: &[usize], [y, x]: [f32; 2]) -> f32 {
        (-((at[0] as f32 - y).powi(2) + (at[1] as f32 - x).powi(2)) / 3.38).exp() / 10.619
    }

    #[test]
    fn two_overlapping_molecules_are_found_exactly_and_a_lone_one_at_the_known_bound() {
        let psf = Psf::new(&Array::from_fn(&[13, 13], |at| spot(at, [6.0; 2])));
        let fit = |truth: &[(f32, [f32; 2])]| {
            let counts = Array::from_fn(&[20, 20], |at| {
                10.0 + truth.iter().map(|&(photons, place)| photons * spot(at, place)).sum::<f32>()
            });
            let start = |&(_, [y, x]): &(f32, [f32; 2])| Molecule {
                photons: 500.0,
                at: [0.0, y.round(), x.round()],
                ..Molecule::default()
            };
            let first: Vec<Molecule> = truth.iter().map(start).collect();
            Window::new(&psf, 0.02, &first, Region::whole(&[20, 20]), &counts.values(), [&[0.0; 400], &[10.0; 400]])
                .fit(first)
        };
        let pair = [(30_000.0, [9.3, 8.6]), (10_000.0, [10.4, 10.3])];
        for (found, (photons, [y, x])) in fit(&pair).molecules.iter().zip(pair) {
            assert!(
                (found.photons / photons - 1.0).abs() < 0.01 && (found.at[1] - y).hypot(found.at[2] - x) < 0.015,
                "{found:?}"
            );
        }
        // Fisher's information, summed over the pixels of the true Gaussian, gives 0.128 pixels.
        let deviation = fit(&[(300.0, [9.2, 9.7])]).molecules[0].place_variance.sqrt();
        assert!((deviation - 0.128).abs() < 0.002, "{deviation}");
    }

    #[test]
    fn the_series_is_poisson_s_deviance() {
        for (count, expected) in [(0.0, 3.0), (1.0, 0.3), (7.0, 10.0), (50.0, 10.0), (1e6, 1.001e6)] {
            let exact = 2.0 * (count * (count / expected + 1e-300f64).ln() - count + expected);
            assert!((f64::from(deviance(count as f32, expected as f32)) / exact - 1.0).abs() < 0.01, "{count}");
        }
    }
}
