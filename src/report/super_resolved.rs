//! `events.png`: the density of a movie's events, finer than its pixels, over a scale bar.

use super::plot::with_scale_bar;
use crate::frames::filter::gaussian_mean;
use crate::frames::{Array, stats};

/// The picture is up to this many times finer than the movie, but its longer side stays within the second number.
const ZOOM: usize = 10;
const LONGEST_SIDE: usize = 2560;

/// Its white is the density that this share of the events lie below.
const WHITE: f32 = 0.97;

pub struct SuperResolved {
    /// How many events fell in each of `zoom × zoom` parts of a pixel.
    counts: Array,
    zoom: f32,
}

impl SuperResolved {
    pub fn new([height, width]: [usize; 2]) -> Self {
        let zoom = (LONGEST_SIDE / height.max(width)).clamp(1, ZOOM);
        Self { counts: Array::zeros(vec![height * zoom, width * zoom]), zoom: zoom as f32 }
    }

    /// Adds an event at a row and a column of the movie. Without its drift it may lie outside.
    pub fn add(&mut self, place: [f32; 2]) {
        let at = place.map(|place| ((place + 0.5) * self.zoom).floor() as isize as usize);
        if let Some(count) = self.counts.get_mut(at) {
            *count += 1.0;
        }
    }

    /// The picture, blurred by the events' `uncertainty` in pixels, which are so many nanometres wide if that is known.
    pub fn draw(&self, uncertainty: f32, pixel: Option<f32>) -> Array {
        let mut density = gaussian_mean(&self.counts, 2, (uncertainty * self.zoom).clamp(0.6, 3.0));
        let at_events =
            density.iter().zip(&self.counts).filter(|(_, count)| **count > 0.0).map(|(&density, _)| density);
        let white = stats::quantile(at_events, WHITE).max(f32::MIN_POSITIVE);
        density.mapv_inplace(|density| (density / white).powf(0.7));
        // The bar is a round length of at most a quarter of the width.
        let (unit, width) = (pixel.unwrap_or(1.0) / self.zoom, self.counts.shape()[1] as f32);
        let decade = 10f32.powf((width * unit / 4.0).log10().floor());
        let length = [5.0, 2.0]
            .into_iter()
            .map(|digit| digit * decade)
            .find(|&length| length <= width * unit / 4.0)
            .unwrap_or(decade);
        let label = match pixel {
            Some(_) if length >= 1000.0 => format!("{} µm", length / 1000.0),
            Some(_) => format!("{length} nm"),
            None => format!("{length} px"),
        };
        with_scale_bar(&density, length / unit, &label)
    }
}
