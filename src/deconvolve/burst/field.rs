//! Blur that varies across the picture: each frame's kernel at the centres of a grid of cells.

use super::kernel::{centroid, moved, normalised, spread, without_specks};
use super::pose::Pose;
use crate::frames::filter::gaussian_mean;
use crate::frames::{Array, ArrayExt, stats};

/// A node's kernels count in the next cell by this share of its confidence, and not at all where another counts ten times
/// as much.
const LEAK: f32 = 0.03;
const NEGLIGIBLE: f32 = 0.1;

/// A node is distrusted, by this power, if its smallest kernel is this many times as wide as at this quantile of the nodes.
const DISTRUST: i32 = 12;
const WIDER: f32 = 1.2;
const USUAL: f32 = 0.4;

/// Kernels are compared under a Gaussian of this width, which hides where they fall between pixels.
const SMOOTHING: f32 = 0.7;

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

/// The centres of these cells, from −1 to 1.
pub fn places(cells: [usize; 2]) -> Vec<[f32; 2]> {
    let along = |i: usize, count: usize| (2 * i + 1) as f32 / count as f32 - 1.0;
    (0..cells[0] * cells[1]).map(|i| [along(i / cells[1], cells[0]), along(i % cells[1], cells[1])]).collect()
}

pub fn both(of: impl Fn(usize) -> f32) -> [f32; 2] {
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
        let smallest = |node: &Node| node.kernels.parts().map(|kernel| spread(&kernel)).fold(f32::MAX, f32::min) + 1.0;
        let shared: Vec<f32> = self.nodes.iter().map(smallest).collect();
        let usual = stats::quantile(shared.iter().copied(), USUAL);
        for (node, own) in self.nodes.iter_mut().zip(shared) {
            node.confidence *= (usual * WIDER / own).min(1.0).powi(DISTRUST);
        }
        let steadied = |(own, node): (usize, &Node)| {
            let shares = self.neighbours(own);
            let of_frame = |frame: usize| {
                let at = |node: usize| centroid(&self.nodes[node].kernels.part(frame));
                let place = both(|axis| shares.iter().map(|&(node, share)| share * at(node)[axis]).sum());
                normalised(self.mixed(frame, &shares, 1.0, place, self.side()).mapv_into(|tap| tap.max(0.0)))
            };
            Node { kernels: Array::stack(&(0..self.poses.len()).map(of_frame).collect::<Vec<_>>()), ..node.clone() }
        };
        Self { nodes: self.nodes.iter().enumerate().map(steadied).collect(), ..self }
    }

    /// The nodes that have a say in this one, with their shares.
    fn neighbours(&self, own: usize) -> Vec<(usize, f32)> {
        let columns = self.cells[1];
        let weight = |(other, node): (usize, &Node)| {
            let (down, across) = ((own / columns).abs_diff(other / columns), (own % columns).abs_diff(other % columns));
            node.confidence * LEAK.powf((down as f32).hypot(across as f32))
        };
        let weights: Vec<f32> = self.nodes.iter().enumerate().map(weight).collect();
        let least = NEGLIGIBLE * stats::extremes(&weights).1;
        let kept = || weights.iter().copied().enumerate().filter(|&(_, weight)| weight > least);
        let total: f32 = kept().map(|(_, weight)| weight).sum();
        kept().map(|(node, weight)| (node, weight / total)).collect()
    }

    /// A frame's kernels at some nodes, in these `shares`; see [`moved`].
    pub fn mixed(&self, frame: usize, shares: &[(usize, f32)], ratio: f32, place: [f32; 2], side: usize) -> Array {
        let each = shares
            .iter()
            .map(|&(node, share)| moved(&self.nodes[node].kernels.part(frame), ratio, place, side) * share);
        normalised(each.fold(Array::zeros(vec![side, side]), |sum, kernel| sum + kernel))
    }

    /// How far the shapes of a usual node's kernels are from their mean, for their size.
    pub fn variety(&self) -> f32 {
        let of_node = |node: &Node| {
            let shapes = Array::stack(
                &node
                    .kernels
                    .parts()
                    .map(|kernel| gaussian_mean(&moved(&kernel, 1.0, [0.0; 2], self.side()), 2, SMOOTHING))
                    .collect::<Vec<_>>(),
            );
            let frames = self.poses.len() as f32;
            stats::rms(&(&shapes - &shapes.mean_part()).values()) / stats::rms(&shapes.values())
                * (frames / (frames - 1.0)).sqrt()
        };
        let trusted = stats::median(self.nodes.iter().map(|node| node.confidence));
        stats::median(self.nodes.iter().filter(|node| node.confidence >= trusted).map(of_node))
    }

    /// With this `shape` at each kernel's centroid.
    pub fn reshaped(mut self, shape: &Array) -> Self {
        let side = self.side();
        for node in &mut self.nodes {
            let each = node
                .kernels
                .parts()
                .map(|kernel| normalised(moved(shape, 1.0, centroid(&kernel), side).mapv_into(|tap| tap.max(0.0))));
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
            let shift =
                both(|axis| stats::median(self.nodes.iter().map(|node| peak(node, frame)[axis] - peak(node, 0)[axis])));
            let place = shift.map(|shift| if (shift - shift.round()).abs() < NONE { shift.round() } else { shift });
            moved(
                &Array::ones(vec![1, 1]),
                1.0,
                place,
                2 * (place[0].abs().max(place[1].abs()) as usize + 2).max(self.side() / 2) + 1,
            )
            .middle(self.side())
        };
        let kernels = Array::stack(&(0..self.poses.len()).map(of_frame).collect::<Vec<_>>());
        Self { cells: [1, 1], nodes: vec![Node { kernels, ..self.nodes[0].clone() }], poses: self.poses }
    }
}
