//! Synthetic pictures to train on: shapes of all sizes that hide each other, like fallen leaves.
//!
//! Such pictures share the edges and the scale invariance of photographs (Lee, Mumford and Huang,
//! 2001). Filling the leaves with shading, stripes and scraps of real pictures adds texture. The ranges that
//! are drawn from are the definition of the training set, not settings of a solver.

use std::f32::consts::{PI, TAU};

use rand::RngExt;

use super::draws::{gaussian, log_uniform};
use crate::context::Random;
use crate::frames::colour::from_opponent;
use crate::frames::filter::{binned, box_blurred, gaussian_mean};
use crate::frames::{Array, ArrayExt};

/// Leaves are drawn at this many times the resolution, so that edges fall between pixels.
const FINER: usize = 2;

/// What a leaf is filled with, as a departure from its grey level.
enum Fill<'a> {
    Shading {
        slope: f32,
    },
    /// Waves along the leaf's axes: `bend` curves them, and `edge` sharpens them into stripes.
    Weave {
        contrast: f32,
        pace: [f32; 2],
        bend: f32,
        edge: f32,
    },
    Scrap {
        picture: &'a Array,
        contrast: f32,
        zoom: [f32; 2],
        centre: [f32; 2],
    },
}

/// A picture `[3, side, side]`, with values about 0..1. `scraps` are pictures `[height, width]` with such values.
pub fn dead_leaves(side: usize, scraps: &[Array], random: &mut Random) -> Array {
    let fine = side * FINER;
    let grain = grain(random);
    let (mut canvas, saturation) = (vec![[0.0; 3]; fine * fine], log_uniform(0.02, 0.35, random));
    let (smallest, largest) = (log_uniform(3.0, 70.0, random), fine as f32 * 0.7);
    let (spread, upright) =
        (random.random_range(0.3..1.0), random.random_bool(0.35).then(|| random.random_range(-0.1..0.1)));
    let (mut covered, mut first) = (0.0, true);
    while covered < 2.5 * (fine * fine) as f32 {
        // Radii fall off as r⁻³, which looks the same at every scale.
        let radius =
            if first { 4.0 * largest } else { (smallest / random.random_range(0.0..1.0f32).sqrt()).min(largest) };
        let radius = if !first && random.random_bool(0.01) { log_uniform(smallest, largest, random) } else { radius };
        let aspect = if first || random.random_bool(0.5) { 1.0 } else { log_uniform(0.02, 1.0, random) };
        let half = [radius / aspect.powf(0.3), (radius * aspect.powf(0.7)).max(0.7)];
        let centre = [(); 2].map(|()| random.random_range(0.0..fine as f32));
        let turn = upright
            .filter(|_| random.random_bool(0.8))
            .map(|tilt: f32| tilt + f32::from(random.random_bool(0.5)) * PI / 2.0);
        let (sin, cos) = turn.unwrap_or_else(|| random.random_range(0.0..TAU)).sin_cos();
        let (outline, grey) = (random.random_range(0..4), 0.5 + spread * random.random_range(-0.5..0.5));
        let curl = if outline == 3 { random.random_range(-0.5..0.5) / half[0] } else { 0.0 };
        let fill = Fill::draw(radius, scraps, &grain, random);
        let [hue, tint] = [saturation, 2.0 * saturation].map(|most| [(); 2].map(|()| random.random_range(-most..most)));
        let span = |axis: usize| {
            (centre[axis] - 1.5 * half[0]).max(0.0) as usize..fine.min((centre[axis] + 1.5 * half[0]) as usize + 1)
        };
        for y in span(0) {
            for x in span(1) {
                let (dy, dx) = (y as f32 - centre[0], x as f32 - centre[1]);
                let along = dx * cos + dy * sin;
                let across = dy * cos - dx * sin + curl * along * along;
                let (u, v) = (along / half[0], across / half[1]);
                let inside = match outline {
                    0 => u.abs() < 1.0 && v.abs() < 1.0,
                    1 => u > -1.0 && v.abs() < (1.0 - u) / 2.0,
                    _ => u * u + v * v < 1.0,
                };
                if inside {
                    let shade = fill.at(along, across);
                    canvas[y * fine + x] =
                        [(grey + shade) * 3_f32.sqrt(), hue[0] + tint[0] * shade, hue[1] + tint[1] * shade];
                    covered += f32::from(!first);
                }
            }
        }
        (covered, first) = (covered + 1.0, false);
    }
    // A lens is never perfect.
    let lens = random.random_range(0.0..2.0_f32).sqrt();
    let planes = Array::new(&[fine, fine, 3], canvas.into_flattened()).moved(2, 0);
    from_opponent(binned(gaussian_mean(&planes, 2, lens), FINER))
}

impl<'a> Fill<'a> {
    fn draw(radius: f32, scraps: &'a [Array], grain: &'a Array, random: &mut Random) -> Self {
        let scrap = |picture: &'a Array, contrast: f32, stretch: f32, random: &mut Random| {
            let zoom = log_uniform(0.25, 1.0, random);
            let centre = [0, 1].map(|axis| random.random_range(0.0..picture.shape()[axis] as f32));
            Self::Scrap { picture, contrast, zoom: [zoom / stretch, zoom], centre }
        };
        match random.random_range(0..10) {
            0 | 1 if radius > 14.0 => {
                let pace = TAU / log_uniform(5.0, 40.0, random);
                let crossed = if random.random_bool(0.3) { pace * random.random_range(0.3..1.0) } else { 0.0 };
                let bend = random.random_range(-0.4..0.4f32) * random.random::<f32>() / radius.max(40.0);
                Self::Weave {
                    contrast: log_uniform(0.03, 0.35, random),
                    pace: [pace, crossed],
                    bend,
                    edge: log_uniform(0.7, 3.0, random),
                }
            }
            2 | 3 => scrap(grain, log_uniform(0.02, 0.4, random), log_uniform(0.5, 20.0, random).max(1.0), random),
            4..=6 if !scraps.is_empty() => {
                scrap(&scraps[random.random_range(0..scraps.len())], random.random_range(-1.0..1.0), 1.0, random)
            }
            _ => Self::Shading { slope: random.random_range(-0.25..0.25) * random.random::<f32>() / radius.min(300.0) },
        }
    }

    fn at(&self, along: f32, across: f32) -> f32 {
        match *self {
            Self::Shading { slope } => slope * across,
            Self::Weave { contrast, pace, bend, edge } => {
                let phase = pace[0] * (across + bend * (along * along + 0.7 * across * across));
                contrast * (edge * (phase.sin() + (pace[1] * along).sin())).clamp(-1.0, 1.0)
            }
            Self::Scrap { picture, contrast, zoom, centre } => {
                let [(y, dy), (x, dx)] = [(0, along), (1, across)].map(|(axis, offset)| {
                    // Beyond its edges the picture is mirrored.
                    let last = picture.shape()[axis] as f32 - 1.001;
                    let position = last - ((centre[axis] + offset * zoom[axis]).rem_euclid(2.0 * last) - last).abs();
                    (position as usize, position.fract())
                });
                let line = |y: usize| picture[[y, x]] * (1.0 - dx) + picture[[y, x + 1]] * dx;
                contrast * (line(y) * (1.0 - dy) + line(y + 1) * dy - 0.5)
            }
        }
    }
}

/// Noise with detail at every scale.
fn grain(random: &mut Random) -> Array {
    let mut grain = Array::from_elem(vec![128, 128], 0.5);
    for radius in [0, 1, 2, 5, 11] {
        let layer =
            [0, 1, 0, 1].iter().fold(gaussian(grain.shape(), random), |layer, &axis| box_blurred(&layer, axis, radius));
        let weight = random.random_range(0.0..0.2) * (1.0 + 3.0 * radius as f32);
        grain.scaled_add(weight, &layer);
    }
    grain
}
