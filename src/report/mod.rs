//! What a person is given besides the result: previews, charts, event tables and the JSON report.

mod cells;
mod deconvolution;
mod denoising;
mod digits;
mod events;
mod excerpt;
mod findings;
mod inventory;
mod json;
pub mod plot;
mod preview;
mod restoration;
mod sparse;
mod super_resolved;
mod training;

pub use cells::{CellRow, CellTable, CellTally};
pub use deconvolution::{Folder, Tally, write_main_result};
pub use denoising::denoising_preview;
pub use digits::DigitTrial;
pub use events::{EventFormat, EventTable, EventTally, EventUnits};
pub use excerpt::Excerpt;
pub use findings::Findings;
pub use inventory::commit_folder;
pub use json::Record;
pub use preview::preview;
pub use restoration::{psf_signal, restoration_preview, volume_preview, write_psf};
pub use training::{loss_curves, sheet_of_examples, test_error, training_record};
