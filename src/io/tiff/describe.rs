//! Telling ImageJ, OME or tifffile how a stack's pages are arranged.

use super::arrangement::Extents;
use super::imagej::HYPERSTACK;
use super::units::plain;
use crate::frames::AxisKind::{self, C, T, X, Y, Z};
use crate::frames::{Axes, Calibration, Depth, Layout, nanometres};

/// A description with which Fiji opens the pages as a hyperstack: ImageJ's if the axes are in its
/// order, and OME's for any other. What neither can hold gets tifffile's.
pub fn describe(layout: &Layout, leading: &Extents, samples: usize) -> String {
    let (axes, order): (_, Vec<AxisKind>) = (layout.picture_axes(), leading.iter().map(|axis| axis.0).collect());
    let once = |kind: &AxisKind| [T, Z, C].contains(kind) && order.iter().filter(|axis| *axis == kind).count() == 1;
    let hyperstack = axes.has_pictures() && order.iter().all(once);
    if hyperstack && order.is_sorted() && matches!(samples - usize::from(layout.notes.alpha && samples == 4), 1 | 3) {
        for_imagej(leading, &layout.notes.calibration)
    } else if hyperstack && samples == 1 {
        for_ome(layout, &order)
    } else {
        serde_json::json!({ "shape": layout.shape, "axes": axes.to_string() }).to_string()
    }
}

fn for_imagej(leading: &Extents, Calibration { spacing, unit, interval, .. }: &Calibration) -> String {
    let mut text = format!("ImageJ=1.11a\nimages={}\n", leading.iter().map(|axis| axis.1).product::<usize>());
    for (axis, length) in leading {
        text.extend(HYPERSTACK.iter().filter(|(own, _)| own == axis).map(|(_, name)| format!("{name}={length}\n")));
    }
    text += "hyperstack=true\nmode=grayscale\n";
    text.extend((!unit.is_empty()).then(|| format!("unit={}\n", plain(unit))));
    text.extend(spacing.map(|spacing| format!("spacing={spacing}\n")));
    text.extend(interval.map(|interval| format!("finterval={interval}\n")));
    text
}

/// `order` names the axes before a page's own, slowest first.
fn for_ome(layout: &Layout, order: &[AxisKind]) -> String {
    let Calibration { pixel, spacing, unit, interval } = &layout.notes.calibration;
    let length = |axis: AxisKind| {
        layout.picture_axes().iter().position(|own| *own == axis).map_or(1, |place| layout.shape[place])
    };
    let order: Axes =
        order.iter().copied().rev().chain([Z, C, T].into_iter().filter(|axis| !order.contains(axis))).collect();
    let kind = match layout.depth {
        Depth::U8 => "uint8",
        Depth::U16 => "uint16",
        Depth::I16 => "int16",
        Depth::Float => "float",
    };
    let mut text = format!(
        r#"<?xml version="1.0" encoding="UTF-8"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06"><Image ID="Image:0"><Pixels ID="Pixels:0" DimensionOrder="XY{order}" Type="{kind}""#
    );
    text.extend([X, Y, Z, C, T].map(|axis| format!(r#" Size{axis:?}="{}""#, length(axis))));
    for (axis, size) in [('X', pixel.map(|pixel| pixel[0])), ('Y', pixel.map(|pixel| pixel[1])), ('Z', *spacing)] {
        let micrometres = size.zip(nanometres(unit)).map(|(size, unit)| size * (unit / 1e3));
        text.extend(micrometres.map(|size| format!(r#" PhysicalSize{axis}="{size}""#)));
    }
    text.extend(interval.map(|interval| format!(r#" TimeIncrement="{interval}""#)));
    text += ">";
    text.extend((0..length(C)).map(|channel| format!(r#"<Channel ID="Channel:0:{channel}" SamplesPerPixel="1"/>"#)));
    text + "<TiffData/></Pixels></Image></OME>"
}
