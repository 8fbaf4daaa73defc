//! What previews and charts show.

use unsmear::frames::{Array, ArrayExt, stats};

use super::Desk;

/// The runs of at least 40 places at which `holds` is true.
fn runs(holds: Vec<bool>) -> Vec<std::ops::Range<usize>> {
    let places: Vec<usize> = (0..holds.len()).collect();
    let runs = places.chunk_by(|&a, &b| holds[a] == holds[b]).filter(|run| holds[run[0]] && run.len() >= 40);
    runs.map(|run| run[0]..run[0] + run.len()).collect()
}

impl Desk {
    /// The highest correlation of a grey `picture` with any panel of the figure of this `name`.
    pub fn likeness(&self, name: &str, picture: &Array) -> f32 {
        let figure = self.load(name).moved(2, 0).mean_part();
        let inked = |part: &Array, least: f32| {
            let lines = part.outer_iter().map(|line| line.iter().filter(|&&value| value < 255.0).count() as f32);
            runs(lines.map(|count| count > least * part.shape()[1] as f32).collect())
        };
        let about_mean = |own: &Array| (own - stats::mean(&own.values())).into_values();
        let of_band = |rows| {
            let band = figure.parts_in(&rows).moved(1, 0);
            let of_panel = |columns| {
                let panel = band.parts_in(&columns).moved(1, 0);
                let panel = inked(&panel, 0.5).first().map_or(panel.clone(), |rows| panel.parts_in(rows));
                let nearest = |axis: usize, i: usize| (2 * i + 1) * panel.shape()[axis] / (2 * picture.shape()[axis]);
                stats::cosine(&about_mean(&panel.resampled(picture.shape(), nearest)), &about_mean(picture))
            };
            inked(&band, 0.5).into_iter().map(of_panel).fold(0.0, f32::max)
        };
        inked(&figure, 0.2).into_iter().map(of_band).fold(0.0, f32::max)
    }

    /// The share of a chart's columns that a coloured line passes through. Its frame and its text are grey.
    pub fn charted(&self, name: &str) -> f32 {
        let columns = self.load(name).moved(1, 0);
        let coloured = |column: &Array| column.values().chunks(3).any(|pixel| (pixel[0] - pixel[2]).abs() > 60.0);
        columns.parts().filter(coloured).count() as f32 / columns.shape()[0] as f32
    }
}
