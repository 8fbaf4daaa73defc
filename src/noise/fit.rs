//! Fitting the curves and the grain of channels that are denoised together: one grey channel, or three colours.
//!
//! White noise is measured in the fast coefficients, which pictures leave nearly empty. Correlated noise has lost
//! those, and is measured in the middle ones, where it has to be told from texture.

use super::bands::{Bands, CORRELATED};
use super::blocks::{Block, SIDE, blocks, of_shape};
use super::curve::Curve;
use super::grain::Grain;
use super::quiet::{STRICT, level, mean_of};
use super::survey::{Marks, Survey};
use super::texture::Evidence;
use crate::frames::{Array, stats};

/// The shortest side of a picture whose coarser scales can be measured.
const SMALLEST: usize = 64;

/// There is white noise beneath a blurred picture if its fast band rises by less than this with structure. Textures
/// alone gave 1.19 and more.
const LEVEL: f32 = 1.12;

/// Four standard errors of that rise under white noise, times the root of the number of blocks. It is more below 256×256 pixels.
const RISE_BY_CHANCE: f32 = 7.5;

/// There is white noise beneath a texture if this share of small blocks holds nothing else. Of a texture alone, about a
/// twentieth pass by chance.
const PLAIN: f32 = 0.12;

/// The noise of one channel or three.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Fit {
    pub curves: Vec<Curve>,
    pub grain: Grain,
    /// The curves of the white noise that has the same fast band.
    pub finest: Vec<Curve>,
    /// How many times more was measured, and left because it may be texture; and whether it may well be noise.
    pub withheld: f32,
    pub ambiguous: bool,
    /// Whether the picture is a page, whose dots are meant.
    pub lettering: bool,
}

impl Fit {
    /// White noise with these curves.
    pub fn white(curves: Vec<Curve>) -> Self {
        Self { finest: curves.clone(), curves, grain: Grain::WHITE, withheld: 1.0, ambiguous: false, lettering: false }
    }

    /// Of some `parts` `[1 or 3, height, width]` of one picture, in which all channels miss the same samples.
    pub fn new(parts: &[Array]) -> Self {
        let survey = Survey::new(parts, |plane, shape| blocks(plane, shape, parts.len()));
        let (colours, whole) = (survey.channels.len() == 3, |block: &Block| block.area == (SIDE * SIDE) as f32);
        let large = parts[0].shape()[1..].iter().all(|&length| length >= SMALLEST)
            && survey.brightness.first().is_some_and(whole);
        let correlated = large && survey.growth() > CORRELATED;
        let (marks, finest) = (large.then(|| survey.marks()).flatten(), survey.curves(false));
        let among = |marks: Marks| match marks {
            Marks::Lettering => Self { lettering: true, ..Self::between_edges(parts).0 },
            Marks::Spots => Self::white(finest.clone()),
        };
        if let Some(marks) = marks.filter(|_| !correlated) {
            return among(marks);
        }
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
        let (grain, deviation) = Grain::with_variance_one(levels);
        let removing = |share: f32| Self {
            curves: curves.iter().map(|curve| curve.scaled(deviation * share)).collect(),
            grain,
            ..Self::white(finest.clone())
        };
        if !correlated {
            let white = levels[1].iter().all(|level| (1.0 / CORRELATED..CORRELATED).contains(&(level / levels[0][0])));
            return if white { Self::white(finest) } else { removing(1.0) };
        }

        let evidence = Evidence::new(&survey, &bands, stats::mean(&typical));
        if let Some(marks) = marks.filter(|_| !evidence.has_colour_noise()) {
            return among(marks);
        }
        if evidence.is_noise() {
            return removing(evidence.pure());
        }
        if evidence.fast_rise < LEVEL.max(1.0 + RISE_BY_CHANCE / (survey.brightness.len() as f32).sqrt()) {
            return Self::white(finest);
        }
        match Self::between_edges(parts) {
            (beneath, plain) if plain > PLAIN => beneath,
            _ => Self {
                withheld: evidence.harmless().recip(),
                ambiguous: evidence.may_be_noise(),
                ..removing(evidence.harmless())
            },
        }
    }

    /// The white noise that small blocks find in a busy picture, and the share of them that hold nothing else.
    fn between_edges(parts: &[Array]) -> (Self, f32) {
        let survey = Survey::new(parts, |plane, shape| {
            let mut blocks = of_shape(plane, shape, [SIDE / 2; 2], parts.len());
            blocks.retain(|block| !block.mean.is_nan());
            blocks
        });
        let limit = STRICT * level(&survey.brightness).powi(2);
        let plain = survey.brightness.iter().filter(|block| block.slow <= limit).count();
        let even = |blocks: &Vec<Block>| Curve::even(level(blocks));
        (Self::white(survey.channels.iter().map(even).collect()), plain as f32 / survey.brightness.len() as f32)
    }
}
