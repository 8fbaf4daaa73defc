//! `events.csv`: a movie's molecules in ThunderSTORM's columns, without the specimen's drift.

use std::fmt;
use std::io::{BufReader, BufWriter, Read, Seek, Write};
use std::path::Path;

use bytemuck::Zeroable;
use tempfile::{SpooledTempFile, spooled_tempfile};

use super::plot::{Chart, Figure, Panel, Style};
use super::super_resolved::SuperResolved;
use crate::deconvolve::{Drift, Event, Landmarks, Pulses};
use crate::error::{At, Result};
use crate::frames::{Array, Stack};
use crate::io::{Outputs, Rows};

/// The bytes of events that wait in memory. More wait in a temporary file without a name.
const HELD: usize = 1 << 23;

/// What is known of the microscope. Whatever is left out comes from the file, or from its noise.
#[derive(Clone, Copy, Debug, Default)]
pub struct EventUnits {
    /// A pixel's width in nanometres.
    pub pixel_size: Option<f32>,
    /// From one slice to the next, in nanometres.
    pub z_step: Option<f32>,
    /// The values that one photon adds.
    pub gain: Option<f32>,
    /// The value in the dark.
    pub offset: Option<f32>,
    /// Whether positions keep the specimen's drift.
    pub keep_drift: bool,
}

/// What the table holds.
pub struct EventTally {
    /// Its rows.
    pub count: usize,
    /// The furthest that the specimen drifted, in pixels, if that was taken off.
    pub drift: Option<f32>,
    /// What turned values into photons; `None` if they stayed values.
    gain: Option<f32>,
}

/// Keeps a movie's events until its drift is known.
pub struct EventTable {
    format: EventFormat,
    waiting: BufWriter<SpooledTempFile>,
    count: usize,
    landmarks: Option<Landmarks>,
}

/// How a movie's events become rows.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct EventFormat {
    keep_drift: bool,
    /// The frames that were read, their size, and their corner in the source.
    frames: std::ops::Range<usize>,
    extent: Vec<usize>,
    corner: Vec<usize>,
    /// A voxel's depth, height and width in nanometres, as far as they are known.
    voxel: [Option<f32>; 3],
    gain: Option<f32>,
    offset: f32,
}

impl EventFormat {
    /// None for traces, which have no table.
    pub(crate) fn new(frames: &Stack, pulses: &Pulses, units: &EventUnits) -> Option<Self> {
        let ([depth, height, width], (first, corner)) = (frames.layout.notes.calibration.voxel(), frames.origin());
        let [gain, offset] = pulses.gain_and_offset().map_or([None; 2], |found| found.map(Some));
        (frames.extent().len() > 1).then(|| Self {
            keep_drift: units.keep_drift,
            frames: first..first + frames.count(),
            extent: frames.extent(),
            corner,
            voxel: [units.z_step.or(depth), units.pixel_size.or(height), units.pixel_size.or(width)],
            gain: units.gain.or(gain),
            offset: units.offset.or(offset).unwrap_or(0.0),
        })
    }

    /// The name of the unit along one of the three axes, and a sample's length in it.
    fn unit(&self, axis: usize) -> (&'static str, f32) {
        self.voxel[axis].map_or(("px", 1.0), |side| ("nm", side))
    }

    fn header(&self) -> Vec<String> {
        let place = ["x", "y", "z"].iter().zip([2, 1, 0]).map(|(name, axis)| format!("{name} [{}]", self.unit(axis).0));
        let (first, unit) = (["id".into(), "frame".into()].into_iter(), self.unit(2).0);
        let rest = [
            "intensity [photon]".into(),
            format!("sigma [{unit}]"),
            "offset [photon]".into(),
            format!("uncertainty [{unit}]"),
        ];
        first.chain(place.take(self.extent.len())).chain(rest).collect()
    }

    fn row(&self, id: usize, event: &Event) -> Vec<f64> {
        let place = [2, 1, 0].into_iter().zip(self.corner.iter().rev());
        let place = place.map(|(axis, &corner)| {
            (f64::from(event.position[axis]) + corner as f64 + 0.5) * f64::from(self.unit(axis).1)
        });
        let (gain, side) = (self.gain.unwrap_or(1.0), self.unit(2).1);
        let rest = [
            event.brightness / gain,
            event.sigma * side,
            (event.background - self.offset) / gain,
            event.uncertainty * side,
        ];
        let first = [id, self.frames.start + event.frame as usize + 1].map(|number| number as f64);
        first.into_iter().chain(place).chain(rest.map(f64::from)).collect()
    }

    fn chart(&self, drift: &Drift) -> Figure {
        let chart =
            [("x", 1), ("y", 0)].into_iter().fold(Chart::new("", "frame", self.unit(2).0), |chart, (name, axis)| {
                let frames = (0..self.frames.len()).step_by(self.frames.len() / 500 + 1);
                chart.with(
                    name,
                    Style::Line,
                    frames.map(|frame| {
                        ((self.frames.start + frame + 1) as f32, drift.at(frame)[axis] * self.unit(axis + 1).1)
                    }),
                )
            });
        Figure {
            title: "The drift that was taken off".into(),
            panels: vec![Panel::Chart(chart)],
            columns: 1,
            cell: [800, 400],
        }
    }
}

impl EventTable {
    /// With no events yet.
    pub fn new(format: EventFormat) -> Self {
        let landmarks = (!format.keep_drift).then(Landmarks::default);
        Self { format, waiting: BufWriter::new(spooled_tempfile(HELD)), count: 0, landmarks }
    }

    /// The names of its columns, with their units.
    pub fn header(&self) -> Vec<String> {
        self.format.header()
    }

    /// Takes the next `events`.
    ///
    /// # Errors
    /// If there is no room for them.
    pub fn add(&mut self, events: &[Event]) -> Result<()> {
        if let Some(landmarks) = &mut self.landmarks {
            events.iter().for_each(|event| landmarks.add(event));
        }
        self.count += events.len();
        self.waiting.write_all(bytemuck::cast_slice(events)).at(&std::env::temp_dir())
    }

    /// Hands each row to `take`, and draws the `events` and any `drift`, by these names.
    ///
    /// # Errors
    /// If `take` fails.
    pub fn finish(
        mut self,
        mut take: impl FnMut(&[f64]) -> Result<()>,
    ) -> Result<(EventTally, Vec<(&'static str, Array)>)> {
        let (drift, spool) = (self.landmarks.as_ref().and_then(Landmarks::drift), std::env::temp_dir());
        let format = &self.format;
        let mut picture = SuperResolved::new(*format.extent.last_chunk().expect("a movie has two axes"));
        self.waiting.rewind().at(&spool)?;
        let mut waiting = BufReader::new(std::mem::replace(self.waiting.get_mut(), spooled_tempfile(0)));
        let mut precision = f32::MIN_POSITIVE;
        for id in 1..=self.count {
            let mut event = Event::zeroed();
            waiting.read_exact(bytemuck::bytes_of_mut(&mut event)).at(&spool)?;
            let [depth, row, column] = event.position;
            let (shift, error) =
                drift.as_ref().map_or(([0.0; 2], 0.0), |drift| (drift.at(event.frame as usize), drift.error));
            (event.position, event.uncertainty) =
                ([depth, row - shift[0], column - shift[1]], event.uncertainty.hypot(error));
            picture.add([event.position[1], event.position[2]]);
            precision += event.uncertainty.recip().max(0.0) / self.count as f32;
            take(&format.row(id, &event))?;
        }
        let mut pictures = vec![("events", picture.draw(precision.recip(), format.voxel[2]))];
        pictures.extend(drift.as_ref().map(|drift| ("drift", format.chart(drift).draw())));
        let furthest = |drift: Drift| {
            (0..format.frames.len()).map(|frame| drift.at(frame)).map(|[y, x]| y.hypot(x)).fold(0.0, f32::max)
        };
        Ok((EventTally { count: self.count, drift: drift.map(furthest), gain: format.gain }, pictures))
    }

    /// Stages `events.csv`, `events.png` and any `drift.png` in a `folder`.
    pub(super) fn write(self, folder: &Path, outputs: &mut Outputs) -> Result<EventTally> {
        let (mut rows, measures) =
            (Rows::create(&folder.join("events.csv"), &self.header())?, 2 + self.format.extent.len());
        let cell = |(column, &value): (usize, &f64)| match column {
            0 | 1 => value.to_string(),
            _ if column < measures => format!("{value:.3}"),
            _ if value.is_nan() => String::new(),
            _ => format!("{:?}", value as f32),
        };
        let (tally, pictures) = self.finish(|row| rows.write(row.iter().enumerate().map(cell)))?;
        outputs.add(rows.finish()?)?;
        pictures
            .iter()
            .try_for_each(|(name, picture)| outputs.picture(&folder.join(format!("{name}.png")), picture))?;
        Ok(tally)
    }
}

impl fmt::Display for EventTally {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "found {} events", self.count)?;
        match self.gain {
            Some(gain) => write!(out, ", at {gain:.3} counts a photon")?,
            None => write!(out, "; the noise shows no gain, so they are in the file's units unless `gain` is given")?,
        }
        self.drift.map_or(Ok(()), |drift| write!(out, "; took off a drift of up to {drift:.2} pixels"))
    }
}
