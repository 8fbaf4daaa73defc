//! ImageJ's description: lines of `key=value`.

use super::arrangement::{Arrangement, Extents, of_page};
use super::pages::{Page, Pages};
use super::tags::Tags;
use super::units::{is_size, plain, positive, resolution, seconds};
use crate::error::{Error, Result};
use crate::frames::AxisKind::{self, C, T, Z};
use crate::frames::{Calibration, nanometres};

/// The axes that pages are arranged along, in ImageJ's order, with its names for them.
pub const HYPERSTACK: [(AxisKind, &str); 3] = [(T, "frames"), (Z, "slices"), (C, "channels")];

pub struct ImageJ(String);

impl ImageJ {
    pub fn of(tags: &Tags) -> Option<Self> {
        tags.descriptions.iter().find(|text| text.starts_with("ImageJ=")).cloned().map(Self)
    }

    fn get(&self, key: &str) -> Option<&str> {
        self.0
            .lines()
            .filter_map(|line| line.split_once('='))
            .find(|(own, _)| *own == key)
            .map(|(_, value)| value.trim())
    }

    fn count(&self, key: &str) -> usize {
        self.get(key).and_then(|text| text.parse().ok()).unwrap_or(1)
    }

    pub fn arrange(&self, file: &mut Pages) -> Result<Arrangement> {
        file.expect(self.count("images"))?;
        let mut leading: Extents = HYPERSTACK.map(|(axis, key)| (axis, self.count(key))).into();
        // Micro-Manager names another order, fastest first.
        if let Some(order) = self.get("order") {
            leading.sort_by_key(|&(axis, _)| order.chars().rev().position(|letter| AxisKind::of(letter) == Some(axis)));
        }
        let pictures = file.pictures();
        let mut arrangement = Arrangement::in_order(leading, &pictures, of_page(file.pages[pictures[0]]))?;
        arrangement.notes.calibration = self.calibration(&file.tags);
        Ok(arrangement)
    }

    /// ImageJ counts pixels per its own unit, and Micro-Manager per centimetre.
    pub fn calibration(&self, tags: &Tags) -> Calibration {
        let own = resolution(tags);
        let unit = self.get("unit").map_or(own.unit.clone(), plain);
        let in_unit =
            |other: &str| nanometres(&plain(other)).zip(nanometres(&unit)).map_or(1.0, |(other, own)| other / own);
        let scale = if own.unit == "cm" { in_unit("cm") } else { 1.0 };
        let pixel = tags.pixel.filter(|pixel| !unit.is_empty() && pixel.iter().all(is_size));
        Calibration {
            pixel: pixel
                .map(|[width, height]| [width * scale, height * scale * self.get("yunit").map_or(1.0, in_unit)]),
            spacing: positive(self.get("spacing")).map(|spacing| spacing * self.get("zunit").map_or(1.0, in_unit)),
            interval: seconds(self.get("finterval"), self.get("tunit")),
            unit,
        }
    }

    /// The value that each stored number stands for, from the lowest up, if they are calibrated. That is also how ImageJ
    /// stores signed numbers. The codes are those of its curve fitter.
    pub fn values(&self, page: Page) -> Result<Option<Vec<f32>>> {
        let Some(code) = self.get("cf").filter(|_| matches!((page.kind, page.bits), ('u' | 'i', 8 | 16))) else {
            return Ok(None);
        };
        let terms: Vec<f64> = (0..).map_while(|i| self.get(&format!("c{i}"))?.parse().ok()).take(9).collect();
        let value = |x: f64| {
            Some(match (code, &terms[..]) {
                ("0" | "1" | "2" | "3", [_, _, ..]) => terms.iter().rev().fold(0.0, |sum, term| sum * x + term),
                ("4", &[a, b, ..]) => a * (b * x).exp(),
                ("5", &[a, b, ..]) => a * x.powf(b),
                ("6", &[a, b, ..]) => a * (b * x.max(0.5)).ln(),
                ("7", &[a, b, c, d, ..]) => d + (a - d) / (1.0 + (x / c).powf(b)),
                ("21", _) => (255.0 / x.max(0.5)).log10(),
                _ => return None,
            } as f32)
        };
        let values = (0..1 << page.bits).map(|stored: u32| value(stored.into())).collect::<Option<_>>();
        let advice = "its values are calibrated by a curve that is not read; in ImageJ, choose Image › Type › 32-bit and save it";
        values.ok_or_else(|| Error::Data(advice.into())).map(Some)
    }
}
