//! What is reported of a known blur's removal.

use serde::{Deserialize, Serialize};

use super::deblur::Conditions;
use super::psf::Psf;
use super::volume::survey::Survey;
use crate::frames::Array;

/// How a known blur was removed.
#[derive(Clone, Debug, Serialize)]
pub struct Restoration {
    /// How the input was read, in words.
    pub read_as: String,
    /// The median frame's noise level, in the data's units.
    pub sigma: f32,
    /// The level of noise that the PSF's own error amounts to there.
    pub psf_error: f32,
    /// Whether the values are sRGB, and the blur was removed in linear light.
    pub srgb: bool,
    /// Of each channel and moment of a z-stack, in the order in which they are stored.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub volumes: Vec<Volume>,
    /// Through the first of those.
    #[serde(skip)]
    pub sections: Option<Sections>,
    /// The PSF as it was used.
    #[serde(skip)]
    pub psf: Psf,
    #[serde(skip)]
    pub(super) learnt: Learnt,
}

/// What parts of the same pictures or volumes would have to be given, to be restored alike.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Learnt {
    pub planes: Vec<Conditions>,
    pub volumes: Vec<Exposure>,
}

/// A volume's survey, and how its specimen became the result: times `scale`, plus `background`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Exposure {
    pub survey: Survey,
    pub scale: f32,
    pub background: f32,
}

/// What was found in one channel of one moment of a z-stack.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Volume {
    /// The camera's offset, even light and haze from outside, in the data's units.
    pub background: f32,
    /// What the specimen's light was multiplied by to keep the stack's total; at most 1.
    pub scale: f32,
    /// The most that any tile took.
    pub iterations: usize,
}

/// Two planes through a bright place in a z-stack: `[height, width]` and `[depth, width]`.
#[derive(Clone, Debug)]
pub struct Sections {
    /// Of the input.
    pub before: [Array; 2],
    /// Of the result.
    pub after: [Array; 2],
    /// A voxel's depth over its width; 1 if that is not known.
    pub aspect: f32,
}
