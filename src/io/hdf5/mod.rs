//! HDF5, and with it NWB and MATLAB 7.3.

mod chunks;
mod contents;
mod read;
mod value;

pub use read::open;
