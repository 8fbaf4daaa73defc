//! Files: each format is a source and a sink of arrays.

mod dataset;
mod encoder;
mod format;
mod hdf5;
mod input;
mod joined;
mod listing;
pub mod mnist;
mod names;
mod npy;
mod output;
mod outputs;
mod photograph;
mod picture;
mod raw;
mod recent;
mod segy;
mod staged;
mod table;
mod tiff;
mod wav;

pub use format::Format;
pub use input::{Input, common_of};
pub use joined::open_frames;
pub use listing::Listing;
pub use output::{Output, stage_array};
pub use outputs::Outputs;
pub use photograph::photograph;
pub use picture::png_bytes;
pub use raw::Buffer;
pub use staged::Staged;
pub use table::Rows;
