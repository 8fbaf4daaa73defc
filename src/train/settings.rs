//! What training is told.

use crate::error::{Result, within};

/// What to train. Whatever is `None` comes from the data.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Settings {
    /// k, the length of a generator's latent.
    pub latent: usize,
    /// The width of an autoencoder's two hidden layers.
    pub hidden: usize,
    /// Epochs of each network.
    pub epochs: Option<usize>,
    /// Examples in each step; of the refiner's, if there is one.
    pub batch: Option<usize>,
    /// Whether a generator of grey pictures gets a refiner too.
    pub refine: bool,
}

/// The larger autoencoder of Heckel et al., §7.2.
impl Default for Settings {
    fn default() -> Self {
        Self { latent: 20, hidden: 400, epochs: None, batch: None, refine: false }
    }
}

impl Settings {
    /// Checks what can be checked without the data. Training does so itself.
    ///
    /// # Errors
    /// If a setting is out of range.
    pub fn validate(&self) -> Result<()> {
        within("latent", Some(self.latent), 1..=512)?;
        within("hidden", Some(self.hidden), 1..=8192)?;
        within("epochs", self.epochs, 1..=100_000)?;
        within("batch", self.batch, 1..=4096)
    }
}
