//! The molecules of one frame: a greedy sparse fit proposes them, and each stays only if it is worth its price in likelihood.

use std::array::from_fn;

use super::background::{Background, DARKEST};
use super::group::{Fit, Molecule, Window};
use super::prior::Prior;
use super::region::{Place, Region};
use super::trials::Trials;
use crate::compute::vectorised;
use crate::frames::{Array, ArrayExt};

/// The most rounds of proposing and fitting.
const ROUNDS: usize = 6;

/// Molecules within this many of the PSF's deviations are fitted jointly, up to this number; and within the third they are
/// neighbours, whose light matters.
const JOINTLY: f32 = 3.5;
const LARGEST_GROUP: usize = 5;
const NEIGHBOURING: f32 = 6.0;

/// A peak is proposed from this share of the price on: it lies between pixels, and neighbours have taken some of its light.
const PROPOSED: f32 = 0.6;

/// Neighbours are fitted again after a change that was worth this much deviance, and after this share of a noise level in the
/// background.
const NOTICED: f32 = 4.0;
const SHIFTED: f32 = 0.1;

/// The share of its power by which a molecule that is out of focus may differ from its patch.
const CUT_SHORT: f32 = 0.02;

/// The matched filter ends at this share of its peak.
const CORE: f32 = 0.08;

/// Local noise counts from this many times its expected variance on, which its estimate passes by chance once in a hundred.
const CLUTTER: f32 = 2.5;

/// A molecule in the making.
#[derive(Clone, Copy)]
pub struct Candidate {
    pub molecule: Molecule,
    /// See [`Window::elongation`].
    pub elongation: f32,
    /// Whether it has no neighbour.
    pub alone: bool,
    settled: bool,
}

/// One frame in photons, and what explains it.
pub struct Frame<'a> {
    prior: &'a Prior,
    pub region: Region,
    /// NaN where it is missing.
    pub counts: Array,
    pub background: Array,
    pub light: Array,
    /// The residual through the matched filter, in its noise levels.
    pub scores: Array,
    /// The candidates in each square of the frame, and the squares' grid.
    buckets: Vec<Vec<Candidate>>,
    squares: Region,
}

impl Candidate {
    fn new(molecule: Molecule) -> Self {
        Self { molecule, elongation: 0.0, alone: true, settled: false }
    }
}

impl<'a> Frame<'a> {
    pub fn fit(counts: Array, background: &Background, prior: &'a Prior) -> Self {
        let region = Region::whole(counts.shape());
        let shape = from_fn(|axis| (region.shape[axis] as f32 / (NEIGHBOURING * prior.psf.widths[axis])) as usize + 1);
        let (squares, zeros) = (Region { corner: [0; 3], shape }, Array::zeros(counts.shape()));
        let (fitted, buckets) = (background.under(&counts), vec![Vec::new(); squares.size()]);
        let mut frame =
            Self { prior, region, counts, background: fitted, light: zeros.clone(), scores: zeros, buckets, squares };
        for _ in 0..ROUNDS {
            let before = frame.candidates().count();
            frame.propose();
            let unsettled: Vec<Place> =
                frame.candidates().filter(|own| !own.settled).map(|own| own.molecule.at).collect();
            unsettled.into_iter().for_each(|at| frame.settle(at));
            frame.follow(background);
            if frame.candidates().count() == before && frame.candidates().all(|own| own.settled) {
                break;
            }
        }
        // Where the background is not what the model allows, what is left swings both ways. Molecules only add light.
        let swings = frame.scores.mapv(|score| 2.0 * score.min(0.0).powi(2));
        let noise = background.spline.mean(&swings, &frame.counts.seen()).into_values();
        let stands_out = |own: &Molecule| own.power > prior.price * (noise[region.nearest(own.at)] / CLUTTER).max(0.5);
        frame.buckets.iter_mut().for_each(|bucket| bucket.retain(|own| stands_out(&own.molecule)));
        frame
    }

    pub fn candidates(&self) -> impl Iterator<Item = &Candidate> {
        self.buckets.iter().flatten()
    }

    /// What is left, in photons; NaN where it is missing.
    pub fn residual(&self) -> Array {
        &self.counts - &self.background - &self.light
    }

    /// The bucket of a place, moved by so many squares along each axis.
    fn bucket(&self, at: Place, by: Place) -> usize {
        self.squares
            .nearest(from_fn(|axis| (at[axis] / (NEIGHBOURING * self.prior.psf.widths[axis])).floor() + by[axis]))
    }

    /// The neighbours of a place, nearest first: their squared distances, buckets and indices.
    fn neighbours(&self, at: Place) -> Vec<(f32, usize, usize)> {
        let [first, last] = [-1.0, 1.0].map(|by| self.squares.place(self.bucket(at, [by; 3])).map(|i| i as usize));
        let (mut near, [_, height, width]) = (Vec::new(), self.squares.shape);
        for line in (first[0]..=last[0]).flat_map(|z| (first[1]..=last[1]).map(move |y| (z * height + y) * width)) {
            for bucket in line + first[2]..=line + last[2] {
                let distances = self.buckets[bucket].iter().map(|own| self.prior.psf.distance(own.molecule.at, at));
                near.extend(
                    distances
                        .enumerate()
                        .filter(|&(_, distance)| distance < NEIGHBOURING.powi(2))
                        .map(|(i, distance)| (distance, bucket, i)),
                );
            }
        }
        near.sort_by(|a, b| a.0.total_cmp(&b.0));
        near
    }

    fn shine(&mut self, molecule: &Molecule, sign: f32) {
        let (psf, mut light) = (&self.prior.psf, Vec::new());
        psf.render(molecule.at, molecule.stretch, &mut light);
        self.region.update(self.light.values_mut(), psf.region(molecule.at), &light, |sum, light| {
            sum + sign * molecule.photons * light.max(0.0)
        });
    }

    fn add(&mut self, candidate: Candidate) {
        self.shine(&candidate.molecule, 1.0);
        let bucket = self.bucket(candidate.molecule.at, [0.0; 3]);
        self.buckets[bucket].push(candidate);
    }

    /// Adds a candidate at each peak of the residual through the matched filter.
    fn propose(&mut self) {
        let (psf, region, noise) =
            (&self.prior.psf, self.region, (&self.background + &self.light).mapv_into(|sum| sum.max(DARKEST).sqrt()));
        let residual = self
            .residual()
            .zip(&noise, |residual, noise| if residual.is_nan() { 0.0 } else { residual / noise })
            .into_values();
        let (patch, peak) = (psf.region([0.0; 3]), psf.samples[&psf.samples.peak()[..]]);
        let core: Vec<(usize, f32)> =
            psf.samples.values().iter().copied().enumerate().filter(|&(_, tap)| tap > CORE * peak).collect();
        let length = core.iter().map(|(_, tap)| tap * tap).sum::<f32>().sqrt();
        let mut scores = vec![0.0; residual.len()];
        vectorised(
            #[inline(always)]
            || {
                for &(i, tap) in &core {
                    let (shifted, tap) =
                        (Region { corner: patch.place(i).map(|by| -by as isize), ..region }, tap / length);
                    region.update(&mut scores, shifted, &residual, |sum, residual| sum + tap * residual);
                }
            },
        );
        let least = (PROPOSED * self.prior.price).sqrt();
        for (index, &score) in scores.iter().enumerate().filter(|(_, score)| **score > least) {
            let at = region.place(index);
            let around = Region { corner: at.map(|at| at as isize - 1), shape: [3; 3] }.intersection(region);
            let mut near = (0..around.size()).map(|i| region.nearest(around.place(i)));
            if near.clone().any(|other| (scores[other], other) > (score, index)) {
                continue;
            }
            // A hot pixel or a cosmic ray is better explained by itself than by a molecule.
            let dark = near.clone().all(|other| self.light.values()[other] < noise.values()[other]);
            if let Some(hot) = near.find(|&other| dark && residual[other] > score) {
                self.counts.values_mut()[hot] = f32::NAN;
                continue;
            }
            let photons = score * noise.values()[index] / length;
            self.add(Candidate::new(Molecule { photons, at, power: score * score, ..Molecule::default() }));
        }
        self.scores = Array::new(self.counts.shape(), scores);
    }

    /// Fits the candidate nearest to a place with its neighbours; and puts something else in its place if that is better.
    fn settle(&mut self, at: Place) {
        let (near, Prior { psf, spread, tolerance, .. }) = (self.neighbours(at), self.prior);
        if near.first().is_none_or(|&(_, bucket, i)| self.buckets[bucket][i].settled) {
            return;
        }
        // The patch of a molecule that is out of focus is cut short.
        let doubt = |own: &Molecule| own.power * if own.blurred { tolerance.max(CUT_SHORT) } else { *tolerance };
        let most_doubt =
            near[1..].iter().map(|&(_, bucket, i)| doubt(&self.buckets[bucket][i].molecule)).fold(0.0, f32::max);
        let joint = near.iter().take(LARGEST_GROUP).filter(|(distance, ..)| *distance < JOINTLY.powi(2)).count().max(1);
        let group: Vec<Candidate> = near[..joint].iter().map(|&(_, bucket, i)| self.buckets[bucket][i]).collect();
        let mut taken: Vec<_> = near[..joint].iter().map(|&(_, bucket, i)| (i, bucket)).collect();
        taken.sort_unstable_by(|a, b| b.cmp(a));
        for (i, bucket) in taken {
            self.buckets[bucket].swap_remove(i);
        }
        let before: Vec<Molecule> = group.iter().map(|own| own.molecule).collect();
        before.iter().for_each(|molecule| self.shine(molecule, -1.0));

        let window = Window::new(
            psf,
            *spread,
            &before,
            self.region,
            &self.counts.values(),
            [&self.light.values(), &self.background.values()],
        );
        let fit = window.fit(before.clone());
        let (elongation, direction) = window.elongation(&fit, 0);
        let other = Trials { window: &window, fit: &fit, prior: self.prior }.best(elongation, direction, most_doubt);

        let moved = |(old, new): (&Molecule, &Molecule)| {
            new.power * ((old.photons / new.photons - 1.0).powi(2) + psf.distance(old.at, new.at) / 2.0) > NOTICED
        };
        let (changed, Fit { molecules, .. }) = (other.is_some(), other.as_ref().unwrap_or(&fit));
        if changed || before.iter().zip(molecules).any(moved) {
            self.neighbours(at).into_iter().for_each(|(_, bucket, i)| self.buckets[bucket][i].settled = false);
        }
        for (i, &molecule) in molecules.iter().enumerate() {
            self.add(match i {
                _ if changed => Candidate::new(molecule),
                0 => Candidate { molecule, elongation, alone: near.len() == 1, settled: true },
                _ => Candidate { molecule, ..group[i] },
            });
        }
    }

    /// Fits the background again, and unsettles the candidates under which it has changed.
    fn follow(&mut self, background: &Background) {
        let fitted = background.between(&self.counts, &self.background, &self.light);
        let old = std::mem::replace(&mut self.background, fitted).into_values();
        let (new, light) = (self.background.values(), self.light.values());
        for candidate in self.buckets.iter_mut().flatten() {
            let i = self.region.nearest(candidate.molecule.at);
            candidate.settled &= (new[i] - old[i]).powi(2) < SHIFTED.powi(2) * (new[i] + light[i]);
        }
    }
}
