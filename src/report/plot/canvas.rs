//! What everything is drawn on.

use plotters::coord::Shift;
use plotters::prelude::*;

pub type Area<'a> = DrawingArea<BitMapBackend<'a>, Shift>;
pub type Drawn = Result<(), Box<dyn std::error::Error>>;

/// The name under which the built-in font is registered.
pub const FONT: &str = "sans-serif";
