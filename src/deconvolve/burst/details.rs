//! What is reported of a burst besides its picture.

use serde::Serialize;

use crate::frames::Array;

/// How a burst's frames were used.
#[derive(Clone, Debug, Serialize)]
pub struct Burst {
    /// The frame, counted from 0, whose place and brightness the picture has.
    pub reference: usize,
    /// Whether the values are sRGB, so that the convolution holds in linear light.
    pub srgb: bool,
    /// The noise level, in the frames' units.
    pub noise: f32,
    /// Each frame's place and exposure; `None` for one that does not show the same scene.
    #[serde(serialize_with = "with_left_out")]
    pub frames: Vec<Option<Placement>>,
    /// Each frame's blur in the middle of the picture, `[frames, side, side]`.
    #[serde(skip)]
    pub kernels: Array,
    /// The same at the centres of a grid of cells, `[rows, columns, frames, side, side]`.
    #[serde(skip)]
    pub field: Array,
}

/// How a frame lies against the picture, whose point p is at p + shift + (rotation − 1)(p − pivot) in it.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Placement {
    /// The frame's values are `gain` times the picture's light plus `offset`.
    pub gain: f32,
    /// In the frames' units.
    pub offset: f32,
    /// In pixels, rows first.
    pub shift: [isize; 2],
    /// The rotation.
    pub degrees: f32,
    /// In pixels, rows first.
    pub pivot: [f32; 2],
}

fn with_left_out<S: serde::Serializer>(frames: &[Option<Placement>], to: S) -> std::result::Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct Frame {
        left_out: bool,
        #[serde(flatten)]
        placement: Option<Placement>,
    }
    to.collect_seq(frames.iter().map(|&placement| Frame { left_out: placement.is_none(), placement }))
}
