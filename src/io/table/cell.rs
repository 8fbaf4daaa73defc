//! A cell's text as a number.

/// It may have a decimal comma or a typographic minus.
pub fn number(cell: &str) -> Option<f64> {
    cell.parse().or_else(|_| cell.replace(',', ".").replace('−', "-").parse()).ok()
}
