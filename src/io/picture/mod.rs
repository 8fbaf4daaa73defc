//! PNG and JPEG.

mod read;
mod write;

pub use read::open;
pub use write::{Writer, png_bytes};
