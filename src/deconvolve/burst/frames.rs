//! The photographs in memory, and windows of them that show the same part of the scene.

use crate::compute::{map_parts, stream};
use crate::context::Context;
use crate::error::Result;
use crate::frames::colour::to_light;
use crate::frames::filter::{binned, filled};
use crate::frames::{Array, ArrayExt, Depth, Stack};
use crate::noise::Levels;
use crate::operator::Grid;

/// Values run to a white if their highest lies between these shares of it, and their lowest is no further
/// below zero than the highest may be above it.
const EXPOSED: std::ops::Range<f32> = 0.25..1.2;

/// One photograph `[channels, height, width]`. It is kept at the depth that it was stored at.
enum Pixels {
    Bytes(Vec<u8>),
    Words(Vec<u16>),
    Real(Vec<f32>),
}

struct Frame {
    /// With a first guess where samples are missing.
    pixels: Pixels,
    /// 0 there and 1 elsewhere, if there are any.
    seen: Option<Vec<u8>>,
}

pub struct Frames {
    frames: Vec<Frame>,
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

/// Which part of the picture is wanted, and how.
#[derive(Clone, Copy)]
pub struct Window {
    pub corner: [isize; 2],
    /// How many times it is shrunk.
    pub binning: usize,
    /// Whether sRGB's tone curve is undone.
    pub srgb: bool,
}

impl Frames {
    pub fn read(stack: &Stack, context: &Context) -> Result<Self> {
        let read = |&index: &usize| {
            let frame = context.proceed().and_then(|()| stack.read(index..index + 1))?;
            let levels = Levels::of(&frame.values());
            let seen = frame
                .has_gaps()
                .then(|| frame.part(0).mean_part().iter().map(|value| u8::from(!value.is_nan())).collect());
            let values = filled(frame, 2).into_values();
            let pixels = match stack.layout.depth {
                Depth::U8 => Pixels::Bytes(values.iter().map(|&value| value as u8).collect()),
                Depth::U16 => Pixels::Words(values.iter().map(|&value| value as u16).collect()),
                Depth::I16 | Depth::Float => Pixels::Real(values),
            };
            Ok((Frame { pixels, seen }, levels))
        };
        let (mut frames, mut each) = (Vec::new(), Vec::new());
        let numbers: Vec<usize> = (0..stack.count()).collect();
        stream(&context.device, &numbers, stack.channels() * stack.size(), read, |(frame, levels)| {
            frames.push(frame);
            each.push(levels);
            Ok(())
        })?;
        let levels @ Levels { low, high, .. } = each.into_iter().reduce(|a, b| a + b).expect("there are frames");
        let white = Depth::WHITES
            .into_iter()
            .find(|white| EXPOSED.contains(&(high / white)) && low / white > 1.0 - EXPOSED.end);
        let extent = stack.extent();
        Ok(Self {
            frames,
            channels: stack.channels(),
            extent: [extent[0], extent[1]],
            scale: white.unwrap_or(high.max(-low).max(f32::MIN_POSITIVE)),
            has_white: white.is_some(),
            ceiling: levels.ceiling(),
        })
    }

    pub fn count(&self) -> usize {
        self.frames.len()
    }

    /// A frame's values `[channels, rows, columns]` at these points of the picture, with its edges
    /// repeated; and whether the frame shows each point.
    fn cut(&self, pose: Pose, points: [&[isize]; 2]) -> (Array, Array) {
        let Frame { pixels, seen } = &self.frames[pose.frame];
        let (values, inside) = match pixels {
            Pixels::Bytes(values) => self.sample(values, pose, points),
            Pixels::Words(values) => self.sample(values, pose, points),
            Pixels::Real(values) => self.sample(values, pose, points),
        };
        let Some(seen) = seen else { return (values, inside) };
        // An interpolated pixel counts as seen if nearly all of its weight is.
        (
            values,
            inside.zip(&self.sample(seen, pose, points).0, |inside, seen| inside * f32::from((seen - 1.0).abs() < 0.1)),
        )
    }

    fn sample<T: Copy + Into<f32>>(&self, values: &[T], pose: Pose, [rows, columns]: [&[isize]; 2]) -> (Array, Array) {
        let ([height, width], area) = (self.extent.map(|length| length as isize), rows.len() * columns.len());
        let planes: Vec<&[T]> = values.chunks((height * width) as usize).collect();
        let (mut cut, mut inside) = (vec![0.0; planes.len() * area], vec![0.0; area]);
        let (row_at, column_at) =
            (|y: isize| (y.clamp(0, height - 1) * width) as usize, |x: isize| x.clamp(0, width - 1) as usize);
        let (sin, cos) = (pose.angle.sin(), pose.angle.cos() - 1.0);
        for (i, (row, column)) in
            rows.iter().flat_map(|&row| columns.iter().map(move |&column| (row, column))).enumerate()
        {
            let (mut y, mut x) = (row + pose.shift[0], column + pose.shift[1]);
            if pose.angle == 0.0 {
                planes
                    .iter()
                    .enumerate()
                    .for_each(|(channel, plane)| cut[channel * area + i] = plane[row_at(y) + column_at(x)].into());
            } else {
                let (v, u) = (row as f32 - pose.pivot[0], column as f32 - pose.pivot[1]);
                let (dy, dx) = (cos * v + sin * u, cos * u - sin * v);
                (y, x) = (y + dy.floor() as isize, x + dx.floor() as isize);
                let (down, across) = (cubic(dy - dy.floor()), cubic(dx - dx.floor()));
                let (lines, places) =
                    ([-1, 0, 1, 2].map(|step| row_at(y + step)), [-1, 0, 1, 2].map(|step| column_at(x + step)));
                for (channel, plane) in planes.iter().enumerate() {
                    let line = |a: usize| (0..4).map(|b| across[b] * plane[lines[a] + places[b]].into()).sum::<f32>();
                    cut[channel * area + i] = (0..4).map(|a| down[a] * line(a)).sum();
                }
            }
            inside[i] = f32::from((0..height).contains(&y) && (0..width).contains(&x));
        }
        (Array::new(&[planes.len(), rows.len(), columns.len()], cut), Array::new(&[rows.len(), columns.len()], inside))
    }

    /// A frame's brightness over a window that begins at `corner`, shrunk `by` times.
    pub fn grey(&self, pose: Pose, corner: [isize; 2], extent: [usize; 2], by: usize) -> Array {
        let [rows, columns] = [0, 1].map(|axis| (corner[axis]..).take(extent[axis] * by).collect::<Vec<_>>());
        binned(self.cut(pose, [&rows, &columns]).0.mean_part(), by) / self.scale
    }

    /// A window of the picture in every posed frame.
    pub fn windows(&self, poses: &[Pose], Window { corner, binning: by, srgb }: Window, grid: &Grid) -> Windows {
        let shape = grid.fourier.shape();
        let points = [0, 1].map(|axis| {
            let fine = |place: isize| (0..by as isize).map(move |step| corner[axis] + place * by as isize + step);
            (0..shape[axis]).flat_map(|i| fine(grid.position(axis, i))).collect::<Vec<_>>()
        });
        let in_view = Array::ones(&grid.extent[..]).padded(shape);
        let each = map_parts(grid.device(), poses, |&pose| {
            let (values, inside) = self.cut(pose, [&points[0], &points[1]]);
            let any = |flags: Array| binned(flags, by).mapv_into(|share| f32::from(share > 0.0));
            let clipped = any(values.mapv(|value| f32::from(value >= self.ceiling)));
            let light = if srgb { values.mapv_into(|value| to_light(value / self.scale)) } else { values / self.scale };
            Windows { light: binned(light, by), seen: (1.0 - any(1.0 - inside)) * &in_view, clipped }
        });
        let joined = |part: fn(&Windows) -> &Array, channels: usize| {
            let (size, frames) = (grid.fourier.size(), each.iter().map(|own| part(own).values()).collect::<Vec<_>>());
            let planes = (0..channels).flat_map(|channel| frames.iter().map(move |all| &all[channel * size..][..size]));
            Array::new(&[channels, poses.len(), shape[0], shape[1]], planes.collect::<Vec<_>>().concat())
        };
        Windows {
            light: joined(|own| &own.light, self.channels),
            seen: joined(|own| &own.seen, 1).reshaped(&[poses.len(), shape[0], shape[1]]),
            clipped: joined(|own| &own.clipped, self.channels),
        }
    }
}

/// Catmull and Rom's weights for the four samples around a point that is `t` past the second.
fn cubic(t: f32) -> [f32; 4] {
    [t * (t * (2.0 - t) - 1.0), t * t * (3.0 * t - 5.0) + 2.0, t * (t * (4.0 - 3.0 * t) + 1.0), t * t * (t - 1.0)]
        .map(|weight| weight / 2.0)
}
