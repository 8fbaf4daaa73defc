//! What else might explain the light of one molecule: nothing, one that is out of focus, or two.

use std::array::from_fn;

use super::group::{BLURRING, Fit, Molecule, Window};
use super::prior::Prior;
use super::region::Place;

/// One molecule is tried as two from this share of the price on, and they begin so many deviations from it.
const ELONGATED: f32 = 0.25;
const PARTED: f32 = 0.6;

/// A molecule is tried without if Wald's statistic is under this many prices.
const DOUBTED: f32 = 2.0;

/// Three or more within this many of the PSF's deviations may be the parts of one that is out of focus.
const PARTS: f32 = 3.0;

/// Of the first molecule of a `fit`.
pub struct Trials<'a> {
    pub window: &'a Window<'a>,
    pub fit: &'a Fit,
    pub prior: &'a Prior,
}

impl Trials<'_> {
    /// The fit with these molecules in place of the first.
    fn with(&self, others: &[Molecule]) -> Fit {
        self.window.fit([others, &self.fit.molecules[1..]].concat())
    }

    /// It and those close to it as one, if they are three or more.
    fn merged(&self) -> Option<Fit> {
        let own = self.fit.molecules[0];
        let (parts, mut rest): (Vec<Molecule>, Vec<Molecule>) =
            self.fit.molecules.iter().partition(|other| self.prior.psf.distance(other.at, own.at) < PARTS * PARTS);
        let photons: f32 = parts.iter().map(|part| part.photons).sum();
        let at = from_fn(|axis| parts.iter().map(|part| part.photons * part.at[axis]).sum::<f32>() / photons);
        rest.push(Molecule { photons, at, stretch: 0.3, blurred: true, ..own });
        (parts.len() > 2).then(|| self.window.fit(rest))
    }

    /// The best other fit, if it is better. The molecule has this `elongation` in this `direction`, and its neighbours may be so much
    /// deviance off the PSF.
    pub fn best(&self, elongation: f32, direction: Place, doubt: f32) -> Option<Fit> {
        let (own, Prior { psf, spread, price, tolerance }) = (self.fit.molecules[0], self.prior);
        let [keep, split] = [doubt, doubt.max(tolerance * own.power)].map(|doubt| price + doubt);
        let fewer = (own.photons.powi(2) < DOUBTED * keep * own.photon_variance).then(|| self.with(&[]));
        if let Some(fewer) = fewer.filter(|fewer| fewer.deviance < self.fit.deviance + keep) {
            return Some(fewer);
        }
        let half = |side: f32| {
            let at = from_fn(|axis| own.at[axis] + side * PARTED * direction[axis] * psf.widths[axis]);
            Molecule { photons: own.photons / 2.0, stretch: 0.0, blurred: false, at, ..own }
        };
        // The squared score of its width, without the prior's pull.
        let widened =
            own.stretch.max(0.0).powi(2) / (spread * spread - own.stretch_variance).max(1e-3 * spread * spread);
        let refocus = if own.blurred { own.stretch < BLURRING.sqrt() * spread } else { widened > BLURRING };
        let refocused = Molecule { blurred: !own.blurred, stretch: if own.blurred { 0.0 } else { own.stretch }, ..own };
        let trials = [
            refocus.then(|| self.with(&[refocused])),
            (elongation + widened > ELONGATED * split).then(|| self.with(&[half(1.0), half(-1.0)])),
            self.merged(),
        ];
        // Each molecule more has its price.
        let cost = |trial: &Fit| match trial.molecules.len() as f32 - self.fit.molecules.len() as f32 {
            more @ 1.0.. => trial.deviance + more * split,
            fewer => trial.deviance + fewer * price + 0.1,
        };
        trials
            .into_iter()
            .flatten()
            .filter(|trial| cost(trial) < self.fit.deviance)
            .min_by(|a, b| cost(a).total_cmp(&cost(b)))
    }
}
