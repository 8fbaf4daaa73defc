//! What is put right after the network: blotches in flat fields, and the brightness.

use crate::frames::colour::{to_light, to_srgb};
use crate::frames::filter::box_mean;
use crate::frames::{Array, ArrayExt, stats};
use crate::noise::NoiseMap;

/// The blotches that the network makes of pure noise, as a share of its level; and their radius.
const GHOSTS: f32 = 0.06;
const GHOST_RADIUS: usize = 12;

/// The radius over which light is kept: wide enough that little noise comes back with it.
const LIGHT_RADIUS: usize = 24;

/// The `values` where `noisy` has a sample, and otherwise 0.
fn where_seen(values: Array, noisy: &Array) -> Array {
    values.zip(noisy, |value, noisy| if noisy.is_nan() { 0.0 } else { value })
}

/// On a flat field the network still finds faint blotches. So detail fades out where it is no stronger than those.
pub fn without_ghosts(clean: Array, map: &NoiseMap) -> Array {
    if clean.shape()[0] > 1 {
        return clean;
    }
    let (rank, strength) = (clean.ndim() - 1, GHOSTS * map.grain.as_white(1));
    let detail = &clean - box_mean(&box_mean(&clean, rank, GHOST_RADIUS), rank, GHOST_RADIUS);
    let [power, noise] = [&detail, &map.levels].map(|values| box_mean(&values.pow2(), rank, GHOST_RADIUS));
    // What is blank has no level, and stays.
    let share = (noise * strength.powi(2))
        .zip(&power, |ghosts, power| (power / ghosts.max(f32::MIN_POSITIVE)).powi(2))
        .zip(&map.levels, |ratio, level| if level > 0.0 { (1.0 + ratio).recip() } else { 0.0 });
    clean - detail * share
}

/// Noise has no mean, so the brightness must not change. What was lost goes back where the noise was.
pub fn with_mean_kept(mut clean: Array, noisy: &Array, map: &NoiseMap) -> Array {
    let [removed, levels] = [noisy - &clean, map.levels.clone()].map(|values| where_seen(values, noisy));
    for ((mut clean, removed), levels) in clean.outer_iter_mut().zip(removed.parts()).zip(levels.parts()) {
        clean
            .scaled_add(stats::mean(&removed.values()) / stats::mean(&levels.values()).max(f32::MIN_POSITIVE), &levels);
    }
    clean
}

/// A camera's noise had no mean before the tone curve, so in sRGB with this `white` it is the light that is kept.
pub fn with_light_kept(clean: &Array, noisy: &Array, map: &NoiseMap, white: f32) -> Array {
    let [light, all] = [clean, noisy].map(|values| values.mapv(|value| to_light(value / white)));
    let [lost, variance] = [all - &light, map.levels.pow2()].map(|values| where_seen(values, noisy));
    let wide = |values: &Array| box_mean(&box_mean(values, 2, LIGHT_RADIUS), 2, LIGHT_RADIUS);
    let share = wide(&lost).zip(&wide(&variance), |lost, variance| lost / variance.max(f32::MIN_POSITIVE));
    (share * variance).zip(&light, |lost, light| to_srgb(light + lost) * white)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::testing::{assert_close, noise};

    #[test]
    fn faint_blotches_fade_and_a_spot_stays() {
        let mut clean = noise(&[1, 120, 120], 1) * 0.02;
        clean[[0, 100, 100]] = 20.0;
        let result = without_ghosts(clean.clone(), &NoiseMap::white(1.0, clean.shape()));
        assert!(stats::rms(&result.window(&[0; 3], &[1, 60, 60]).values()) < 0.002 && result[[0, 100, 100]] > 19.9);
    }

    #[test]
    fn what_was_lost_of_the_mean_or_of_the_light_is_given_back() {
        let noisy = Array::from_fn(&[1, 100, 100], |at| if (at[1] + at[2]) % 2 == 0 { 0.0 } else { 100.0 });
        let (dark, map) = (Array::from_elem(noisy.shape(), 40.0), NoiseMap::white(50.0, noisy.shape()));
        assert_close(&with_mean_kept(dark.clone(), &noisy, &map).values(), &[50.0; 10_000], 1e-4);
        // In sRGB, half the light of 100 is 71.1.
        assert_close(&with_light_kept(&dark, &noisy, &map, 255.0).values(), &[71.1; 10_000], 5e-3);
    }
}
