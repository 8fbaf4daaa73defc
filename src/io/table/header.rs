//! Where a table's data begins and ends, and what stands above it.

use std::ops::Range;

use super::number::number;
use super::rows::{Row, Text};
use crate::error::{Result, require};

/// A row at most this far above the data may be its header. Units and statuses lie between.
const HEADER_ROWS: usize = 8;

pub struct Frame {
    /// The rows of data. Blank ones among them are missing samples.
    pub data: Range<usize>,
    /// The most cells in a row.
    pub width: usize,
    /// Whether each column has numbers and not words.
    pub numeric: Vec<bool>,
    /// The last rows above the data.
    pub above: Vec<Row>,
}

impl Frame {
    /// The later half of the rows shows what a row of data looks like.
    pub fn find(text: Text) -> Result<Self> {
        let written = || text.rows().enumerate().filter(|(_, row)| !row.is_blank());
        let (count, end) = written().fold((0, 0), |(count, _), (index, _)| (count + 1, index + 1));
        let (mut numbers, mut words, mut usual) = (Vec::new(), Vec::new(), 0);
        for (_, row) in written().skip(count / 2) {
            numbers.resize(numbers.len().max(row.len()), 0usize);
            words.resize(numbers.len(), 0usize);
            let mut own = 0;
            for (column, cell) in row.cells().enumerate().filter(|(_, cell)| !cell.is_empty()) {
                let is_number = number(cell, None).is_some();
                (if is_number { &mut numbers } else { &mut words })[column] += 1;
                own += usize::from(is_number);
            }
            usual = usual.max(own);
        }
        require!(usual > 0, "it holds no rows of numbers; a table has one trace per column");
        let numeric: Vec<bool> = numbers.iter().zip(&words).map(|(numbers, words)| numbers >= words).collect();
        let reach = numbers.iter().rposition(|&count| count > 0).map_or(0, |last| last + 1);
        let mut frame = Self { data: end..end, width: numeric.len(), numeric, above: Vec::new() };

        // A title may hold a number or two, and so may a row in which few cells have begun. So the data begins with the
        // last run of rows without words that leads to one which is at least half numbers.
        for (index, row) in written() {
            let own = || {
                row.cells()
                    .zip(&numbers)
                    .zip(&frame.numeric)
                    .filter(|((cell, count), numeric)| **numeric && **count > 0 && !cell.is_empty())
            };
            let is_number: Vec<bool> = own().map(|((cell, _), _)| number(cell, None).is_some()).collect();
            let count = is_number.iter().filter(|&&is_number| is_number).count();
            let solid = 2 * count >= usual && row.len() >= reach;
            // Under a header, or after a number, a word among numbers is a damaged cell.
            let under_header = frame.above.last().is_some_and(|above| {
                above.cells().all(|cell| number(cell, None).is_none_or(f64::is_nan))
                    && !above.cell(reach - 1).is_empty()
            });
            let clean = count > 0 && count == is_number.len() && row.len() >= reach;
            let damaged = (solid && (under_header || is_number[0])) || (under_header && frame.data.start < end);
            if clean || damaged {
                frame.data.start = frame.data.start.min(index);
                if solid || damaged {
                    break;
                }
            } else {
                frame.data.start = end;
                frame.above.drain(..frame.above.len().saturating_sub(HEADER_ROWS - 1));
                frame.above.push(row);
            }
        }
        require!(!frame.data.is_empty(), "it holds no rows of numbers; a table has one trace per column");
        Ok(frame)
    }

    /// The topmost of the rows above the data that name the `last` column; units may follow it. Above a lone column, any
    /// title would, and further up, a row with a number is a setting.
    pub fn header(&self, last: usize) -> Option<&Row> {
        let is_setting = |row: &Row| row.cells().any(|cell| number(cell, None).is_some_and(f64::is_finite));
        let above = self.above.iter().rev().enumerate();
        let full =
            above.take_while(|(up, row)| !row.cell(last).is_empty() && (*up == 0 || (last > 0 && !is_setting(row))));
        full.last().map(|(_, row)| row)
    }
}
