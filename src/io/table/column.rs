//! What a column holds: a trace, or something that goes with the traces.

use super::number::{Marks, marks, number};
use super::rows::Row;

/// Words in the names of clocks and counters. The first list names nothing else.
const CLOCKS: [&str; 2] = [
    "time times timestamp timestamps frame frames slice",
    "t s sec secs second seconds ms msec us min minutes h hours index sample samples date elapsed clock unnamed twt",
];

/// What Fiji can measure in a region, in lower case. Of the first four, the first that a table has is its traces.
const MEASUREMENTS: &str = "mean intden rawintden median area stddev mode min max x y xm ym perim. bx by width height major minor \
    angle circ. feret skew kurt %area ch slice frame feretx ferety feretangle minferet ar round solidity minthr maxthr length group average err";

/// With fewer rows, a trace may rise evenly, or all lie far from a number, by chance.
const ENOUGH: usize = 10;

/// A number is far from others at this many times their range. The first sample of a decay is nearer.
const FAR: f64 = 4.0;

#[derive(Default)]
pub struct Column {
    pub name: String,
    /// NaN where there is no number.
    pub values: Vec<f64>,
    /// The first line without a finite number or a missing one, and what is wrong.
    pub fault: Option<(u64, String)>,
    /// The first line with each way of marking numbers.
    pub marks: Vec<(Marks, u64)>,
    /// How many cells have a number with no mark.
    pub unmarked: usize,
}

impl Column {
    /// Appends the `row`'s cell at this `place`.
    pub fn push(&mut self, row: &Row, place: usize, thousands: Option<char>) {
        let cell = row.cell(place);
        let value = number(cell, thousands).filter(|value| !value.is_infinite());
        if self.fault.is_none() && (value.is_none() || (place >= row.len() && !row.is_blank())) {
            let shown: String = cell.chars().take(40).collect();
            let cause = format!(
                "{shown:?} in column {} is not a finite number; put one there, or NaN if it is missing",
                place + 1
            );
            self.fault = Some((row.line(), cause));
        }
        if value.is_some_and(f64::is_finite) {
            let own = marks(cell);
            self.unmarked += usize::from(own == Marks::None);
            if self.marks.iter().all(|(seen, _)| *seen != own) {
                self.marks.push((own, row.line()));
            }
        }
        self.values.push(value.unwrap_or(f64::NAN));
    }

    pub fn numbers(&self) -> impl Iterator<Item = f64> + Clone {
        self.values.iter().copied().filter(|value| !value.is_nan())
    }

    fn steps(&self) -> impl Iterator<Item = f64> + Clone {
        self.numbers().zip(self.numbers().skip(1)).map(|(before, after)| after - before)
    }

    /// Whether it is times or row numbers: it never falls and is named so, or it runs in even steps. A clock may skip a
    /// few. That takes less to show if it is the `first` column, where pandas puts its rows' numbers in any order.
    pub fn is_index(&self, first: bool, has_header: bool) -> bool {
        let is_clock =
            |word: &str| CLOCKS.iter().flat_map(|words| words.split(' ')).any(|own| own.eq_ignore_ascii_case(word));
        let named = has_header && (self.name.is_empty() || self.name.split(|c: char| !c.is_alphabetic()).any(is_clock));
        if first && has_header && self.name.is_empty() && self.numbers().all(|number| number.fract() == 0.0) {
            return true;
        }
        let count = self.steps().count();
        let mean = self.steps().sum::<f64>() / count as f64;
        let even = self.steps().filter(|step| (step - mean).abs() < 0.5 * mean.abs()).count();
        let enough = count >= ENOUGH || (first && count > 1 && mean > 0.0);
        let one_way = self.steps().all(|step| step * mean >= 0.0);
        (named && self.steps().all(|step| step >= 0.0) && (mean > 0.0 || count == 0 || first))
            || (enough && one_way && 10 * even > 9 * count)
    }

    /// Whether it is named as a clock, and yet goes back, as where the traces lie below each other. Fiji puts them in
    /// turn, under the number of their slice.
    pub fn starts_again(&self) -> bool {
        let name = self.name.split(['(', '[']).next().unwrap_or_default().trim();
        let in_turn = name == "Slice" && self.steps().any(|step| step == 0.0) && self.steps().any(|step| step > 0.0);
        CLOCKS[0].split(' ').any(|own| own.eq_ignore_ascii_case(name))
            && (in_turn || self.steps().any(|step| step < 0.0))
    }

    /// Whether it is named as if it said which trace a row belongs to.
    pub fn names_traces(&self) -> bool {
        ["cell", "roi", "neuron", "trace", "variable", "channel"].iter().any(|own| own.eq_ignore_ascii_case(&self.name))
    }

    /// The place of its name among Fiji's measurements, which adds each region's number, or its name in brackets.
    pub fn measurement(&self) -> Option<usize> {
        let name = self.name.split('(').next().unwrap_or_default().trim_end_matches(|c: char| c.is_ascii_digit());
        MEASUREMENTS.split(' ').position(|own| own.eq_ignore_ascii_case(name) && !name.starts_with(char::is_lowercase))
    }

    pub fn begins_far(&self) -> bool {
        let rest = self.numbers().skip(1);
        let (low, high) = (rest.clone().fold(f64::INFINITY, f64::min), rest.clone().fold(f64::NEG_INFINITY, f64::max));
        rest.count() >= ENOUGH && !(low - FAR * (high - low)..=high + FAR * (high - low)).contains(&self.values[0])
    }

    /// The chance that its first cell would be written so, if it were a sample like the others: a whole number among
    /// fractions, or one far from them all.
    pub fn chance_of_first(&self) -> f64 {
        let (rest, count) = (self.numbers().skip(1), self.numbers().count() - 1);
        let alike = match self.values[0].fract() {
            _ if self.begins_far() => 0,
            0.0 => rest.filter(|value| value.fract() == 0.0).count(),
            _ => count,
        };
        (alike + 1) as f64 / (count + 1) as f64
    }
}

/// Where Fiji measured several things in each region, the place of the one that is the trace.
pub fn brightness(columns: &[Column]) -> Option<usize> {
    columns.iter().filter_map(Column::measurement).min().filter(|&place| place < 4)
}
