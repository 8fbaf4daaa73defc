//! What ImageJ, OME and tifffile say about a stack in its first page's description.

use crate::frames::Layout;

/// The axes that come before a page's own, slowest first.
pub type Leading = Vec<(char, usize)>;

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

/// The axes that `pages` pages of `samples` channels each are arranged along.
pub fn leading(description: &str, pages: usize, samples: usize) -> Leading {
    let count = |text: Option<&str>| text.and_then(|text| text.parse::<usize>().ok()).unwrap_or(1);
    let mut axes: Leading = if let Some(order) = ome(description, "DimensionOrder") {
        let length =
            |axis: char| count(ome(description, &format!("Size{axis}"))) / if axis == 'C' { samples } else { 1 };
        order.chars().rev().filter(|axis| "TZC".contains(*axis)).map(|axis| (axis, length(axis))).collect()
    } else if let Ok(shaped) = serde_json::from_str::<serde_json::Value>(description) {
        let shape: Vec<usize> = serde_json::from_value(shaped["shape"].clone()).unwrap_or_default();
        let (own, named) = (2 + usize::from(samples > 1), shaped["axes"].as_str().unwrap_or_default());
        let letter = |i: usize| {
            named.chars().nth(i).filter(|axis| "TZC".contains(*axis)).unwrap_or(if i == 1 { 'Z' } else { 'T' })
        };
        shape[..shape.len().saturating_sub(own)].iter().enumerate().map(|(i, &length)| (letter(i), length)).collect()
    } else {
        [('T', "frames"), ('Z', "slices"), ('C', "channels")]
            .map(|(axis, key)| (axis, count(imagej(description, key))))
            .into()
    };
    axes.retain(|&(_, length)| length > 1);
    let product = |axes: &[(char, usize)]| axes.iter().fold(1usize, |product, axis| product.saturating_mul(axis.1));
    // One file of a movie that was split over several describes the whole movie.
    match axes.split_first() {
        _ if product(&axes) == pages => {}
        Some((('T', _), rest)) if pages.is_multiple_of(product(rest)) => axes[0].1 = pages / product(&axes[1..]),
        _ => axes = vec![('T', pages)],
    }
    axes
}

/// Whether the rows of the one page are traces.
pub fn is_traces(description: &str) -> bool {
    serde_json::from_str::<serde_json::Value>(description)
        .is_ok_and(|shaped| shaped["axes"] == "TX" || shaped["axes"] == "X")
}

/// A pixel's width and unit. `resolution` is the page's pixels per unit.
pub fn pixel_size(description: &str, resolution: Option<f64>) -> Option<(f64, String)> {
    let size = match ome(description, "PhysicalSizeX") {
        Some(size) => (size.parse().ok()?, ome(description, "PhysicalSizeXUnit").unwrap_or("µm").to_owned()),
        None => (1.0 / resolution?, imagej(description, "unit")?.to_owned()),
    };
    Some(size).filter(|(size, _)| size.is_normal() && *size > 0.0)
}

/// The description with which Fiji opens the pages as a hyperstack, if it can hold these axes;
/// otherwise tifffile's.
pub fn describe(layout: &Layout, leading: &Leading, samples: usize) -> String {
    let rank = |axis: &(char, usize)| "TZC".find(axis.0);
    let ordered =
        leading.iter().map(rank).is_sorted_by(|a, b| a < b) && leading.iter().all(|axis| rank(axis).is_some());
    if !ordered || !layout.picture_axes().contains("YX") || !matches!(samples, 1 | 3 | 4) {
        return serde_json::json!({ "shape": layout.shape, "axes": layout.picture_axes() }).to_string();
    }
    let mut text = format!("ImageJ=1.11a\nimages={}\n", leading.iter().map(|axis| axis.1).product::<usize>());
    for axis in leading {
        text += &format!("{}={}\n", ["frames", "slices", "channels"][rank(axis).unwrap_or_default()], axis.1);
    }
    text += "hyperstack=true\nmode=grayscale\n";
    if let Some((_, unit)) = &layout.notes.pixel_size {
        let unit: String = unit.replace(['µ', 'μ'], "u").chars().filter(char::is_ascii_graphic).collect();
        text += &format!("unit={unit}\n");
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_program_s_description_gives_its_axes() {
        let ome = r#"<OME><Pixels ID="0" DimensionOrder="XYZCT" PhysicalSizeZ="9" SizeC="2" SizeT="50" SizeZ="3" PhysicalSizeX="0.1">"#;
        assert_eq!(leading(ome, 300, 1), [('T', 50), ('C', 2), ('Z', 3)]);
        assert_eq!(leading(ome, 60, 1), [('T', 10), ('C', 2), ('Z', 3)]);
        assert_eq!(pixel_size(ome, None), Some((0.1, "µm".into())));
        assert_eq!(leading("ImageJ=1.5\nimages=10\nchannels=2\nframes=5", 10, 1), [('T', 5), ('C', 2)]);
        assert_eq!(leading(r#"{"shape": [4, 5, 8, 8]}"#, 20, 1), [('T', 4), ('Z', 5)]);
        assert_eq!(leading("a note", 7, 3), [('T', 7)]);
        assert_eq!(leading("", 1, 1), []);
    }
}
