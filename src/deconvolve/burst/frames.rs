//! The photographs in memory, and windows of them that show the same part of the scene.

use burn::tensor::Device;

use super::pose::Pose;
use super::tone::Tone;
use crate::compute::{map_parts, stream};
use crate::context::Context;
use crate::error::Result;
use crate::frames::filter::{filled, shrunk};
use crate::frames::{Array, ArrayExt, Depth, Stack};
use crate::noise::Levels;
use crate::operator::Grid;

/// Values run to a white if their highest lies between these shares of it, and their lowest is no further
/// below zero than the highest may be above it.
const EXPOSED: std::ops::Range<f32> = 0.25..1.2;

/// One photograph `[channels, height, width]`. It is kept at the depth that it was stored at.
#[derive(PartialEq)]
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
    /// Whether their format says that it is.
    pub srgb: bool,
    /// The value at which highlights are clipped; infinite if none are.
    ceiling: f32,
    /// The highest value.
    high: f32,
    /// Whether noise was cut off at black and at white.
    pub bounded: bool,
    /// The level of white noise that their finest grain amounts to, over the scale.
    pub noise: f32,
}

/// The same part of the scene in every frame, on a grid.
pub struct Windows {
    /// `[channels, frames, ...grid]`, proportional to light. The margin holds what the frames have there.
    pub light: Array,
    /// 1 where a frame has a sample, `[frames, ...grid]`.
    pub inside: Array,
    /// 1 where that is to be explained, which is never in the margin.
    pub seen: Array,
    /// 1 where the light was more than the sensor could take, `[channels, frames, ...grid]`, if it ever was.
    pub clipped: Option<Array>,
    /// The highest light.
    pub white: f32,
    pub tone: Tone,
}

impl Frames {
    pub fn read(stack: &Stack, noise: f32, context: &Context) -> Result<Self> {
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
        let (extent, scale) = (stack.extent(), white.unwrap_or(high.max(-low).max(f32::MIN_POSITIVE)));
        Ok(Self {
            frames,
            channels: stack.channels(),
            extent: [extent[0], extent[1]],
            scale,
            has_white: white.is_some(),
            srgb: white.is_some() && stack.layout.notes.srgb,
            ceiling: levels.ceiling(),
            high,
            bounded: white.is_some_and(|white| low == 0.0 && high <= white),
            noise: noise / scale,
        })
    }

    pub fn count(&self) -> usize {
        self.frames.len()
    }

    /// Whether they are several, and all the same.
    pub fn are_copies(&self) -> bool {
        self.count() > 1 && self.frames.iter().all(|frame| frame.pixels == self.frames[0].pixels)
    }

    /// Their brightness, shrunk `by` a factor.
    pub fn shrunk(&self, by: f32) -> Self {
        let shape = [self.channels, self.extent[0], self.extent[1]];
        let frames = map_parts(&Device::flex(), &self.frames, |Frame { pixels, seen }| {
            let grey = match pixels {
                Pixels::Bytes(values) => grey(values, shape),
                Pixels::Words(values) => grey(values, shape),
                Pixels::Real(values) => grey(values, shape),
            };
            let mostly = |seen: &Vec<u8>| {
                shrunk(&self::grey(seen, [1, shape[1], shape[2]]), by)
                    .iter()
                    .map(|&share| u8::from(share > 0.5))
                    .collect()
            };
            Frame { pixels: Pixels::Real(shrunk(&grey, by).into_values()), seen: seen.as_ref().map(mostly) }
        });
        let extent = self.extent.map(|length| (length as f32 / by) as usize);
        Self { frames, channels: 1, extent, noise: self.noise / by, ..*self }
    }

    pub fn shortest(&self) -> usize {
        self.extent[0].min(self.extent[1])
    }

    /// A frame's values `[channels, ...extent]`, over the scale.
    pub fn whole(&self, frame: usize) -> Array {
        let [rows, columns] = self.extent.map(|length| (0..length as isize).collect::<Vec<_>>());
        self.cut(Pose::shifted(frame, [0.0; 2]), [&rows, &columns]).0 / self.scale
    }

    /// A frame's values `[channels, rows, columns]` at these points of the picture, with its edges
    /// repeated; and whether the frame shows each point.
    fn cut(&self, pose: Pose, points: [&[isize]; 2]) -> (Array, Array) {
        let Frame { pixels, seen } = &self.frames[pose.frame];
        let (values, inside) = match pixels {
            Pixels::Bytes(values) => pose.sample(values, self.extent, points),
            Pixels::Words(values) => pose.sample(values, self.extent, points),
            Pixels::Real(values) => pose.sample(values, self.extent, points),
        };
        let Some(seen) = seen else { return (values, inside) };
        // An interpolated pixel counts as seen if nearly all of its weight is.
        let seen = pose.sample(seen, self.extent, points).0;
        (values, inside.zip(&seen, |inside, seen| inside * f32::from((seen - 1.0).abs() < 0.1)))
    }

    /// The window of the picture that begins at `corner`, in every posed frame.
    pub fn windows(&self, poses: &[Pose], corner: [usize; 2], tone: Tone, grid: &Grid) -> Windows {
        let (shape, size) = (grid.fourier.shape(), grid.fourier.size());
        let points = [0, 1]
            .map(|axis| (0..shape[axis]).map(|i| corner[axis] as isize + grid.position(axis, i)).collect::<Vec<_>>());
        let (values, inside): (Vec<_>, Vec<_>) =
            map_parts(grid.device(), poses, |&pose| self.cut(pose, [&points[0], &points[1]])).into_iter().unzip();
        let mut joined = Vec::with_capacity(self.channels * poses.len() * size);
        for channel in 0..self.channels {
            values.iter().for_each(|frame| joined.extend_from_slice(&frame.values()[channel * size..][..size]));
        }
        let (stored, inside) =
            (Array::new(&[self.channels, poses.len(), shape[0], shape[1]], joined), Array::stack(&inside));
        let clipped = stored
            .values()
            .iter()
            .any(|&value| value >= self.ceiling)
            .then(|| stored.mapv(|value| f32::from(value >= self.ceiling)));
        let light = |value: f32| tone.light(value * self.scale.recip());
        let seen = inside.clone().zip(&Array::ones(&grid.extent[..]).padded(shape), |inside, view| inside * view);
        Windows { light: stored.mapv_into(light), inside, seen, clipped, white: light(self.high), tone }
    }
}

/// The mean over the channels of `values` `[channels, height, width]`.
fn grey<T: Copy + Into<f32>>(values: &[T], [channels, height, width]: [usize; 3]) -> Array {
    let mut sums = vec![0.0; height * width];
    for plane in values.chunks(height * width) {
        sums.iter_mut().zip(plane).for_each(|(sum, &value)| *sum += value.into() / channels as f32);
    }
    Array::new(&[height, width], sums)
}
