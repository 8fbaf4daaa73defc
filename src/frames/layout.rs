//! What is known about an array besides its values.

use super::axes::Axes;
use super::notes::Notes;
use crate::error::{Result, require};

/// The most axes of an array: a hyperstack of colour pictures has six.
const MOST_AXES: usize = 8;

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
    /// The values that pictures have for white: in floating point, at 8 bits and at 16.
    pub const WHITES: [f32; 3] = [1.0, 255.0, 65535.0];

    /// That of a number of so many `bytes`, whose `kind` is NumPy's letter for it.
    pub fn of(kind: char, bytes: usize) -> Self {
        match (kind, bytes) {
            ('u', 1) => Self::U8,
            ('u', 2) => Self::U16,
            ('i', 2) => Self::I16,
            _ => Self::Float,
        }
    }

    /// The value of white, where the type fixes one.
    pub fn white(self) -> Option<f32> {
        match self {
            Self::U8 => Some(255.0),
            Self::U16 => Some(65535.0),
            Self::I16 | Self::Float => None,
        }
    }
}

/// An array's shape, in C order, and how to read it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Layout {
    /// The length of each axis.
    pub shape: Vec<usize>,
    /// What each axis stands for, if that is known.
    pub axes: Option<Axes>,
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

    /// Names the axes, by one letter each. A last `A` is channels that end in alpha.
    ///
    /// # Errors
    /// If the letters name no axes, or not as many as there are.
    pub fn with_axes(self, letters: &str) -> Result<Self> {
        let mut named = Self { axes: Some(letters.parse()?), ..self };
        named.notes.alpha |= letters.ends_with(['A', 'a']);
        named.check().map(|()| named)
    }

    /// Checks that there is something to read, and that the axes fit it.
    ///
    /// # Errors
    /// If not.
    pub fn check(&self) -> Result<()> {
        let shape = describe(&self.shape);
        require!(
            self.size() > 0 && (1..=MOST_AXES).contains(&self.shape.len()),
            "its shape is [{shape}], but an array needs 1 to {MOST_AXES} axes and at least one value"
        );
        if let Some(axes) = &self.axes {
            let fit = axes.len() == self.shape.len();
            require!(fit, "the axes {axes} do not fit an array of {shape}; give one letter per axis");
        }
        Ok(())
    }

    /// The axes as they are known, or else with the last `rank` as space, and colour after them if the
    /// last is 3 or 4 long.
    pub fn axes_of_rank(&self, rank: usize) -> Axes {
        self.axes.clone().unwrap_or_else(|| Axes::guess(&self.shape, rank))
    }

    /// The axes of one or more pictures.
    pub fn picture_axes(&self) -> Axes {
        self.axes_of_rank(2)
    }

    /// The axes of one or more z-stacks. Many files call any stack frames, so if they name no depth and no time between
    /// frames, the last axis of frames is depth.
    pub fn volume_axes(&self) -> Axes {
        let axes = self.axes_of_rank(3);
        if self.notes.calibration.interval.is_none() { axes.with_depth() } else { axes }
    }

    /// The axes of a stack of frames. Unless another axis is known to, the first counts frames.
    pub fn stack_axes(&self) -> Axes {
        self.axes.as_ref().map_or_else(|| Axes::guess_recording(&self.shape), Axes::as_recording)
    }
}

/// A shape as people write it: `100×64×64`.
pub fn describe(shape: &[usize]) -> String {
    shape.iter().map(usize::to_string).collect::<Vec<_>>().join("×")
}
