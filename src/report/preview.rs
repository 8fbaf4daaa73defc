//! `preview.png`: whether a deconvolution worked, at a glance.

use super::plot::{Chart, Figure, Panel, Tones, sheet};
use crate::deconvolve::{Details, Kind, Solution};
use crate::error::Result;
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
    // Shrunk to fit, a large photograph would look sharp before and after.
    let cropped = solution.kind == Kind::Burst && frames.extent().iter().any(|&length| length > PANEL);
    let [frame, result] = [frame, centred].map(|picture| flat(if cropped { picture.middle(PANEL) } else { picture }));
    let part = if cropped { ", its middle" } else { "" };
    let tones = if solution.kind == Kind::Burst { [Tones::of(&frame); 2] } else { [Tones::of(&frame), Tones::Full] };
    let sparse = if solution.kind == Kind::Burst {
        let each: Vec<Array> = sparse.parts().map(|kernel| &kernel / stats::extremes(&kernel.values()).1).collect();
        let blurs = sheet(&Array::stack(&each), (each.len() as f32).sqrt().ceil() as usize, 0.4);
        Panel::Picture("each frame's blur".into(), blurs, Tones::Between(0.0, 1.0))
    } else {
        let spikes = flat(sparse.parts_in(&(0..1)));
        Panel::Picture("the frame's recovered spikes".into(), spikes.clone(), Tones::of(&spikes))
    };
    let panels = vec![
        Panel::Picture(format!("frame {} of {}{part}", reference + 1, frames.count()), frame, tones[0]),
        Panel::Picture(format!("{name}{part}"), result, tones[1]),
        sparse,
        loss,
    ];
    Ok(Figure { title, panels, columns: 2, cell: PICTURE_CELL })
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
