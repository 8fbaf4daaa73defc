//! Fitting the curves and the grain of channels that are denoised together: one grey channel, or three colours.
//!
//! White noise is measured in the fast coefficients, which pictures leave nearly empty. Correlated noise has lost
//! those, and is measured in the middle ones, where it has to be told from texture. `benches/harm.py` holds the limits
//! for that to clean pictures, and `benches/quality.py` to noisy ones.

use super::bands::{Bands, CORRELATED, PLATEAU, QUIET};
use super::blocks::{Block, SIDE, blocks, by_channel, of_shape};
use super::curve::{Curve, Knot};
use super::grain::Grain;
use super::quiet::{
    LENIENT, STRICT, by_brightness, common_variance, have_noise, level, mean_of, quiet, ranked, without_points,
};
use crate::frames::{Array, ArrayExt, stats};

/// The shortest side of a picture whose coarser scales can be measured.
const SMALLEST: usize = 64;

/// Noise is taken to change with brightness if its variance does by more than this factor. Texture alone moved it
/// by less on photographs with even noise.
const UNEVEN: f32 = 1.6;

/// The share by which a knot's variance may be off.
const KNOT_ERROR: f32 = 0.1;

/// A block with under this share of the variance that is common at its brightness has no part in the noise.
const PASTED_IN: f32 = 1.0 / 8.0;

/// Up to this much [texture](Bands::texture) a grain is taken for noise. From the second on it is clearly none.
const TEXTURE: [f32; 2] = [1.6, 2.8];

/// Real noise [rises](Bands::rise) by less than this, where it is strong and where it is weak. A stained tissue's
/// granules and a coin's relief rise by more.
const RISE: [f32; 2] = [1.2, 1.45];

/// A camera's coarse colour noise is at least this share of the brightness's middle band. Texture has less.
const COLOUR_OF_CAMERAS: f32 = 0.6;

/// The middle band's level, as a share of white, that is removed from what may be texture: it leaves a clean picture
/// above 40 dB. And the most that cameras leave in brightness when they have wiped out the colour noise.
const HARMLESS: f32 = 0.011;
const WITHOUT_COLOUR: f32 = 0.07;

/// There is white noise beneath a blurred picture if its fast band rises by less than this with structure. Textures
/// alone gave 1.19 and more.
const LEVEL: f32 = 1.12;

/// Sharp edges and textures have this many times the power in the middle band that they have in the fast one.
const OF_EDGES: f32 = 4.5;

/// There is white noise beneath a texture if this share of small blocks holds nothing else. Of a texture alone, about a
/// twentieth pass by chance.
const PLAIN: f32 = 0.12;

/// The noise of one channel or three.
#[derive(Clone, Debug)]
pub struct Fit {
    pub curves: Vec<Curve>,
    pub grain: Grain,
    /// The curves of the white noise that has the same fast band.
    pub finest: Vec<Curve>,
    /// How many times more was measured, and left because it may be texture; and whether it may well be noise.
    pub withheld: f32,
    pub ambiguous: bool,
}

/// The blocks that have noise, of brightness and of each channel.
struct Survey {
    brightness: Vec<Block>,
    channels: Vec<Vec<Block>>,
}

impl Survey {
    fn new(parts: &[Array], of_plane: impl Fn(&[f32], [usize; 2]) -> Vec<Block> + Copy) -> Self {
        let channels = by_channel(parts, of_plane);
        let grey = || parts.iter().map(|part| part.mean_part().insert_axis(ndarray::Axis(0))).collect::<Vec<_>>();
        let brightness =
            if channels.len() == 1 { channels[0].clone() } else { by_channel(&grey(), of_plane).remove(0) };
        let noisy = have_noise(&brightness);
        let kept = |all: &Vec<Block>| -> Vec<Block> {
            all.iter().zip(&noisy).filter_map(|(&block, &noisy)| (noisy && block.fast > 0.0).then_some(block)).collect()
        };
        Self { brightness: kept(&brightness), channels: channels.iter().map(kept).collect() }
    }

    fn curves(&self, correlated: bool) -> Vec<Curve> {
        self.channels.iter().map(|blocks| curve(blocks, correlated)).collect()
    }
}

impl Fit {
    /// White noise with these curves.
    pub fn white(curves: Vec<Curve>) -> Self {
        Self { finest: curves.clone(), curves, grain: Grain::WHITE, withheld: 1.0, ambiguous: false }
    }

    /// Of some `parts` `[1 or 3, height, width]` of one picture, in which all channels miss the same samples.
    pub fn new(parts: &[Array]) -> Self {
        let survey = Survey::new(parts, |plane, shape| blocks(plane, shape, parts.len()));
        let (colours, whole) = (survey.channels.len() == 3, |block: &Block| block.area == (SIDE * SIDE) as f32);
        let large = parts[0].shape()[1..].iter().all(|&length| length >= SMALLEST)
            && survey.brightness.first().is_some_and(whole);
        let correlated = large && growth(&survey.brightness) > CORRELATED;
        let finest = survey.curves(false);
        let curves = if correlated { survey.curves(true) } else { finest.clone() };
        let typical = survey
            .channels
            .iter()
            .zip(&curves)
            .map(|(blocks, curve)| mean_of(blocks.clone(), |block| curve.level_at(block.mean)));
        let typical: Vec<f32> = typical.collect();
        if !large || !(correlated || colours) || typical.contains(&0.0) {
            return Self::white(finest);
        }

        let bands = Bands::measure(parts, &curves, &typical);
        let levels = bands.flattened(correlated);
        if !correlated && levels[1].iter().all(|level| (1.0 / CORRELATED..CORRELATED).contains(&(level / levels[0][0])))
        {
            return Self::white(curves);
        }
        let (low, high) = stats::extremes(&survey.brightness.iter().map(|block| block.mean).collect::<Vec<_>>());
        let (white, [middle, colour]) = ((high - low.min(0.0)) / stats::mean(&typical), [levels[0][1], levels[1][3]]);
        // Without colours to go by, lettering shows in the unevenness of its steps.
        let evenness = if colours {
            1.0
        } else {
            mean_of(ranked(&survey.brightness, QUIET, |block| block.structure), |block| block.evenness)
        };
        let texture = bands.texture() / evenness.min(1.0).powi(2);
        let weak = middle < WITHOUT_COLOUR * white;
        let is_noise = match colours {
            _ if !correlated || middle < HARMLESS * white => true,
            true if colour > COLOUR_OF_CAMERAS * middle => {
                texture < TEXTURE[0] || (texture < TEXTURE[1] && bands.rise < RISE[usize::from(weak)])
            }
            true => texture < TEXTURE[0] && weak,
            false => texture < TEXTURE[0] && rise(&survey.brightness) < RISE[1],
        };
        if !is_noise && rise(&survey.brightness) < LEVEL {
            return Self::white(finest);
        }
        if let Some(beneath) = (!is_noise).then(|| Self::beneath_texture(parts)).flatten() {
            return beneath;
        }
        let (withheld, (grain, deviation)) =
            (if is_noise { 1.0 } else { middle / (HARMLESS * white) }, Grain::with_variance_one(levels));
        // What rises with structure is texture even in a true grain. It is spared as far as that matters.
        let spared = 1.0 - bands.rise.powi(-2) - (HARMLESS * white / middle).powi(2);
        let kept = if is_noise && correlated { (1.0 - spared.max(0.0)).sqrt() } else { withheld.recip() };
        let curves = curves.iter().map(|curve| curve.scaled(deviation * kept)).collect();
        Self { curves, grain, finest, withheld, ambiguous: !is_noise && texture < TEXTURE[1] }
    }

    /// The white noise of a busy picture, if small blocks find room between its edges.
    fn beneath_texture(parts: &[Array]) -> Option<Self> {
        let survey = Survey::new(parts, |plane, shape| {
            let mut blocks = of_shape(plane, shape, [SIDE / 2; 2], parts.len());
            blocks.retain(|block| !block.mean.is_nan());
            blocks
        });
        let limit = STRICT * level(&survey.brightness).powi(2);
        let plain = survey.brightness.iter().filter(|block| block.slow <= limit).count();
        let even = |blocks: &Vec<Block>| Curve::even(level(blocks));
        (plain as f32 > PLAIN * survey.brightness.len() as f32)
            .then(|| Self::white(survey.channels.iter().map(even).collect()))
    }
}

fn without_pasted(bin: &[Block]) -> Vec<Block> {
    let least = PASTED_IN * common_variance(bin);
    bin.iter().copied().filter(|block| block.fast >= least).collect()
}

/// The middle band's level over the fast one's.
fn growth(blocks: &[Block]) -> f32 {
    let of_bin = |bin: &Vec<Block>| {
        let quiet = ranked(&without_pasted(bin), QUIET, |block| block.structure);
        (mean_of(quiet.clone(), |block| block.even) / mean_of(quiet, |block| block.fast)).sqrt()
    };
    // Texture only raises it, and leaves some brightnesses alone.
    stats::quantile(by_brightness(blocks.to_vec(), |block| block.mean).iter().map(of_bin), 0.25)
}

/// The fast band's level in blocks with some structure, over that in those with the least.
fn rise(blocks: &[Block]) -> f32 {
    let of_bin = |bin: &Vec<Block>| {
        let [least, some] = PLATEAU.map(|share| mean_of(ranked(bin, share, |block| block.slow), |block| block.fast));
        (some / least).sqrt()
    };
    stats::median(by_brightness(blocks.to_vec(), |block| block.mean).iter().map(of_bin))
}

/// The variance against brightness: of the fast band, or of the middle one for `correlated` noise.
fn curve(blocks: &[Block], correlated: bool) -> Curve {
    let bins: Vec<Vec<Block>> =
        by_brightness(without_points(blocks), |block| block.mean).iter().map(|bin| without_pasted(bin)).collect();
    let choose =
        |bin: &Vec<Block>| if correlated { ranked(bin, QUIET, |block| block.structure) } else { quiet(bin, LENIENT) };
    let chosen: Vec<Vec<Block>> = bins.iter().map(choose).collect();
    let least = chosen.iter().map(|quiet| mean_of(quiet.clone(), |block| block.fast)).fold(f32::INFINITY, f32::min);
    let knot = |quiet: &Vec<Block>| {
        let of: [fn(Block) -> f32; 3] = [|block| block.mean, |block| block.even, |block| block.fast];
        let [value, middle, fast] = of.map(|of| mean_of(quiet.clone(), of));
        // At a brightness that only edges have, their share of the fast band shows in the middle one.
        let edges = (middle - CORRELATED.powi(2) * fast).max(0.0) / (OF_EDGES - CORRELATED.powi(2));
        Knot { value, variance: if correlated { middle } else { (fast - edges).max(least) } }
    };
    let found = Curve { knots: chosen.iter().map(knot).collect() };
    if found.knots.is_empty() {
        return Curve::even(0.0);
    }
    let curve =
        if correlated { found.without_peaks() } else { found.without_peaks().no_steeper_than_photons(KNOT_ERROR) };
    let (low, high) = stats::extremes(&curve.knots.iter().map(|knot| knot.variance).collect::<Vec<_>>());
    if correlated || high > UNEVEN * low { curve } else { Curve::even(level(&bins.concat())) }
}
