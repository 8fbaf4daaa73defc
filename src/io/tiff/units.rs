//! Units of length and time, as programs write them.

use super::tags::Tags;
use crate::frames::Calibration;

/// The units that TIFF itself has codes for.
const RESOLUTION_UNITS: [(u16, &str); 2] = [(2, "inch"), (3, "cm")];

/// A size, if the text is one.
pub fn positive(text: Option<&str>) -> Option<f64> {
    text?.trim().parse().ok().filter(is_size)
}

pub fn is_size(size: &f64) -> bool {
    size.is_normal() && *size > 0.0
}

/// An `interval` in a `unit`, which is seconds if it is not named.
pub fn seconds(interval: Option<&str>, unit: Option<&str>) -> Option<f64> {
    let units = [("s sec seconds", 1.0), ("ms msec", 1e-3), ("us usec", 1e-6), ("min", 60.0), ("h hr", 3600.0)];
    let unit = plain(unit.unwrap_or("s"));
    Some(positive(interval)? * units.into_iter().find(|(names, _)| names.split(' ').any(|name| name == unit))?.1)
}

/// A unit in ASCII letters, from any of the ways in which programs write a micro sign. Latin-1's is no UTF-8.
pub fn plain(unit: &str) -> String {
    let unit = ["µ", "μ", "\\u00B5", "\u{FFFD}"].iter().fold(unit.to_owned(), |unit, micro| unit.replace(micro, "u"));
    unit.chars().filter(char::is_ascii_alphabetic).collect()
}

/// TIFF's code for a unit; 1 if it has none.
pub fn resolution_unit(unit: &str) -> u16 {
    RESOLUTION_UNITS.into_iter().find(|(_, own)| *own == unit).map_or(1, |(code, _)| code)
}

/// The scale that the tags give by themselves.
pub fn resolution(tags: &Tags) -> Calibration {
    let unit = RESOLUTION_UNITS.into_iter().find(|(own, _)| *own == tags.unit);
    match (unit, tags.pixel.filter(|pixel| pixel.iter().all(is_size))) {
        (Some((_, unit)), pixel @ Some(_)) => Calibration { pixel, unit: unit.into(), ..Calibration::default() },
        _ => Calibration::default(),
    }
}
