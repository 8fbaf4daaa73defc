//! Telling the kinds apart by the frames' own statistics.

use std::f32::consts::{FRAC_PI_2, PI};

use burn::tensor::Device;

use super::settings::Kind;
use crate::compute::{Fourier, Spectrum, rows, values, vector};
use crate::error::Result;
use crate::frames::filter::{box_mean, filled};
use crate::frames::{Array, ArrayExt, Stack, stats};
use crate::noise::without_blanks;

/// The most samples that are looked at for a spectrum, and the fewest and most frames.
const SAMPLES: usize = 1 << 20;
const FRAMES: [usize; 2] = [12, 256];

/// The frames that are looked at for shake, and the longest side of the part that is.
const COMPARED: usize = 4;
const WINDOW: usize = 768;

/// Detail is what differs from the mean over this radius, which is a spot's or a small blur's.
const DETAIL_RADIUS: usize = 6;

/// The shortest side of a burst's photographs: four windows of detail. And that of frames with pulses.
const SMALLEST_PICTURE: usize = 48;
pub const SMALLEST_FRAME: usize = 8;

/// A photograph's fine detail is about as often dark as bright; a few spots are skewed beyond this.
const SPOTTY: f32 = 0.8;

/// Shake concentrates the phase correlation more than this. Real bursts gave 57, and movies up to 7.
const CONCENTRATION: f32 = 9.0;

/// The most photographs that are tried as a burst with no sign of shake.
const LONG_BURST: usize = 32;

/// In such a burst the first and the last frame are at least this share as like the middle one as its neighbour is. A z-stack's
/// slices grow apart.
const ALIKE: f32 = 0.7;

/// The most samples on which pulses get a second try.
const SECOND_TRY: usize = 1 << 25;

/// A spectrum is rough if its halves agree by this cosine, plus so many standard errors. A wrong choice
/// costs only time where there is a second try.
const AGREEMENT: f32 = 0.25;
const BY_CHANCE: f32 = 2.5;

/// A bend in the logarithm of a spectrum counts up to this, so that a few notches do not decide.
const LARGEST_BEND: f32 = 4.0;

/// The likeliest kind.
pub struct Choice {
    pub kind: Kind,
    pub because: &'static str,
    /// The kinds to try if it does not hold up.
    pub others: Vec<Kind>,
}

/// `periodic` says whether that model may be chosen.
pub fn choose(stack: &Stack, periodic: bool) -> Result<Choice> {
    let extent = stack.extent();
    let mut others = Vec::new();
    if extent.len() == 2 && (stack.count() == 1 || extent.iter().all(|&length| length >= SMALLEST_PICTURE)) {
        let detail = |index: usize| -> Result<Array> {
            let frame = filled(without_blanks(stack.read_grey(index..index + 1)?.part(0).middle(WINDOW)), 2);
            Ok((&frame - box_mean(&frame, 2, DETAIL_RADIUS)).unit())
        };
        let details = (0..stack.count().min(COMPARED)).map(detail).collect::<Result<Vec<Array>>>()?;
        let is_plain = |detail: &Array| stats::skew(&detail.values()).abs() < SPOTTY;
        let spotty = !is_plain(&Array::stack(&details));
        let (begins_plain, mut rest) = (!spotty && details.iter().all(is_plain), details.len()..stack.count());
        let moved = shaken(details);
        // A night scene is as spotty as a movie of molecules, but that is neither shaken nor in colour.
        let (few, coloured) = (stack.count() <= LONG_BURST, stack.channels() == 3 && stack.is_grey_or_colour());
        let because = match stack.count() {
            1 if coloured || !spotty => Some("it is one photograph"),
            _ if moved && (few || !spotty) => Some("the frames show one scene, moved and blurred differently"),
            _ if few && coloured && stack.layout.depth.white().is_some() => {
                Some("the frames are a few colour photographs")
            }
            _ => None,
        };
        if let Some(because) = because {
            return Ok(Choice { kind: Kind::Burst, because, others });
        }
        // Noise may hide a slight shake. But spots in any frame, with no shake, are a z-stack's, which would pass for a burst.
        let plain = |so_far: bool, index| Ok(so_far && is_plain(&detail(index)?));
        let is_one_scene = || -> Result<bool> {
            let (last, middle) = (stack.count() - 1, detail((stack.count() - 1) / 2)?.into_values());
            let likeness = |index: usize| detail(index).map(|own| stats::cosine(&middle, &own.values()));
            Ok(likeness(0)?.min(likeness(last)?) > ALIKE * likeness((last / 2 + 1).min(last))?)
        };
        if moved || (few && rest.try_fold(begins_plain, plain)? && is_one_scene()?) {
            others.push(Kind::Burst);
        }
    }
    if periodic && extent.iter().any(|&length| length < SMALLEST_FRAME) {
        return Ok(Choice { kind: Kind::Periodic, because: "the frames are too small to hold pulses", others });
    }
    if periodic && rough_spectrum(stack)? {
        // Frames share detail in their spectra too if they share a background or a stimulus.
        others.extend((stack.count() * stack.size() <= SECOND_TRY).then_some(Kind::Pulses));
        let because = "the frames share fine detail in their spectra, which a full-size filter that wraps around gives";
        return Ok(Choice { kind: Kind::Periodic, because, others });
    }
    let because = if periodic {
        "nothing shows that the frames wrap around, or are shaken"
    } else {
        "a size was given, and the frames show no shake"
    };
    Ok(Choice { kind: Kind::Pulses, because, others })
}

/// Whether any two neighbouring frames, given as their fine detail, differ by a short filter that is not symmetric.
///
/// Their phase correlation is then concentrated in one place. A static background in a movie
/// concentrates it too, but evenly about zero, so only the odd part counts.
fn shaken(details: Vec<Array>) -> bool {
    let (shape, fourier) = (&details[0].shape().to_vec(), Fourier::new(details[0].shape(), &Device::flex()));
    let window = Array::from_fn(shape, |at| {
        (0..2).map(|axis| (PI * (at[axis] as f32 + 0.5) / shape[axis] as f32).sin()).product()
    });
    let spectrum = |detail: Array| fourier.spectrum(vector((detail * &window).into_values(), fourier.device()));
    let spectra: Vec<Spectrum> = details.into_iter().map(spectrum).collect();
    // The upper half of the frequencies is mostly noise in a blurred frame.
    let band = fourier.per_frequency(|radians| f32::from(radians[0].hypot(radians[1]) < FRAC_PI_2));
    // The place is an eighth of the frame across, as far as that is one or two windows of detail.
    let radius = (shape[0].min(shape[1]) / 16).clamp(DETAIL_RADIUS, 2 * DETAIL_RADIUS);
    let concentration = |pair: &[Spectrum]| {
        let cross = &pair[0].conj() * &pair[1];
        let odd = cross.im.clone() / cross.power().sqrt().clamp_min(f32::MIN_POSITIVE) * band.clone();
        let energy = fourier.array(&Spectrum { re: odd.zeros_like(), im: odd }).pow2();
        let local = box_mean(&energy.around_origin(shape), 2, radius);
        stats::extremes(&local.values()).1 / stats::mean(&energy.values()).max(f32::MIN_POSITIVE)
    };
    spectra.windows(2).any(|pair| concentration(pair) > CONCENTRATION)
}

/// Whether the two halves of the frames agree on how their power differs from one frequency to the
/// next. A short pulse has a smooth spectrum, so there that is chance.
fn rough_spectrum(stack: &Stack) -> Result<bool> {
    if stack.count() < COMPARED || stack.size() > COMPARED * SAMPLES {
        return Ok(false);
    }
    let frames =
        filled(stack.survey((SAMPLES / stack.size()).clamp(FRAMES[0], FRAMES[1]), usize::MAX)?, stack.extent().len());
    let (fourier, count) = (Fourier::new(&stack.extent(), &Device::flex()), frames.shape()[0]);
    let roughness = |half: std::ops::Range<usize>| {
        // What the frames have in common, such as a static background, says nothing of the filter.
        let half = frames.parts_in(&half);
        let mean = half.mean_part();
        let changes: Vec<Array> = half.parts().map(|frame| (frame - &mean).unit()).collect();
        let spectra = fourier.spectra(rows(Array::stack(&changes), fourier.device()));
        let power = values(fourier.cross(&spectra, &spectra).re.clamp_min(f32::MIN_POSITIVE).log());
        let bend = |three: &[f32]| (2.0 * three[1] - three[0] - three[2]).clamp(-LARGEST_BEND, LARGEST_BEND);
        power[1..].windows(3).map(bend).collect::<Vec<f32>>()
    };
    let agreement = stats::cosine(&roughness(0..count / 2), &roughness(count / 2..count));
    Ok(agreement > AGREEMENT + BY_CHANCE / (stack.size() as f32).sqrt())
}
