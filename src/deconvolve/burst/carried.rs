//! A field as it is carried to any place, and to a larger picture.
//!
//! A frame's displacement is its pose plus its kernel's centroid. All kernels of a cell can move together while the
//! picture moves the other way, so the picture is pinned to where the first frame has it.

use super::field::{Field, both, places};
use super::kernel::{bounds, centroid, normalised};
use super::pose::{Match, Pose};
use crate::frames::{Array, ArrayExt, stats};

/// This share of the cells may be spoilt by something that moved, and have kernels of any size.
const SPOILT: f32 = 0.07;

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

fn mean(points: &[[f32; 2]]) -> [f32; 2] {
    both(|axis| points.iter().map(|point| point[axis]).sum::<f32>() / points.len() as f32)
}

impl<'a> Carried<'a> {
    /// To a picture that is `ratio` times as large.
    pub fn new(field: &'a Field, ratio: f32) -> Self {
        let mut carried = Self { field, ratio, poses: Vec::new(), centroids: Vec::new(), reaches: Vec::new() };
        for (frame, old) in field.poses.iter().enumerate() {
            let matches = carried.matches(frame);
            let fitted = Pose::fit(old.frame, &matches);
            let centroids = |pose: Pose| matches.iter().map(|own| pose.remainder(own)).collect::<Vec<_>>();
            let pose = fitted.moved(carried.extremes(frame, &centroids(fitted)).map(|[low, high]| low.midpoint(high)));
            let extremes = carried.extremes(frame, &centroids(pose));
            carried.reaches.push(extremes.iter().fold(0.0, |reach, &[low, high]| high.max(-low).max(reach)));
            carried.centroids.push(centroids(pose));
            carried.poses.push(pose);
        }
        // What no pose explains is shared out, so that the first frame's own errors do not bend the picture.
        let means: Vec<[f32; 2]> = carried.centroids.iter().map(|own| mean(own)).collect();
        for node in 0..field.nodes.len() {
            let each =
                carried.centroids.iter().zip(&means).map(|(own, mean)| both(|axis| own[node][axis] - mean[axis]));
            let common = mean(&each.collect::<Vec<_>>());
            carried.centroids.iter_mut().for_each(|own| own[node] = both(|axis| own[node][axis] - common[axis]));
        }
        carried
    }

    /// How far a frame is displaced against the first, at each node.
    fn matches(&self, frame: usize) -> Vec<Match> {
        let (Field { poses, nodes, .. }, places) = (self.field, places(self.field.cells));
        let displacement = |frame: usize, node: usize| {
            let (pose, centroid) = (poses[frame].at(places[node]), centroid(&nodes[node].kernels.part(frame)));
            both(|axis| self.ratio * (pose[axis] + centroid[axis]))
        };
        // The picture keeps its fraction of a pixel, so that a single cell's kernels move by whole ones.
        let first: Vec<[f32; 2]> = (0..nodes.len()).map(|node| displacement(0, node)).collect();
        let fraction = mean(&first).map(|mean| mean - mean.round());
        let matched = |node: usize| {
            let own = displacement(frame, node);
            let displacement = both(|axis| own[axis] - first[node][axis] + fraction[axis]);
            Match { place: places[node], displacement, weight: nodes[node].confidence.sqrt() }
        };
        (0..nodes.len()).map(matched).collect()
    }

    /// Where a frame's kernels begin and end along each axis, if they have these `centroids`.
    fn extremes(&self, frame: usize, centroids: &[[f32; 2]]) -> [[f32; 2]; 2] {
        let of_node = |node: usize| {
            let kernel = self.field.nodes[node].kernels.part(frame);
            let (own, from) = (bounds(&kernel), centroid(&kernel));
            [0, 1].map(|axis| own[axis].map(|end| (end - from[axis]) * self.ratio + centroids[node][axis]))
        };
        let each: Vec<_> = (0..centroids.len()).map(of_node).collect();
        [0, 1]
            .map(|axis| both(|end| stats::quantile(each.iter().map(|own| own[axis][end]), [SPOILT, 1.0 - SPOILT][end])))
    }

    /// How far the kernels of this `share` of the frames reach from the middle.
    pub fn reach(&self, share: f32) -> usize {
        stats::quantile(self.reaches.iter().copied(), share).round() as usize
    }

    /// The nodes around a `place`, with their shares in it.
    fn around(&self, place: [f32; 2]) -> Vec<(usize, f32)> {
        /// A smaller share comes of rounding a cell to whole pixels.
        const NONE: f32 = 0.02;
        let cells = self.field.cells;
        let at =
            both(|axis| (place[axis].midpoint(1.0) * cells[axis] as f32 - 0.5).clamp(0.0, cells[axis] as f32 - 1.0));
        let tent = |i: usize, axis: usize| (1.0 - (i as f32 - at[axis]).abs()).max(0.0);
        let shares = || {
            (0..cells[0] * cells[1])
                .map(|node| (node, tent(node / cells[1], 0) * tent(node % cells[1], 1)))
                .filter(|&(_, share)| share > NONE)
        };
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
        self.around(place)
            .iter()
            .map(|&(node, share)| share * self.field.nodes[node].losses.last().unwrap_or(&0.0))
            .sum()
    }
}
