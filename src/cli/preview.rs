//! `preview.png`: whether a deconvolution worked, at a glance.

use unsmear::Result;
use unsmear::deconvolve::{Kind, Solution};
use unsmear::frames::{Array, Stack, stats};
use unsmear::plot::{Chart, Figure, Panel, Tones, sheet};

/// The most samples of a trace that can still be told apart in a chart.
const LONGEST_TRACE: usize = 1500;

/// The side of a picture in the preview.
const PANEL: usize = 512;

/// `sparse` is the first few sparse signals, `[count, ...extent]`.
pub fn draw(stack: &Stack, solution: &Solution, sparse: &Array) -> Result<Figure> {
    let reference = solution.alignment.as_ref().map_or(0, |alignment| alignment.reference);
    let (frame, common) = (stack.read(reference..reference + 1)?.part(0), &solution.common);
    let loss = Panel::Chart(Chart::new("loss", "iteration", "loss").with_values("", 0, &solution.losses));
    let title = format!("{:?}: {:?}\n{}", solution.kind, solution.judgement.verdict, solution.judgement.reason);
    let name = match solution.kind {
        _ if solution.picture => "recovered picture",
        Kind::Pulses => "recovered pulse",
        _ => "recovered filter",
    };
    // A filter's origin is its first sample; it is shown in the middle, as a pulse's is.
    let centred = match solution.kind {
        Kind::Periodic if !solution.picture => {
            Array::stack(&common.parts().map(|filter| filter.around_origin(&filter.shape)).collect::<Vec<_>>())
        }
        _ => common.clone(),
    };
    if stack.extent().len() == 1 {
        let trace = |title: &str, first: i32, values: &[f32]| {
            Panel::Chart(Chart::new(title, "sample", "value").with_values("", first, values))
        };
        let (length, pulse) = (stack.size().min(LONGEST_TRACE), centred.mean_part().values);
        let panels = vec![
            trace("first trace", 0, &frame.mean_part().values[..length]),
            trace(name, -(pulse.len() as i32) / 2, &pulse),
            trace("its recovered spikes", 0, &sparse.values[..length]),
            loss,
        ];
        return Ok(Figure { title, panels, columns: 2, cell: [620, 300] });
    }
    // Shrunk to fit, a large photograph would look sharp before and after.
    let cropped = solution.kind == Kind::Burst && stack.extent().iter().any(|&length| length > PANEL);
    let [frame, result] = [frame, centred].map(|picture| flat(if cropped { picture.middle(PANEL) } else { picture }));
    let part = if cropped { ", its middle" } else { "" };
    let tones = if solution.kind == Kind::Burst { [Tones::of(&frame); 2] } else { [Tones::of(&frame), Tones::Full] };
    let sparse = if solution.kind == Kind::Burst {
        let each: Vec<Array> = sparse
            .parts()
            .map(|kernel| (stats::extremes(&kernel.values).1, kernel))
            .map(|(peak, kernel)| kernel.map(|value| value / peak))
            .collect();
        Panel::Picture(
            "each frame's blur".into(),
            sheet(&Array::stack(&each), (each.len() as f32).sqrt().ceil() as usize, 0.4),
            Tones::Between(0.0, 1.0),
        )
    } else {
        let spikes = flat(Array::stack(&[sparse.part(0)]));
        Panel::Picture("the frame's recovered spikes".into(), spikes.clone(), Tones::of(&spikes))
    };
    let panels = vec![
        Panel::Picture(format!("frame {} of {}{part}", reference + 1, stack.count()), frame, tones[0]),
        Panel::Picture(format!("{name}{part}"), result, tones[1]),
        sparse,
        loss,
    ];
    Ok(Figure { title, panels, columns: 2, cell: [PANEL + 20, PANEL + 40] })
}

/// `[channels, ...extent]` as a picture: colours last, other channels and any depth averaged.
fn flat(array: Array) -> Array {
    let planes = if array.shape.len() == 4 { array.moved(1, 0).mean_part() } else { array };
    if planes.shape[0] == 3 { planes.moved(0, 2) } else { planes.mean_part() }
}
