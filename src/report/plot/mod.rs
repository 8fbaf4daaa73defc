//! Charts and pictures, drawn into arrays of 8-bit colour.

mod canvas;
mod chart;
mod colours;
mod figure;
mod picture;

pub use chart::{Chart, Map, Series, Style};
pub use figure::{Figure, Panel};
pub(crate) use picture::with_scale_bar;
pub use picture::{Tones, sheet};
