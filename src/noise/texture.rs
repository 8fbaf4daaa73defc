//! Whether a grain is noise or the picture's own texture.
//!
//! The limits lie between what clean pictures and cameras' noise gave. `benches/harm.py` shows what they cost the
//! first, and `benches/quality.py` the second.

use super::bands::Bands;
use super::survey::Survey;
use crate::frames::stats;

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

/// What speaks for noise, and what against it.
pub struct Evidence {
    /// The middle band's level, as a share of white.
    strength: f32,
    texture: f32,
    /// In the middle band; and in the fast one, which is all that a grey picture has besides.
    rise: f32,
    pub fast_rise: f32,
    colours: Colours,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Colours {
    None,
    Quiet,
    Noisy,
}

impl Evidence {
    /// `typical` is the level in whose units the `bands` are.
    pub fn new(survey: &Survey, bands: &Bands, typical: f32) -> Self {
        let (low, high) = stats::extremes(&survey.brightness.iter().map(|block| block.mean).collect::<Vec<_>>());
        let [[_, middle, ..], [.., coarse_colour]] = bands.flattened(true);
        let (colours, evenness) = match survey.channels.len() {
            // Without colours to go by, edges show in the unevenness of their steps.
            1 => (Colours::None, survey.evenness().min(1.0)),
            _ if coarse_colour > COLOUR_OF_CAMERAS * middle => (Colours::Noisy, 1.0),
            _ => (Colours::Quiet, 1.0),
        };
        Self {
            strength: middle * typical / (high - low.min(0.0)),
            texture: bands.texture() / evenness.powi(2),
            rise: bands.rise,
            fast_rise: survey.rise(),
            colours,
        }
    }

    /// Whether the colours have a camera's blotches.
    pub fn has_colour_noise(&self) -> bool {
        self.colours == Colours::Noisy
    }

    pub fn is_noise(&self) -> bool {
        let (plain, weak) = (self.texture < TEXTURE[0], self.strength < WITHOUT_COLOUR);
        self.strength < HARMLESS
            || match self.colours {
                Colours::Noisy => plain || (self.may_be_noise() && self.rise < RISE[usize::from(weak)]),
                Colours::Quiet => plain && weak,
                Colours::None => plain && self.fast_rise < RISE[1],
            }
    }

    pub fn may_be_noise(&self) -> bool {
        self.texture < TEXTURE[1]
    }

    /// The share of the grain's level that can be removed whatever it is.
    pub fn harmless(&self) -> f32 {
        HARMLESS / self.strength
    }

    /// The share that is removed if it is noise. What rises with structure is texture even then.
    pub fn pure(&self) -> f32 {
        self.rise.recip().hypot(self.harmless()).min(1.0)
    }
}
