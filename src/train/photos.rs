//! Crops to train a refiner on: half from the given pictures, half synthetic.

use image::imageops::{FilterType, resize};
use image::{ImageBuffer, Luma};
use rand::RngExt;
use rayon::prelude::*;

use super::exposure::Instrument;
use super::noisy::{self, Pair};
use crate::context::{Context, Random};
use crate::error::{Result, require};
use crate::frames::detail::energy;
use crate::frames::filter::filled;
use crate::frames::{Array, ArrayExt, Source, Stack, stats};
use crate::simulate::{dead_leaves, log_uniform, saturated};

/// The side of a crop: about as far as the network sees.
const CROP: usize = 96;

/// The side of a synthetic picture.
const LEAVES: usize = 256;

/// The most pixels kept of all pictures together; beyond that, each gives only its middle.
const MOST_PIXELS: usize = 1 << 26;

/// Pictures are also shrunk by these factors, which rids them of their own noise and compression marks. With
/// the original they take under four times its pixels.
const SCALES: [f32; 4] = [0.85, 0.7, 0.58, 0.45];

/// The shortest side of a picture: two cells of the network.
const SMALLEST: usize = 16;

/// The share of each picture's rows that is held out, as one in this many, and the most strips of them.
const HELD_OUT_EVERY: usize = 10;
const MOST_HELD_OUT: usize = 64;

/// Each pixel of a synthetic picture is in about this many crops of an epoch, counting the real crops too; and
/// the most such pictures.
const REUSE: usize = 10;
const MOST_LEAVES: usize = 1024;

/// A crop's tone curve bows by up to this, its contrast lies in this range, and this share are negatives.
const BOW: f32 = 0.6;
const CONTRAST: [f32; 2] = [0.6, 1.3];
const NEGATIVES: f64 = 0.3;

/// A crop's colours are this many times as strong, and a grey picture is tinted by up to this.
const SATURATION: [f32; 2] = [0.4, 2.0];
const TINT: f32 = 0.25;

/// Half of a camera's crops are enlarged by up to this, as a picture of many megapixels has less in each part.
const ZOOM: f32 = 2.8;

/// The pictures in which noise is looked for, and about the most that are kept with it.
const MEASURED: usize = 16;
const MOST_PAIRS: usize = 128;

/// Pictures `[1 or 3, height, width]` with values in 0..1.
pub struct Photos {
    /// Each at several scales; those with missing samples last.
    pictures: Vec<Array>,
    /// A strip of each picture that is kept out of `pictures`, as crops.
    held_out: Vec<Array>,
    /// The level of their own noise, if they are noisy. Then they were denoised, and some are kept as they were too.
    pub noise: Option<f32>,
    pub pairs: Vec<Pair>,
}

impl Photos {
    pub fn new(sources: &[&dyn Source], context: &Context) -> Result<Self> {
        let stacks = sources.iter().map(|&source| Stack::planes(source, 2)).collect::<Result<Vec<_>>>()?;
        require!(!stacks.is_empty(), "there are no pictures to learn from");
        let count: usize = stacks.iter().map(Stack::count).sum();
        let longest = (MOST_PIXELS / (4 * count)).isqrt().max(2 * CROP);
        let every = (count * 4 * longest * longest).div_ceil(MOST_PIXELS);
        let middle = |stack: &Stack, index: usize| {
            let colours = stack.read(index..index + 1)?.part(0);
            let colours = if stack.is_grey_or_colour() { colours } else { colours.parts_in(&(0..1)) };
            require!(
                colours.ndim() == 3 && colours.shape()[1].min(colours.shape()[2]) >= SMALLEST,
                "a refiner learns from pictures of at least {SMALLEST}×{SMALLEST}"
            );
            Ok(colours.middle(longest))
        };
        let mut files: Vec<Vec<Array>> = vec![Vec::new(); stacks.len()];
        for (file, index) in stacks
            .iter()
            .enumerate()
            .flat_map(|(file, stack)| (0..stack.count()).map(move |index| (file, index)))
            .step_by(every)
        {
            files[file].push(middle(&stacks[file], index)?);
        }
        let kept = files.iter().map(Vec::len).sum::<usize>();
        let (noise, mut pairs) = (noisy::level(files.iter().flatten().step_by(kept.div_ceil(MEASURED))), Vec::new());
        for frames in files.iter_mut().filter(|frames| noise.is_some() && !frames.is_empty()) {
            let clean = noisy::denoised(frames, context)?;
            let recorded = std::mem::replace(frames, clean);
            pairs.extend(
                recorded
                    .into_iter()
                    .zip(frames.clone())
                    .step_by(kept.div_ceil(MOST_PAIRS))
                    .filter_map(|(noisy, clean)| Pair::new(noisy, clean)),
            );
        }

        let (mut pictures, mut held_out) = (Vec::new(), Vec::new());
        for colours in files.into_iter().flatten() {
            let [height, width] = [1, 2].map(|axis| colours.shape()[axis]);
            let (low, high) = stats::extremes(&colours.values());
            let colours = (colours - low) / (high - low).max(f32::MIN_POSITIVE);
            let strip = (height / HELD_OUT_EVERY).min(CROP);
            let colours_of =
                |top: usize, rows: usize| colours.window(&[0, top as isize, 0], &[colours.shape()[0], rows, width]);
            held_out.push(in_colour(
                colours_of(0, strip).mirrored(&[0, 0, width as isize / 3], &[colours.shape()[0], CROP, CROP]),
            ));
            let colours = colours_of(strip, height - strip);
            pictures
                .extend(SCALES.map(|scale| {
                    resized(&colours, [1, 2].map(|axis| (colours.shape()[axis] as f32 * scale) as usize))
                }));
            pictures.push(colours);
        }
        held_out.truncate(MOST_HELD_OUT);
        pictures.sort_by_cached_key(Array::has_gaps);
        Ok(Self { pictures, held_out, noise, pairs })
    }

    /// Scenes `[3, height, width]` that are never trained on.
    pub fn held_out(&self) -> &[Array] {
        &self.held_out
    }

    /// Makes the scene `[3, height, width]` with a given number below `count`, and names the instrument that
    /// records it. Those of one `batch` have one shape; three batches in a hundred are thin, so that the network
    /// also learns traces.
    pub fn scenes(
        &self,
        count: usize,
        batch: usize,
        context: Context,
    ) -> impl Fn(usize) -> (Array, Instrument) + Send + Sync {
        let wanted = (count * CROP * CROP / (REUSE * LEAVES * LEAVES)).clamp(1, MOST_LEAVES);
        let whole = self.pictures.iter().take_while(|picture| !picture.has_gaps());
        let scraps: Vec<Array> = whole.step_by(2).map(Array::mean_part).collect();
        let leaves: Vec<Array> = (0..wanted)
            .into_par_iter()
            .map(|i| dead_leaves(LEAVES, &scraps, &mut context.inner(0).random(i)))
            .collect();
        move |number| {
            let (mut random, instrument) =
                (context.random(number), Instrument::TURNS[number % Instrument::TURNS.len()]);
            let extent = match number / batch % 100 {
                13 => [1, 8 * CROP],
                38 => [8 * CROP, 1],
                88 => [3 + number / batch / 100 % 5, 8 * CROP - 3],
                _ => [CROP, CROP],
            };
            let instrument =
                if extent != [CROP; 2] && instrument.needs_picture() { Instrument::Grey } else { instrument };
            let pool = if number.is_multiple_of(2) { &self.pictures } else { &leaves };
            let zoom =
                if instrument.needs_picture() { log_uniform(1.0 / ZOOM, ZOOM, &mut random).max(1.0) } else { 1.0 };
            let part = extent.map(|length| (length as f32 / zoom) as usize);
            // Most of a picture's error lies in its detail, so the busier of two crops is taken.
            let [one, other] = [(); 2].map(|()| varied(&pool[random.random_range(0..pool.len())], part, &mut random));
            let detail = |crop: &Array| stats::mean(&energy(&crop.part(1)).sqrt().values());
            let crop = if detail(&other) > detail(&one) { other } else { one };
            (if part == extent { crop } else { resized(&crop, extent) }, instrument)
        }
    }
}

fn in_colour(channels: Array) -> Array {
    channels.resampled(&[&[3], &channels.shape()[1..]].concat(), |axis, i| i % channels.shape()[axis])
}

/// A random crop, turned, flipped and with its tones and colours changed.
fn varied(picture: &Array, extent: [usize; 2], random: &mut Random) -> Array {
    let (turned, channels) = (random.random_bool(0.5), picture.shape()[0]);
    let extent = if turned { [extent[1], extent[0]] } else { extent };
    let [top, left] = [0, 1].map(|axis| {
        let length = picture.shape()[axis + 1];
        let start = random.random_range(0..=length.saturating_sub(extent[axis]));
        (start + length * usize::from(random.random_bool(0.5))) as isize
    });
    // Mirrored along the colours too, they change places.
    let crop =
        picture.mirrored(&[3 * isize::from(random.random_bool(0.5)), top, left], &[channels, extent[0], extent[1]]);
    let crop = in_colour(if turned { crop.moved(2, 1) } else { crop }).window(
        &[random.random_range(0..3_i32) as isize, 0, 0],
        &[3, extent[usize::from(turned)], extent[usize::from(!turned)]],
    );
    let mut crop = saturated(crop, log_uniform(SATURATION[0], SATURATION[1], random));
    let (bow, negative) = (random.random_range(-BOW..BOW), random.random_bool(NEGATIVES));
    let contrast = log_uniform(CONTRAST[0], CONTRAST[1], random);
    for mut colour in crop.outer_iter_mut() {
        let gain = contrast * (1.0 + TINT * random.random_range(-1.0..1.0_f32).powi(3));
        colour.mapv_inplace(|value| {
            let value = if negative { 1.0 - value } else { value };
            gain * (value + bow * value * (1.0 - value))
        });
    }
    crop
}

/// Channels with about 0..1 in them, at another `extent`.
fn resized(channels: &Array, extent: [usize; 2]) -> Array {
    let [height, width] = [1, 2].map(|axis| channels.shape()[axis] as u32);
    let resized = |channels: Array, filter| {
        // The library clips to 0..1.
        let plane = |plane: Array| {
            let picture = ImageBuffer::<Luma<f32>, _>::from_raw(width, height, (plane * 0.5 + 0.1).into_values())
                .expect("an array fills its shape");
            (Array::new(&extent, resize(&picture, extent[1] as u32, extent[0] as u32, filter).into_raw()) - 0.1) * 2.0
        };
        Array::stack(&channels.parts().map(plane).collect::<Vec<_>>())
    };
    if !channels.has_gaps() {
        return resized(channels.clone(), FilterType::Lanczos3);
    }
    let seen = resized(channels.seen(), FilterType::Nearest);
    resized(filled(channels.clone(), 2), FilterType::Lanczos3)
        .zip(&seen, |value, seen| if seen > 0.5 { value } else { f32::NAN })
}
