//! Whether one short pulse and sparse events really explain the frames.
//!
//! Each limit lies between the figures of simulated recordings that were recovered and those of
//! recordings that break the model: dense inputs, hot pixels, star fields, z-stacks, varying pulses.

use super::background::Scales;
use super::fit::{Events, Fit};
use super::refit::{Moments, Refit};
use crate::compute::{map_parts, rows, scalar, values};
use crate::deconvolve::Judgement;
use crate::deconvolve::Verdict::{Doubtful, Failed};
use crate::frames::{Array, coordinates, stats};

/// `flat` is the frames without their background, and `kurtosis` what the sphere made of them.
pub fn judge(scales: &Scales, fit: &Fit, flat: &Array, pulse: &Array, kind: Events, kurtosis: f32) -> Judgement {
    let (grid, bursts) = (&scales.grid, kind == Events::OneSided);
    let energy = grid.crop(fit.events.clone().square());
    let events = worth(&energy.values);
    let places = worth(&energy.mean_part().values);
    // What noise alone takes off the pulse's match with the truth.
    let by_noise = |energies: &[f32]| pulse.values.len() as f32 / 2.0 / energies.iter().sum::<f32>().max(1e-20);
    let noise = by_noise(&energy.values);
    let frames: Vec<&[f32]> = flat.values.chunks(grid.area()).collect();
    let alike = stats::mean(&frames.windows(2).map(|pair| stats::cosine(pair[0], pair[1]).abs()).collect::<Vec<_>>());
    let dot = stats::extremes(&pulse.clone().map(|value| value * value).values).1;
    let blur = grid.fourier.kernel(pulse);
    let crowding = stats::mean(&energy.clone().map(|energy| f32::from(energy > 0.0)).values)
        * scalar(blur.power().square().mean());
    let left = stats::rms(&grid.crop(fit.residual.clone()).values).powi(2);
    let unexplained = (left - 1.0).max(0.0) / stats::rms(&flat.values).powi(2).max(1e-20);

    let offsets = |i: usize| {
        coordinates(i, &pulse.shape)
            .iter()
            .zip(&pulse.shape)
            .map(|(i, side)| (i.abs_diff(side / 2), side / 2))
            .collect::<Vec<_>>()
    };
    let on_edge = |i: &usize| offsets(*i).iter().any(|&(offset, radius)| offset == radius && radius > 0);
    let edge: f32 = (0..pulse.values.len()).filter(on_edge).map(|i| pulse.values[i].powi(2)).sum();
    let residual = grid.fourier.spectra(fit.residual.clone());
    let auto = grid.near_origin(&Moments::new(scales, fit.events.clone(), &residual).auto).values;
    let apart = (0..auto.len()).filter(|&i| offsets(i).iter().any(|&(offset, _)| offset >= 2));
    let clumping = apart.map(|i| auto[i]).fold(0.0, f32::max) / auto[auto.len() / 2].max(1e-20);

    // One pulse is fitted to each side of every split along which a pulse might vary.
    let refit = Refit::new(grid, kind);
    let disagreement = |mask: &Array| {
        let one = fit.events.clone() * rows(mask.clone(), grid.device());
        let sides = [one.clone(), fit.events.clone() - one];
        let energies = sides.each_ref().map(|side| grid.crop(side.clone().square()).values);
        if energies.iter().any(|energy| worth(energy) < 10.0) {
            return 0.0;
        }
        let by_noise: f32 = energies.iter().map(|energy| by_noise(energy)).sum();
        let [a, b] = sides.map(|side| grid.near_origin(&refit.pulse(&Moments::new(scales, side, &residual), &blur)));
        1.0 - stats::cosine(&a.values, &b.values) - if bursts { 0.0 } else { by_noise }
    };
    let halves = map_parts(grid.device(), &splits(scales, fit, pulse), disagreement).into_iter().fold(0.0, f32::max);
    // Neurons differ from each other, and fire in bursts.
    let scatter = if bursts { 0.05 } else { 0.004 + 0.2 / events.max(1.0) };

    Judgement::new("sparse events explain the frames, and all parts of the recording give the same pulse".into())
        .test("events", events, events >= 1.0, Failed, "nothing that changes from frame to frame stands above the noise; record brighter events, or more of them")
        .test("kurtosis", kurtosis, kurtosis > if bursts { 1.0 } else { 4.0 }, Failed, "no filter makes the frames sparse, so the events are dense or are noise; record sparser ones")
        .test("likeness_of_neighbours", alike, alike < 0.9, Doubtful, "neighbouring frames are nearly the same, as in a static scene or a z-stack; use frames whose events differ")
        .test("events", events, events >= 15.0, Doubtful, "there are too few events to be sure of the pulse; record for longer")
        .test("places", places, places >= 8.0 || alike < 0.5, Doubtful, "the same few spots show in frame after frame, as in a z-stack; use frames whose events differ")
        .test("noise_in_pulse", noise, noise < 0.005, Doubtful, "the events are too faint to give the pulse's shape; record brighter ones, or for longer")
        .test("peak_share", dot, dot < 0.85, Doubtful, "the pulse is a single sample, as hot pixels or the noise of a static scene give; remove hot pixels first")
        .test("crowding", crowding, crowding < 0.4 || bursts, Doubtful, "the events are too crowded to tell apart; use --frames or --crop to pick a sparser part")
        .test("unexplained", unexplained, unexplained < 0.1, Doubtful, "one pulse leaves much of the signal unexplained; use --frames or --crop to try one part")
        .test("edge_share", edge, edge < 0.01, Doubtful, "the pulse does not die out within its length; try a larger --size")
        .test("disagreement", halves, halves < scatter, Doubtful, "the pulse differs between parts of the recording; use --frames or --crop to try one part")
        .test("clumping", clumping, clumping < 0.1 || bursts, Doubtful, "the events come in clumps, so part of the pulse may be in them; try a larger --size")
}

/// How many equal events these energies are worth.
fn worth(energies: &[f32]) -> f32 {
    (energies.iter().map(|&energy| f64::from(energy)).sum::<f64>().powi(2) / stats::dot(energies, energies).max(1e-20))
        as f32
}

/// Masks over the frames on their grid: early against late, middle against ends, the halves of each
/// axis, centre against rim, and in pictures, bright against dim.
fn splits(scales: &Scales, fit: &Fit, pulse: &Array) -> Vec<Array> {
    let (grid, count) = (&scales.grid, fit.events.dims()[0]);
    let rank = grid.extent.len();
    let place = |i: usize, length: usize| (i as f32 + 0.5) / length as f32 - 0.5;
    let in_time = |inside: fn(f32) -> bool| Array::from_fn(&[count, 1], |at| f32::from(inside(place(at[0], count))));
    let in_space = |inside: &dyn Fn(&[usize]) -> bool| {
        Array::stack(&[Array::from_fn(grid.fourier.shape(), |at| f32::from(inside(at)))])
    };
    let mut splits = vec![in_time(|time| time < 0.0), in_time(|time| time.abs() < 0.25)];
    splits.extend((0..rank).map(|axis| in_space(&|at| place(at[axis], grid.extent[axis]) < 0.0)));
    splits.push(in_space(&|at| {
        (0..rank).map(|axis| place(at[axis], grid.extent[axis]).powi(2)).sum::<f32>() < rank as f32 / 13.0
    }));
    if rank > 1 {
        let (height, size) =
            (grid.filter(fit.events.clone(), &grid.fourier.kernel(pulse)).abs(), fit.events.clone().abs());
        let typical = scalar((height.clone() * size.clone()).sum() / size.sum().clamp_min(1e-20));
        splits.push(Array::new(&height.dims(), values(height.greater_elem(typical).float())));
    }
    splits
}
