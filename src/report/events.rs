//! A movie's molecules, as a table and as a picture.

use crate::deconvolve::events;
use crate::frames::filter::box_mean;
use crate::frames::{Array, ArrayExt, Calibration, Stack, nanometres, stats};

/// The picture is up to this many times finer than the movie, but its longer side stays within the second number.
const ZOOM: usize = 8;
const LONGEST_SIDE: usize = 2048;

/// The picture's white is the density that this share of its lit pixels lie below.
const WHITE: f32 = 0.99;

/// A pixel of more nanometres than this is a resolution for print, and no microscope's.
const COARSEST: f32 = 20_000.0;

/// One row of the table, in ThunderSTORM's terms.
#[derive(Clone, Debug, PartialEq)]
pub struct Localisation {
    /// From 1.
    pub id: usize,
    /// In the whole source, from 1.
    pub frame: usize,
    /// x, y and any z, in the whole source and in the units of the header. A pixel's centre is half a pixel in.
    pub position: Vec<f32>,
    /// In the frames' units.
    pub intensity: f32,
}

impl Localisation {
    /// The row's cells.
    pub fn cells(&self) -> impl Iterator<Item = String> {
        let position = self.position.iter().map(|place| format!("{place:.3}"));
        [self.id.to_string(), self.frame.to_string()]
            .into_iter()
            .chain(position)
            .chain([format!("{:?}", self.intensity)])
    }
}

/// Turns a movie's sparse signals into rows, a few frames at a time, and draws them.
pub struct EventTable {
    pulse: Array,
    /// The source's number of the last frame, and its corner of the region that was read.
    frame: usize,
    corner: Vec<usize>,
    /// A pixel's width and height in nanometres, if known.
    pixel: Option<[f32; 2]>,
    /// How many events fell in each of `zoom × zoom` parts of a pixel.
    counts: Array,
    zoom: usize,
    total: usize,
}

impl EventTable {
    /// For events of this `pulse` in these frames; `None` if they are traces. `pixel_size` is in nanometres, and
    /// beats the frames' own.
    pub fn new(frames: &Stack, pulse: Array, pixel_size: Option<f32>) -> Option<Self> {
        let Calibration { pixel, unit, .. } = &frames.layout.notes.calibration;
        let own = pixel.zip(nanometres(unit)).map(|(pixel, unit)| pixel.map(|side| (side * unit) as f32));
        let pixel = pixel_size.map(|side| [side; 2]).or(own.filter(|pixel| pixel[0] < COARSEST));
        let (&[height, width], (frame, corner)) = (&frames.extent().last_chunk().copied()?, frames.origin());
        let zoom = (LONGEST_SIDE / height.max(width)).clamp(1, ZOOM);
        Some(Self {
            pulse,
            frame,
            corner,
            pixel,
            counts: Array::zeros(vec![height * zoom, width * zoom]),
            zoom,
            total: 0,
        })
    }

    /// The columns' names.
    pub fn header(&self) -> Vec<String> {
        let unit = if self.pixel.is_some() { "nm" } else { "px" };
        let place = [format!("x [{unit}]"), format!("y [{unit}]"), "z [px]".into()].into_iter().take(self.corner.len());
        ["id".into(), "frame".into()].into_iter().chain(place).chain(["intensity [photon]".into()]).collect()
    }

    /// The rows of the next sparse signals `[frames, ...extent]`.
    pub fn add(&mut self, sparse: &Array) -> Vec<Localisation> {
        let mut rows = Vec::new();
        for frame in sparse.parts() {
            self.frame += 1;
            for event in events(&frame, &self.pulse) {
                self.total += 1;
                let side = |axis: usize| self.pixel.and_then(|sides| sides.get(axis).copied()).unwrap_or(1.0);
                let places = event.position.iter().zip(&self.corner).rev().enumerate();
                let position =
                    places.map(|(axis, (place, &corner))| (place + corner as f32 + 0.5) * side(axis)).collect();
                rows.push(Localisation { id: self.total, frame: self.frame, position, intensity: event.brightness });
                let at = [0, 1].map(|axis| {
                    let place = event.position[event.position.len() - 2 + axis] + 0.5;
                    ((place * self.zoom as f32) as usize).min(self.counts.shape()[axis] - 1)
                });
                self.counts[at] += 1.0;
            }
        }
        rows
    }

    /// The number of rows so far.
    pub fn count(&self) -> usize {
        self.total
    }

    /// Their density `[height, width]`, in 0..255.
    pub fn picture(&self) -> Array {
        // One event alone lights nine pixels.
        let (density, one) = (box_mean(&self.counts, 2, 1), 1.0 / 9.0);
        let white = stats::quantile(density.iter().copied().filter(|&density| density > one / 2.0), WHITE).max(one);
        density.mapv_into(|density| 255.0 * (density / white).max(0.0).sqrt())
    }
}
