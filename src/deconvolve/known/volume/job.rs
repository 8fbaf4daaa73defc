//! The steps are `survey` each volume, solve it tile by tile, keep its total light, and judge the PSF.

use std::ops::Range;

use super::mismatch::Mismatch;
use super::survey::{Survey, survey};
use super::tiles::{FADE, Tiles, screened, tiling};
use crate::compute::values;
use crate::context::Context;
use crate::deconvolve::known::beads;
use crate::deconvolve::known::psf::Psf;
use crate::deconvolve::known::restoration::{Exposure, Learnt, Restoration, Sections, Volume};
use crate::error::{Result, require};
use crate::frames::{Array, ArrayExt, Signal, Sink, Source, Spool, Volumes, stats};
use crate::outcome::{Judgement, Limit, Measure, Outcome};
use crate::solve::{Counts, MOST_ROUNDS, Tile, richardson_lucy};

/// A real stack gave 0.1 with its own optics. `benches/volumes.py` has simulated ones.
const MOST_MISMATCH: f32 = 0.16;

/// Flicker and aberrations leave as much unexplained under any PSF, and a PSF that is coarsely sampled leaves half as much under a
/// narrower one. One that is too wide leaves under a third. A miss counts as at least the second share, since smoothing a dim
/// stack under its true PSF leaves up to 0.03.
const MOST_GAIN_OF_NARROWING: f32 = 2.0 / 3.0;
const FAINT_MISMATCH: f32 = 0.075;
const NARROWER: f32 = 0.7;

/// The most of a volume that the narrower PSF is tried on.
const PATCH: [usize; 3] = [32, 96, 96];

/// The longest side of a section.
const SECTION: usize = 256;

/// One volume's specimen, in the data's units above its background; NaN where the input is to stay.
struct Restored {
    specimen: Spool,
    exposure: Exposure,
    found: Finding,
}

/// What some tiles showed.
#[derive(Default)]
struct Finding {
    /// Sums over the stack: of the input above the background, of what the specimen adds to that, and of one.
    recorded: f64,
    restored: f64,
    voxels: f64,
    /// See [`Survey::haze`].
    haze: f64,
    mismatch: Mismatch,
    dispersions: Vec<f32>,
    steps: usize,
}

/// The `psf` suits the input. Each volume is surveyed, unless it is part of a larger one whose exposure is `given`.
pub fn restore_volumes(
    input: &dyn Source,
    psf: Psf,
    sigma: Option<f32>,
    given: &[Exposure],
    output: &mut dyn Sink,
    context: &Context,
) -> Result<Outcome<Restoration>> {
    let volumes = Volumes::new(input)?;
    let tiles = tiling(volumes.extent(), psf.taps().shape(), &context.device).tiles().count();
    context.progress.begin("restoring", volumes.count() * tiles * (1 + MOST_ROUNDS));
    let (mut done, mut sections) = (Vec::new(), None);
    for group in volumes.groups() {
        let restore = |volume| {
            Restored::new(&volumes, volume, &psf, sigma, given.get(volume), context.memory / group.len(), context)
        };
        let mut restored = group.clone().map(restore).collect::<Result<Vec<_>>>()?;
        volumes.write(
            group.clone(),
            |volume, region| restored[volume - group.start].part(&volumes, volume, region),
            output,
        )?;
        if sections.is_none() && given.is_empty() {
            sections = Some(restored[0].sections(&volumes)?);
        }
        done.extend(restored.into_iter().map(|Restored { exposure, found, .. }| (exposure, found)));
    }
    require!(done.iter().any(|(own, _)| own.survey.levels.low.is_finite()), "all its samples are missing");

    let worst = stats::argmax(done.iter().map(|(_, found)| found.mismatch.share()));
    let which = if Volumes::channels_of(&volumes.layout) > 1 {
        format!("channel {} (counted from 0)", volumes.channel(worst))
    } else {
        "the stack".into()
    };
    let reason = format!(
        "{which} has detail that no specimen has under this PSF; check the voxel sizes, the optics or the PSF's scale, \
         and that the slices are in register and evenly lit"
    );
    let (exposure, mismatch) = (&done[worst].0, done[worst].1.mismatch.share());
    let worth_trying = given.is_empty() && (MOST_GAIN_OF_NARROWING * FAINT_MISMATCH..MOST_MISMATCH).contains(&mismatch);
    let gain = if worth_trying { gain_of_narrowing(&volumes, worst, &psf, exposure, sigma, context)? } else { 0.0 };
    let narrower = format!(
        "a narrower PSF explains {which} better, so the result is too sharp; check the voxel sizes and the optics"
    );
    let judgement = Judgement::new("the result, blurred by the PSF, explains the stack")
        .expect(Measure::PsfMismatch, mismatch, Limit::Below(MOST_MISMATCH), &reason)
        .expect(Measure::GainOfNarrowing, gain, Limit::Below(MOST_GAIN_OF_NARROWING), &narrower);
    let error = |(own, found): &(Exposure, Finding)| {
        own.survey.noise.sigma * (stats::median(found.dispersions.iter().copied()) - 1.0).max(0.0).sqrt()
    };
    let result = Restoration {
        read_as: volumes.description(),
        sigma: stats::median(done.iter().map(|(own, _)| own.survey.noise.sigma)),
        psf_error: stats::median(done.iter().map(error)),
        srgb: false,
        volumes: done
            .iter()
            .map(|(own, found)| Volume { background: own.background, scale: own.scale, iterations: found.steps })
            .collect(),
        sections,
        psf,
        learnt: Learnt { planes: Vec::new(), volumes: done.into_iter().map(|(own, _)| own).collect() },
    };
    Ok(Outcome { result, judgement })
}

/// The share of the unexplained detail around a `volume`'s brightest place that a narrower PSF explains.
fn gain_of_narrowing(
    volumes: &Volumes,
    volume: usize,
    psf: &Psf,
    exposure: &Exposure,
    sigma: Option<f32>,
    context: &Context,
) -> Result<f32> {
    let region = around(exposure.survey.brightest, PATCH, volumes.extent());
    let patch = Signal::with_axes(volumes.read(volume, &region)?, "ZYX")?;
    let (patch, context) = (Volumes::new(&patch)?, context.inner(0));
    let mismatch = |scale: f32| {
        let psf = Psf::centred(vec![beads::fitted(
            psf.of_channel(volumes.channel(volume)),
            [scale.recip(); 3],
            patch.extent(),
        )]);
        Restored::new(&patch, 0, &psf, sigma, Some(exposure), usize::MAX, &context)
            .map(|own| own.found.mismatch.share())
    };
    let given = mismatch(1.0)?;
    Ok((given - mismatch(NARROWER)?) / given.max(FAINT_MISMATCH))
}

/// The region of at most these `lengths` that has this `middle`, as far as it fits in the `extent`.
fn around(middle: [usize; 3], lengths: [usize; 3], extent: [usize; 3]) -> [Range<usize>; 3] {
    [0, 1, 2].map(|axis| {
        let length = lengths[axis].min(extent[axis]);
        let start = middle[axis].saturating_sub(length / 2).min(extent[axis] - length);
        start..start + length
    })
}

impl Finding {
    /// A widefield slice has the same light at any distance from a point, so the PSF's sum depends on where it was cut.
    /// The specimen is given no more light than the stack received, its haze in the background included.
    fn scale(&self) -> f32 {
        let received = self.recorded + self.haze * self.voxels;
        if self.restored > received.max(0.0) { (received.max(0.0) / self.restored) as f32 } else { 1.0 }
    }

    /// What is left of the stack's total for each voxel, which joins the background: haze that came from outside, less
    /// what went back to the specimen.
    fn surplus(&self) -> f32 {
        ((self.recorded - f64::from(self.scale()) * self.restored) / self.voxels.max(1.0)) as f32
    }
}

impl Restored {
    fn new(
        volumes: &Volumes,
        volume: usize,
        psf: &Psf,
        sigma: Option<f32>,
        given: Option<&Exposure>,
        memory: usize,
        context: &Context,
    ) -> Result<Self> {
        let tiles = Tiles::new(volumes.extent(), psf.of_channel(volumes.channel(volume)), &context.device);
        let survey =
            given.map_or_else(|| survey(volumes, volume, &tiles, sigma, context), |own| Ok(own.survey.clone()))?;
        let found = Finding { haze: survey.haze.into(), ..Finding::default() };
        let exposure = Exposure { scale: 1.0, background: survey.background, survey };
        let mut restored = Self { specimen: Spool::new(volumes.extent(), memory)?, exposure, found };
        for tile in tiles.tiling.tiles() {
            restored.add_tile(volumes.read(volume, &tile.seen)?, &tile, &tiles, sigma.is_some(), context)?;
        }
        let Self { exposure, found, .. } = &mut restored;
        (exposure.scale, exposure.background) =
            given.map_or((found.scale(), exposure.background + found.surplus()), |own| (own.scale, own.background));
        Ok(restored)
    }

    fn add_tile(
        &mut self,
        recorded: Array,
        tile: &Tile,
        Tiles { tiling, blur }: &Tiles,
        exact: bool,
        context: &Context,
    ) -> Result<()> {
        let (&Survey { ref noise, levels, photons, background, .. }, found) = (&self.exposure.survey, &mut self.found);
        let (recorded, seen) = screened(recorded, noise, levels.ceiling());
        if levels.low >= levels.high || seen.sum() == 0.0 {
            self.specimen.add(&tile.seen, &recorded.mapv_into(|_| f32::NAN))?;
            return context.advance(MOST_ROUNDS);
        }
        let placed = |of: &dyn Fn(f32) -> f32| {
            blur.place(
                &recorded.clone().zip(&seen, |value, seen| if seen > 0.0 { of(value) } else { 0.0 }),
                &context.device,
            )
        };
        let ceiling = levels.ceiling();
        let counts = Counts {
            photons: placed(&|value| photons.count(value)),
            seen: blur.place(&seen, &context.device),
            clipped: ceiling.is_finite().then(|| placed(&|value| f32::from(value >= ceiling))),
            background: photons.count(background),
            exact,
        };
        let light = richardson_lucy(blur, counts, context)?;
        let lowered = light.background - photons.count(background);
        let [specimen, blurred] = [light.specimen, light.blurred].map(|own| {
            Array::new(&blur.shape, values(own))
                .window(&[0; 3], recorded.shape())
                .mapv_into(|own| (own + lowered) * photons.gain)
        });

        // What was not seen, or only as at least so bright, is taken to be as predicted.
        let light_seen =
            recorded.clone().zip(&seen, |value, seen| if seen > 0.0 { value - background } else { f32::NAN });
        let residual = light_seen.zip(&blurred, |own, predicted| match own - predicted {
            left if left.is_nan() || (left < 0.0 && own + background >= ceiling) => 0.0,
            left => left,
        });
        let kept = |own: Array| {
            tiling.faded_in(tile, &FADE, own.zip(&recorded, |own, value| if value.is_nan() { value } else { own }))
        };
        let total =
            |own: &Array| own.iter().filter(|value| !value.is_nan()).map(|&value| f64::from(value)).sum::<f64>();
        let specimen = kept(specimen);
        let totals = || [&blurred, &residual, &Array::ones(seen.shape())].map(|own| total(&kept(own.clone())));
        let (mismatch, [received, left, voxels]) = rayon::join(|| Mismatch::new(&blurred, &residual), totals);
        found.mismatch = found.mismatch + mismatch;
        found.recorded += received + left;
        found.restored += total(&specimen);
        found.voxels += voxels;
        found.dispersions.push(light.dispersion);
        found.steps = found.steps.max(light.steps);
        self.specimen.add(&tile.seen, &specimen)
    }

    /// A `region` of the result.
    fn part(&mut self, volumes: &Volumes, volume: usize, region: &[Range<usize>]) -> Result<Array> {
        let part = self.specimen.read(region)? * self.exposure.scale + self.exposure.background;
        if !part.has_gaps() {
            return Ok(part);
        }
        Ok(part.zip(&volumes.read(volume, region)?, |own, given| if own.is_nan() { given } else { own }))
    }

    /// Of the first volume.
    fn sections(&mut self, volumes: &Volumes) -> Result<Sections> {
        let (extent, through) = (volumes.extent(), self.exposure.survey.brightest);
        let mut section = |across: usize| -> Result<[Array; 2]> {
            let region = around(through, [0, 1, 2].map(|axis| if axis == across { 1 } else { SECTION }), extent);
            Ok([volumes.read(0, &region)?, self.part(volumes, 0, &region)?]
                .map(|own| own.remove_axis(ndarray::Axis(across))))
        };
        let [[xy, restored_xy], [xz, restored_xz]] = [section(0)?, section(1)?];
        let [depth, _, width] = volumes.layout.notes.calibration.voxel();
        Ok(Sections {
            before: [xy, xz],
            after: [restored_xy, restored_xz],
            aspect: depth.zip(width).map_or(1.0, |(depth, width)| depth / width),
        })
    }
}
