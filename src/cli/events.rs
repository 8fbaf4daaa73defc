//! `events.csv` and `events.png`: a movie's molecules, as a list and as a picture.

use std::path::{Path, PathBuf};

use unsmear::Result;
use unsmear::deconvolve::events;
use unsmear::frames::{Array, Calibration, Depth, Layout, Stack, nanometres, stats};
use unsmear::io::Rows;

use super::outputs::Outputs;

/// The picture is up to 8 times finer than the movie, but its longer side stays within this.
const LONGEST_SIDE: usize = 2048;

/// A pixel of more nanometres than this is a resolution for print, and no microscope's.
const COARSEST: f32 = 20_000.0;

pub struct EventList {
    rows: Rows,
    folder: PathBuf,
    pulse: Array,
    /// The source's number of the next frame, and its corner of the region that was read.
    origin: (usize, Vec<usize>),
    /// A pixel's width and height in nanometres, if known.
    pixel: Option<[f32; 2]>,
    /// How many events fell in each of `zoom × zoom` parts of a pixel.
    counts: Array,
    zoom: usize,
    total: usize,
}

impl EventList {
    /// The columns are ThunderSTORM's: frames count from 1, and a pixel's centre is half a pixel in.
    pub fn create(folder: &Path, stack: &Stack, pulse: Array, pixel_size: Option<f32>) -> Result<Self> {
        let Calibration { pixel, unit, .. } = &stack.layout.notes.calibration;
        let own = pixel.zip(nanometres(unit)).map(|(pixel, unit)| pixel.map(|side| (side * unit) as f32));
        let pixel = pixel_size.map(|side| [side; 2]).or(own.filter(|pixel| pixel[0] < COARSEST));
        let (extent, unit) = (stack.extent(), if pixel.is_some() { "nm" } else { "px" });
        let mut header = vec!["id".into(), "frame".into(), format!("x [{unit}]"), format!("y [{unit}]")];
        header.extend((extent.len() == 3).then(|| "z [px]".into()).into_iter().chain(["intensity [photon]".into()]));
        let [height, width] = [2, 1].map(|back| extent[extent.len() - back]);
        let zoom = (LONGEST_SIDE / height.max(width)).clamp(1, 8);
        let rows = Rows::create(&folder.join("events.csv"), &header)?;
        Ok(Self {
            rows,
            folder: folder.into(),
            pulse,
            origin: stack.origin(),
            pixel,
            counts: Array::zeros(&[height * zoom, width * zoom]),
            zoom,
            total: 0,
        })
    }

    /// Adds the events of the next frames.
    pub fn add(&mut self, frames: &Array) -> Result<()> {
        for frame in frames.parts() {
            self.origin.0 += 1;
            for event in events(&frame, &self.pulse) {
                self.total += 1;
                let place =
                    event.position.iter().zip(&self.origin.1).rev().enumerate().map(|(axis, (position, &corner))| {
                        format!(
                            "{:.3}",
                            (position + corner as f32 + 0.5)
                                * self.pixel.and_then(|sides| sides.get(axis).copied()).unwrap_or(1.0)
                        )
                    });
                self.rows.write(
                    [self.total.to_string(), self.origin.0.to_string()]
                        .into_iter()
                        .chain(place)
                        .chain([format!("{:?}", event.brightness)]),
                )?;
                let [y, x] = [0, 1].map(|axis| {
                    let position = event.position[event.position.len() - 2 + axis] + 0.5;
                    ((position * self.zoom as f32) as usize).min(self.counts.shape[axis] - 1)
                });
                self.counts.values[y * self.counts.shape[1] + x] += 1.0;
            }
        }
        Ok(())
    }

    /// Stages both files, and returns the number of events.
    pub fn finish(self, outputs: &mut Outputs) -> Result<usize> {
        outputs.add(self.rows.finish()?)?;
        let density = self.counts.box_blurred(0, 1).box_blurred(1, 1);
        let white = stats::quantile(density.values.iter().copied().filter(|&density| density > 0.01), 0.99).max(0.1);
        let picture = density.map(|density| 255.0 * (density / white).max(0.0).sqrt());
        outputs.array(
            &self.folder.join("events.png"),
            &Layout { depth: Depth::U8, ..Layout::new(&picture.shape) },
            &picture.values,
        )?;
        Ok(self.total)
    }
}
