//! What an array's axes stand for. Every rule for reading them is here.

use std::fmt;
use std::ops::Deref;
use std::str::FromStr;

use crate::error::Error;

/// What one axis stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub enum AxisKind {
    /// Frames, traces or samples.
    T,
    /// Depth.
    Z,
    /// Rows.
    Y,
    /// Columns, or the samples of a trace.
    X,
    /// Channels or colours.
    C,
}

use AxisKind::{C, T, X, Y, Z};

impl AxisKind {
    /// The axis of a letter, in either case. `A` and tifffile's `S` are `C`, and its `N` and `I` are `T`.
    pub fn of(letter: char) -> Option<Self> {
        Some(match letter.to_ascii_uppercase() {
            'T' | 'N' | 'I' => T,
            'Z' => Z,
            'Y' => Y,
            'X' => X,
            'C' | 'S' | 'A' => C,
            _ => return None,
        })
    }

    /// Whether it is `Z`, `Y` or `X`.
    pub fn is_spatial(self) -> bool {
        matches!(self, Z | Y | X)
    }
}

/// The kind of each of an array's axes, written as letters: `TYX`.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Axes(Vec<AxisKind>);

/// Which axes, by position, a job takes for frames, for space and for channels.
#[derive(Clone, Debug)]
pub struct Roles {
    pub frames: Vec<usize>,
    pub space: Vec<usize>,
    pub channels: Vec<usize>,
}

impl Axes {
    /// `leading` axes of frames, `rank` of space, and a last one of colours if there are any.
    ///
    /// # Panics
    /// If the rank is above 3.
    pub fn standard(leading: usize, rank: usize, colours: bool) -> Self {
        let space = [Z, Y, X].into_iter().skip(3_usize.strict_sub(rank));
        std::iter::repeat_n(T, leading).chain(space).chain(colours.then_some(C)).collect()
    }

    /// The axes of a bare array whose last `rank` are space, or as many as it has. A last one of 3 or
    /// 4 after them is colour.
    pub(crate) fn guess(shape: &[usize], rank: usize) -> Self {
        let (rank, colours) = (rank.min(shape.len()), shape.len() > rank && matches!(shape.last(), Some(3 | 4)));
        Self::standard(shape.len() - rank - usize::from(colours), rank, colours)
    }

    /// The axes of a bare recording, whose first axis counts frames.
    pub(crate) fn guess_recording(shape: &[usize]) -> Self {
        match shape {
            [_, _, _, 3 | 4] => Self::standard(1, 2, true),
            [_] | [_, _] | [_, _, _] => Self::standard(shape.len().min(2) - 1, shape.len().max(2) - 1, false),
            _ => Self::guess(shape, 3),
        }
    }

    /// These axes as a recording's: if none is known to count frames, a first of depth or channels does.
    pub(crate) fn as_recording(&self) -> Self {
        match self[..] {
            [Z | C, _, _, ..] if !self.contains(&T) => self.with_first(T),
            _ => self.clone(),
        }
    }

    /// If these are of pictures with no depth, with the last axis of frames for that.
    pub(crate) fn with_depth(mut self) -> Self {
        if let Some(last) =
            self.iter().rposition(|&axis| axis == T).filter(|_| self.has_pictures() && !self.contains(&Z))
        {
            self.0[last] = Z;
        }
        self
    }

    /// These axes with another kind of first one.
    pub(crate) fn with_first(&self, first: AxisKind) -> Self {
        std::iter::once(first).chain(self.iter().copied().skip(1)).collect()
    }

    /// The number of spatial axes.
    pub fn rank(&self) -> usize {
        self.iter().filter(|axis| axis.is_spatial()).count()
    }

    /// Whether they hold pictures: a `Y` and then an `X`.
    pub fn has_pictures(&self) -> bool {
        self.windows(2).any(|pair| pair == [Y, X])
    }

    /// Each axis in the role that its kind names.
    pub(super) fn roles(&self) -> Roles {
        let which = |wanted: fn(AxisKind) -> bool| (0..self.len()).filter(|&i| wanted(self[i])).collect::<Vec<_>>();
        Roles { frames: which(|axis| axis == T), space: which(AxisKind::is_spatial), channels: which(|axis| axis == C) }
    }

    /// The roles for work on each plane apart, in the order in which they are stored: the last run of
    /// up to `rank` spatial axes is space, all before it count frames, and all after it channels.
    pub(super) fn plane_roles(&self, rank: usize) -> Roles {
        let end = self.iter().rposition(|axis| axis.is_spatial()).map_or(self.len(), |last| last + 1);
        let start = end - self[..end].iter().rev().take(rank).take_while(|axis| axis.is_spatial()).count();
        Roles { frames: (0..start).collect(), space: (start..end).collect(), channels: (end..self.len()).collect() }
    }
}

impl Deref for Axes {
    type Target = [AxisKind];

    fn deref(&self) -> &[AxisKind] {
        &self.0
    }
}

impl FromIterator<AxisKind> for Axes {
    fn from_iter<I: IntoIterator<Item = AxisKind>>(axes: I) -> Self {
        Self(axes.into_iter().collect())
    }
}

impl FromStr for Axes {
    type Err = Error;

    fn from_str(letters: &str) -> Result<Self, Error> {
        let once = |axes: &Self| [Z, Y, X, C].iter().all(|kind| axes.iter().filter(|axis| *axis == kind).count() < 2);
        let axes: Option<Self> = letters.chars().map(AxisKind::of).collect();
        axes.filter(|axes| axes.contains(&X) && once(axes)).ok_or_else(|| {
            let advice =
                "give one letter per axis, X among them: T frames, Z Y X space, C channels (such as TYX or YXC)";
            Error::Usage(advice.into())
        })
    }
}

impl fmt::Display for Axes {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.iter().try_for_each(|axis| write!(formatter, "{axis:?}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unnamed_axes_follow_the_documented_rules() {
        for (shape, traces, pictures, recording) in [
            (&[9][..], "X", "X", "X"),
            (&[9, 3], "XC", "YX", "TX"),
            (&[9, 8, 3], "TXC", "YXC", "TYX"),
            (&[9, 8, 7], "TTX", "TYX", "TYX"),
            (&[9, 8, 7, 4], "TTXC", "TYXC", "TYXC"),
            (&[9, 8, 7, 6], "TTTX", "TTYX", "TZYX"),
            (&[9, 8, 7, 6, 3], "TTTXC", "TTYXC", "TZYXC"),
        ] {
            let found = [Axes::guess(shape, 1), Axes::guess(shape, 2), Axes::guess_recording(shape)];
            assert_eq!(found.map(|axes| axes.to_string()), [traces, pictures, recording]);
        }
    }

    #[test]
    fn a_stack_without_time_counts_frames_along_its_first_axis() {
        let read = ["ZYX", "TCYX", "yxs"].map(|axes| axes.parse::<Axes>().unwrap().as_recording().to_string());
        assert_eq!(read, ["TYX", "TCYX", "YXC"]);
    }

    #[test]
    fn letters_that_name_no_array_are_refused() {
        assert!(["", "TY", "YYX", "QX"].iter().all(|letters| letters.parse::<Axes>().is_err()));
    }
}
