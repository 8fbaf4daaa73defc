//! Where each page belongs in an array.

use super::pages::Page;
use crate::error::{Error, Result, require};
use crate::frames::AxisKind::{self, C, T, X, Y, Z};
use crate::frames::{Axes, Notes, describe, flat_index};

/// Axes with their lengths, slowest first.
pub type Extents = Vec<(AxisKind, usize)>;

/// The most planes of an array for each one that was recorded. A channel may be taken at only one depth or moment.
const SPARSEST: usize = 16;

/// A page of one of the files.
#[derive(Clone, Copy)]
pub struct Plane {
    pub file: usize,
    pub page: usize,
}

/// What a program's description comes to.
pub struct Arrangement {
    /// All axes, a page's own included.
    pub axes: Extents,
    /// In order. Those that were not recorded are missing.
    pub planes: Vec<Option<Plane>>,
    pub notes: Notes,
}

impl Arrangement {
    /// These `pages` of the first file, one after another along the `leading` axes. A part of a movie may describe all
    /// of it, and a movie may have been added to, so the pages say how long the first axis is.
    pub fn in_order(mut leading: Extents, pages: &[usize], own: Extents) -> Result<Self> {
        leading.retain(|&(_, length)| length > 1);
        let (count, described) = (pages.len(), size(&leading));
        match leading[..] {
            _ if count == described => {}
            _ if count == 1 => leading.clear(),
            [] | [(Z | C, _), ..] if count.is_multiple_of(described) => leading.insert(0, (T, count / described)),
            [(T | Z, _), ..] if count.is_multiple_of(size(&leading[1..])) => leading[0].1 = count / size(&leading[1..]),
            _ => {
                let (kinds, lengths): (Vec<AxisKind>, Vec<usize>) = leading.iter().copied().unzip();
                return Err(Error::Data(format!(
                    "its description is of {} pages ({}), but it has {count}; it may be cut short, so save it again",
                    describe(&lengths),
                    Axes::from_iter(kinds)
                )));
            }
        }
        leading.retain(|&(_, length)| length > 1);
        let planes = pages.iter().map(|&page| Some(Plane { file: 0, page })).collect();
        Ok(Self { axes: [leading, own].concat(), planes, notes: Notes::default() })
    }

    /// The smallest array that holds each plane at its place along axes of these `kinds`.
    pub fn placed<const N: usize>(kinds: [AxisKind; N], placed: &[([usize; N], Plane)], own: Extents) -> Result<Self> {
        let along = |axis: usize| placed.iter().map(move |(place, _)| place[axis]);
        let corner: [usize; N] = std::array::from_fn(|axis| along(axis).min().unwrap_or(0));
        let lengths: [usize; N] = std::array::from_fn(|axis| along(axis).max().unwrap_or(0) - corner[axis] + 1);
        let mut leading: Extents = kinds.into_iter().zip(lengths).collect();
        require!(
            size(&leading) <= SPARSEST * placed.len(),
            "its {} pages are scattered over {} planes; give all of its files",
            placed.len(),
            describe(&lengths)
        );
        let mut planes = vec![None; size(&leading)];
        for (place, plane) in placed {
            let place: [usize; N] = std::array::from_fn(|axis| place[axis] - corner[axis]);
            let taken = planes[flat_index(&place, &lengths)].replace(*plane);
            require!(taken.is_none(), "its description puts two pages in one place; save it again");
        }
        leading.retain(|&(_, length)| length > 1);
        Ok(Self { axes: [leading, own].concat(), planes, notes: Notes::default() })
    }
}

/// A page's own axes.
pub fn of_page(Page { shape: [height, width, samples], .. }: Page) -> Extents {
    [(Y, height), (X, width)].into_iter().chain((samples > 1).then_some((C, samples))).collect()
}

/// The number of places along some axes.
pub fn size(axes: &[(AxisKind, usize)]) -> usize {
    axes.iter().fold(1, |size, axis| size.saturating_mul(axis.1))
}
