//! Whether one short pulse and sparse events really explain the frames.
//!
//! Each limit lies between the figures of simulated recordings that were recovered and those of
//! recordings that break the model: dense inputs, hot pixels, star fields, z-stacks, varying pulses.
//! `benches/verdicts.rs` counts how often they are wrong.

use burn::tensor::Tensor;

use super::background::Scales;
use super::fit::Events;
use super::refit::{Moments, Refit};
use crate::compute::{array, map_parts, rows, scalar};
use crate::frames::{Array, ArrayExt, stats};
use crate::outcome::Limit::{Above, Any, Below};
use crate::outcome::{Judgement, Measure};

/// The fewest events, and places of events, that give a pulse; and the fewest in each half of a comparison.
const FEWEST_EVENTS: f32 = 15.0;
const FEWEST_PLACES: f32 = 8.0;
const FEWEST_IN_A_HALF: f32 = 10.0;

/// The least excess kurtosis of separate events, and of spikes that come in bursts.
const LEAST_KURTOSIS: [f32; 2] = [4.0, 1.0];

/// Neighbouring frames show the same spots above the first cosine, and are the same above the second.
const LIKENESS: [f32; 2] = [0.5, 0.9];

/// Half of what a match of 0.99 allows.
const MOST_NOISE_IN_PULSE: f32 = 0.005;

const MOST_PEAK_SHARE: f32 = 0.85;
const MOST_CROWDING: f32 = 0.4;
const MOST_UNEXPLAINED: f32 = 0.1;
const MOST_EDGE_SHARE: f32 = 0.01;
const MOST_CLUMPING: f32 = 0.1;

/// The disagreement of two halves: what is always allowed, and what is besides over the number of events.
/// Neurons differ from each other, and fire in bursts, so they are allowed the third figure.
const DISAGREEMENT: [f32; 3] = [0.004, 0.2, 0.05];

/// What the last round left.
pub struct Findings<'a> {
    pub scales: &'a Scales,
    pub kind: Events,
    pub pulse: &'a Array,
    /// `[count, size]`.
    pub events: Tensor<2>,
    pub residual: Tensor<2>,
    /// The frames without their background, and what the sphere made of them.
    pub flat: &'a Array,
    pub kurtosis: f32,
}

pub fn judge(findings: &Findings) -> Judgement {
    let Findings { scales, kind, pulse, flat, kurtosis, .. } = *findings;
    let (grid, bursts) = (&scales.grid, kind == Events::OneSided);
    let energy = grid.crop(findings.events.clone().square());
    let (events, places) = (worth(&energy.values()), worth(&energy.mean_part().values()));
    // What noise alone takes off the pulse's match with the truth.
    let by_noise = |energy: &Array| pulse.len() as f32 / 2.0 / energy.sum().max(f32::MIN_POSITIVE.sqrt());
    let flat = flat.values();
    let frames: Vec<&[f32]> = flat.chunks(grid.area()).collect();
    let alike = stats::mean(&frames.windows(2).map(|pair| stats::cosine(pair[0], pair[1]).abs()).collect::<Vec<_>>());
    let dot = stats::extremes(&pulse.pow2().values()).1;
    let blur = grid.fourier.kernel(pulse);
    let crowding =
        stats::mean(&energy.mapv(|energy| f32::from(energy > 0.0)).values()) * scalar(blur.power().square().mean());
    let left = stats::rms(&grid.crop(findings.residual.clone()).values()).powi(2);
    let unexplained = (left - 1.0).max(0.0) / stats::rms(&flat).powi(2).max(f32::MIN_POSITIVE);

    let radii: Vec<usize> = pulse.shape().iter().map(|side| side / 2).collect();
    let any_axis = |test: &dyn Fn(usize, usize) -> bool| {
        Array::from_fn(pulse.shape(), |at| {
            f32::from(at.iter().zip(&radii).any(|(i, &radius)| test(i.abs_diff(radius), radius)))
        })
    };
    let edge = (pulse.pow2() * any_axis(&|offset, radius| offset == radius && radius > 0)).sum();
    let residual = grid.fourier.spectra(findings.residual.clone());
    let auto = grid.near_origin(&Moments::new(scales, findings.events.clone(), &residual).auto);
    // An event between samples is shared by neighbours, so only lags from 2 on count.
    let apart = &auto * any_axis(&|offset, _| offset >= 2);
    let clumping = stats::extremes(&apart.values()).1 / auto[&radii[..]].max(f32::MIN_POSITIVE);

    // One pulse is fitted to each side of every split along which a pulse might vary.
    let refit = Refit::new(grid, kind);
    let disagreement = |mask: &Array| {
        let one = findings.events.clone() * rows(mask.clone(), grid.device());
        let sides = [one.clone(), findings.events.clone() - one];
        let energies = sides.each_ref().map(|side| grid.crop(side.clone().square()));
        if energies.iter().any(|energy| worth(&energy.values()) < FEWEST_IN_A_HALF) {
            return 0.0;
        }
        let [a, b] = sides.map(|side| grid.near_origin(&refit.pulse(&Moments::new(scales, side, &residual), &blur)));
        1.0 - stats::cosine(&a.values(), &b.values()) - if bursts { 0.0 } else { energies.iter().map(by_noise).sum() }
    };
    let halves = map_parts(grid.device(), &splits(findings), disagreement).into_iter().fold(0.0, f32::max);
    let scatter = if bursts { DISAGREEMENT[2] } else { DISAGREEMENT[0] + DISAGREEMENT[1] / events.max(1.0) };
    let unless_bursts = |limit| if bursts { Any } else { Below(limit) };

    Judgement::new("sparse events explain the frames, and all parts of the recording give the same pulse")
        .require(Measure::Events, events, Above(0.0), "nothing that changes from frame to frame stands above the noise; record brighter events, or more of them")
        .require(Measure::Kurtosis, kurtosis, Above(LEAST_KURTOSIS[usize::from(bursts)]), "no filter makes the frames sparse, so the events are dense or are noise; record sparser ones")
        .expect(Measure::LikenessOfNeighbours, alike, Below(LIKENESS[1]), "neighbouring frames are nearly the same, as in a static scene or a z-stack; use frames whose events differ")
        .expect(Measure::Events, events, Above(FEWEST_EVENTS), "there are too few events to be sure of the pulse; record for longer")
        .expect(Measure::Places, places, if alike < LIKENESS[0] { Any } else { Above(FEWEST_PLACES) }, "the same few spots show in frame after frame, as in a z-stack; use frames whose events differ")
        .expect(Measure::NoiseInPulse, by_noise(&energy), Below(MOST_NOISE_IN_PULSE), "the events are too faint to give the pulse's shape; record brighter ones, or for longer")
        .expect(Measure::PeakShare, dot, Below(MOST_PEAK_SHARE), "the pulse is a single sample, as hot pixels or the noise of a static scene give; remove hot pixels first")
        .expect(Measure::Crowding, crowding, unless_bursts(MOST_CROWDING), "the events are too crowded to tell apart; use `frames` or `crop` to pick a sparser part")
        .expect(Measure::Unexplained, unexplained, Below(MOST_UNEXPLAINED), "one pulse leaves much of the signal unexplained; use `frames` or `crop` to try one part")
        .expect(Measure::EdgeShare, edge, Below(MOST_EDGE_SHARE), "the pulse does not die out within its length; try a larger `size`")
        .expect(Measure::Disagreement, halves, Below(scatter), "the pulse differs between parts of the recording; use `frames` or `crop` to try one part")
        .expect(Measure::Clumping, clumping, unless_bursts(MOST_CLUMPING), "the events come in clumps, so part of the pulse may be in them; try a larger `size`")
}

/// How many equal events these energies are worth.
fn worth(energies: &[f32]) -> f32 {
    (energies.iter().map(|&energy| f64::from(energy)).sum::<f64>().powi(2) / stats::dot(energies, energies).max(1e-20))
        as f32
}

/// Masks over the frames on their grid: early against late, middle against ends, the halves of each
/// axis, centre against rim, and in pictures, bright against dim.
fn splits(Findings { scales, pulse, events, .. }: &Findings) -> Vec<Array> {
    let (grid, count) = (&scales.grid, events.dims()[0]);
    let rank = grid.extent.len();
    let place = |i: usize, length: usize| (i as f32 + 0.5) / length as f32 - 0.5;
    let in_time = |inside: fn(f32) -> bool| Array::from_fn(&[count, 1], |at| f32::from(inside(place(at[0], count))));
    let in_space = |inside: &dyn Fn(&[usize]) -> bool| {
        Array::stack(&[Array::from_fn(grid.fourier.shape(), |at| f32::from(inside(at)))])
    };
    let mut splits = vec![in_time(|time| time < 0.0), in_time(|time| time.abs() < 0.25)];
    splits.extend((0..rank).map(|axis| in_space(&|at| place(at[axis], grid.extent[axis]) < 0.0)));
    // The mean squared distance from the centre is a twelfth for each axis, and the median a little less.
    splits.push(in_space(&|at| {
        (0..rank).map(|axis| place(at[axis], grid.extent[axis]).powi(2)).sum::<f32>() < rank as f32 / 13.0
    }));
    if rank > 1 {
        let (height, size) =
            (grid.fourier.filter(events.clone(), &grid.fourier.kernel(pulse)).abs(), events.clone().abs());
        let typical = scalar((height.clone() * size.clone()).sum() / size.sum().clamp_min(1e-20));
        splits.push(array(height.greater_elem(typical).float()));
    }
    splits
}
