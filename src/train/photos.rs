//! Crops to train a refiner on: half from the given pictures, half synthetic.

use std::ops::Range;

use image::imageops::{FilterType, resize};
use image::{ImageBuffer, Luma};
use rand::RngExt;
use rayon::prelude::*;

use crate::context::{Context, Random};
use crate::error::{Result, require};
use crate::frames::filter::filled;
use crate::frames::{Array, ArrayExt, Source, Stack, stats};
use crate::simulate::{dead_leaves, log_uniform};

/// The side of a crop: about as far as the network sees.
const CROP: usize = 72;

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
const REUSE: usize = 6;
const MOST_LEAVES: usize = 1024;

/// A crop's tone curve bows by up to this, its contrast lies in this range, and this share are negatives.
const BOW: f32 = 0.6;
const CONTRAST: [f32; 2] = [0.6, 1.3];
const NEGATIVES: f64 = 0.3;

/// Grey planes with values in 0..1.
pub struct Photos {
    /// Each picture's brightness and colours, at several scales; those with missing samples last.
    planes: Vec<Array>,
    /// A strip of each picture that is kept out of `planes`, as crops.
    held_out: Vec<Array>,
}

impl Photos {
    pub fn new(sources: &[&dyn Source]) -> Result<Self> {
        let stacks = sources.iter().map(|&source| Stack::planes(source, 2)).collect::<Result<Vec<_>>>()?;
        require!(!stacks.is_empty(), "there are no pictures to learn from");
        let count: usize = stacks.iter().map(Stack::count).sum();
        let longest = (MOST_PIXELS / (4 * count)).isqrt().max(2 * CROP);
        let every = (count * 4 * longest * longest).div_ceil(MOST_PIXELS);
        let (mut planes, mut held_out) = (Vec::new(), Vec::new());
        for (stack, index) in
            stacks.iter().flat_map(|stack| (0..stack.count()).map(move |index| (stack, index))).step_by(every)
        {
            let colours = stack.read(index..index + 1)?.part(0);
            require!(
                colours.ndim() == 3 && colours.shape()[1].min(colours.shape()[2]) >= SMALLEST,
                "a refiner learns from pictures of at least {SMALLEST}×{SMALLEST}"
            );
            let (height, width) = (colours.shape()[1].min(longest), colours.shape()[2].min(longest));
            let corner = [0, (colours.shape()[1] - height) as isize / 2, (colours.shape()[2] - width) as isize / 2];
            let colours = colours.window(&corner, &[colours.shape()[0], height, width]);
            let (low, high) = stats::extremes(&colours.values());
            let colours = (colours - low) / (high - low).max(f32::MIN_POSITIVE);
            let strip = (height / HELD_OUT_EVERY).min(CROP);
            held_out.push(
                colours
                    .mean_part()
                    .window(&[0, 0], &[strip, width])
                    .mirrored(&[0, width as isize / 3], &[CROP / 4, CROP]),
            );
            let colours = colours.window(&[0, strip as isize, 0], &[colours.shape()[0], height - strip, width]);
            planes.push(colours.mean_part());
            for (i, scale) in SCALES.into_iter().enumerate() {
                planes.push(shrunk(
                    if i == 0 { colours.mean_part() } else { colours.part(i % colours.shape()[0]) },
                    scale,
                ));
            }
        }
        held_out.truncate(MOST_HELD_OUT);
        planes.sort_by_cached_key(Array::has_gaps);
        Ok(Self { planes, held_out })
    }

    /// Sets this set apart from any other.
    pub fn signature(&self) -> Vec<f32> {
        self.planes.iter().map(|plane| stats::mean(&plane.values())).collect()
    }

    /// `[count, height, width]`.
    pub fn held_out(&self) -> Array {
        Array::stack(&self.held_out)
    }

    /// Makes the crops `[_, height, width]` with given numbers below `count`. Those of one `batch`
    /// have one shape; four batches in a hundred are thin, so that the network also learns single rows.
    pub fn crops(&self, count: usize, batch: usize, context: Context) -> impl Fn(Range<usize>) -> Array + Send + Sync {
        let wanted = (count * CROP * CROP / (REUSE * LEAVES * LEAVES)).clamp(1, MOST_LEAVES);
        let whole = &self.planes[..self.planes.partition_point(|plane| !plane.has_gaps())];
        let leaves: Vec<Array> =
            (0..wanted).into_par_iter().map(|i| dead_leaves(LEAVES, whole, &mut context.inner(0).random(i))).collect();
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
        let start = random.random_range(0..=plane.shape()[axis].saturating_sub(extent[axis]));
        (start + plane.shape()[axis] * usize::from(random.random_bool(0.5))) as isize
    });
    let crop = plane.mirrored(&corner, &extent);
    let bow = random.random_range(-BOW..BOW);
    let contrast =
        log_uniform(CONTRAST[0], CONTRAST[1], random) * if random.random_bool(NEGATIVES) { -1.0 } else { 1.0 };
    (if turned { crop.moved(1, 0) } else { crop }).mapv_into(|value| contrast * (value + bow * value * (1.0 - value)))
}

fn shrunk(plane: Array, scale: f32) -> Array {
    let ([height, width], small) = (
        [0, 1].map(|axis| plane.shape()[axis] as u32),
        [0, 1].map(|axis| (plane.shape()[axis] as f32 * scale) as usize),
    );
    let resized = |plane: Array, filter| {
        let picture = ImageBuffer::<Luma<f32>, _>::from_raw(width, height, plane.into_values())
            .expect("an array fills its shape");
        Array::new(&small, resize(&picture, small[1] as u32, small[0] as u32, filter).into_raw())
    };
    if !plane.has_gaps() {
        return resized(plane, FilterType::Lanczos3);
    }
    let seen = resized(plane.seen(), FilterType::Nearest);
    resized(filled(plane, 2), FilterType::Lanczos3).zip(&seen, |value, seen| if seen > 0.0 { value } else { f32::NAN })
}
