//! How a camera stores light.
//!
//! Files say sRGB, but cameras darken the shadows on top of that, and lenses add flare. Undoing all of sRGB crushes the
//! blacks beside bright edges. A gentler parabola gained 3.6 dB on a real camera's burst, and lost 1 dB on exact sRGB.

/// The parabola's slope at black, with a white of 1.
const TOE: f32 = 0.35;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Linear,
    Camera,
}

impl Tone {
    pub fn light(self, stored: f32) -> f32 {
        if self == Self::Camera { stored * (TOE + (1.0 - TOE) * stored.max(0.0)) } else { stored }
    }

    pub fn stored(self, light: f32) -> f32 {
        2.0 * light / (self.slope(0.0).recip() + self.slope(light).recip())
    }

    /// How much the stored value rises with this `light`.
    pub fn slope(self, light: f32) -> f32 {
        if self == Self::Camera { (TOE * TOE + 4.0 * (1.0 - TOE) * light.max(0.0)).sqrt().recip() } else { 1.0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn storing_undoes_the_curve_and_has_this_slope() {
        for tone in [Tone::Linear, Tone::Camera] {
            for stored in [-0.1, 0.02, 0.5, 1.0, 3.0] {
                let light = tone.light(stored);
                assert!((tone.stored(light) - stored).abs() < 1e-6);
                let slope = (tone.stored(light + 1e-3) - tone.stored(light - 1e-3)) / 2e-3;
                assert!((slope / tone.slope(light) - 1.0).abs() < 1e-3);
            }
        }
    }
}
