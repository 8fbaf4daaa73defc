//! Telling the kinds apart by the frames' own statistics.

use burn::tensor::Device;

use super::Kind;
use crate::compute::{Fourier, Spectrum, rows, values, vector};
use crate::error::Result;
use crate::frames::{Array, Stack, stats};

/// The most samples that are looked at.
const SAMPLES: usize = 1 << 20;

/// A photograph's fine detail is about as often dark as bright; a few spots are skewed beyond this.
const SPOTTY: f32 = 0.8;

/// Shake concentrates the phase correlation more than this. Real bursts gave 57, and movies up to 7.
const CONCENTRATION: f32 = 9.0;

/// The most photographs that are tried as a burst with no sign of shake.
const LONG_BURST: usize = 32;

/// The most samples on which pulses or the periodic model get a second try.
const SECOND_TRY: usize = 1 << 25;

/// The likeliest kind, why, and the kinds to try if it does not hold up.
pub fn choose(stack: &Stack) -> Result<(Kind, &'static str, Vec<Kind>)> {
    let extent = stack.extent();
    let mut others = Vec::new();
    if extent.len() == 2 && extent.iter().all(|&length| length >= 48) {
        let detail = |index: usize| -> Result<Array> {
            let frame = stack.read_grey(index..index + 1)?.part(0).middle(768);
            let around = frame.box_blurred(0, 6).box_blurred(1, 6);
            Ok(frame.zip(&around, |value, around| value - around).unit())
        };
        let details = (0..stack.count().min(4)).map(detail).collect::<Result<Vec<Array>>>()?;
        let spotty = stats::skew(&Array::stack(&details).values).abs() > SPOTTY;
        let is_plain = |detail: &Array| stats::skew(&detail.values).abs() < SPOTTY;
        let (begins_plain, rest) = (!spotty && details.iter().all(is_plain), details.len()..stack.count());
        let moved = shaken(details);
        if !spotty && (moved || stack.count() == 1) {
            return Ok((Kind::Burst, "the frames show one scene, moved and blurred differently", others));
        }
        // A night scene may look like a movie of spots, and noise may hide a slight shake. But spots in
        // any frame, with no shake, are a z-stack's, which would pass for a burst.
        let plain = |so_far: bool, index| Ok(so_far && is_plain(&detail(index)?));
        if moved || (stack.count() <= LONG_BURST && rest.into_iter().try_fold(begins_plain, plain)?) {
            others.push(Kind::Burst);
        }
    }
    // The other two overlap: a short filter can wrap around, and few frames hide a spectrum's detail.
    let (kind, because, other) = if extent.iter().any(|&length| length < 8) || rough_spectrum(stack)? {
        (
            Kind::Periodic,
            "the frames share fine detail in their spectra, which only a full-size filter that wraps around gives",
            Kind::Pulses,
        )
    } else {
        (
            Kind::Pulses,
            "the frames differ in content but share a smooth spectrum, as a short pulse gives",
            Kind::Periodic,
        )
    };
    others.extend((stack.count() * stack.size() <= SECOND_TRY).then_some(other));
    Ok((kind, because, others))
}

/// Whether any two neighbouring frames, given as their fine detail, differ by a short filter that is not symmetric.
///
/// Their phase correlation is then concentrated in one place. A static background in a movie
/// concentrates it too, but evenly about zero, so only the odd part counts.
fn shaken(details: Vec<Array>) -> bool {
    let (shape, fourier) = (&details[0].shape.clone(), Fourier::new(&details[0].shape, &Device::flex()));
    let window = Array::from_fn(shape, |at| {
        (0..2).map(|axis| (std::f32::consts::PI * (at[axis] as f32 + 0.5) / shape[axis] as f32).sin()).product()
    });
    let spectrum = |detail: Array| {
        fourier.spectrum(vector(detail.zip(&window, |value, weight| value * weight).values, fourier.device()))
    };
    let spectra: Vec<Spectrum> = details.into_iter().map(spectrum).collect();
    // The upper half of the frequencies is mostly noise in a blurred frame.
    let band = fourier.per_frequency(|radians| f32::from(radians[0].hypot(radians[1]) < 1.6));
    let concentration = |pair: &[Spectrum]| {
        let cross = &pair[0].conj() * &pair[1];
        let odd = cross.im.clone() / cross.power().sqrt().clamp_min(1e-30) * band.clone();
        let energy = fourier.array(&Spectrum { re: odd.zeros_like(), im: odd }).map(|value| value * value);
        let radius = (shape[0].min(shape[1]) / 16).clamp(6, 12);
        let local = energy.around_origin(shape).box_blurred(0, radius).box_blurred(1, radius);
        stats::extremes(&local.values).1 / stats::mean(&energy.values).max(1e-30)
    };
    spectra.windows(2).any(|pair| concentration(pair) > CONCENTRATION)
}

/// Whether the two halves of the frames agree on how their power differs from one frequency to the
/// next. A short pulse has a smooth spectrum, so there that is chance.
fn rough_spectrum(stack: &Stack) -> Result<bool> {
    if stack.count() < 4 || stack.size() > 4 * SAMPLES {
        return Ok(false);
    }
    let frames = stack.survey((SAMPLES / stack.size()).clamp(12, 256), usize::MAX)?;
    let (fourier, parts) = (Fourier::new(&stack.extent(), &Device::flex()), frames.parts().collect::<Vec<_>>());
    let roughness = |half: &[Array]| {
        // What the frames have in common, such as a static background, says nothing of the filter.
        let mean = Array::stack(half).mean_part();
        let changes: Vec<Array> =
            half.iter().map(|frame| frame.clone().zip(&mean, |value, mean| value - mean).unit()).collect();
        let spectra = fourier.spectra(rows(Array::stack(&changes), fourier.device()));
        let power: Vec<f32> =
            values(fourier.cross(&spectra, &spectra).re).iter().map(|power| power.max(1e-20).ln()).collect();
        power[1..].windows(3).map(|three| (2.0 * three[1] - three[0] - three[2]).clamp(-4.0, 4.0)).collect::<Vec<f32>>()
    };
    let (first, second) = parts.split_at(parts.len() / 2);
    let agreement = stats::cosine(&roughness(first), &roughness(second));
    Ok(agreement > 0.25 + 2.5 / (stack.size() as f32).sqrt())
}
