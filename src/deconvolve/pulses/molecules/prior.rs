//! What molecules are like, and what one must be worth.

use super::psf::Psf;

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Prior {
    pub psf: Psf,
    /// The deviation of the logarithms of their widths.
    pub spread: f32,
    /// The deviance that a molecule must explain, and the share of its brightest neighbour's power that it must besides: so much
    /// may be that one's own difference from the PSF.
    pub price: f32,
    pub tolerance: f32,
}
