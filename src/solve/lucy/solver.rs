//! The likeliest light behind some photon counts: Richardson and Lucy's steps, taken in the light's square root, with
//! Nesterov's momentum and a [`Roughness`] whose weights are fitted on the way. `benches/volumes.py` measures these settings.
//!
//! With x = s² and μ = A x + background, it minimises Σ (μ − y log μ) over the samples y that were seen, plus the roughness and
//! the logarithms of the differences of s, plus a toll on faint x.

use burn::tensor::Tensor;

use super::formulas::{Ahead, Pearson, Ratio, Refill, Square, Step};
use crate::compute::{cell_means, cell_means_of, fused, of_cells};
use crate::context::Context;
use crate::error::Result;
use crate::frames::filter::gaussian_mean;
use crate::frames::{Array, ArrayExt, stats};
use crate::operator::{Operator, VolumeBlur};
use crate::prior::{POOLED, Roughness};

/// Steps between two fits of the weights; the rounds of them before the first, when the specimen is still a blur; and the most.
const STEPS: usize = 6;
const WARM_UP: usize = 2;
pub const MOST_ROUNDS: usize = 25;

/// It stops when a round changes the predicted counts by this share of the noise's variance that the fit takes up; and
/// the weights have settled, so that the degrees of freedom change by less than this share.
const TOLERANCE: f32 = 0.1;
const SETTLED: f32 = 0.1;

/// Above this many photons a voxel, detail that the PSF hardly passes stands above the noise. It changes the counts little, so the
/// tolerance falls by this power of the light.
const BRIGHT: f32 = 10.0;
const FALL: f32 = 0.7;

/// The momentum reaches a half after this many steps, and no more than this. With more, bright parts oscillate.
const DELAY: f32 = 1.5;
const MOMENTUM: f32 = 0.93;

/// No root falls below this share of the first. Steps multiply it, so a dim body that was put out beside bright ones could not come back.
const LEAST_ROOT: f32 = 0.04;

/// The background takes this many of Newton's steps at once, since the specimen gives way to it.
const OVERSHOOT: f32 = 3.0;

/// The weight of the penalty on ripples, in standard errors of the gradient. Without it, a solid body comes out as a shell.
const FLATTENING: f32 = 0.4;

/// Faint light has to stand this many standard errors above nothing; and a spot is pooled over about this many voxels.
const SIGNIFICANT: f32 = 3.5;
const SPOT: f32 = 100.0;

/// The least background in photons, which keeps the likelihood finite.
pub const LEAST_BACKGROUND: f32 = 0.02;

/// A voxel that sends less than this share of its light into the stack counts as if it did.
const LEAST_VISIBLE: f32 = 1e-3;

/// What was recorded. Each is `[1, size]` on the blur's grid.
pub struct Counts {
    /// Zero where nothing was seen.
    pub photons: Tensor<2>,
    /// 1 where something was.
    pub seen: Tensor<2>,
    /// 1 where the light was at least that, if it was anywhere.
    pub clipped: Option<Tensor<2>>,
    /// The most that it can be; above zero.
    pub background: f32,
    /// Whether their variance is known. If not, it is scaled to the residual's, which takes in the PSF's own error.
    pub exact: bool,
}

/// The specimen, and its light in the stack, `[1, size]`.
pub struct Light {
    pub specimen: Tensor<2>,
    pub blurred: Tensor<2>,
    pub background: f32,
    /// The residual's variance, over that of photons.
    pub dispersion: f32,
    pub steps: usize,
}

/// What the steps need besides the specimen. It is fitted again after each round of them.
struct Model<'a> {
    blur: &'a VolumeBlur,
    counts: Counts,
    roughness: Roughness,
    /// The share of each voxel's light that is recorded; and that with its toll.
    visible: Tensor<2>,
    cost: Tensor<2>,
    /// In each cell: the share that was seen, the mean count, and the mean of `visible`.
    recorded: Array,
    light: Array,
    visible_cells: Array,
    /// The specimen's share in the brightest cell's light. Where that is small, the likelihood is flatter, and steps may be longer.
    share: f32,
    background: f32,
    dispersion: f32,
    flattening: f32,
    /// The degrees of freedom per voxel, and whether they have stopped changing.
    freedom: f32,
    settled: bool,
}

/// Advances the `context` by [`MOST_ROUNDS`].
pub fn richardson_lucy(blur: &VolumeBlur, counts: Counts, context: &Context) -> Result<Light> {
    let mut model = Model::new(blur, counts);
    let even = (model.light.sum() / model.recorded.sum() - model.background).max(0.1 * model.background);
    let tolerance = TOLERANCE / (even / BRIGHT).max(1.0).powf(FALL);
    let mut root = model.visible.full_like(even.sqrt());
    let (mut ahead, mut spare, mut blurred, mut rounds) = (root.clone(), root.clone(), root.clone(), 0);
    while rounds < MOST_ROUNDS {
        let before = blurred.clone();
        for step in rounds * STEPS..(rounds + 1) * STEPS {
            let predicted = blur.apply(fused(&Square, spare, [&ahead]));
            if step % STEPS == STEPS - 1 {
                blurred = predicted.clone();
            }
            let (next, momentum) = (model.step(&ahead, predicted), (step as f32 / (step as f32 + DELAY)).min(MOMENTUM));
            (spare, ahead) = (ahead, fused(&Ahead { momentum, least: LEAST_ROOT * even.sqrt() }, root, [&next]));
            root = next;
            context.proceed()?;
        }
        rounds += 1;
        context.advance(1)?;
        model.refill(&blurred);
        if rounds >= WARM_UP {
            let residual = model.pearson(&model.counts.photons, 0.0, &blurred);
            let change = model.pearson(&before, model.background, &blurred);
            if model.settled && change < tolerance * model.freedom * residual {
                break;
            }
            model.refit(&ahead, &blurred, residual);
        }
    }
    context.advance(MOST_ROUNDS - rounds)?;
    let (specimen, Model { background, dispersion, .. }) = (fused(&Square, spare, [&root]), model);
    Ok(Light { blurred: blur.apply(specimen.clone()), specimen, background, dispersion, steps: rounds * STEPS })
}

impl<'a> Model<'a> {
    fn new(blur: &'a VolumeBlur, counts: Counts) -> Self {
        let visible = blur.adjoint(counts.seen.clone()).clamp_min(LEAST_VISIBLE);
        let [recorded, light, visible_cells] =
            [&counts.seen, &counts.photons, &visible].map(|own| cell_means(own, blur.shape));
        let share = (1.0 - counts.background / stats::extremes(&light.values()).1).max(LEAST_VISIBLE);
        Self {
            blur,
            roughness: Roughness::new(blur, share, &visible.device()),
            cost: visible.clone(),
            visible,
            recorded,
            light,
            visible_cells,
            share,
            background: counts.background,
            counts,
            dispersion: 1.0,
            flattening: 0.0,
            freedom: 0.0,
            settled: false,
        }
    }

    /// From a `root` whose light is `blurred` into the stack like this.
    fn step(&self, root: &Tensor<2>, blurred: Tensor<2>) -> Tensor<2> {
        let wanted = self.blur.adjoint(fused(&Ratio { background: self.background }, blurred, [&self.counts.photons]));
        let [a, b, c, d, e] = &self.roughness.weights;
        let step = Step { offsets: self.roughness.offsets, share: self.share, flattening: self.flattening };
        fused(&step, wanted, [root, &self.cost, a, b, c, d, e])
    }

    fn refill(&mut self, blurred: &Tensor<2>) {
        if let Counts { photons, clipped: Some(clipped), .. } = &mut self.counts {
            *photons = fused(&Refill { background: self.background }, photons.clone(), [blurred, clipped]);
        }
    }

    /// The mean of [`Pearson`]'s squares.
    fn pearson(&self, other: &Tensor<2>, plus: f32, blurred: &Tensor<2>) -> f32 {
        let squares = Pearson { background: self.background, plus };
        cell_means_of(&squares, other, [blurred, &self.counts.seen], self.blur.shape).sum() / self.recorded.sum()
    }

    /// To a `root`, given its `blurred` light and the `residual`'s variance.
    fn refit(&mut self, root: &Tensor<2>, blurred: &Tensor<2>, residual: f32) {
        let shape = self.blur.shape;
        let (specimen, blurred) = (cell_means_of(&Square, root, [root], shape), cell_means(blurred, shape));
        // Newton's step for the background, which the darkest place overstates by its haze.
        let predicted = blurred.mapv_into(|blurred| blurred.max(0.0) + self.background);
        let weights = self.recorded.mapv(f32::floor) / &predicted;
        let step = ((&self.light - &predicted) * &weights).sum() / weights.sum().max(f32::MIN_POSITIVE);
        let least = (self.background / 2.0).max(LEAST_BACKGROUND);
        self.background = (self.background + OVERSHOOT * step).max(least).min(self.counts.background);

        // These two weigh the specimen against the noise alone. With the PSF's error they would take faint spots.
        let energy = self.blur.energy;
        self.flattening = FLATTENING * (self.share * energy).sqrt();
        let nearby = gaussian_mean(&specimen, 3, POOLED);
        let tolls = nearby.clone().zip(&predicted, |light, predicted| toll(light, (energy / predicted).sqrt()));
        let tolls = tolls * self.visible_cells.mapv(f32::sqrt).zip(&self.recorded, f32::max);
        self.cost = of_cells(&tolls, std::mem::replace(&mut self.cost, root.clone())) + self.visible.clone();

        self.dispersion = if self.counts.exact { 1.0 } else { residual.max(f32::EPSILON) };
        // Fisher's information on the root is 4 x / μ.
        let precision = (nearby * &self.visible_cells).zip(&predicted, |light, predicted| 4.0 * light / predicted);
        let freedom = self.roughness.reweigh(
            root,
            &outside_as_inside(precision, &self.recorded),
            &self.recorded,
            self.dispersion,
        );
        (self.settled, self.freedom) = ((freedom / self.freedom - 1.0).abs() < SETTLED, freedom);
    }
}

/// What a photon costs on top of its likelihood, in a cell with this mean `light` where the gradient has this standard `error`.
/// Light that is significant pays ever less: a reweighted ℓ1 norm.
fn toll(light: f32, error: f32) -> f32 {
    SIGNIFICANT * error / (1.0 + SPOT * light * error / SIGNIFICANT)
}

/// The `precision` of cells that were `recorded`, and its mean in the others.
fn outside_as_inside(precision: Array, recorded: &Array) -> Array {
    let whole = recorded.mapv(f32::floor);
    let usual = stats::dot(&precision.values(), &whole.values()) as f32 / whole.sum().max(1.0);
    precision.zip(&whole, |own, whole| if whole > 0.0 { own } else { usual })
}
