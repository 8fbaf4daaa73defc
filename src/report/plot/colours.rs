//! Colours that stay apart in print and for colour-blind readers.

use plotters::style::RGBColor;

/// The colour of the `index`-th series (Okabe and Ito's palette).
pub fn series(index: usize) -> RGBColor {
    const PALETTE: [RGBColor; 6] = [
        RGBColor(0, 114, 178),
        RGBColor(213, 94, 0),
        RGBColor(204, 121, 167),
        RGBColor(0, 158, 115),
        RGBColor(230, 159, 0),
        RGBColor(0, 0, 0),
    ];
    PALETTE[index % PALETTE.len()]
}

/// From dark blue at 0, through green, to yellow at 1, ever lighter.
pub fn scale(level: f64) -> RGBColor {
    const STOPS: [[f64; 3]; 5] =
        [[68., 1., 84.], [59., 82., 139.], [33., 145., 140.], [94., 201., 98.], [253., 231., 37.]];
    let position = level.clamp(0.0, 1.0) * 3.999;
    let [low, high] = [0, 1].map(|step| STOPS[position as usize + step]);
    let [red, green, blue] = [0, 1, 2].map(|i| (low[i] + (high[i] - low[i]) * position.fract()) as u8);
    RGBColor(red, green, blue)
}
