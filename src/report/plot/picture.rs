//! Showing arrays as pictures.

use plotters::prelude::*;

use super::canvas::{Area, Drawn, FONT, painted};
use crate::frames::{Array, ArrayExt, stats};

/// Which values are shown as black and as white.
#[derive(Clone, Copy, Debug)]
pub enum Tones {
    /// These two.
    Between(f32, f32),
    /// The picture's own extremes.
    Full,
}

impl Tones {
    /// The range of nearly all of these values, so that a few wild ones do not dim the rest.
    pub fn of(array: &Array) -> Self {
        let values = array.values();
        let some = || values.iter().copied().step_by(array.len() / 100_000 * 2 + 1);
        match [0.0005, 0.9995].map(|share| stats::quantile(some(), share)) {
            [black, white] if black < white => Self::Between(black, white),
            _ => Self::Full,
        }
    }
}

/// Pictures `[count, height, width]` side by side, `columns` in a row, parted by lines of value `gap`.
pub fn sheet(pictures: &Array, columns: usize, gap: f32) -> Array {
    let (count, height, width) = (pictures.shape()[0], pictures.shape()[1] + 1, pictures.shape()[2] + 1);
    Array::from_fn(&[count.div_ceil(columns) * height - 1, columns * width - 1], |at| {
        let within = [at[0] / height * columns + at[1] / width, at[0] % height, at[1] % width];
        if within.iter().zip(pictures.shape()).all(|(i, length)| i < length) { pictures[within] } else { gap }
    })
}

/// A `picture` `[height, width]` in 0..1 as glowing colours, over a strip with a bar of this `length` and its `label`.
pub(crate) fn with_scale_bar(picture: &Array, length: f32, label: &str) -> Array {
    /// The strip's height, and the least width.
    const STRIP: usize = 40;
    const NARROWEST: usize = 160;
    let [height, width] = [picture.shape()[0] + STRIP, picture.shape()[1].max(NARROWEST)];
    let glow = |value: f32| [0.0, 1.0, 2.0].map(|start| (255.0 * (3.0 * value - start)) as u8);
    painted(
        picture.padded(&[height, width]).into_values().into_iter().flat_map(glow).collect(),
        [height, width],
        |root| {
            let (top, end) = ((height - STRIP) as i32, 12 + length.round() as i32);
            root.draw(&Rectangle::new([(12, top + 17), (end, top + 23)], WHITE.filled()))?;
            Ok(root.draw_text(label, &(FONT, 22).into_font().color(&WHITE), (end + 10, top + 11))?)
        },
    )
}

/// Draws the picture as large as fits: enlarged without smoothing, or shrunk by averaging.
pub(super) fn draw(area: &Area, picture: &Array, tones: Tones) -> Drawn {
    let (black, white) = match tones {
        Tones::Between(black, white) => (black, white),
        Tones::Full => stats::extremes(&picture.values()),
    };
    let (room, extent) = (<[u32; 2]>::from(area.dim_in_pixel()), [picture.shape()[1], picture.shape()[0]]);
    let zoom = (room[0] as f32 / extent[0] as f32).min(room[1] as f32 / extent[1] as f32);
    let zoom = if zoom >= 3.0 { zoom.floor() } else { zoom };
    let [width, height] = extent.map(|length| ((length as f32 * zoom) as usize).max(1));
    let under = |shown: usize, length: usize| {
        (0..shown).map(move |i| i * length / shown..((i + 1) * length / shown).max(i * length / shown + 1))
    };
    let (channels, values) = (picture.len() / (extent[0] * extent[1]), picture.values());
    let (stride, across) = (extent[0] * channels, under(width, extent[0]).collect::<Vec<_>>());
    let mut pixels = Vec::with_capacity(3 * width * height);
    for rows in under(height, extent[1]) {
        let mut sums = vec![0.0; stride];
        for line in values[rows.start * stride..rows.end * stride].chunks(stride) {
            sums.iter_mut().zip(line).for_each(|(sum, value)| *sum += value);
        }
        for columns in &across {
            let (own, scale) = (&sums[columns.start * channels..columns.end * channels], 255.0 / (white - black));
            let tone = |channel: usize| {
                let sum: f32 = own[channel..].iter().step_by(channels).sum();
                ((sum / (rows.len() * columns.len()) as f32 - black) * scale + 0.5) as u8
            };
            pixels.extend(if channels == 3 { [tone(0), tone(1), tone(2)] } else { [tone(0); 3] });
        }
    }
    let corner = ((room[0] as i32 - width as i32) / 2, 0);
    let element = BitMapElement::<_, plotters::backend::RGBPixel>::with_owned_buffer(
        corner,
        (width as u32, height as u32),
        pixels,
    );
    Ok(area.draw(&element.ok_or("the pixels fill the picture")?)?)
}
