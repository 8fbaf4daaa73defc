//! A movie, part by part, each by the method that leaves it the least noise.

use std::ops::Range;

use ndarray::{Axis, s};
use rayon::prelude::*;

use super::moving::merge;
use super::sequence::{FEWEST_HELD, Sequence};
use super::still::Still;
use crate::compute::map_parts;
use crate::context::Context;
use crate::denoise::refine::Denoiser;
use crate::denoise::settings::Across;
use crate::error::Result;
use crate::frames::filter::filled;
use crate::frames::{Array, ArrayExt, Sink, Stack, stats};
use crate::noise::Noise;
use crate::simulate::gaussian;
use crate::solve::{Cut, Division, Tiling};

/// Parts share twice this many moments. They have at most the second number, so that one follows slow change.
const HALO: usize = 6;
const MOST_HELD: usize = 640;

/// The frames of a part in which its noise is measured, and the longest side of their middle that is.
const SURVEYED: usize = 8;
const SURVEYED_SIDE: usize = 512;

/// The side of the piece on which the network is tried.
const TRIED_SIDE: usize = 128;

/// Merging leaves about this share of the noise that the network alone would.
const GAIN_OF_MERGING: f32 = 0.7;

/// A share of the noise's variance too small to choose by.
const NEGLIGIBLE: f32 = 0.005;

fn cut_in_time(stack: &Stack, &Sequence { length, lanes, .. }: &Sequence, context: &Context) -> Cut {
    // A part is held twice over.
    let held = context.memory / 2 / size_of::<f32>() / (lanes * stack.stored_channels() * stack.size());
    let held = held.clamp(FEWEST_HELD, MOST_HELD);
    Cut { longest: if length <= held { length } else { held - 2 * HALO }, halo: HALO, step: 1 }
}

/// Into the parts that [`denoise_movie`] works on, which fade as they do there.
pub fn division_in_time(stack: &Stack, sequence: &Sequence, context: &Context) -> Division {
    let runs = Division::in_groups(&stack.layout.shape, sequence.axis, Division::budget(context));
    runs.along(sequence.axis, cut_in_time(stack, sequence, context), HALO)
}

/// Writes the `stack` without its noise. Returns that of each part, and the method that most took.
pub fn denoise_movie(
    stack: &Stack,
    sequence: &Sequence,
    sigma: Option<f32>,
    denoiser: Denoiser,
    output: &mut dyn Sink,
) -> Result<(Vec<Noise>, Option<Across>)> {
    let (&Sequence { runs, length, lanes, .. }, context) = (sequence, denoiser.context);
    let ([height, width], channels) = ([0, 1].map(|axis| stack.extent()[axis]), stack.stored_channels());
    let tiling = Tiling::new([(length, cut_in_time(stack, sequence, context))]);
    context.progress.begin("denoising", runs * lanes * tiling.tiles().map(|tile| tile.seen[0].len()).sum::<usize>());
    let (mut noises, mut methods) = (Vec::new(), Vec::new());
    for run in 0..runs {
        let part = |moments: Range<usize>| {
            let frames = (run * length + moments.start) * lanes..(run * length + moments.end) * lanes;
            let mut stored = stack.read_stored(frames, &[0..height, 0..width])?.reshaped(&[
                moments.len(),
                lanes,
                channels,
                height,
                width,
            ]);
            for lane in 0..lanes {
                let mut own = stored.slice_mut(s![.., lane, ..stack.channels(), .., ..]).into_dyn();
                let (noise, method) = denoise_part(&mut own, sigma, denoiser)?;
                noises.push(noise);
                methods.push(method);
            }
            Ok(stored.moved(2, 4))
        };
        tiling.faded(part, |values| output.write(values))?;
    }
    methods.sort();
    Ok((noises, methods[methods.len() / 2]))
}

/// Denoises `frames` `[moments, channels, height, width]` in place.
fn denoise_part(
    frames: &mut ndarray::ArrayViewMutD<f32>,
    sigma: Option<f32>,
    denoiser: Denoiser,
) -> Result<(Noise, Option<Across>)> {
    let count = frames.shape()[0];
    let surveyed: Vec<Array> = (0..count.min(SURVEYED))
        .map(|i| {
            frames.index_axis(Axis(0), (2 * i + 1) * count / (2 * count.min(SURVEYED))).to_owned().middle(SURVEYED_SIDE)
        })
        .collect();
    let mut noise = sigma.map_or_else(|| Noise::estimate(&surveyed), Noise::white);
    let pieces: Vec<Array> = surveyed.iter().step_by(3).map(|frame| frame.middle(TRIED_SIDE)).collect();
    let tried = map_parts(&denoiser.context.device, &pieces, |piece| kept_by_network(piece, &noise, denoiser));
    let alone = stats::mean(&tried.into_iter().collect::<Result<Vec<_>>>()?);

    // Blank samples are missing to both methods, and then come back as they were.
    let mut each: Vec<_> = frames.outer_iter_mut().collect();
    let blanks: Vec<Vec<Run>> = each.par_iter_mut().map(|frame| without_faults(frame, &noise)).collect();
    let still = (noise.sigma > 0.0).then(|| Still::survey(&frames.view(), &noise));
    noise.featureless = noise.featureless && still.as_ref().is_some_and(Still::is_featureless);
    // The mean has 1/count of the noise, of which the network keeps more, since more of the picture shows.
    let of_mean = (alone * (count as f32).sqrt()).min(1.0) / count as f32;
    let own_noise = |moment: usize, mut frame: Array| {
        put_back(&blanks[moment], frame.values_mut());
        sigma.map_or_else(|| Noise::estimate(&[frame]), Noise::white)
    };
    let method = match still.filter(|still| still.kept() + of_mean < GAIN_OF_MERGING * alone + NEGLIGIBLE) {
        Some(still) => still.denoise(frames, &noise, denoiser).map(|()| Some(Across::Together))?,
        None => merge(frames, &own_noise, denoiser)?.then_some(Across::Merged),
    };
    for (mut frame, runs) in frames.outer_iter_mut().zip(blanks) {
        put_back(&runs, frame.as_slice_mut().expect("a frame's channels follow each other"));
    }
    Ok((noise, method))
}

/// Samples of one value that follow each other in a frame.
struct Run {
    places: Range<usize>,
    value: f32,
}

fn put_back(runs: &[Run], values: &mut [f32]) {
    runs.iter().for_each(|run| values[run.places.clone()].fill(run.value));
}

/// Replaces a frame's outliers by a guess, and its blank samples by NaN. Returns those, and the missing ones.
fn without_faults(frame: &mut ndarray::ArrayViewMutD<f32>, noise: &Noise) -> Vec<Run> {
    let (copy, mut runs) = (frame.to_owned(), Vec::<Run>::new());
    let values = frame.as_slice_mut().expect("a frame's channels follow each other");
    noise.outliers(&copy).into_iter().for_each(|(at, guess)| values[at] = guess);
    for (at, (value, blank)) in values.iter_mut().zip(noise.blanks(&copy)).enumerate() {
        if blank || value.is_nan() {
            match runs.last_mut().filter(|run| run.places.end == at && run.value.to_bits() == value.to_bits()) {
                Some(run) => run.places.end += 1,
                None => runs.push(Run { places: at..at + 1, value: *value }),
            }
            *value = f32::NAN;
        }
    }
    runs
}

/// The share of the noise's variance that is left as error in a `picture` that the network sees alone. For the best
/// denoiser that is its divergence, which one random nudge measures (Ramani, Blu and Unser, 2008).
fn kept_by_network(picture: &Array, noise: &Noise, denoiser: Denoiser) -> Result<f32> {
    const NUDGE: f32 = 0.1;
    let picture = filled(picture.clone(), 2);
    let (mut kept, mut given) = (0.0, f64::MIN_POSITIVE);
    for (channels, map) in noise.maps(&picture) {
        let own = picture.parts_in(&channels);
        let nudge = gaussian(own.shape(), &mut denoiser.context.random(0)) * &map.levels * NUDGE;
        let moved = denoiser.in_tiles(&(&own + &nudge), &map)? - denoiser.in_tiles(&own, &map)?;
        kept += stats::dot(&moved.values(), &nudge.values());
        given += stats::dot(&nudge.values(), &nudge.values());
    }
    Ok((kept / given).max(0.0) as f32)
}
