//! One block of a scene that stays in place, as a time course for each of its cosines, with white noise of level 1.
//!
//! What is active in it, such as a cell, is a principal component that stands above the largest that noise makes.
//! The faint rest is Wiener filtered by its power in each ring of spatial frequencies and each octave of time.
//! Nothing here is learnt from other pictures, so nothing can be invented.

use std::ops::Range;

use ndarray::{Array1, Array2, ArrayView2, Axis, s};

use super::wavelets::Wavelets;
use crate::compute::linalg::host_eigen;
use crate::frames::filter::box_blurred;

/// About as wide as a cell. Blocks of 8 and of 24 did worse.
pub const SIDE: usize = 16;

/// Where each ring begins among the cosines, sorted by frequency, and where the last ends.
const RINGS: [usize; 11] = [0, 1, 3, 6, 11, 20, 36, 64, 110, 180, SIDE * SIDE];

/// Components are sought in the first so many cosines, and with so many moments summed: whichever stands out most.
const COSINES: [usize; 5] = [6, 11, 20, 36, 64];
const SUMMED: [usize; 4] = [1, 2, 4, 8];

/// A component's singular value is this many times the Marchenko–Pastur edge, which noise reaches.
const ABOVE_EDGE: f32 = 1.1;

/// A component's power in a band is judged within this many of the band's scales, and by this share over all time.
const NEARBY: usize = 3;
const OVERALL: f32 = 0.35;

/// Noise passes the power at which a moment is taken for a flash once in e to this power.
const FLASH: f32 = 12.0;

/// A figure for each band of time and each ring.
pub type Table = Array2<f32>;

pub struct Block {
    /// The components without their noise, and the rest with it. Both are `[cosines, moments]`.
    active: Array2<f32>,
    rest: Array2<f32>,
    /// How many values the components have taken from the noise.
    freedom: f32,
}

/// What is known of the rest's power from all over the scene.
pub struct Faint {
    mean: Table,
    /// The share of a block's departure from that which is no chance.
    trust: Table,
}

fn rings() -> impl Iterator<Item = Range<usize>> {
    RINGS.windows(2).map(|ends| ends[0]..ends[1])
}

/// The Wiener gain for a signal of this `power`.
fn gain(power: f32) -> f32 {
    1.0 - (power.max(0.0) + 1.0).recip()
}

impl Block {
    pub fn new(mut rest: Array2<f32>, wavelets: &Wavelets) -> Self {
        let (mut active, mut freedom) = (Array2::zeros(rest.raw_dim()), 0.0);
        let footprints = components(&rest);
        let known = footprints.nrows();
        if footprints.ncols() > 0 {
            let courses = footprints.t().dot(&rest.slice(s![..known, ..]));
            let (clean, kept) = shrunk(&courses, wavelets);
            active.slice_mut(s![..known, ..]).assign(&footprints.dot(&clean));
            rest.slice_mut(s![..known, ..]).scaled_add(-1.0, &footprints.dot(&courses));
            freedom = kept + footprints.len() as f32;

            // The footprints' finer parts, ring by ring as far as they show.
            let basis = orthonormal(clean);
            for ring in rings().filter(|ring| ring.start >= known) {
                let mut finer = rest.slice(s![ring.clone(), ..]).dot(&basis.t());
                for mut part in finer.columns_mut() {
                    let gain = gain(part.dot(&part) / ring.len() as f32 - 1.0 - 1.5 * (2.0 / ring.len() as f32).sqrt());
                    part *= gain;
                    freedom += gain * ring.len() as f32;
                }
                if finer.iter().any(|&weight| weight != 0.0) {
                    let found = finer.dot(&basis);
                    rest.slice_mut(s![ring.clone(), ..]).scaled_add(-1.0, &found);
                    active.slice_mut(s![ring, ..]).assign(&found);
                }
            }
        }
        Self { active, rest, freedom }
    }

    /// The rest's power beyond the noise's.
    pub fn powers(&self, wavelets: &Wavelets) -> Table {
        let mut table = Table::zeros([wavelets.bands.len(), RINGS.len() - 1]);
        for (ring, mut column) in rings().zip(table.columns_mut()) {
            for ((band, part), power) in
                wavelets.bands.iter().zip(wavelets.split(self.rest.slice(s![ring.clone(), ..]))).zip(&mut column)
            {
                *power = power_in_time(part.view()).mean().unwrap_or(0.0) / band.variance - 1.0;
            }
        }
        table
    }

    /// The share of the noise's variance that would be left as error, given the rest's `powers`.
    pub fn kept(&self, powers: &Table, faint: &Faint, wavelets: &Wavelets) -> f32 {
        let of_entry = |((band, ring), &power): ((usize, usize), &f32)| {
            gain(faint.power([band, ring], power)) * wavelets.bands[band].share * (RINGS[ring + 1] - RINGS[ring]) as f32
        };
        powers.indexed_iter().map(of_entry).sum::<f32>() / (SIDE * SIDE) as f32 + self.freedom / self.rest.len() as f32
    }

    /// The courses without their noise.
    pub fn denoised(self, faint: &Faint, wavelets: &Wavelets) -> Array2<f32> {
        let Self { mut active, rest, .. } = self;
        for (index, ring) in rings().enumerate() {
            let (own, by_chance) = (rest.slice(s![ring.clone(), ..]), by_chance(ring.len()));
            let in_time = power_in_time(own);
            let steady = in_time.mean().unwrap_or(0.0) < 1.0 + 3.0 * (2.0 / own.len() as f32).sqrt();
            if steady
                && faint.mean.column(index).iter().all(|&power| power == 0.0)
                && in_time.iter().all(|&power| power < by_chance)
            {
                continue;
            }
            for (octave, (band, part)) in wavelets.bands.iter().zip(wavelets.split(own)).enumerate() {
                let in_time = power_in_time(part.view()) / band.variance;
                let usual = faint.power([octave, index], in_time.mean().unwrap_or(0.0) - 1.0);
                let gains =
                    in_time.mapv_into(|power| gain(if power > by_chance { usual.max(power - 1.0) } else { usual }));
                for (mut course, part) in active.slice_mut(s![ring.clone(), ..]).rows_mut().into_iter().zip(part.rows())
                {
                    ndarray::Zip::from(&mut course)
                        .and(part)
                        .and(&gains)
                        .for_each(|sum, value, gain| *sum += value * gain);
                }
            }
        }
        active
    }
}

impl Faint {
    /// From the `powers` of some blocks of this many `moments`.
    pub fn new(powers: &[Table], wavelets: &Wavelets, moments: usize) -> Self {
        let all = ndarray::stack(Axis(0), &powers.iter().map(|table| table.view()).collect::<Vec<_>>())
            .expect("the tables are alike");
        // The variance that chance gives one block's figure, for a power of 0.
        let chance = Table::from_shape_fn(powers[0].raw_dim(), |(band, ring)| {
            2.0 / (moments as f32 * wavelets.bands[band].share * (RINGS[ring + 1] - RINGS[ring]) as f32)
        });
        let mean = (all.sum_axis(Axis(0)) / powers.len() as f32 - 2.0 * (&chance / powers.len() as f32).sqrt())
            .mapv_into(|power| power.max(0.0));
        let trust =
            (chance * (&mean + 1.0).pow2() / all.var_axis(Axis(0), 0.0)).mapv_into(|share| (1.0 - share).max(0.0));
        Self { mean, trust }
    }

    /// The likeliest power of a block that shows this one.
    fn power(&self, at: [usize; 2], own: f32) -> f32 {
        self.mean[at] + self.trust[at] * (own - self.mean[at])
    }
}

/// The mean square that so many values of noise stay below: Laurent and Massart's bound on the tail of χ².
pub fn by_chance(count: usize) -> f32 {
    1.0 + 2.0 * (FLASH / count as f32).sqrt() + 2.0 * FLASH / count as f32
}

/// The mean square of some `courses` at each moment.
pub fn power_in_time(courses: ArrayView2<f32>) -> Array1<f32> {
    let mut sums = Array1::zeros(courses.ncols());
    courses.rows().into_iter().for_each(|course| sums.zip_mut_with(&course, |sum, value| *sum += value * value));
    sums / courses.nrows() as f32
}

/// The footprints `[some of the first cosines, components]`, orthonormal.
fn components(courses: &Array2<f32>) -> Array2<f32> {
    let mut summed = courses.slice(s![..COSINES[COSINES.len() - 1], ..]).to_owned();
    let (mut best, mut chosen) = (0.0, Array2::zeros([0, 0]));
    for by in SUMMED.into_iter().filter(|by| courses.ncols() / by >= 4) {
        if by > 1 {
            let pairs = summed.ncols() / 2 * 2;
            summed = (&summed.slice(s![.., ..pairs;2]) + &summed.slice(s![.., 1..pairs;2]))
                * std::f32::consts::FRAC_1_SQRT_2;
        }
        let excess: Vec<f32> = summed.rows().into_iter().map(|row| row.dot(&row) - row.len() as f32).collect();
        for count in COSINES {
            let standing = excess[..count].iter().sum::<f32>() / ((count * summed.ncols()) as f32).sqrt();
            if standing > best {
                (best, chosen) = (standing, summed.slice(s![..count, ..]).to_owned());
            }
        }
    }
    let (count, moments) = chosen.dim();
    if count == 0 {
        return chosen;
    }
    let (powers, vectors) = host_eigen(&chosen.dot(&chosen.t()).into_iter().collect::<Vec<_>>(), count);
    let edge = ABOVE_EDGE * ((count as f32).sqrt() + (moments as f32).sqrt());
    let rank = powers.iter().take_while(|&&power| power > edge * edge).count();
    Array2::from_shape_fn([count, rank], |(cosine, component)| vectors[cosine * count + component])
}

/// The `courses` with each band shrunk by its power nearby, so that transients keep their height; and how many
/// values' worth of noise they keep.
fn shrunk(courses: &Array2<f32>, wavelets: &Wavelets) -> (Array2<f32>, f32) {
    let (mut clean, mut kept) = (Array2::zeros(courses.raw_dim()), 0.0);
    for (band, part) in wavelets.bands.iter().zip(wavelets.split(courses.view())) {
        let mut gains = box_blurred(&(part.pow2() / band.variance - 1.0).into_dyn(), 1, NEARBY * band.scale);
        for mut nearby in gains.outer_iter_mut() {
            let overall = nearby.mean().unwrap_or(0.0).max(0.0);
            nearby
                .mapv_inplace(|power| gain((OVERALL * overall + (1.0 - OVERALL) * power).max(OVERALL / 2.0 * overall)));
        }
        kept += gains.sum() * band.share;
        clean += &(part * gains);
    }
    (clean, kept)
}

/// Gram and Schmidt's basis of the `rows`.
fn orthonormal(mut rows: Array2<f32>) -> Array2<f32> {
    for i in 0..rows.nrows() {
        let earlier = rows.slice(s![..i, ..]);
        let own = &rows.row(i) - &earlier.t().dot(&earlier.dot(&rows.row(i)));
        rows.row_mut(i).assign(&(&own / own.dot(&own).sqrt().max(f32::MIN_POSITIVE)));
    }
    rows
}
