//! TIFF files as an array: whose description to follow, and what the stored numbers stand for.

use std::ops::Range;
use std::path::PathBuf;

use super::arrangement::{Arrangement, Plane, of_page};
use super::imagej::ImageJ;
use super::ome;
use super::pages::{Page, Pages};
use super::scanimage::ScanImage;
use super::shaped::Shaped;
use super::tags::{PALETTE, Tags, WHITE_IS_ZERO};
use super::units::resolution;
use crate::error::{Error, Result, require};
use crate::frames::AxisKind::{C, X, Y};
use crate::frames::{Depth, Layout, Notes, Source, describe};
use crate::io::recent::Recent;

struct Planes {
    layout: Layout,
    paths: Vec<PathBuf>,
    planes: Vec<Option<Plane>>,
    /// How each of them is stored.
    page: Page,
    lookup: Option<Lookup>,
    first: Pages,
    others: Recent<Pages>,
}

/// What each stored number stands for, from the lowest up: one value, or three colours.
struct Lookup {
    values: Vec<f32>,
    channels: usize,
    depth: Depth,
}

/// Opens one file, or several that the first one's OME metadata makes one image of. If it does not, there is none.
pub fn open(paths: &[PathBuf], dataset: Option<&str>) -> Result<Option<Box<dyn Source>>> {
    let mut first = Pages::open(&paths[0])?;
    let (imagej, shaped) = (ImageJ::of(&first.tags), Shaped::of(&first.tags));
    let xml = ome::description(&first.tags);
    let by_ome = xml.map(|text| ome::arrange(text, &first, paths, dataset)).transpose()?.flatten();
    if by_ome.is_none() && paths.len() > 1 {
        return Ok(None);
    }
    require!(by_ome.is_some() || dataset.is_none(), "it holds one array, so `dataset` has nothing to pick");
    // These programs save measurements, and a colour map only says how to show them.
    let measured = xml.is_some() || imagej.is_some();
    let Arrangement { mut axes, planes, mut notes } = match (by_ome, &imagej, &shaped, ScanImage::of(&first.tags)) {
        (Some(arrangement), ..) => arrangement,
        (_, Some(imagej), ..) => imagej.arrange(&mut first)?,
        (.., Some(scanimage)) => scanimage.arrange(&first)?,
        (_, _, Some(shaped), _) => shaped.arrange(&mut first)?,
        _ => Arrangement::in_order(Vec::new(), &first.pictures(), of_page(first.pages[first.pictures()[0]]))?,
    };
    let (tags, own) = (&first.tags, || planes.iter().flatten().filter(|plane| plane.file == 0));
    let page = match planes.iter().flatten().next() {
        Some(&Plane { file: file @ 1.., page }) => Pages::open(&paths[file])?.pages[page],
        other => first.pages[other.map_or(0, |plane| plane.page)],
    };
    own().try_for_each(|plane| require_alike(&first, plane.page, page))?;

    let lookup = match (tags.photometric, &imagej) {
        (_, Some(imagej)) => imagej.values(page)?.map(|values| Lookup::calibrated(values, page)),
        _ if measured || page.kind != 'u' || page.bits > 16 || page.shape[2] > 1 => None,
        (PALETTE, _) => Some(Lookup::colours(tags)),
        (WHITE_IS_ZERO, _) if shaped.is_none() => Some(Lookup::inverse(page)),
        _ => None,
    };
    axes.extend(lookup.as_ref().filter(|lookup| lookup.channels > 1).map(|lookup| (C, lookup.channels)));
    if notes.calibration.pixel.is_none() && notes.calibration.spacing.is_none() {
        let interval = notes.calibration.interval;
        notes.calibration = imagej.map_or_else(|| resolution(tags), |imagej| imagej.calibration(tags));
        notes.calibration.interval = interval.or(notes.calibration.interval);
    }
    if tags.is_sideways() {
        for (kind, length) in &mut axes {
            *length =
                [(Y, page.shape[1]), (X, page.shape[0])].iter().find(|own| own.0 == *kind).map_or(*length, |own| own.1);
        }
        notes.calibration.pixel.iter_mut().for_each(|pixel| pixel.reverse());
    }
    let notes = Notes {
        alpha: tags.alpha && page.shape[2] > 1 && axes.last().is_some_and(|axis| axis.0 == C),
        inverted: tags.photometric == WHITE_IS_ZERO && (measured || lookup.is_none()),
        colour_profile: tags.colour_profile.clone(),
        ..notes
    };
    let (kinds, shape): (Vec<_>, Vec<usize>) = axes.into_iter().unzip();
    let depth = lookup.as_ref().map_or(page.number().depth(), |lookup| lookup.depth);
    // Whole numbers cannot say that a plane is missing.
    let depth = if planes.iter().all(Option::is_some) { depth } else { Depth::Float };
    let layout = Layout { shape, axes: Some(kinds.into_iter().collect()), depth, notes };
    let size = planes.len() * page.size() * lookup.as_ref().map_or(1, |lookup| lookup.channels);
    require!(
        layout.shape.iter().try_fold(1usize, |size, &length| size.checked_mul(length)) == Some(size),
        "its description does not fit its pages"
    );
    Ok(Some(Box::new(Planes { layout, paths: paths.to_vec(), planes, page, lookup, first, others: Recent::new() })))
}

fn require_alike(file: &Pages, index: usize, expected: Page) -> Result<()> {
    let page = file.pages.get(index).ok_or_else(|| Error::Data("the file changed while it was being read".into()))?;
    require!(
        *page == expected,
        "page {} is {}, but the first is {}, or of another type; all must be alike",
        index + 1,
        describe(&page.shape),
        describe(&expected.shape)
    );
    Ok(())
}

impl Lookup {
    fn calibrated(values: Vec<f32>, page: Page) -> Self {
        let signed =
            page.bits == 16 && values.iter().zip(i16::MIN..=i16::MAX).all(|(&value, whole)| value == f32::from(whole));
        Self { values, channels: 1, depth: if signed { Depth::I16 } else { Depth::Float } }
    }

    fn colours(tags: &Tags) -> Self {
        let size = tags.colour_map.len() / 3;
        let colour = |index: usize| [0, 1, 2].map(|colour| f32::from(tags.colour_map[colour * size + index] >> 8));
        Self { values: (0..size).flat_map(colour).collect(), channels: 3, depth: Depth::U8 }
    }

    fn inverse(page: Page) -> Self {
        let values = (0..1 << page.bits).rev().map(|value: u32| value as f32).collect();
        Self { values, channels: 1, depth: page.number().depth() }
    }
}

impl Planes {
    /// The values in `range` of one plane.
    fn read_plane(&self, Plane { file, page }: Plane, range: Range<usize>) -> Result<Vec<f32>> {
        let stored = |range| {
            if file == 0 {
                return self.first.read(page, range);
            }
            let path = &self.paths[file];
            let other = self.others.get(file, || Pages::open(path));
            let read =
                other.and_then(|other| require_alike(&other, page, self.page).and_then(|()| other.read(page, range)));
            read.map_err(|error| error.about(path))
        };
        let Some(Lookup { values, channels, .. }) = &self.lookup else { return stored(range) };
        let lowest = if self.page.kind == 'i' { -(1 << (self.page.bits - 1)) as f32 } else { 0.0 };
        let look_up = |stored: f32| {
            (0..*channels)
                .map(move |channel| values.get((stored - lowest) as usize * channels + channel).copied().unwrap_or(0.0))
        };
        let whole = stored(range.start / channels..range.end.div_ceil(*channels))?;
        Ok(whole.into_iter().flat_map(look_up).skip(range.start % channels).take(range.len()).collect())
    }
}

impl Source for Planes {
    fn layout(&self) -> Layout {
        self.layout.clone()
    }

    fn read(&self, range: Range<usize>) -> Result<Vec<f32>> {
        let size = self.layout.size() / self.planes.len();
        let mut values = Vec::with_capacity(range.len());
        for index in range.start / size..range.end.div_ceil(size) {
            let part = range.start.saturating_sub(index * size)..size.min(range.end - index * size);
            match self.planes[index] {
                Some(plane) => values.extend(self.read_plane(plane, part)?),
                None => values.extend(part.map(|_| f32::NAN)),
            }
        }
        Ok(values)
    }
}
