//! How a specimen has drifted across a movie, from the molecules that mark the same structure again and again.
//!
//! The movie is cut into stretches of time, and each is laid over the others. Two halves of the field find its place apart. There
//! is drift only if they agree on the path far better than the path is long.

use std::collections::{HashMap, HashSet};

use rayon::prelude::*;

use super::events::Event;
use crate::frames::filter::gaussian_mean;
use crate::frames::{Array, ArrayExt, stats};

/// The most events that are kept. Beyond that they are thinned evenly.
const MOST: usize = 1 << 17;

/// The fewest and the most stretches, and the events that one should have.
const STRETCHES: [usize; 2] = [8, 50];
const IN_A_STRETCH: usize = 400;

/// From one stretch to the next the specimen moves less than this many pixels, which are cut into so many bins each.
const FURTHEST: f32 = 3.0;
const BINS: f32 = 8.0;

/// Distances are smoothed over this many pixels at least.
const FINEST: f32 = 0.2;

/// The halves of the field are the squares of a chequerboard of this side.
const SQUARE: f32 = 8.0;

/// The halves agree on a stretch along an axis if they are within this many pixels, as chance has it once in seven; and must on this
/// share of the stretches.
const AGREED: f32 = 0.4;
const AGREEING: f32 = 0.75;

/// The path's variance along an axis must be this many times its error's. With eight stretches chance gives that once in 500.
const SIGNIFICANT: f32 = 10.0;

/// A row and a column, in pixels.
type Point = [f32; 2];

#[derive(Clone, Copy)]
struct Landmark {
    time: f32,
    at: Point,
    uncertainty: f32,
}

/// Gathers the events of a movie, in order, in bounded memory.
#[derive(Default)]
pub struct Landmarks {
    kept: Vec<Landmark>,
    /// How many were offered, and how often they have been thinned by half.
    offered: usize,
    halvings: u32,
    /// The last frame's number, the pixels that its events lie in, and those of the frame before.
    frame: u32,
    lit: [HashSet<[i32; 2]>; 2],
}

/// A path through time.
#[derive(Clone, Debug)]
pub struct Drift {
    /// Down and across: frames, each with the shift there. There are none along an axis that shows no drift.
    knots: [Vec<[f32; 2]>; 2],
    /// The standard deviation of a shift's error along one axis, in pixels.
    pub error: f32,
}

/// Points by the square of side [`FURTHEST`] that they lie in, each with its stretch.
#[derive(Default)]
struct Map(HashMap<[i32; 2], Vec<(usize, Point)>>);

fn square(at: Point, side: f32) -> [i32; 2] {
    at.map(|place| (place / side).floor() as i32)
}

fn around([y, x]: [i32; 2]) -> impl Iterator<Item = [i32; 2]> {
    (0..9).map(move |i| [y.saturating_add(i / 3 - 1), x.saturating_add(i % 3 - 1)])
}

fn minus(a: Point, b: Point) -> Point {
    [a[0] - b[0], a[1] - b[1]]
}

impl Map {
    fn extend(&mut self, stretch: usize, points: impl Iterator<Item = Point>) {
        points.for_each(|at| self.0.entry(square(at, FURTHEST)).or_default().push((stretch, at)));
    }

    /// The commonest way from the points of other stretches to these `points`, smoothed over this `width`.
    fn shift(&self, stretch: usize, points: impl Iterator<Item = Point>, width: f32) -> Point {
        let side = (2.0 * FURTHEST * BINS) as usize + 1;
        let mut counts = vec![0.0; side * side];
        for at in points {
            for (_, other) in around(square(at, FURTHEST))
                .filter_map(|near| self.0.get(&near))
                .flatten()
                .filter(|(own, _)| *own != stretch)
            {
                let way = minus(at, *other);
                if way[0].abs().max(way[1].abs()) < FURTHEST {
                    let [y, x] = way.map(|way| ((way + FURTHEST) * BINS + 0.5) as usize);
                    counts[y * side + x] += 1.0;
                }
            }
        }
        let smooth = gaussian_mean(&Array::new(&[side, side], counts), 2, width * BINS);
        let peak = smooth.peak();
        [0, 1].map(|axis| {
            let [less, same, more] = [-1, 0, 1].map(|step| {
                let mut at = [peak[0], peak[1]];
                at[axis] = at[axis].saturating_add_signed(step).min(side - 1);
                smooth[at]
            });
            (peak[axis] as f32 + (more - less) / (2.0 * (2.0 * same - more - less)).max(f32::MIN_POSITIVE)) / BINS
                - FURTHEST
        })
    }
}

impl Landmarks {
    /// Takes the next event. A molecule that goes on shining counts once.
    pub fn add(&mut self, event: &Event) {
        if event.frame != self.frame {
            let last = std::mem::take(&mut self.lit[0]);
            (self.lit[1], self.frame) =
                (if event.frame == self.frame + 1 { last } else { HashSet::new() }, event.frame);
        }
        let at = [event.position[1], event.position[2]];
        self.lit[0].insert(square(at, 0.5));
        if around(square(at, 0.5)).any(|near| self.lit[1].contains(&near)) {
            return;
        }
        if self.offered.is_multiple_of(1 << self.halvings) {
            self.kept.push(Landmark { time: event.frame as f32, at, uncertainty: event.uncertainty });
        }
        self.offered += 1;
        if self.kept.len() == MOST {
            (self.kept, self.halvings) = (self.kept.iter().copied().step_by(2).collect(), self.halvings + 1);
        }
    }

    /// The drift since the first frame, if the events show any.
    pub fn drift(&self) -> Option<Drift> {
        let count = (self.kept.len() / IN_A_STRETCH).clamp(STRETCHES[0], STRETCHES[1]);
        let starts = (0..count)
            .map(|i| self.kept.get(i * self.kept.len() / count).map(|own| own.time))
            .collect::<Option<Vec<_>>>()?;
        let stretches: Vec<&[Landmark]> =
            self.kept.chunk_by(|a, b| a.time == b.time || !starts.contains(&b.time)).collect();
        if stretches.len() < STRETCHES[0] {
            return None;
        }
        let times: Vec<f32> =
            stretches.iter().map(|own| stats::mean(&own.iter().map(|own| own.time).collect::<Vec<_>>())).collect();
        let width = (2f32.sqrt() * stats::median(self.kept.iter().map(|own| own.uncertainty))).clamp(FINEST, 1.0);

        // First each stretch is laid over those before it.
        let (mut map, mut shift, mut knots) = (Map::default(), [0.0; 2], [Vec::new(), Vec::new()]);
        for (i, own) in stretches.iter().enumerate() {
            let further =
                if i == 0 { shift } else { map.shift(i, own.iter().map(|own| minus(own.at, shift)), 2.0 * width) };
            shift = [shift[0] + further[0], shift[1] + further[1]];
            map.extend(i, own.iter().map(|own| minus(own.at, shift)));
            (0..2).for_each(|axis| knots[axis].push([times[i], shift[axis]]));
        }
        // Then twice over all the others, with each half apart.
        let mut path = Drift { knots, error: 0.0 };
        for _ in 0..2 {
            let (steadied, mut map) = (|own: &Landmark| minus(own.at, path.interpolated(own.time)), Map::default());
            stretches.iter().enumerate().for_each(|(i, own)| map.extend(i, own.iter().map(steadied)));
            let halves = |(i, own): (usize, &&[Landmark])| {
                let [a, b] = [0, 1].map(|half| {
                    let points =
                        own.iter().map(steadied).filter(|&at| square(at, SQUARE).iter().sum::<i32>() & 1 == half);
                    map.shift(i, points, width)
                });
                let so_far = path.interpolated(times[i]);
                [0, 1].map(|axis| ([times[i], so_far[axis] + f32::midpoint(a[axis], b[axis])], a[axis] - b[axis]))
            };
            let found: Vec<_> = stretches.par_iter().enumerate().map(halves).collect();
            // Along straight filaments only one axis shows anything.
            let [(down, first), (across, second)] = [0, 1].map(|axis| {
                let (knots, gaps): (Vec<[f32; 2]>, Vec<f32>) =
                    found.iter().map(|own| own[axis]).filter(|(_, gap)| gap.abs() < AGREED).unzip();
                let (shifts, error): (Vec<f32>, _) =
                    (knots.iter().map(|knot| knot[1]).collect(), stats::rms(&gaps) / 2.0);
                let real = knots.len() as f32 >= AGREEING * found.len() as f32
                    && stats::deviation(&shifts).powi(2) > SIGNIFICANT * error * error;
                if real { (knots, error) } else { (Vec::new(), 0.0) }
            });
            if down.is_empty() && across.is_empty() {
                return None;
            }
            path = Drift { knots: [down, across], error: first.max(second) };
        }
        Some(path)
    }
}

impl Drift {
    /// Straight between the knots, and on beyond them.
    fn interpolated(&self, time: f32) -> Point {
        self.knots.each_ref().map(|knots| {
            let next = knots.partition_point(|knot| knot[0] < time).min(knots.len().saturating_sub(1)).max(1);
            let Some(&[[start, from], [end, to]]) = knots.get(next - 1..=next) else { return 0.0 };
            from + (to - from) * ((time - start) / (end - start)).clamp(-1.0, 2.0)
        })
    }

    /// How far down and across the specimen has moved from the first frame to this one, in pixels.
    pub fn at(&self, frame: usize) -> [f32; 2] {
        minus(self.interpolated(frame as f32), self.interpolated(0.0))
    }
}
