//! What is known about an array besides its values.

use crate::error::{Result, require};

/// The type in which values were stored. In memory they are always `f32`, in the same units.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Depth {
    /// Unsigned, 8 bits.
    U8,
    /// Unsigned, 16 bits.
    U16,
    /// Signed, 16 bits.
    I16,
    /// Floating point, or an integer type that pictures do not use.
    #[default]
    Float,
}

impl Depth {
    /// The value of white, where the type fixes one.
    pub fn white(self) -> Option<f32> {
        match self {
            Self::U8 => Some(255.0),
            Self::U16 => Some(65535.0),
            Self::I16 | Self::Float => None,
        }
    }
}

/// The steps along a picture's axes, as far as they are known.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Calibration {
    /// A pixel's width and height.
    pub pixel: Option<[f64; 2]>,
    /// From one slice to the next.
    pub spacing: Option<f64>,
    /// The unit of both, in ASCII letters: `um` for micrometres.
    pub unit: String,
    /// Seconds from one frame to the next.
    pub interval: Option<f64>,
}

/// Nanometres in a unit of length, by any of its usual names.
pub fn nanometres(unit: &str) -> Option<f64> {
    let units =
        [("nm", 1.0), ("um", 1e3), ("micron", 1e3), ("microns", 1e3), ("mm", 1e6), ("cm", 1e7), ("inch", 2.54e7)];
    units.into_iter().find(|(name, _)| *name == unit).map(|(_, size)| size)
}

/// Metadata that solvers ignore and that outputs carry on.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Notes {
    /// A table's column names, one per trace.
    pub names: Vec<String>,
    /// A table's time and index columns: each a name and one cell per sample.
    pub indices: Vec<(String, Vec<String>)>,
    /// A picture's scale in space and time.
    pub calibration: Calibration,
    /// Samples per second of a sound file.
    pub sample_rate: Option<u32>,
    /// A photograph's ICC colour profile.
    pub colour_profile: Option<Vec<u8>>,
}

/// An array's shape, in C order, and how to read it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Layout {
    /// The length of each axis.
    pub shape: Vec<usize>,
    /// One letter per axis, if known: `T` frames, `Z` `Y` `X` space, `C` channels or colours.
    pub axes: Option<String>,
    /// The stored type.
    pub depth: Depth,
    /// Everything else.
    pub notes: Notes,
}

impl Layout {
    /// Floating-point values whose axes are not known.
    pub fn new(shape: &[usize]) -> Self {
        Self { shape: shape.to_vec(), ..Self::default() }
    }

    /// The number of values.
    pub fn size(&self) -> usize {
        self.shape.iter().product()
    }

    /// Names the axes.
    ///
    /// # Errors
    /// If there is not one letter per axis.
    pub fn with_axes(self, axes: &str) -> Result<Self> {
        require!(
            axes.len() == self.shape.len(),
            "the axes {axes} do not fit an array of {}; give one letter per axis",
            describe(&self.shape)
        );
        Ok(Self { axes: Some(axes.to_owned()), ..self })
    }

    /// The axes of one or more pictures. Where they are not known, the last two are `YX`, or the
    /// last three `YXC` if the last is as long as a colour.
    pub fn picture_axes(&self) -> String {
        let rank = self.shape.len();
        self.axes.clone().unwrap_or_else(|| {
            let own = if rank >= 3 && self.ends_in_colour() { "YXC" } else { &"YX"[2 - rank.min(2)..] };
            "T".repeat(rank - own.len()) + own
        })
    }

    /// The axes of a stack of frames. Unless another axis is known to, the first counts frames.
    pub fn stack_axes(&self) -> String {
        match (&self.axes, self.shape.len()) {
            (Some(axes), 3..) if !axes.contains('T') && axes.starts_with(['Z', 'C']) => format!("T{}", &axes[1..]),
            (Some(axes), _) => axes.clone(),
            (None, 1) => "X".into(),
            (None, 2) => "TX".into(),
            (None, 3) => "TYX".into(),
            (None, 4) if self.ends_in_colour() => "TYXC".into(),
            (None, rank) if self.ends_in_colour() => "T".repeat(rank - 4) + "ZYXC",
            (None, rank) => "T".repeat(rank - 3) + "ZYX",
        }
    }

    fn ends_in_colour(&self) -> bool {
        matches!(self.shape.last(), Some(3 | 4))
    }
}

/// A shape as people write it: `100×64×64`.
pub fn describe(shape: &[usize]) -> String {
    shape.iter().map(usize::to_string).collect::<Vec<_>>().join("×")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unnamed_axes_follow_the_documented_rules() {
        for (shape, picture, stack) in [
            (&[9][..], "X", "X"),
            (&[9, 3], "YX", "TX"),
            (&[9, 8, 3], "YXC", "TYX"),
            (&[9, 8, 7], "TYX", "TYX"),
            (&[9, 8, 7, 4], "TYXC", "TYXC"),
            (&[9, 8, 7, 6], "TTYX", "TZYX"),
        ] {
            let layout = Layout::new(shape);
            assert_eq!((layout.picture_axes(), layout.stack_axes()), (picture.into(), stack.into()));
        }
    }

    #[test]
    fn a_stack_without_time_counts_frames_along_its_first_axis() {
        let named = |shape: &[usize], axes| Layout::new(shape).with_axes(axes).unwrap().stack_axes();
        assert_eq!(named(&[9, 8, 7], "ZYX"), "TYX");
        assert_eq!(named(&[5, 2, 8, 7], "TCYX"), "TCYX");
        assert_eq!(named(&[8, 7, 3], "YXC"), "YXC");
    }
}
