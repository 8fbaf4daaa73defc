//! A cell's text as a number, whichever way its writer marks decimals and thousands.

/// What programs write for a missing value, besides nothing and NaN.
const MISSING: [&str; 13] =
    ["", "NA", "N/A", "#N/A", "#NV", "#DIV/0!", "#NUM!", "<NA>", "null", "None", "-", "--", "-nan(ind)"];

/// Marks that only ever stand between thousands. Windows-1252's fixed space is no UTF-8.
const SPACERS: [char; 6] = [' ', '\u{FFFD}', '\'', '’', '\u{A0}', '\u{202F}'];

/// What a number's text shows of the marks that its table uses.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Marks {
    /// Nothing, as in `899`.
    None,
    /// This stands before decimals, as in `0,5`.
    Decimal(char),
    /// This stands before decimals, since the other stands between thousands: `1,075.5` or `1,000,000`.
    Grouped(char),
    /// This could be either, as in `1,075`.
    Doubtful(char),
}

/// NaN if it is missing, and none if it is a word. A doubtful mark stands before decimals unless it is `thousands`.
pub fn number(cell: &str, thousands: Option<char>) -> Option<f64> {
    if let Some(value) = cell.parse().ok().filter(|_| thousands != Some('.')) {
        return Some(value);
    }
    if MISSING.iter().any(|word| word.eq_ignore_ascii_case(cell)) {
        return Some(f64::NAN);
    }
    let decimal = match marks(cell) {
        Marks::Doubtful(mark) if Some(mark) == thousands => other(mark),
        Marks::Decimal(mark) | Marks::Grouped(mark) | Marks::Doubtful(mark) => mark,
        Marks::None => '.',
    };
    let (whole, rest) = cell.split_once(decimal).unwrap_or((cell, ""));
    let is_mark = |c: char| c == other(decimal) || SPACERS.contains(&c);
    if whole.contains(is_mark) && !is_grouped(whole, is_mark) {
        return None;
    }
    let point = if cell.contains(decimal) { "." } else { "" };
    format!("{}{point}{rest}", whole.replace(is_mark, "")).replace('−', "-").parse().ok()
}

pub fn marks(cell: &str) -> Marks {
    let Some(last) = cell.chars().rfind(|&c| c == '.' || c == ',') else { return Marks::None };
    match cell.matches(last).count() {
        _ if cell.contains(other(last)) => Marks::Grouped(last),
        1 if is_grouped(cell, |c| c == last) => Marks::Doubtful(last),
        1 => Marks::Decimal(last),
        _ => Marks::Grouped(other(last)),
    }
}

/// A comma for a point, and a point for a comma.
pub fn other(mark: char) -> char {
    if mark == ',' { '.' } else { ',' }
}

/// Whether it is a whole number with a mark between its thousands.
fn is_grouped(text: &str, is_mark: impl Fn(char) -> bool) -> bool {
    let mut groups = text.trim_start_matches(['-', '+', '−']).split(is_mark);
    let digits = |group: &str| if group.bytes().all(|byte| byte.is_ascii_digit()) { group.len() } else { 0 };
    groups.next().is_some_and(|first| (1..=3).contains(&digits(first)) && !first.starts_with('0'))
        && groups.all(|group| digits(group) == 3)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_of_writing_a_number_gives_it() {
        for text in ["-1234.5", "−1234,5", "-1,234.5", "-1.234,5", "-1'234.5", "-1\u{A0}234,5", "-1,2345e3"] {
            assert_eq!(number(text, None), Some(-1234.5), "{text}");
        }
        assert_eq!([None, Some(','), Some('.')].map(|mark| number("1,075", mark).unwrap()), [1.075, 1075.0, 1.075]);
        assert_eq!(["01.02.2020", "1,2,3", "10:30", "5 2"].map(|text| number(text, None)), [None; 4]);
    }
}
