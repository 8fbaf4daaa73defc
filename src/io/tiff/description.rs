//! What ImageJ, OME and tifffile say about a stack in its first page's description.

use crate::frames::AxisKind::{self, C, T, Z};
use crate::frames::{Calibration, nanometres};

/// The units that TIFF itself has codes for.
const RESOLUTION_UNITS: [(u16, &str); 2] = [(2, "inch"), (3, "cm")];

/// The axes that come before a page's own, slowest first.
pub type Leading = Vec<(AxisKind, usize)>;

/// The value of `key=value` in an ImageJ description.
pub fn imagej<'a>(description: &'a str, key: &str) -> Option<&'a str> {
    let lines = description.starts_with("ImageJ=").then(|| description.lines())?;
    lines.filter_map(|line| line.split_once('=')).find(|(own, _)| *own == key).map(|(_, value)| value.trim())
}

/// The value of an attribute of OME-XML's first `Pixels` element.
fn ome<'a>(description: &'a str, key: &str) -> Option<&'a str> {
    let pixels = description.split_once("Pixels ")?.1.split('>').next()?;
    let start = pixels
        .match_indices(&format!("{key}=\""))
        .find(|(at, _)| *at == 0 || pixels[..*at].ends_with(char::is_whitespace))?
        .0;
    pixels[start + key.len() + 2..].split('"').next()
}

/// The axes that pages are arranged along, in ImageJ's order, with its names for them.
pub const HYPERSTACK: [(AxisKind, &str); 3] = [(T, "frames"), (Z, "slices"), (C, "channels")];

/// One of those, by its letter.
fn of_pages(letter: char) -> Option<AxisKind> {
    "TZC".find(letter).map(|place| HYPERSTACK[place].0)
}

/// The axes that `pages` pages of `samples` channels each are arranged along.
pub fn leading(description: &str, pages: usize, samples: usize) -> Leading {
    let count = |text: Option<&str>| text.and_then(|text| text.parse::<usize>().ok()).unwrap_or(1);
    let mut axes: Leading = if let Some(order) = ome(description, "DimensionOrder") {
        let length =
            |axis: AxisKind| count(ome(description, &format!("Size{axis:?}"))) / if axis == C { samples } else { 1 };
        order.chars().rev().filter_map(of_pages).map(|axis| (axis, length(axis))).collect()
    } else if let Ok(shaped) = serde_json::from_str::<serde_json::Value>(description) {
        let shape: Vec<usize> = serde_json::from_value(shaped["shape"].clone()).unwrap_or_default();
        let (own, named) = (2 + usize::from(samples > 1), shaped["axes"].as_str().unwrap_or_default());
        let letter = |i: usize| named.chars().nth(i).and_then(of_pages).unwrap_or(if i == 1 { Z } else { T });
        shape[..shape.len().saturating_sub(own)].iter().enumerate().map(|(i, &length)| (letter(i), length)).collect()
    } else {
        HYPERSTACK.map(|(axis, key)| (axis, count(imagej(description, key)))).into()
    };
    axes.retain(|&(_, length)| length > 1);
    let product = |axes: &[(AxisKind, usize)]| axes.iter().fold(1usize, |product, axis| product.saturating_mul(axis.1));
    // One file of a movie that was split over several describes the whole movie.
    match axes.split_first() {
        _ if product(&axes) == pages => {}
        Some(((T, _), rest)) if pages.is_multiple_of(product(rest)) => axes[0].1 = pages / product(&axes[1..]),
        _ => axes = vec![(T, pages)],
    }
    axes
}

/// Whether the rows of the one page are traces.
pub fn is_traces(description: &str) -> bool {
    serde_json::from_str::<serde_json::Value>(description)
        .is_ok_and(|shaped| shaped["axes"] == "TX" || shaped["axes"] == "X")
}

/// The scale that a description gives, or else the page's own `pixel` in the unit of this `code`.
pub fn calibration(description: &str, pixel: Option<[f64; 2]>, code: u16) -> Calibration {
    let sane = |size: &f64| size.is_normal() && *size > 0.0;
    let number = |text: Option<&str>| text?.parse().ok().filter(sane);
    let seconds = |interval: Option<&str>, unit: Option<&str>| {
        let units = [("s", 1.0), ("sec", 1.0), ("ms", 1e-3), ("msec", 1e-3), ("min", 60.0), ("h", 3600.0)];
        Some(number(interval)? * units.into_iter().find(|(name, _)| *name == unit.unwrap_or("s"))?.1)
    };
    if ome(description, "DimensionOrder").is_some() {
        let [x, y, z] = ['X', 'Y', 'Z'].map(|axis| {
            let unit = ome(description, &format!("PhysicalSize{axis}Unit")).unwrap_or("um");
            Some(number(ome(description, &format!("PhysicalSize{axis}")))? * (nanometres(&plain(unit))? / 1e3))
        });
        let interval = seconds(ome(description, "TimeIncrement"), ome(description, "TimeIncrementUnit"));
        return Calibration { pixel: x.map(|x| [x, y.unwrap_or(x)]), spacing: z, unit: "um".into(), interval };
    }
    let own = RESOLUTION_UNITS.into_iter().find(|(own, _)| *own == code).map(|(_, unit)| unit);
    let unit = imagej(description, "unit").or(own).map(plain);
    Calibration {
        pixel: pixel.filter(|pixel| unit.is_some() && pixel.iter().all(sane)),
        spacing: number(imagej(description, "spacing")),
        unit: unit.unwrap_or_default(),
        interval: seconds(imagej(description, "finterval"), imagej(description, "tunit")),
    }
}

/// A unit in ASCII letters, from any of the ways in which programs write a micro sign.
pub fn plain(unit: &str) -> String {
    let unit = ["µ", "μ", "\\u00B5", "&#181;"].iter().fold(unit.to_owned(), |unit, micro| unit.replace(micro, "u"));
    unit.chars().filter(char::is_ascii_alphabetic).collect()
}

/// TIFF's code for a unit; 1 if it has none.
pub fn resolution_unit(unit: &str) -> u16 {
    RESOLUTION_UNITS.into_iter().find(|(_, own)| *own == unit).map_or(1, |(code, _)| code)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_program_s_description_gives_its_axes() {
        let ome = r#"<OME><Pixels ID="0" DimensionOrder="XYZCT" PhysicalSizeZ="9" SizeC="2" SizeT="50" SizeZ="3" PhysicalSizeX="0.1">"#;
        assert_eq!(leading(ome, 300, 1), [(T, 50), (C, 2), (Z, 3)]);
        assert_eq!(leading(ome, 60, 1), [(T, 10), (C, 2), (Z, 3)]);
        assert_eq!(leading("ImageJ=1.5\nimages=10\nchannels=2\nframes=5", 10, 1), [(T, 5), (C, 2)]);
        assert_eq!(leading(r#"{"shape": [4, 5, 8, 8]}"#, 20, 1), [(T, 4), (Z, 5)]);
        assert_eq!(leading("a note", 7, 3), [(T, 7)]);
        assert_eq!(leading("", 1, 1), []);
    }

    #[test]
    fn each_program_s_description_gives_its_scale() {
        let expected =
            Calibration { pixel: Some([0.125, 0.25]), spacing: Some(2.0), unit: "um".into(), interval: Some(0.5) };
        let ome = r#"<Pixels DimensionOrder="XYZCT" PhysicalSizeX="125" PhysicalSizeXUnit="nm" PhysicalSizeY="0.25" PhysicalSizeYUnit="µm" PhysicalSizeZ="2" TimeIncrement="500" TimeIncrementUnit="ms">"#;
        assert_eq!(calibration(ome, Some([9.0; 2]), 3), expected);
        assert_eq!(calibration("ImageJ=1.5\nunit=\\u00B5m\nspacing=2.0\nfinterval=0.5", expected.pixel, 1), expected);
        assert_eq!(calibration("", expected.pixel, 3).unit, "cm");
        assert_eq!(calibration("", expected.pixel, 1), Calibration::default());
    }
}
