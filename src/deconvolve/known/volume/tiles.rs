//! Cutting a volume into tiles that fit in memory, and reading one.

use burn::tensor::Device;
use rayon::prelude::*;

use crate::compute::on_cpu;
use crate::context::Context;
use crate::deconvolve::known::psf::Psf;
use crate::error::Result;
use crate::frames::AxisKind::{self, T, X, Y, Z};
use crate::frames::{Array, ArrayExt, Layout, Volumes};
use crate::noise::Noise;
use crate::operator::VolumeBlur;
use crate::solve::{Cut, Division, Tile, Tiling};

/// The longest grid of a tile along each axis: 21 million voxels, of which the solver holds 17 copies. A GPU's buffers may be
/// as small as 128 MB, which is 16 million complex values.
const ON_CPU: [usize; 3] = [144, 384, 384];
const ON_GPU: [usize; 3] = [144, 320, 320];

/// What a tile sees beyond its own part, and over how much of that it fades. Light from further away is explained by its margin.
const HALO: [usize; 3] = [12, 24, 24];
pub const FADE: [usize; 3] = [6, 12, 12];

pub struct Tiles {
    pub tiling: Tiling,
    /// Suits them all.
    pub blur: VolumeBlur,
}

/// The tiling of a volume of this `extent` under a PSF of this shape.
pub fn tiling(extent: [usize; 3], psf: &[usize], device: &Device) -> Tiling {
    Tiling::new(extent.into_iter().zip(cuts(extent, psf, device)))
}

fn cuts(extent: [usize; 3], psf: &[usize], device: &Device) -> [Cut; 3] {
    let (grid, margin) = (if on_cpu(device) { ON_CPU } else { ON_GPU }, VolumeBlur::margin(psf));
    [0, 1, 2].map(|axis| {
        let (room, halo) = (grid[axis] - margin[axis], HALO[axis]);
        if extent[axis] <= room { Cut::WHOLE } else { Cut { longest: room - 2 * halo, halo, step: 1 } }
    })
}

/// Into pieces that hold all channels of one moment, and are tiles if a volume does not fit in the memory budget.
pub fn division(layout: &Layout, psf: &Psf, context: &Context) -> Result<Division> {
    let (extent, axes) = (Volumes::extent_of(layout)?, layout.axes_of_rank(3));
    let whole = extent.iter().product::<usize>() * size_of::<f32>() <= context.memory;
    let cuts = cuts(extent, psf.taps().shape(), &context.device);
    let along =
        |division: Division, (axis, kind): (usize, &AxisKind)| match [Z, Y, X].iter().position(|own| own == kind) {
            Some(spatial) if !whole => division.along(axis, cuts[spatial], FADE[spatial]),
            _ if *kind == T => division.along(axis, Cut::every(1), 0),
            _ => division,
        };
    Ok(axes.iter().enumerate().fold(Division::in_groups(&layout.shape, 0, 1), along))
}

impl Tiles {
    pub fn new(extent: [usize; 3], psf: &Array, device: &Device) -> Self {
        let tiling = tiling(extent, psf.shape(), device);
        let longest = |axis: usize| tiling.tiles().map(|tile: Tile| tile.seen[axis].len()).max().unwrap_or(1);
        Self { blur: VolumeBlur::new(psf, [0, 1, 2].map(longest), device), tiling }
    }
}

/// A tile's `values` with NaN for padding, which is no recording at all; and 1 where the rest is to be explained, which
/// hot pixels are not. Values from the `ceiling` on are clipped, not padding.
pub fn screened(mut values: Array, noise: &Noise, ceiling: f32) -> (Array, Array) {
    let (plane, mut seen) = ([1, values.shape()[1], values.shape()[2]], Array::zeros(values.shape()));
    let size = plane[1] * plane[2];
    values.values_mut().par_chunks_mut(size).zip(seen.values_mut().par_chunks_mut(size)).for_each(|(values, seen)| {
        let slice = Array::new(&plane, values.to_vec());
        for ((value, seen), blank) in values.iter_mut().zip(&mut *seen).zip(noise.blanks(&slice)) {
            *value = if blank && *value < ceiling { f32::NAN } else { *value };
            *seen = f32::from(!value.is_nan());
        }
        noise.outliers(&slice).into_iter().for_each(|(at, _)| seen[at] = 0.0);
    });
    (values, seen)
}
