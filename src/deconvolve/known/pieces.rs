//! Removing a known blur in pieces. The PSF is judged on one, which also shows whether values are sRGB and, for
//! pieces that are parts of one picture or volume, its noise and its background.

use serde::{Deserialize, Serialize};

use super::job::{restore_piece, spatial_cut};
use super::psf::Psf;
use super::restoration::{Learnt, Restoration};
use super::volume::{division_of_volumes, restore_volumes};
use crate::context::Context;
use crate::error::Result;
use crate::frames::{Sink, Source, Stack};
use crate::outcome::Judgement;
use crate::solve::Division;

/// What all pieces share.
#[derive(Serialize, Deserialize)]
pub struct Shared {
    psf: Psf,
    sigma: Option<f32>,
    srgb: bool,
    learnt: Learnt,
}

impl Shared {
    /// How an `input` that the `psf` suits is cut.
    pub fn division(input: &dyn Source, psf: &Psf, context: &Context) -> Result<Division> {
        if psf.taps().ndim() == 3 {
            return division_of_volumes(&input.layout(), psf, context);
        }
        Ok(Division::of_frames(&Stack::planes(input, psf.taps().ndim())?, spatial_cut(psf, context)?, context))
    }

    /// From the restoration of a `sample` piece.
    pub fn new(sample: &Restoration, sigma: Option<f32>, division: &Division) -> Self {
        let learnt = if division.overlaps() { sample.learnt.clone() } else { Learnt::default() };
        Self { psf: sample.psf.clone(), sigma, srgb: sample.srgb, learnt }
    }

    /// Writes one `piece` without the blur. A volume is judged again, since that costs nothing.
    pub fn apply(&self, piece: &dyn Source, output: &mut dyn Sink, context: &Context) -> Result<Option<Judgement>> {
        let Self { psf, sigma, srgb, learnt } = self;
        if psf.taps().ndim() == 3 {
            return Ok(Some(restore_volumes(piece, psf.clone(), *sigma, &learnt.volumes, output, context)?.judgement));
        }
        restore_piece(piece, psf, *sigma, *srgb, &learnt.planes, output, context).map(|()| None)
    }
}
