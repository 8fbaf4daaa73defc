//! Files: each format is a source and a sink of arrays.

mod encoder;
mod format;
mod input;
mod joined;
pub mod mnist;
mod npy;
mod output;
mod outputs;
mod photograph;
mod picture;
mod raw;
mod staged;
mod table;
mod tiff;
mod wav;

pub use format::Format;
pub use input::Input;
pub use joined::{files, open_frames};
pub use output::{Output, stage_array};
pub use outputs::Outputs;
pub use photograph::photograph;
pub use staged::Staged;
pub use table::Rows;
