//! `preview.png`: whether a deconvolution worked, at a glance.

use super::plot::{Chart, Figure, Panel, Tones, sheet};
use crate::deconvolve::{Burst, Details, Kind, Solution};
use crate::error::Result;
use crate::frames::detail::energy;
use crate::frames::filter::binned;
use crate::frames::{Array, ArrayExt, Stack, stats};
use crate::outcome::Outcome;

/// The most samples of a trace that can still be told apart in a chart.
pub const LONGEST_TRACE: usize = 1500;

/// The side of a picture in a preview, and a cell's size with its title and margins; and a chart's.
pub const PANEL: usize = 512;
pub const PICTURE_CELL: [usize; 2] = [PANEL + 20, PANEL + 40];
pub const CHART_CELL: [usize; 2] = [620, 300];

/// The input beside the result, some `sparse` signals `[count, ...extent]`, and the loss.
///
/// # Errors
/// If a frame cannot be read.
pub fn preview(frames: &Stack, solution: &Outcome<Solution>, sparse: &Array) -> Result<Figure> {
    let reference = if let Details::Burst(burst) = &solution.details { burst.reference } else { 0 };
    let (frame, common) = (frames.read(reference..reference + 1)?.part(0), &solution.common);
    let loss = Panel::Chart(Chart::new("loss", "iteration", "loss").with_values("", 0, &solution.losses));
    let title = format!("{:?}: {:?}\n{}", solution.kind, solution.judgement.verdict, solution.judgement.reason);
    if let Details::Burst(burst) = &solution.details {
        return Ok(Figure { title, panels: burst_panels(frame, common, burst), columns: 3, cell: PICTURE_CELL });
    }
    // A filter's origin is its first sample; it is shown in the middle, as a pulse's is.
    let (name, centred) = match solution.kind {
        _ if solution.is_picture() => ("recovered picture", common.clone()),
        Kind::Pulses => ("recovered pulse", common.clone()),
        _ => (
            "recovered filter",
            Array::stack(&common.parts().map(|own| own.around_origin(own.shape())).collect::<Vec<_>>()),
        ),
    };
    if frames.extent().len() == 1 {
        let (length, pulse) = (frames.size().min(LONGEST_TRACE), centred.mean_part().into_values());
        let panels = vec![
            trace("first trace", 0, &frame.mean_part().values()[..length]),
            trace(name, -(pulse.len() as i32) / 2, &pulse),
            trace("its recovered spikes", 0, &sparse.values()[..length]),
            loss,
        ];
        return Ok(Figure { title, panels, columns: 2, cell: CHART_CELL });
    }
    let (frame, spikes) = (flat(frame), flat(sparse.parts_in(&(0..1))));
    let tones = [Tones::of(&frame), Tones::of(&spikes)];
    let panels = vec![
        Panel::Picture(format!("frame 1 of {}", frames.count()), frame, tones[0]),
        Panel::Picture(name.into(), flat(centred), Tones::Full),
        Panel::Picture("the frame's recovered spikes".into(), spikes, tones[1]),
        loss,
    ];
    Ok(Figure { title, panels, columns: 2, cell: PICTURE_CELL })
}

/// The reference `frame` and the `picture`, whole and magnified, and the kernels.
fn burst_panels(frame: Array, picture: &Array, burst: &Burst) -> Vec<Panel> {
    /// Shrunk to fit, a large photograph would look sharp before and after. So a part is magnified this many times.
    const ZOOM: usize = 3;
    let (extent, grey) = (&picture.shape()[1..], picture.mean_part());
    let side = (PANEL / ZOOM).min(extent[0].min(extent[1]) / 2);
    let corner = binned(energy(&grey).mapv_into(f32::sqrt), side).peak().into_iter().map(|i| (i * side) as isize);
    let corner: Vec<isize> = std::iter::once(0).chain(corner).collect();
    let part = |all: &Array| flat(all.window(&corner, &[all.shape()[0], side, side]));
    let [frame_part, picture_part] = [&frame, picture].map(part);
    let (tones, part_tones, number) = (Tones::of(&frame), Tones::of(&frame_part), burst.reference + 1);

    let kernels = |title: String, kernels: Array, columns: usize| {
        let bright = |kernel: Array| (&kernel / stats::extremes(&kernel.values()).1.max(f32::MIN_POSITIVE)).sqrt();
        Panel::Picture(
            title,
            sheet(&Array::stack(&kernels.parts().map(bright).collect::<Vec<_>>()), columns, 0.4),
            Tones::Between(0.0, 1.0),
        )
    };
    let (shape, count) = (burst.field.shape(), burst.frames.len());
    let across =
        burst.field.clone().moved(2, 0).part(burst.reference).reshaped(&[shape[0] * shape[1], shape[3], shape[4]]);
    vec![
        Panel::Picture(format!("frame {number} of {count}"), flat(frame), tones),
        Panel::Picture("its most detailed part".into(), frame_part, part_tones),
        kernels("its blur across the picture".into(), across, shape[1]),
        Panel::Picture("recovered picture".into(), flat(picture.clone()), tones),
        Panel::Picture("the same part".into(), picture_part, part_tones),
        kernels("each frame's blur in the middle".into(), burst.kernels.clone(), (count as f32).sqrt().ceil() as usize),
    ]
}

/// A chart of `values` from the sample numbered `first` on.
pub fn trace(title: &str, first: i32, values: &[f32]) -> Panel {
    Panel::Chart(Chart::new(title, "sample", "value").with_values("", first, values))
}

/// `[channels, ...extent]` as a picture: colours last, other channels and any depth averaged.
pub fn flat(array: Array) -> Array {
    let planes = if array.ndim() == 4 { array.moved(1, 0).mean_part() } else { array };
    if planes.shape()[0] == 3 { planes.moved(0, 2) } else { planes.mean_part() }
}
