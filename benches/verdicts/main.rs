//! How often `deconvolve`'s verdict is wrong, both ways, over simulated problems from easy to hopeless.
//!
//!     cargo bench --bench verdicts [-- SEED [FAMILY...]]
//!
//! The table goes to standard output, and each problem's evidence to standard error as a line of JSON.

mod recordings;

use rand::RngExt;
use rayon::prelude::*;
use unsmear::deconvolve::{Judgement, Kind, Psf, Settings, Verdict, deconvolve, restore};
use unsmear::frames::{Array, ArrayExt, Stack, stats};
use unsmear::io::photograph;
use unsmear::simulate::{self, Recording, Score, with_noise};
use unsmear::{Context, Random, Result};

/// Makes a problem; `None` for the truth if the model does not hold, so that no answer is right.
type Draw = fn(&mut Random) -> (Array, Option<Array>);

fn between(low: f32, high: f32, random: &mut Random) -> f32 {
    low * (high / low).powf(random.random())
}

fn with_truth(recording: Recording) -> (Array, Option<Array>) {
    (recording.frames, Some(recording.common))
}

fn filters(random: &mut Random) -> (Array, Option<Array>) {
    let filter = simulate::random_filter(&[between(32.0, 256.0, random) as usize], between(2.0, 30.0, random), random);
    let (count, theta) = (between(2.0, 200.0, random) as usize, random.random_range(0.05..0.7));
    let noise = if random.random_bool(0.5) { 0.0 } else { between(0.003, 0.3, random) };
    with_truth(simulate::periodic(Array::stack(&[filter]), count, theta, random).noisy(noise, random))
}

fn scene(random: &mut Random) -> Array {
    let corner = [(); 2].map(|()| random.random_range(0..140_i32) as isize);
    Array::stack(&[photograph(300).mean_part().window(&corner, &[160, 160])])
}

fn bursts(random: &mut Random) -> (Array, Option<Array>) {
    let (count, side) = (random.random_range(2..=8), 2 * random.random_range(4..=12) + 1);
    with_truth(simulate::burst(&scene(random), count, side, random).noisy(between(0.003, 0.3, random), random))
}

fn one_photograph(random: &mut Random) -> (Array, Option<Array>) {
    let corner = [(); 2].map(|()| random.random_range(0..200_i32) as isize);
    let scene = Array::stack(&[photograph(500).mean_part().window(&corner, &[300, 300])]);
    let side = 2 * random.random_range(4..=20) + 1;
    with_truth(simulate::burst(&scene, 1, side, random).noisy(between(0.003, 0.3, random), random))
}

/// Frames whose right halves come from another recording.
fn halves(left: Array, right: &Array) -> Array {
    Array::from_fn(left.shape(), |at| if 2 * at[2] < left.shape()[2] { left[at] } else { right[at] })
}

fn broken(random: &mut Random) -> (Array, Option<Array>) {
    let spot = |width: f32| {
        Array::from_fn(&[17, 17], |at| {
            (-((at[0].abs_diff(8).pow(2) + at[1].abs_diff(8).pow(2)) as f32) / (2.0 * width * width)).exp()
                / width.powi(2)
        })
    };
    let movie = |width: f32, count: usize, random: &mut Random| {
        simulate::pulses(&spot(width), &[48, 48], count, 0.004, random).frames
    };
    let repeated = |frame: Array, count: usize| Array::stack(&vec![frame; count]);
    let frames = match random.random_range(0..7) {
        0 => simulate::bernoulli_gaussian(&[40, 48, 48], 0.005, random).abs(),
        1 => Array::stack(&[false, true].map(|turned| scene(random).part(0).moved(usize::from(turned), 0))),
        2 => repeated(movie(1.3, 1, random).part(0), random.random_range(16..60)),
        3 => {
            let stars = random.clone();
            Array::stack(
                &(0..30)
                    .map(|z| movie(1.2f32.hypot((z as f32 - 15.0) / 5.0), 1, &mut stars.clone()).part(0))
                    .collect::<Vec<_>>(),
            )
        }
        4 => halves(movie(1.1, 60, random), &movie(random.random_range(1.7..2.5), 60, random)),
        5 => {
            // Noise and drift through a pulse, with no events.
            let (length, decay) = (between(500.0, 5000.0, random) as usize, between(3.0, 50.0, random));
            let trace = |_| simulate::calcium(&simulate::gaussian(&[length], random).values(), 0.5, decay);
            Array::stack(&(0..4).map(trace).collect::<Vec<_>>())
        }
        _ => simulate::gaussian(&[40, 32, 32], random),
    };
    let sigma = between(0.01, 0.2, random) * stats::deviation(&frames.values());
    (with_noise(frames, sigma, random), None)
}

/// Whether the answer is right: a filter passes the paper's test, a pulse matches to 0.99, and a
/// picture is at least 1 dB better than the best frame.
fn is_right(stack: &Stack, found: &Array, kind: Kind, truth: &Array) -> Result<bool> {
    let Ok(score) = Score::new(found, truth, kind == Kind::Periodic) else { return Ok(false) };
    Ok(match kind {
        Kind::Periodic => simulate::inverse_filter_score(&found.part(0), &truth.part(0)) > 0.99,
        Kind::Burst => stack
            .read(0..stack.count())?
            .parts()
            .all(|frame| Score::new(&frame, truth, false).is_ok_and(|own| score.psnr > own.psnr + 1.0)),
        _ => score.cosine > 0.99,
    })
}

/// Runs one problem, and gives its judgement, unless it was refused, and whether the result was right.
type Trial = Box<dyn Fn(&Context) -> Result<(Option<Judgement>, bool)> + Sync>;

fn blind(draw: Draw) -> Trial {
    Box::new(move |context| {
        let (frames, truth) = draw(&mut context.inner(0).random(0));
        let stack = Stack::new(&frames)?;
        let Ok(found) = deconvolve(&stack, &Settings::default(), context) else { return Ok((None, false)) };
        let right = truth.map_or(Ok(false), |truth| is_right(&stack, &found.common, found.kind, &truth))?;
        Ok((Some(found.judgement), right))
    })
}

/// Shake, defocus or a Gaussian, about `size` pixels across.
fn blur(kind: usize, size: f32, random: &mut Random) -> Array {
    let radius = |at: &[usize]| (at[0] as f32 - 20.0).hypot(at[1] as f32 - 20.0);
    let blur = match kind {
        0 => simulate::camera_track((2.0 * size) as usize | 1, random),
        1 => Array::from_fn(&[41, 41], |at| (size / 2.0 + 0.5 - radius(at)).clamp(0.0, 1.0)),
        _ => Array::from_fn(&[41, 41], |at| (-(4.0 * radius(at) / size).powi(2) / 2.0).exp()),
    };
    &blur / blur.sum()
}

/// A picture and a PSF that is its blur, or else another one, a larger one, or the same turned around. The result is
/// right if it is no worse than the input.
fn known(true_psf: bool) -> Trial {
    Box::new(move |context| {
        let random = &mut context.random(0);
        let (kind, size, sharp) = (random.random_range(0..3), between(4.0, 14.0, random), scene(random));
        let kernel = blur(kind, size, random);
        let shaken = Recording::circular(sharp.clone(), Array::stack(&[kernel.at_origin(&sharp.shape()[1..])]));
        let blurred = shaken.noisy(between(0.003, 0.15, random), random).frames.part(0).middle(128);
        let given = match random.random_range(0..3) {
            _ if true_psf => kernel,
            0 if kind == 0 => kernel.slice_each_axis(|_| ndarray::Slice::new(0, None, -1)).to_owned(),
            1 => blur(kind, size * between(1.3, 2.0, random), random),
            _ => blur(0, size, random),
        };
        let (mut restored, sharp) = (Vec::new(), sharp.part(0).middle(128).into_values());
        let found = restore(&blurred, &Psf::new(&given)?, None, &mut restored, context)?;
        Ok((
            Some(found.judgement),
            simulate::psnr(&restored, &sharp, 1.0) > simulate::psnr(&blurred.values(), &sharp, 1.0),
        ))
    })
}

fn main() -> Result<()> {
    let families: [(&str, usize, Trial); 9] = [
        ("filters", 200, blind(filters)),
        ("echoes", 200, blind(recordings::echoes)),
        ("molecules", 200, Box::new(recordings::molecules)),
        ("neurons", 200, Box::new(recordings::neurons)),
        ("bursts", 60, blind(bursts)),
        ("broken models", 140, blind(broken)),
        ("true PSFs", 60, known(true)),
        ("wrong PSFs", 60, known(false)),
        ("single photographs", 60, blind(one_photograph)),
    ];
    println!(
        "| Problems | Count | Recovered, right | Recovered, wrong | Not trusted, right | Not trusted, wrong |\n|---|---|---|---|---|---|"
    );
    let seed = std::env::args().find_map(|word| word.parse().ok()).unwrap_or(0);
    let chosen: Vec<String> = std::env::args().skip(1).filter(|word| word.starts_with(char::is_alphabetic)).collect();
    for (family, (name, count, run)) in families.into_iter().enumerate() {
        if !(chosen.is_empty() || chosen.iter().any(|word| name.starts_with(word))) {
            continue;
        }
        let outcome = |trial: usize| {
            let (judgement, right) = run(&Context { seed, ..Context::default() }.inner(family).inner(trial))?;
            eprintln!(
                "{}",
                serde_json::json!([
                    name,
                    trial,
                    right,
                    judgement,
                    Context { seed, ..Context::default() }.inner(family).inner(trial).seed
                ])
            );
            Ok((judgement.is_some_and(|judgement| judgement.verdict == Verdict::Recovered), right))
        };
        let outcomes = (0..count).into_par_iter().map(outcome).collect::<Result<Vec<_>>>()?;
        let tally = [(true, true), (true, false), (false, true), (false, false)]
            .map(|column| outcomes.iter().filter(|&&outcome| outcome == column).count());
        println!("| {name} | {count} | {} |", tally.map(|count| count.to_string()).join(" | "));
    }
    Ok(())
}
