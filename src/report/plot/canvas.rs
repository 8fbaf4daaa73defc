//! What everything is drawn on.

use std::sync::Once;

use plotters::coord::Shift;
use plotters::prelude::*;

use crate::frames::{Array, ArrayExt};

pub type Area<'a> = DrawingArea<BitMapBackend<'a>, Shift>;
pub type Drawn = Result<(), Box<dyn std::error::Error>>;

/// The name under which the built-in font is registered.
pub const FONT: &str = "sans-serif";

/// The picture `[height, width, 3]` of these `pixels`, once it has been drawn on.
pub fn painted(mut pixels: Vec<u8>, [height, width]: [usize; 2], draw: impl FnOnce(Area) -> Drawn) -> Array {
    static FONTS: Once = Once::new();
    FONTS.call_once(|| drop(plotters::style::register_font(FONT, FontStyle::Normal, dejavu::sans::regular())));
    let root = BitMapBackend::with_buffer(&mut pixels, (width as u32, height as u32)).into_drawing_area();
    draw(root).expect("drawing into memory with the built-in font cannot fail");
    Array::new(&[height, width, 3], pixels.into_iter().map(f32::from).collect())
}
