//! The photographs in memory, and windows of them that show the same part of the scene.

use std::sync::LazyLock;

use crate::Context;
use crate::compute::{map_parts, stream};
use crate::deconvolve::grid::Grid;
use crate::error::Result;
use crate::frames::{Array, Depth, Stack, stats};

/// One photograph `[channels, height, width]`. It is kept at the depth that it was stored at.
enum Pixels {
    Bytes(Vec<u8>),
    Words(Vec<u16>),
    Real(Vec<f32>),
}

pub struct Shots {
    pixels: Vec<Pixels>,
    pub channels: usize,
    pub extent: [usize; 2],
    /// Windows hold values over this.
    pub scale: f32,
    /// Whether the scale is the white of a picture, which may then be in sRGB.
    pub has_white: bool,
    /// The value at which highlights are clipped; infinite if none are.
    ceiling: f32,
}

/// Where a frame lies: the picture's point p is at p + shift + (rotation − 1)(p − pivot) in it.
#[derive(Clone, Copy, Debug)]
pub struct Pose {
    pub frame: usize,
    pub shift: [isize; 2],
    /// In radians.
    pub angle: f32,
    pub pivot: [f32; 2],
}

/// The same part of the scene in every frame, on a grid.
pub struct Windows {
    /// `[channels, frames, ...grid]`, proportional to light.
    pub light: Array,
    /// 1 where the frame shows the scene, `[frames, ...grid]`.
    pub seen: Array,
    /// 1 where the light was more than the sensor could take, `[channels, frames, ...grid]`.
    pub clipped: Array,
}

impl Shots {
    pub fn read(stack: &Stack, context: &Context) -> Result<Self> {
        let read = |&index: &usize| {
            let values = stack.read(index..index + 1)?.values;
            let (low, high) = stats::extremes(&values);
            let at_top = values.iter().filter(|&&value| value == high).count();
            let pixels = match stack.layout.depth {
                Depth::U8 => Pixels::Bytes(values.iter().map(|&value| value as u8).collect()),
                Depth::U16 => Pixels::Words(values.iter().map(|&value| value as u16).collect()),
                Depth::I16 | Depth::Float => Pixels::Real(values),
            };
            Ok((pixels, (low, high, at_top)))
        };
        let (mut pixels, mut ranges) = (Vec::new(), Vec::new());
        stream(&context.device, &(0..stack.count()).collect::<Vec<_>>(), read, |(frame, range)| {
            pixels.push(frame);
            ranges.push(range);
            Ok(())
        })?;
        let (low, high) = stats::extremes(&ranges.iter().flat_map(|range| [range.0, range.1]).collect::<Vec<_>>());
        let at_top: usize = ranges.iter().filter(|range| range.1 == high).map(|range| range.2).sum();
        let white = [1.0, 255.0, 65535.0]
            .into_iter()
            .find(|white| (0.25 * white..1.2 * white).contains(&high) && low > -0.2 * white);
        let extent = stack.extent();
        Ok(Self {
            pixels,
            channels: stack.channels(),
            extent: [extent[0], extent[1]],
            scale: white.unwrap_or(high.max(-low).max(f32::MIN_POSITIVE)),
            has_white: white.is_some(),
            ceiling: if at_top * 10_000 > stack.count() * stack.channels() * stack.size() {
                // Compression scatters clipped values a little below the top.
                high - 0.03 * (high - low)
            } else {
                f32::INFINITY
            },
        })
    }

    pub fn count(&self) -> usize {
        self.pixels.len()
    }

    /// A frame's values `[channels, rows, columns]` at these points of the picture, with its edges
    /// repeated; and whether each point lies inside it.
    pub fn cut(&self, pose: Pose, points: [&[isize]; 2]) -> (Array, Array) {
        match &self.pixels[pose.frame] {
            Pixels::Bytes(values) => self.sample(values, pose, points),
            Pixels::Words(values) => self.sample(values, pose, points),
            Pixels::Real(values) => self.sample(values, pose, points),
        }
    }

    fn sample<T: Copy + Into<f32>>(&self, values: &[T], pose: Pose, [rows, columns]: [&[isize]; 2]) -> (Array, Array) {
        let ([height, width], area) = (self.extent.map(|length| length as isize), rows.len() * columns.len());
        let (mut cut, mut inside) =
            (Array::zeros(&[self.channels, rows.len(), columns.len()]), Array::zeros(&[rows.len(), columns.len()]));
        let planes: Vec<&[T]> = values.chunks((height * width) as usize).collect();
        let (row_at, column_at) =
            (|y: isize| (y.clamp(0, height - 1) * width) as usize, |x: isize| x.clamp(0, width - 1) as usize);
        let (sin, cos) = (pose.angle.sin(), pose.angle.cos() - 1.0);
        for (i, (row, column)) in
            rows.iter().flat_map(|&row| columns.iter().map(move |&column| (row, column))).enumerate()
        {
            let (mut y, mut x) = (row + pose.shift[0], column + pose.shift[1]);
            if pose.angle == 0.0 {
                planes.iter().enumerate().for_each(|(channel, plane)| {
                    cut.values[channel * area + i] = plane[row_at(y) + column_at(x)].into()
                });
            } else {
                let (v, u) = (row as f32 - pose.pivot[0], column as f32 - pose.pivot[1]);
                let (dy, dx) = (cos * v + sin * u, cos * u - sin * v);
                (y, x) = (y + dy.floor() as isize, x + dx.floor() as isize);
                let (down, across) = (cubic(dy - dy.floor()), cubic(dx - dx.floor()));
                let (lines, places) =
                    ([-1, 0, 1, 2].map(|step| row_at(y + step)), [-1, 0, 1, 2].map(|step| column_at(x + step)));
                for (channel, plane) in planes.iter().enumerate() {
                    let line = |a: usize| (0..4).map(|b| across[b] * plane[lines[a] + places[b]].into()).sum::<f32>();
                    cut.values[channel * area + i] = (0..4).map(|a| down[a] * line(a)).sum();
                }
            }
            inside.values[i] = f32::from((0..height).contains(&y) && (0..width).contains(&x));
        }
        (cut, inside)
    }

    /// A frame's brightness over a window that begins at `corner`, shrunk `by` times.
    pub fn grey(&self, pose: Pose, corner: [isize; 2], extent: [usize; 2], by: usize) -> Array {
        let [rows, columns] = [0, 1].map(|axis| (corner[axis]..).take(extent[axis] * by).collect::<Vec<_>>());
        shrunk(self.cut(pose, [&rows, &columns]).0.mean_part(), by).map(|value| value / self.scale)
    }

    /// The part of the picture that begins at `corner`, shrunk `by` times, in every posed frame.
    pub fn windows(&self, poses: &[Pose], (corner, by): ([isize; 2], usize), grid: &Grid, srgb: bool) -> Windows {
        let shape = grid.fourier.shape();
        let points = [0, 1].map(|axis| {
            let fine = |place: isize| (0..by as isize).map(move |step| corner[axis] + place * by as isize + step);
            (0..shape[axis]).flat_map(|i| fine(grid.position(axis, i))).collect::<Vec<_>>()
        });
        let in_view = Array::from_fn(shape, |at| f32::from(at[0] < grid.extent[0] && at[1] < grid.extent[1]));
        let each = map_parts(grid.device(), poses, |&pose| {
            let (values, inside) = self.cut(pose, [&points[0], &points[1]]);
            let clipped = shrunk(values.clone().map(|value| f32::from(value >= self.ceiling)), by)
                .map(|share| f32::from(share > 0.0));
            let light = if srgb {
                values.map(|value| to_light(value / self.scale))
            } else {
                values.map(|value| value / self.scale)
            };
            [
                shrunk(light, by),
                shrunk(inside, by).zip(&in_view, |inside, in_view| f32::from(inside > 0.99) * in_view),
                clipped,
            ]
        });
        let joined = |part: usize, channels: usize| {
            let size = grid.fourier.size();
            let planes = (0..channels)
                .flat_map(|channel| each.iter().map(move |all| &all[part].values[channel * size..][..size]));
            Array::new(&[channels, poses.len(), shape[0], shape[1]], planes.collect::<Vec<_>>().concat())
        };
        let seen = joined(1, 1).reshaped(&[poses.len(), shape[0], shape[1]]);
        Windows { light: joined(0, self.channels), seen, clipped: joined(2, self.channels) }
    }
}

/// Catmull and Rom's weights for the four samples around a point that is `t` past the second.
fn cubic(t: f32) -> [f32; 4] {
    [t * (t * (2.0 - t) - 1.0), t * t * (3.0 * t - 5.0) + 2.0, t * (t * (4.0 - 3.0 * t) + 1.0), t * t * (t - 1.0)]
        .map(|weight| weight / 2.0)
}

/// Means over squares of `by × by` in the last two axes; what is left over at the far edges is dropped.
pub fn shrunk(array: Array, by: usize) -> Array {
    if by == 1 {
        return array;
    }
    let (leading, &[height, width]) = array.shape.split_last_chunk().expect("pictures have two axes");
    let mut small = Array::zeros(&[leading, &[height / by, width / by]].concat());
    for (row, sums) in small.values.chunks_exact_mut((width / by).max(1)).enumerate() {
        let top = row / (height / by) * height + row % (height / by) * by;
        for line in array.values[top * width..][..by * width].chunks_exact(width) {
            sums.iter_mut()
                .zip(line.chunks_exact(by))
                .for_each(|(sum, block)| *sum += block.iter().sum::<f32>() / (by * by) as f32);
        }
    }
    small
}

pub fn to_light(stored: f32) -> f32 {
    // A table, interpolated, is several times quicker than the power, and right to a millionth.
    static TABLE: LazyLock<Vec<f32>> = LazyLock::new(|| (0..=1280).map(|i| exact(i as f32 / 1024.0)).collect());
    fn exact(stored: f32) -> f32 {
        if stored > 0.04045 { ((stored + 0.055) / 1.055).powf(2.4) } else { stored / 12.92 }
    }
    let (place, index) = (stored * 1024.0, (stored * 1024.0) as usize);
    match TABLE.get(index..index.saturating_add(2)) {
        Some(&[low, high]) => low + (high - low) * (place - index as f32),
        _ => exact(stored),
    }
}

pub fn to_srgb(light: f32) -> f32 {
    if light > 0.003_130_8 { 1.055 * light.powf(1.0 / 2.4) - 0.055 } else { light * 12.92 }
}
