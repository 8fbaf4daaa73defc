//! Echoes, molecules and neurons, with what real recordings have besides: backgrounds, photon noise, gaps and drift.

use rand::RngExt;
use rand_distr::StandardNormal;
use unsmear::deconvolve::{Judgement, Kind, Settings, deconvolve};
use unsmear::frames::{Array, ArrayExt, Stack, stats};
use unsmear::simulate::{self, Score, Spot};
use unsmear::{Context, Random, Result};

use super::between;

fn normal(random: &mut Random) -> f32 {
    random.sample(StandardNormal)
}

/// Ricker's wavelet at any phase, or a ringing one, on a baseline that may swell, with some samples missing.
pub fn echoes(random: &mut Random) -> (Array, Option<Array>) {
    let (pace, phase) = (random.random_range(0.2..0.45), random.random_range(0.0..1.5f32));
    let ricker = |t: f32| {
        let wave = |f: f32| f * f * (-f * f).exp() * (2.0 * f * t + phase).cos();
        (0..60).map(|i| wave(i as f32 / 20.0)).sum::<f32>()
    };
    let pulse = if random.random_bool(0.5) {
        Array::from_fn(&[61], |at| ricker((at[0] as f32 - 30.0) * pace))
    } else {
        simulate::pulse_shape(1, random)
    };
    let (length, count) = (between(300.0, 2000.0, random) as usize, between(2.0, 60.0, random) as usize);
    let made = simulate::pulses(&pulse, &[length], count, between(0.003, 0.3, random), random)
        .noisy(between(0.02, 3.0, random), random);
    let swell = f32::from(random.random_bool(0.3)) * stats::deviation(&made.frames.values());
    let (gap, period) = (if random.random_bool(0.3) { 0.01 } else { 0.0 }, between(100.0, 400.0, random));
    let rough = |at: &[usize]| {
        if random.random_bool(gap) {
            f32::NAN
        } else {
            made.frames[at] + swell * (at[1] as f32 / period + at[0] as f32).sin()
        }
    };
    (Array::from_fn(made.frames.shape(), rough), Some(made.common))
}

/// A movie's result is right if its PSF matches to 0.99, nine in ten of its events lie within 1.5 deviations of a molecule, and
/// they are at least a quarter of the molecules.
pub fn molecules(context: &Context) -> Result<(Option<Judgement>, bool)> {
    let random = &mut context.inner(0).random(0);
    let (count, side, width) =
        (between(2.0, 200.0, random) as usize, random.random_range(32..64usize), random.random_range(0.8..2.0));
    let widths = [width, width * random.random_range(1.0..1.3)];
    let (photons, density) = (between(40.0, 5000.0, random), between(3e-4, 0.2, random) / (width * width));
    let (spread, lasting) = (0.1 * f32::from(random.random_bool(0.4)), random.random_range(0.0..0.7));
    let (drift, on_lines) = (if random.random_bool(0.3) { 2.0 * normal(random) } else { 0.0 }, random.random_bool(0.4));
    let (mut all, mut lit): (Vec<Spot>, Vec<Spot>) = Default::default();
    for frame in 0..count {
        lit.retain(|_| random.random_bool(lasting));
        let wanted = density * (side * side) as f32 * if frame == 0 { 1.0 } else { 1.0 - lasting as f32 };
        for _ in 0..(wanted + random.random::<f32>()) as usize {
            let [y, x] = [(); 2].map(|()| random.random_range(-0.5..side as f32 - 0.5));
            let place = [
                if on_lines { (y / 9.0).floor() * 9.0 + 4.0 + 3.0 * (x / 7.0 + (y / 9.0).floor()).sin() } else { y },
                x,
            ];
            let stretch = (spread * normal(random)).exp();
            lit.push(Spot {
                frame,
                place,
                photons: photons * (0.4 * normal(random)).exp(),
                widths: widths.map(|width| width * stretch),
            });
        }
        all.extend(lit.iter().map(|spot| Spot {
            frame,
            place: spot.place.map(|place| place + drift * frame as f32 / count as f32),
            ..*spot
        }));
    }
    let (level, cell, bleaching) =
        (between(2.0, 100.0, random), f32::from(random.random_bool(0.4)), between(0.3, 10.0, random));
    let light = simulate::spots(&all, [count, side, side]);
    let light = Array::from_fn(light.shape(), |at| {
        let inside = (side as f32 / 3.0 - (at[1] as f32 - 20.0).hypot(at[2] as f32 - 25.0)) / 3.0;
        light[at]
            + level * (1.0 + 2.0 * cell * (1.0 + inside.tanh()) * (-(at[0] as f32) / count as f32 / bleaching).exp())
    });
    let movie =
        simulate::photon_counts(&light, random.random_range(0.0..2.0), random) * between(0.5, 10.0, random) + 100.0;
    let (margin, lost) =
        (if random.random_bool(0.2) { 12 } else { 0 }, if random.random_bool(0.2) { 0.02 } else { 0.0 });
    let mut movie = movie.round().padded(&[count, side + margin, side + margin]);
    movie.values_mut().chunks_mut(side + margin).filter(|_| random.random_bool(lost)).for_each(|line| line.fill(0.0));

    let stack = Stack::new(&movie)?;
    let Ok(found) = deconvolve(&stack, &Settings { kind: Kind::Pulses, ..Settings::default() }, context) else {
        return Ok((None, false));
    };
    let (mut events, mut near) = (0, 0);
    found.for_each_part(&stack, context, |part| {
        for event in part.events {
            let own = &all[all.partition_point(|spot| spot.frame < event.frame as usize)..];
            let mut own = own.iter().take_while(|spot| spot.frame == event.frame as usize);
            near += usize::from(own.any(|spot| {
                (spot.place[0] - event.position[1]).hypot(spot.place[1] - event.position[2]) < 1.5 * width.max(1.0)
            }));
            events += 1;
        }
        Ok(())
    })?;
    let psf = simulate::spots(&[Spot { frame: 0, place: [12.0; 2], photons: 1.0, widths }], [1, 25, 25]);
    let matches = Score::new(&found.common, &psf, false)?.cosine > 0.99;
    eprintln!(
        "# {} {count} {side} {width} {photons} {density} {level} {cell} {spread} {on_lines} | {} {near} {events} {} {:?}",
        context.seed,
        all.len(),
        Score::new(&found.common, &psf, false)?.cosine,
        (found.judgement.verdict, found.kind)
    );
    Ok((Some(found.judgement), matches && 10 * near > 9 * events && 4 * near > all.len()))
}

/// One to four cells are right if the median one correlates with its spikes by 0.7, over a quarter of its decay time.
pub fn neurons(context: &Context) -> Result<(Option<Judgement>, bool)> {
    let random = &mut context.inner(0).random(0);
    let (count, length) = (random.random_range(1..=4), between(600.0, 5000.0, random) as usize);
    let (decay, noise) = (between(4.0, 60.0, random), between(0.03, 4.0, random));
    let (rate, bursts, rise) =
        (between(0.03, 1.0, random) / decay, random.random_range(0.0..0.5), between(0.01, 0.1, random) * decay);
    let [bleaching, wander, jump, gap, bent] = [(); 5].map(|()| f32::from(random.random_bool(0.3)));
    let cell = |_| {
        let mut burst = false;
        let spikes = Array::from_fn(&[length], |_| {
            burst = random.random_bool(if burst { bursts } else { rate.into() });
            f32::from(burst) * (0.2 * normal(random)).exp()
        });
        let level = simulate::calcium(&spikes.values(), rise, decay * (0.2 * normal(random)).exp());
        let (step, hole, mut baseline) = (random.random_range(0..length), random.random_range(0..length), 0.0);
        let trace = Array::from_fn(&[length], |at| {
            baseline += wander * noise * 0.02 * normal(random) + jump * f32::from(at[0] == step) * 3.0 * normal(random);
            let value =
                level[at] * (1.0 + 0.1 * bent * level[at]) + noise * (1.0 + 0.2 * level[at]).sqrt() * normal(random);
            let missing = gap > 0.0 && (hole..hole + 30).contains(&at[0]);
            if missing { f32::NAN } else { value + baseline + 5.0 * bleaching * (-(at[0] as f32) / 300.0).exp() }
        });
        (trace, spikes)
    };
    let (traces, truth): (Vec<Array>, Vec<Array>) = (0..count).map(cell).unzip();
    let traces = Array::stack(&traces);
    let stack = Stack::new(&traces)?;
    let Ok(found) = deconvolve(&stack, &Settings::default(), context) else { return Ok((None, false)) };
    let mut spikes = Vec::new();
    found.for_each_sparse(&stack, context, |sparse| {
        spikes.extend(sparse.parts());
        Ok(())
    })?;
    let smooth = |spikes: &Array| {
        let sums: Vec<f32> =
            spikes.values().windows((decay / 4.0) as usize + 3).map(|some| some.iter().sum()).collect();
        let mean = stats::mean(&sums);
        sums.iter().map(|sum| sum - mean).collect::<Vec<f32>>()
    };
    let correlation =
        stats::median(spikes.iter().zip(&truth).map(|(found, truth)| stats::cosine(&smooth(found), &smooth(truth))));
    eprintln!(
        "# {} {count} {length} {decay} {noise} {rate} {bleaching} {wander} {jump} | {correlation} {:?}",
        context.seed,
        (found.judgement.verdict, found.kind)
    );
    Ok((Some(found.judgement), correlation > 0.7))
}
