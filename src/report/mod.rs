//! What a person is given besides the result: previews, charts, event tables and the JSON report.

mod cells;
mod deconvolution;
mod denoising;
mod digits;
mod events;
mod excerpt;
mod inventory;
mod json;
pub mod plot;
mod preview;
mod restoration;
mod sparse;
mod super_resolved;
mod training;

pub use cells::CellTally;
pub use deconvolution::{Folder, Tally, write_main_result};
pub use denoising::denoising_preview;
pub use digits::DigitTrial;
pub use events::{EventTally, EventUnits};
pub use excerpt::Excerpt;
pub use inventory::commit_folder;
pub use json::Record;
pub use preview::preview;
pub use restoration::{restoration_preview, volume_preview, write_psf};
pub use training::{loss_curves, sheet_of_examples, test_error};
