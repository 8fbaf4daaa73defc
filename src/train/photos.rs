//! Crops to train a refiner on: half from the given pictures, half synthetic.

use std::ops::Range;

use image::imageops::{FilterType, resize};
use image::{ImageBuffer, Luma};
use rand::RngExt;
use rayon::prelude::*;

use crate::error::{Result, require};
use crate::frames::{Array, Source, Stack, stats};
use crate::simulate::{dead_leaves, log_uniform};
use crate::{Context, Random};

/// The side of a crop: about as far as the network sees.
const CROP: usize = 72;

/// The side of a synthetic picture.
const LEAVES: usize = 256;

/// The most pixels kept of all pictures together; beyond that, each gives only its middle.
const MOST_PIXELS: usize = 1 << 26;

/// Grey planes with values in 0..1.
pub struct Photos {
    /// Each picture's brightness and colours, at several scales.
    planes: Vec<Array>,
    /// A strip of each picture that is kept out of `planes`, as crops.
    held_out: Vec<Array>,
}

impl Photos {
    pub fn new(sources: &[&dyn Source]) -> Result<Self> {
        let stacks = sources.iter().map(|&source| Stack::pictures(source)).collect::<Result<Vec<_>>>()?;
        let count: usize = stacks.iter().map(Stack::count).sum();
        let longest = (MOST_PIXELS / (4 * count)).isqrt().max(2 * CROP);
        let every = (count * 4 * longest * longest).div_ceil(MOST_PIXELS);
        let (mut planes, mut held_out) = (Vec::new(), Vec::new());
        for (stack, index) in
            stacks.iter().flat_map(|stack| (0..stack.count()).map(move |index| (stack, index))).step_by(every)
        {
            let colours = stack.read(index..index + 1)?.part(0);
            require!(
                colours.shape.len() == 3 && colours.shape[1].min(colours.shape[2]) >= 16,
                "a refiner learns from pictures of at least 16×16"
            );
            let (height, width) = (colours.shape[1].min(longest), colours.shape[2].min(longest));
            let corner = [0, (colours.shape[1] - height) as isize / 2, (colours.shape[2] - width) as isize / 2];
            let colours = colours.window(&corner, &[colours.shape[0], height, width]);
            let (low, high) = stats::extremes(&colours.values);
            let colours = colours.map(|value| (value - low) / (high - low).max(f32::MIN_POSITIVE));
            let strip = (height / 10).min(CROP);
            held_out.push(
                colours
                    .mean_part()
                    .window(&[0, 0], &[strip, width])
                    .mirrored(&[0, width as isize / 3], &[CROP / 4, CROP]),
            );
            let colours = colours.window(&[0, strip as isize, 0], &[colours.shape[0], height - strip, width]);
            // Shrinking a photograph also rids it of its own noise and compression marks.
            planes.push(colours.mean_part());
            for (i, scale) in [0.85, 0.7, 0.58, 0.45].into_iter().enumerate() {
                planes
                    .push(shrunk(if i == 0 { colours.mean_part() } else { colours.part(i % colours.shape[0]) }, scale));
            }
        }
        held_out.truncate(64);
        Ok(Self { planes, held_out })
    }

    /// Sets this set apart from any other.
    pub fn signature(&self) -> Vec<f32> {
        self.planes.iter().map(|plane| stats::mean(&plane.values)).collect()
    }

    /// `[count, height, width]`.
    pub fn held_out(&self) -> Array {
        Array::stack(&self.held_out)
    }

    /// Makes the crops `[_, height, width]` with given numbers below `count`. Those of one `batch`
    /// have one shape; a few batches are thin, so that the network also learns single rows.
    pub fn crops(&self, count: usize, batch: usize, context: Context) -> impl Fn(Range<usize>) -> Array + Send + Sync {
        let wanted = (count * CROP * CROP / (6 * LEAVES * LEAVES)).clamp(1, 1024);
        let leaves: Vec<Array> = (0..wanted)
            .into_par_iter()
            .map(|i| dead_leaves(LEAVES, &self.planes, &mut context.inner(0).random(i)))
            .collect();
        move |numbers| {
            let extent = match numbers.start / batch % 100 {
                13 | 63 => [1, 8 * CROP],
                38 => [8 * CROP, 1],
                88 => [3 + numbers.start / batch / 100 % 5, 8 * CROP - 3],
                _ => [CROP, CROP],
            };
            let crop = |number: usize| {
                let mut random = context.random(number);
                let pool = if number.is_multiple_of(2) { &self.planes } else { &leaves };
                varied(&pool[random.random_range(0..pool.len())], extent, &mut random)
            };
            Array::stack(&numbers.into_par_iter().map(crop).collect::<Vec<_>>())
        }
    }
}

/// A random crop, turned, flipped and with its tones changed.
fn varied(plane: &Array, extent: [usize; 2], random: &mut Random) -> Array {
    let turned = random.random_bool(0.5);
    let extent = if turned { [extent[1], extent[0]] } else { extent };
    let corner = [0, 1].map(|axis| {
        let start = random.random_range(0..=plane.shape[axis].saturating_sub(extent[axis]));
        (start + plane.shape[axis] * usize::from(random.random_bool(0.5))) as isize
    });
    let crop = plane.mirrored(&corner, &extent);
    let bow = random.random_range(-0.6..0.6);
    let contrast = log_uniform(0.6, 1.3, random) * if random.random_bool(0.3) { -1.0 } else { 1.0 };
    (if turned { crop.moved(1, 0) } else { crop }).map(|value| contrast * (value + bow * value * (1.0 - value)))
}

fn shrunk(plane: Array, scale: f32) -> Array {
    let [height, width] = [0, 1].map(|axis| (plane.shape[axis] as f32 * scale) as usize);
    let picture = ImageBuffer::<Luma<f32>, _>::from_raw(plane.shape[1] as u32, plane.shape[0] as u32, plane.values);
    let picture = picture.expect("an array fills its shape");
    Array::new(&[height, width], resize(&picture, width as u32, height as u32, FilterType::Lanczos3).into_raw())
}
