//! What a colour camera makes of a scene: a mosaic of noisy photon counts, developed, smoothed and compressed.
//!
//! The ranges that are drawn from are the definition of the training set, not settings of a solver.

use image::codecs::jpeg::JpegEncoder;
use image::{ImageFormat, RgbImage, load_from_memory_with_format};
use rand::RngExt;

use super::draws::{gaussian, log_uniform};
use crate::context::Random;
use crate::frames::colour::{from_opponent, to_light, to_opponent, to_srgb};
use crate::frames::filter::{binned, correlated, gaussian_mean};
use crate::frames::{Array, ArrayExt, stats};

/// A random camera's picture of a `scene` `[3, height, width]` in sRGB with a white of 1: the mean of many shots,
/// and one of them.
pub fn photographed(scene: &Array, random: &mut Random) -> [Array; 2] {
    let camera = Camera::draw(random);
    let exposure = if random.random_bool(0.5) { log_uniform(0.04, 1.0, random) } else { log_uniform(0.5, 1.4, random) };
    let light = camera.sensed(fringed(scene, random).mapv(|value| to_light(value.max(0.0)) * exposure));
    let processed = random.random_bool(0.6);
    let electron = if processed { log_uniform(1.5e-4, 1.5e-2, random) } else { log_uniform(1e-4, 3e-2, random) };
    let read = electron * log_uniform(1.0, 6.0, random);
    let deviations = light
        .clone()
        .zip(&gaussian(&light.shape()[1..], random), |light, draw| (electron * light + read * read).sqrt() * draw);
    let [noisy, opposite] = [&light + &deviations, &light - &deviations].map(|counts| camera.developed(counts));
    // The mean of many shots is not the noiseless one, since the tone curve bends and clips.
    let noiseless = camera.developed(light);
    let clean = gaussian_mean(&((opposite + &noisy) / 2.0 - &noiseless), 2, 4.0) + noiseless;
    let noise = noisy - &clean;
    let noisy = (if processed { spared_at_edges(noise, &clean, random) } else { noise } + &clean)
        .mapv_into(|value| value.clamp(0.0, 1.0));
    let stored = if random.random_bool(if processed { 0.7 } else { 0.15 }) {
        compressed(noisy, random)
    } else {
        stored(noisy, None)
    };
    [clean, stored]
}

/// Noise reduction acts on the noise alone, and leaves more of it wherever the `clean` picture has structure.
fn spared_at_edges(noise: Array, clean: &Array, random: &mut Random) -> Array {
    let (plain, grey) = (reduced(noise.clone(), random), clean.mean_part());
    let busy = reduced(noise, random);
    let level = stats::rms(&plain.values()).max(f32::MIN_POSITIVE);
    let busy = &busy * (level * log_uniform(1.0, 3.0, random) / stats::rms(&busy.values()).max(f32::MIN_POSITIVE));
    let (detail, threshold) = (
        gaussian_mean(&(&grey - gaussian_mean(&grey, 2, 1.5)).pow2(), 2, 2.0).sqrt(),
        level * log_uniform(0.5, 4.0, random),
    );
    (busy - &plain).zip(&detail, |more, detail| more * detail / (detail + threshold)) + plain
}

/// The scene through a lens that moves red one way and blue the other, by up to a pixel.
fn fringed(scene: &Array, random: &mut Random) -> Array {
    let moved = |(colour, plane): (usize, Array)| {
        (0..2).filter(|_| colour != 1).fold(plane, |plane, axis| {
            let shift = random.random_range(-1.0..1.0_f32).powi(3);
            correlated(&plane, axis, &[shift.max(0.0), 1.0 - shift.abs(), (-shift).max(0.0)])
        })
    };
    Array::stack(&scene.parts().enumerate().map(moved).collect::<Vec<_>>())
}

struct Camera {
    /// What each colour is multiplied by to make white.
    balance: [f32; 3],
    /// How much the colour matrix strengthens colour.
    saturation: f32,
    demosaicing: Demosaicing,
}

#[derive(Clone, Copy, PartialEq)]
enum Demosaicing {
    /// Each colour from its own samples.
    Bilinear,
    /// Green is corrected by the curvature of the other colours, which are interpolated as differences from it.
    Corrected,
    /// The same along the smoother axis alone, after Hamilton and Adams.
    Directional,
}

impl Camera {
    fn draw(random: &mut Random) -> Self {
        let methods =
            [Demosaicing::Bilinear, Demosaicing::Corrected, Demosaicing::Directional, Demosaicing::Directional];
        Self {
            balance: [log_uniform(1.1, 2.4, random), 1.0, log_uniform(1.1, 2.4, random)],
            saturation: random.random_range(1.0..2.0),
            demosaicing: methods[random.random_range(0..methods.len())],
        }
    }

    /// The light that each of the sensor's colours would get.
    fn sensed(&self, light: Array) -> Array {
        let mut sensed = saturated(light, self.saturation.recip());
        sensed.outer_iter_mut().zip(self.balance).for_each(|(mut colour, gain)| colour /= gain);
        sensed
    }

    /// The sRGB picture of `counts`, of which each pixel keeps one colour.
    fn developed(&self, mut counts: Array) -> Array {
        counts.outer_iter_mut().zip(self.balance).for_each(|(mut colour, gain)| colour *= gain);
        saturated(self.demosaiced(&counts), self.saturation).mapv_into(|light| to_srgb(light.clamp(0.0, 1.0)))
    }

    fn demosaiced(&self, colours: &Array) -> Array {
        let (extent, width) = (&colours.shape()[1..], colours.shape()[2]);
        let site = |i: usize| i / width % 2 + i % width % 2;
        let per_pixel = |value: &dyn Fn(usize) -> f32| Array::new(extent, (0..extent[0] * width).map(value).collect());
        let values = colours.values();
        let mosaic = per_pixel(&|i| values[site(i) * extent[0] * width + i]);
        let along = |taps: &[f32]| [0, 1].map(|axis| correlated(&mosaic, axis, taps).into_values());
        let (means, slopes, curvatures) =
            (along(&[0.5, 0.0, 0.5]), along(&[-1.0, 0.0, 1.0]), along(&[-1.0, 0.0, 2.0, 0.0, -1.0]));
        let (sampled, corrected) = (mosaic.values(), f32::from(self.demosaicing != Demosaicing::Bilinear));
        let green = per_pixel(&|i| {
            let guesses = [0, 1].map(|axis| means[axis][i] + corrected * curvatures[axis][i] / 4.0);
            let roughness = [0, 1].map(|axis| slopes[axis][i].abs() + curvatures[axis][i].abs());
            match self.demosaicing {
                _ if site(i) == 1 => sampled[i],
                Demosaicing::Directional => guesses[usize::from(roughness[1] < roughness[0])],
                _ => guesses[0].midpoint(guesses[1]),
            }
        });
        let (base, tent) = ((&green * corrected).into_values(), [0.5, 1.0, 0.5]);
        let [red, blue] = [0, 2].map(|colour| {
            let differences = per_pixel(&|i| if site(i) == colour { sampled[i] - base[i] } else { 0.0 });
            correlated(&correlated(&differences, 0, &tent), 1, &tent) + &green * corrected
        });
        Array::stack(&[red, green, blue])
    }
}

/// The colours, this many times as far from grey.
pub fn saturated(colours: Array, factor: f32) -> Array {
    let grey = colours.mean_part();
    colours.zip(&grey, |value, grey| grey + (value - grey) * factor)
}

/// What noise reduction and sharpening leave of the `noise`. Colour is smoothed far more than brightness.
fn reduced(noise: Array, random: &mut Random) -> Array {
    let planes = to_opponent(noise);
    let mut smoothed = |planes: Array, narrowest: f32, widest: f32| {
        let (width, share) = (log_uniform(narrowest, widest, random), random.random_range(0.0..0.7));
        gaussian_mean(&planes, 2, width) * (1.0 - share) + gaussian_mean(&planes, 2, 2.5 * width) * share
    };
    let (brightness, colour) = (smoothed(planes.part(0), 0.35, 1.15), smoothed(planes.parts_in(&(1..3)), 0.7, 3.0));
    let sharpening = if random.random_bool(0.4) { random.random_range(0.0..1.2) } else { 0.0 };
    let brightness =
        (&brightness - gaussian_mean(&brightness, 2, log_uniform(0.7, 1.5, random))) * sharpening + brightness;
    let colour = colour * log_uniform(0.55, 1.8, random);
    from_opponent(Array::stack(&[brightness, colour.part(0), colour.part(1)]))
}

/// The `picture` `[3, height, width]` of even sides through a JPEG file, half the time with its colours at half the
/// resolution.
pub fn compressed(picture: Array, random: &mut Random) -> Array {
    let quality = Some(100 - log_uniform(2.0, 50.0, random) as u8);
    if random.random_bool(0.5) {
        return stored(picture, quality);
    }
    let small = stored(binned(picture.clone(), 2), quality)
        .resampled(picture.shape(), |axis, i| if axis == 0 { i } else { i / 2 });
    let colours = correlated(&correlated(&small, 1, &[0.25, 0.5, 0.25]), 2, &[0.25, 0.5, 0.25]);
    let luma = |colours: &Array| colours.part(0) * 0.299 + colours.part(1) * 0.587 + colours.part(2) * 0.114;
    stored(&colours + (luma(&stored(picture, quality)) - luma(&colours)), None)
}

/// The `picture` `[3, height, width]` in 8 bits, and through a JPEG file if it has a `quality`.
fn stored(picture: Array, quality: Option<u8>) -> Array {
    let [height, width] = [1, 2].map(|axis| picture.shape()[axis]);
    let bytes = picture.moved(0, 2).into_values().into_iter().map(|value| (value * 255.0 + 0.5) as u8).collect();
    let mut pixels = RgbImage::from_raw(width as u32, height as u32, bytes).expect("an array fills its shape");
    if let Some(quality) = quality {
        let mut file = Vec::new();
        JpegEncoder::new_with_quality(&mut file, quality).encode_image(&pixels).expect("memory takes any picture");
        pixels = load_from_memory_with_format(&file, ImageFormat::Jpeg).expect("it was just written").into_rgb8();
    }
    Array::new(&[height, width, 3], pixels.iter().map(|&byte| f32::from(byte) / 255.0).collect()).moved(2, 0)
}
