//! Line charts and colour maps with labelled axes.

use std::ops::Range;

use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;

use super::canvas::{Area, Drawn, FONT};
use super::colours;
use crate::frames::{Array, ArrayExt, stats};

type Axes<'a, 'b> = ChartContext<'a, BitMapBackend<'b>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;

/// How a series is drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// A line.
    Line,
    /// A line with a dot at each point.
    Marked,
    /// Dots alone.
    Dots,
    /// A dashed line, in the colour of the series before it.
    Dashed,
}

/// Points that belong together.
#[derive(Clone, Debug)]
pub struct Series {
    /// Its name in the legend; it is left out if this is empty.
    pub label: String,
    /// `(x, y)`.
    pub points: Vec<(f64, f64)>,
    /// How it is drawn.
    pub style: Style,
}

/// Series over two labelled axes.
#[derive(Clone, Debug, Default)]
pub struct Chart {
    pub(super) title: String,
    labels: [String; 2],
    logarithmic: bool,
    warm: bool,
    series: Vec<Series>,
}

impl Chart {
    /// An empty chart.
    pub fn new(title: &str, x: &str, y: &str) -> Self {
        Self { title: title.into(), labels: [x.into(), y.into()], ..Self::default() }
    }

    /// Makes the vertical axis logarithmic.
    #[must_use]
    pub fn logarithmic(self) -> Self {
        Self { logarithmic: true, ..self }
    }

    /// Leaves out the first colour, a blue that would be lost on a [`Map`].
    #[must_use]
    pub fn warm(self) -> Self {
        Self { warm: true, ..self }
    }

    /// Adds a series.
    #[must_use]
    pub fn with(
        mut self,
        label: &str,
        style: Style,
        points: impl IntoIterator<Item = (impl Into<f64>, impl Into<f64>)>,
    ) -> Self {
        self.series.push(Series {
            label: label.into(),
            style,
            points: points.into_iter().map(|(x, y)| (x.into(), y.into())).collect(),
        });
        self
    }

    /// Adds a line through `values` at `first`, `first + 1` and so on.
    #[must_use]
    pub fn with_values(self, label: &str, first: i32, values: &[f32]) -> Self {
        self.with(
            label,
            if values.len() < 40 { Style::Marked } else { Style::Line },
            (first..).zip(values.iter().copied()),
        )
    }

    fn points<'a>(&self, series: &'a Series) -> impl Iterator<Item = (f64, f64)> + Clone + use<'a> {
        let logarithmic = self.logarithmic;
        series
            .points
            .iter()
            .map(move |&(x, y)| (x, if logarithmic { y.log10() } else { y }))
            .filter(|(x, y)| (x + y).is_finite())
    }

    pub(super) fn draw(&self, area: &Area) -> Drawn {
        let all: Vec<(f64, f64)> = self.series.iter().flat_map(|series| self.points(series)).collect();
        let (named, mut y) =
            (self.series.iter().filter(|series| !series.label.is_empty()), padded(all.iter().map(|point| point.1)));
        y.end += (y.end - y.start) * 0.06 * named.count().min(4) as f64;
        let span = y.end - y.start;
        let mut axes = frame(area, padded(all.iter().map(|point| point.0)), y)?;
        let vertical = |&y: &f64| {
            if self.logarithmic {
                short(10f64.powf(y), 2)
            } else {
                short(if y.abs() < 1e-9 * span { 0.0 } else { y }, 4)
            }
        };
        self.mesh(&mut axes, [7, 6], &|&x| short(x, 5), &vertical)?;
        // The legend goes in the room left above the emptier side.
        let (x, y) = (axes.x_range(), axes.y_range());
        let high = all.iter().filter(|point| point.1 > 0.35 * y.start + 0.65 * y.end);
        let leaning: f64 = high.map(|point| point.0 - x.start.midpoint(x.end)).sum();
        self.overlay(
            &mut axes,
            if leaning > 0.0 { SeriesLabelPosition::UpperLeft } else { SeriesLabelPosition::UpperRight },
        )
    }

    fn mesh(
        &self,
        axes: &mut Axes,
        ticks: [usize; 2],
        x: &dyn Fn(&f64) -> String,
        y: &dyn Fn(&f64) -> String,
    ) -> Drawn {
        let mut mesh = axes.configure_mesh();
        mesh.x_desc(&self.labels[0]).y_desc(&self.labels[1]).x_labels(ticks[0]).y_labels(ticks[1]);
        mesh.x_label_formatter(x).y_label_formatter(y).label_style((FONT, 14)).axis_desc_style((FONT, 16));
        Ok(mesh.max_light_lines(0).bold_line_style(RGBColor(228, 228, 228)).draw()?)
    }

    fn overlay<'a, 'b: 'a>(&self, axes: &mut Axes<'a, 'b>, legend: SeriesLabelPosition) -> Drawn {
        let mut hues = usize::from(self.warm);
        for series in &self.series {
            hues += usize::from(series.style != Style::Dashed);
            let (colour, style, points) = (colours::series(hues.saturating_sub(1)), series.style, self.points(series));
            let stroke = colour.stroke_width(if series.points.len() > 300 { 1 } else { 2 });
            let dots = points.clone().filter(|_| matches!(style, Style::Marked | Style::Dots));
            axes.draw_series(dots.map(|point| Circle::new(point, 3, colour.filled())))?;
            let drawn = match style {
                Style::Dashed => axes.draw_series(DashedLineSeries::new(points, 6, 5, colour.stroke_width(1)))?,
                _ => axes.draw_series(LineSeries::new(points.filter(|_| style != Style::Dots), stroke))?,
            };
            if !series.label.is_empty() {
                let (gap, end) = match style {
                    Style::Dashed => (3, 9),
                    Style::Dots => (0, 2),
                    _ => (0, 9),
                };
                let dash = move |from: i32, to: i32| PathElement::new([(from, 0), (to, 0)], colour.stroke_width(2));
                drawn
                    .label(&series.label)
                    .legend(move |at| EmptyElement::at(at) + dash(9 - end, 9 - gap) + dash(9 + gap, 9 + end));
            }
        }
        if self.series.iter().any(|series| !series.label.is_empty()) {
            let mut labels = axes.configure_series_labels();
            labels
                .position(legend)
                .label_font((FONT, 14))
                .margin(6)
                .background_style(WHITE.mix(0.85))
                .border_style(BLACK.mix(0.3))
                .draw()?;
        }
        Ok(())
    }
}

/// A value over two axes, as colour, with a colour scale.
#[derive(Clone, Debug)]
pub struct Map {
    /// The title, the axes' labels, and series to draw on top.
    pub chart: Chart,
    /// `[rows, columns]`, the first row at the bottom.
    pub values: Array,
    /// The coordinates of the columns and of the rows. If there are few, each is a labelled cell;
    /// if many, they must be evenly spaced.
    pub ticks: [Vec<f64>; 2],
    /// What the colours stand for.
    pub meaning: String,
    /// The ends of the colour scale; by default the values' own.
    pub range: Option<(f32, f32)>,
}

impl Map {
    pub(super) fn draw(&self, area: &Area) -> Drawn {
        let (low, high) = self.range.unwrap_or_else(|| stats::extremes(&self.values.values()));
        let (low, high) = (f64::from(low), f64::from(high).max(f64::from(low) + 1e-12));
        let (main, bar) = area.split_horizontally(area.dim_in_pixel().0 - 84);
        let cells = self.ticks[0].len() <= 12;
        let edge = |axis: usize, i: usize| {
            let ticks = &self.ticks[axis];
            if cells { i as f64 - 0.5 } else { ticks[0] + (i as f64 - 0.5) * (ticks[1] - ticks[0]) }
        };
        let [columns, rows] = [0, 1].map(|axis| self.ticks[axis].len());
        let mut axes = frame(&main, edge(0, 0)..edge(0, columns), edge(1, 0)..edge(1, rows))?;
        let label = |axis: usize, at: f64| match self.ticks[axis].get(at.round() as usize) {
            _ if !cells => short(at, 4),
            Some(&tick) if at.fract() == 0.0 => short(tick, 4),
            _ => String::new(),
        };
        self.chart.mesh(&mut axes, if cells { [columns + 1, rows + 1] } else { [7, 7] }, &|&x| label(0, x), &|&y| {
            label(1, y)
        })?;
        axes.draw_series((0..rows).flat_map(|y| (0..columns).map(move |x| (y, x))).map(|(y, x)| {
            let colour = colours::scale((f64::from(self.values[[y, x]]) - low) / (high - low));
            Rectangle::new([(edge(0, x), edge(1, y)), (edge(0, x + 1), edge(1, y + 1))], colour.filled())
        }))?;
        self.chart.overlay(&mut axes, SeriesLabelPosition::UpperRight)?;

        let mut scale = ChartBuilder::on(&bar)
            .margin_top(6)
            .margin_bottom(44)
            .right_y_label_area_size(68)
            .build_cartesian_2d(0.0..1.0, low..high)?;
        let mut mesh = scale.configure_mesh();
        mesh.disable_mesh()
            .y_labels(6)
            .y_label_formatter(&|&y| format!("{:<7}", short(y, 3)))
            .y_desc(&self.meaning)
            .label_style((FONT, 14))
            .draw()?;
        let at = |step: u32| low + (high - low) * f64::from(step) / 100.0;
        scale.draw_series((0..100).map(|step| {
            Rectangle::new([(0.0, at(step)), (1.0, at(step + 1))], colours::scale(f64::from(step) / 99.0).filled())
        }))?;
        Ok(())
    }
}

fn frame<'a, 'b>(area: &'a Area<'b>, x: Range<f64>, y: Range<f64>) -> Result<Axes<'a, 'b>, Box<dyn std::error::Error>> {
    Ok(ChartBuilder::on(area)
        .margin_top(6)
        .margin_right(12)
        .x_label_area_size(44)
        .y_label_area_size(70)
        .build_cartesian_2d(x, y)?)
}

/// A range around the values that is never empty.
fn padded(values: impl Iterator<Item = f64>) -> Range<f64> {
    let (low, high) = values
        .fold(None, |ends: Option<(f64, f64)>, v| Some(ends.map_or((v, v), |(low, high)| (low.min(v), high.max(v)))))
        .unwrap_or_default();
    let margin =
        if high - low > 1e-6 * high.abs() { 0.04 * (high - low) } else { 0.1 * high.abs() + f64::from(high == 0.0) };
    low - margin..high + margin
}

/// A number in at most this many significant digits.
fn short(value: f64, digits: usize) -> String {
    let rounded: f64 = format!("{value:.*e}", digits - 1).parse().unwrap_or(value);
    match rounded.abs() {
        ..1e-300 => "0".into(),
        0.001..1e5 => format!("{}", (rounded * 1e4).round() / 1e4),
        _ => format!("{:e}", format!("{value:.1e}").parse().unwrap_or(value)),
    }
}
