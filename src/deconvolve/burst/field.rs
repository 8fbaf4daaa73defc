//! Blur that varies across the picture: each frame's kernel at the centres of a grid of cells.
//!
//! A frame's displacement is its pose plus its kernel's centroid. All kernels of a cell can move together while the
//! picture moves the other way, so the picture is pinned to where the first frame has it.

use super::kernel::{bounds, centroid, moved, normalised, spread, without_specks};
use super::knob::knob;
use super::pose::{Match, Pose};
use crate::frames::filter::gaussian_mean;
use crate::frames::{Array, ArrayExt, stats};

/// What was found in one cell.
#[derive(Clone, Default)]
pub struct Node {
    /// `[frames, side, side]`.
    pub kernels: Array,
    /// The power of its edges over that of its misfit.
    pub confidence: f32,
    /// The misfit's size after each round.
    pub losses: Vec<f32>,
    /// Its last size, as it would be stored.
    pub stored_misfit: f32,
}

#[derive(Clone)]
pub struct Field {
    pub poses: Vec<Pose>,
    /// Rows and columns.
    pub cells: [usize; 2],
    /// Row by row.
    pub nodes: Vec<Node>,
}

/// A field as it is carried to a picture that is `ratio` times as large.
pub struct Carried<'a> {
    field: &'a Field,
    ratio: f32,
    /// They take up the smooth part of each frame's displacement, and centre its kernels in their boxes.
    pub poses: Vec<Pose>,
    /// Where each frame's centroid then lies at each node.
    centroids: Vec<Vec<[f32; 2]>>,
    /// How far each frame's kernels reach from the middle.
    reaches: Vec<f32>,
}

/// The centres of these cells, from −1 to 1.
pub fn places(cells: [usize; 2]) -> Vec<[f32; 2]> {
    let along = |i: usize, count: usize| (2 * i + 1) as f32 / count as f32 - 1.0;
    (0..cells[0] * cells[1]).map(|i| [along(i / cells[1], cells[0]), along(i % cells[1], cells[1])]).collect()
}

fn both(of: impl Fn(usize) -> f32) -> [f32; 2] {
    [of(0), of(1)]
}

impl Field {
    /// The same kernel in every frame and everywhere.
    pub fn uniform(poses: Vec<Pose>, kernel: Array) -> Self {
        let kernels = Array::stack(&vec![kernel; poses.len()]);
        Self { poses, cells: [1, 1], nodes: vec![Node { kernels, confidence: 1.0, ..Node::default() }] }
    }

    /// The most confident node.
    pub fn best(&self) -> usize {
        stats::argmax(self.nodes.iter().map(|node| node.confidence))
    }

    pub fn side(&self) -> usize {
        self.nodes[0].kernels.shape()[1]
    }

    /// With each node's kernels mixed with those of far more confident nodes nearby, so that blank cells follow them.
    pub fn steadied(mut self) -> Self {
        // Blur that all frames share is not pinned, and along a lone edge it can grow without end.
        let shared: Vec<f32> = self.nodes.iter().map(|node| node.kernels.parts().map(|kernel| spread(&kernel)).fold(f32::MAX, f32::min) + 1.0).collect();
        let usual = stats::quantile(shared.iter().copied(), knob("uq", 0.4));
        for (node, own) in self.nodes.iter_mut().zip(shared) {
            node.confidence *= (usual * knob("ut", 1.2) / own).min(1.0).powf(knob("up", 12.0));
        }
        let steadied = |(own, node): (usize, &Node)| {
            let weight = |other: usize| {
                let [rows, columns] = [own, other].map(|i| [i / self.cells[1], i % self.cells[1]]).into_iter().reduce(|a, b| [0, 1].map(|axis| a[axis].abs_diff(b[axis]))).expect("two");
                self.nodes[other].confidence * knob("leak", 0.03).powf((rows as f32).hypot(columns as f32))
            };
            let total: f32 = (0..self.nodes.len()).map(weight).sum();
            let shares: Vec<_> = (0..self.nodes.len()).map(|other| (other, weight(other) / total)).collect();
            let least = shares.iter().map(|&(_, share)| share).fold(0.0, f32::max) * knob("lshare", 0.1);
            let shares: Vec<_> = shares.into_iter().filter(|&(_, share)| share > least).collect();
            let of_frame = |frame: usize| {
                let at = |node: usize, frame: usize| centroid(&self.nodes[node].kernels.part(frame));
                let place = both(|axis| shares.iter().map(|&(node, share)| share * at(node, frame)[axis]).sum::<f32>() / shares.iter().map(|&(_, share)| share).sum::<f32>());
                normalised(self.mixed(frame, &shares, 1.0, place, self.side()).mapv_into(|tap| tap.max(0.0)))
            };
            let kernels: Vec<Array> = (0..self.poses.len()).map(of_frame).collect();
            Node { kernels: Array::stack(&kernels), ..node.clone() }
        };
        Self { nodes: self.nodes.iter().enumerate().map(steadied).collect(), ..self }
    }

    /// A frame's kernels at some nodes, in these `shares`; see [`moved`].
    fn mixed(&self, frame: usize, shares: &[(usize, f32)], ratio: f32, place: [f32; 2], side: usize) -> Array {
        let each = shares.iter().map(|&(node, share)| moved(&self.nodes[node].kernels.part(frame), ratio, place, side) * share);
        normalised(each.fold(Array::zeros(vec![side, side]), |sum, kernel| sum + kernel))
    }

    pub fn carried(&self, ratio: f32) -> Carried<'_> {
        let (places, count) = (places(self.cells), self.nodes.len() as f32);
        let displacement = |frame: usize, node: usize| {
            let (pose, centroid) = (self.poses[frame].at(places[node]), centroid(&self.nodes[node].kernels.part(frame)));
            both(|axis| ratio * (pose[axis] + centroid[axis]))
        };
        // The picture keeps its fraction of a pixel, so that a single cell's kernels move by whole ones.
        let first: Vec<[f32; 2]> = (0..places.len()).map(|node| displacement(0, node)).collect();
        let fraction = both(|axis| first.iter().map(|own| own[axis]).sum::<f32>() / count).map(|mean| mean - mean.round());
        let mut carried = Carried { field: self, ratio, poses: Vec::new(), centroids: Vec::new(), reaches: Vec::new() };
        for (frame, old) in self.poses.iter().enumerate() {
            let matched = |(node, &place): (usize, &[f32; 2])| {
                let own = displacement(frame, node);
                let displacement = both(|axis| own[axis] - first[node][axis] + fraction[axis]);
                Match { place, displacement, weight: self.nodes[node].confidence.sqrt() }
            };
            let matches: Vec<Match> = places.iter().enumerate().map(matched).collect();
            let centroids = |pose: Pose| -> Vec<[f32; 2]> {
                matches.iter().map(|own| both(|axis| own.displacement[axis] - pose.at(own.place)[axis])).collect()
            };
            let extremes = |pose: Pose| {
                let of_node = |(node, to): (&Node, [f32; 2])| {
                    let kernel = node.kernels.part(frame);
                    let (own, from) = (bounds(&kernel), centroid(&kernel));
                    [0, 1].map(|axis| [own[axis].0, own[axis].1].map(|end| (end - from[axis]) * ratio + to[axis]))
                };
                // A few cells are spoilt by something that moved, and have kernels of any size.
                let (each, stray): (Vec<_>, _) = (self.nodes.iter().zip(centroids(pose)).map(of_node).collect(), knob("stray", 0.07));
                let end = |axis: usize, side: usize| stats::quantile(each.iter().map(|own| own[axis][side]), [stray, 1.0 - stray][side]);
                [0, 1].map(|axis| (end(axis, 0), end(axis, 1)))
            };
            let fitted = Pose::fit(old.frame, &matches);
            let pose = fitted.moved(extremes(fitted).map(|(low, high)| low.midpoint(high)));
            carried.reaches.push(extremes(pose).iter().fold(0.0, |reach, &(low, high)| high.max(-low).max(reach)));
            carried.centroids.push(centroids(pose));
            carried.poses.push(pose);
        }
        // What no pose explains is shared out, so that the first frame's own errors do not bend the picture.
        let frames = self.poses.len() as f32;
        let residuals: Vec<Vec<[f32; 2]>> = carried.centroids.iter().map(|own| {
            let mean = both(|axis| own.iter().map(|centroid| centroid[axis]).sum::<f32>() / count);
            own.iter().map(|centroid| both(|axis| centroid[axis] - mean[axis])).collect()
        }).collect();
        for node in 0..places.len() {
            let common = both(|axis| knob("share", 1.0) * residuals.iter().map(|own| own[node][axis]).sum::<f32>() / frames);
            carried.centroids.iter_mut().for_each(|own| own[node] = both(|axis| own[node][axis] - common[axis]));
        }
        carried
    }

    /// How far the shapes of a usual node's kernels are from their mean, for their size.
    pub fn variety(&self) -> f32 {
        let of_node = |node: &Node| {
            let shapes = Array::stack(&node.kernels.parts().map(|kernel| gaussian_mean(&moved(&kernel, 1.0, [0.0; 2], self.side()), 2, knob("vb", 0.7))).collect::<Vec<_>>());
            let frames = self.poses.len() as f32;
            stats::rms(&(&shapes - &shapes.mean_part()).values()) / stats::rms(&shapes.values()) * (frames / (frames - 1.0)).sqrt()
        };
        let trusted = stats::median(self.nodes.iter().map(|node| node.confidence));
        stats::median(self.nodes.iter().filter(|node| node.confidence >= trusted).map(of_node))
    }

    /// With this `shape` at each kernel's centroid.
    pub fn reshaped(mut self, shape: &Array) -> Self {
        let side = self.side();
        for node in &mut self.nodes {
            let each = node.kernels.parts().map(|kernel| normalised(moved(shape, 1.0, centroid(&kernel), side).mapv_into(|tap| tap.max(0.0))));
            node.kernels = Array::stack(&each.collect::<Vec<_>>());
        }
        self
    }

    /// With one dot for each frame, where its kernels usually have their peak.
    pub fn without_blur(self) -> Self {
        /// A shift of less than this is not worth the interpolation.
        const NONE: f32 = 0.1;
        let peak = |node: &Node, frame: usize| centroid(&without_specks(node.kernels.part(frame), 1.0));
        let of_frame = |frame: usize| {
            let shift = both(|axis| stats::median(self.nodes.iter().map(|node| peak(node, frame)[axis] - peak(node, 0)[axis])));
            let place = shift.map(|shift| if (shift - shift.round()).abs() < NONE { shift.round() } else { shift });
            moved(&Array::ones(vec![1, 1]), 1.0, place, 2 * (place[0].abs().max(place[1].abs()) as usize + 2).max(self.side() / 2) + 1).middle(self.side())
        };
        let kernels = Array::stack(&(0..self.poses.len()).map(of_frame).collect::<Vec<_>>());
        Self { cells: [1, 1], nodes: vec![Node { kernels, ..self.nodes[0].clone() }], poses: self.poses }
    }
}

impl Carried<'_> {
    /// How far the kernels of this `share` of the frames reach from the middle.
    pub fn reach(&self, share: f32) -> usize {
        stats::quantile(self.reaches.iter().copied(), share).round() as usize
    }

    /// The nodes around a `place`, with their shares in it.
    fn around(&self, place: [f32; 2]) -> Vec<(usize, f32)> {
        /// A smaller share comes of rounding a cell to whole pixels.
        const NONE: f32 = 0.02;
        let cells = self.field.cells;
        let at = both(|axis| (place[axis].midpoint(1.0) * cells[axis] as f32 - 0.5).clamp(0.0, cells[axis] as f32 - 1.0));
        let tent = |i: usize, axis: usize| (1.0 - (i as f32 - at[axis]).abs()).max(0.0);
        let shares = || (0..cells[0] * cells[1]).map(|node| (node, tent(node / cells[1], 0) * tent(node % cells[1], 1))).filter(|&(_, share)| share > NONE);
        let total: f32 = shares().map(|(_, share)| share).sum();
        shares().map(|(node, share)| (node, share / total)).collect()
    }

    /// The kernels `[frames, side, side]` at a `place`.
    pub fn kernels(&self, place: [f32; 2], side: usize) -> Array {
        let shares = self.around(place);
        let of_frame = |(frame, centroids): (usize, &Vec<[f32; 2]>)| {
            let centroid = both(|axis| shares.iter().map(|&(node, share)| share * centroids[node][axis]).sum());
            self.field.mixed(frame, &shares, self.ratio, centroid, side)
        };
        Array::stack(&self.centroids.iter().enumerate().map(of_frame).collect::<Vec<_>>())
    }

    /// The same without negative taps.
    pub fn positive_kernels(&self, place: [f32; 2], side: usize) -> Array {
        /// What interpolation leaves of a zero.
        const ROUNDING: f32 = 1e-6;
        let kernels = self.kernels(place, side).mapv_into(|tap| if tap > ROUNDING { tap } else { 0.0 });
        Array::stack(&kernels.parts().map(normalised).collect::<Vec<_>>())
    }

    /// The size of the misfit there.
    pub fn misfit(&self, place: [f32; 2]) -> f32 {
        self.around(place).iter().map(|&(node, share)| share * self.field.nodes[node].losses.last().unwrap_or(&0.0)).sum()
    }
}
