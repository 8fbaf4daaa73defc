//! Panels under a title.

use plotters::prelude::*;

use super::canvas::{Area, Drawn, FONT, painted};
use super::chart::{Chart, Map};
use super::picture::{self, Tones};
use crate::frames::Array;

/// One part of a [`Figure`].
pub enum Panel {
    /// A picture `[height, width]` or `[height, width, 3]`, with its title.
    Picture(String, Array, Tones),
    /// Lines and dots.
    Chart(Chart),
    /// A value over two axes, as colour.
    Map(Map),
}

/// Panels in rows, under a title.
pub struct Figure {
    /// One or more lines; the first is larger.
    pub title: String,
    /// Row after row.
    pub panels: Vec<Panel>,
    /// Panels in a row.
    pub columns: usize,
    /// A panel's width and height in pixels.
    pub cell: [usize; 2],
}

impl Figure {
    /// The picture `[height, width, 3]` with values in 0..255.
    pub fn draw(&self) -> Array {
        let (rows, width) = (self.panels.len().div_ceil(self.columns), self.columns * self.cell[0]);
        let lines = wrap(&self.title, width / 8);
        let banner = 24 + 20 * lines.len();
        let height = banner + rows * self.cell[1];
        let draw = |root: Area| -> Drawn {
            for (i, line) in lines.iter().enumerate() {
                let (size, top) = if i == 0 { (22, 8) } else { (16, 16 + 20 * i as i32) };
                root.draw_text(line, &(FONT, size).into_text_style(&root), (12, top))?;
            }
            let areas = root.split_vertically(banner as u32).1.split_evenly((rows, self.columns));
            areas.iter().zip(&self.panels).try_for_each(|(area, panel)| match panel {
                Panel::Picture(title, picture, tones) => picture::draw(&titled(area, title)?, picture, *tones),
                Panel::Chart(chart) => chart.draw(&titled(area, &chart.title)?),
                Panel::Map(map) => map.draw(&titled(area, &map.chart.title)?),
            })
        };
        painted(vec![255; 3 * width * height], [height, width], draw)
    }
}

fn titled<'a>(area: &Area<'a>, title: &str) -> Result<Area<'a>, Box<dyn std::error::Error>> {
    Ok(area.margin(4, 6, 8, 8).titled(title, (FONT, 17))?.margin(3, 0, 0, 0))
}

/// The text's lines, broken between words so that none is longer than `most`.
fn wrap(text: &str, most: usize) -> Vec<String> {
    let mut lines = Vec::new();
    for paragraph in text.lines() {
        lines.push(String::new());
        for word in paragraph.split(' ') {
            match lines.last_mut() {
                Some(line) if line.chars().count() + word.chars().count() < most => *line += &format!("{word} "),
                _ => lines.push(format!("{word} ")),
            }
        }
    }
    lines
}
