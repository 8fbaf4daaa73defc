//! Which array is meant, in a file that holds several.

use super::names::some_of;
use crate::error::{Error, Result};

/// An array is the file's main one if it is this many times larger than any other, such as its clock or its thumbnail.
const DOMINANT: u64 = 8;

/// The place of the one that is `wanted` among the names and sizes of the `arrays`, or else of the main one.
pub fn choose(arrays: &[(String, u64)], wanted: Option<&str>) -> Result<usize> {
    let mut by_size: Vec<usize> = (0..arrays.len()).collect();
    by_size.sort_by_key(|&place| std::cmp::Reverse(arrays[place].1));
    let names = some_of(by_size.iter().map(|&place| format!("{:?}", arrays[place].0)));
    let cause = match (wanted, &by_size[..]) {
        (_, []) => "it holds no arrays of numbers".into(),
        (Some(wanted), _) => match arrays.iter().position(|(name, _)| name == wanted) {
            Some(place) => return Ok(place),
            None => format!("it holds no array {wanted:?}, but {names}"),
        },
        (None, &[main, next, ..]) if arrays[next].1 > arrays[main].1 / DOMINANT => {
            format!("it holds several large arrays; give `dataset` one of {names}")
        }
        (None, &[main, ..]) => return Ok(main),
    };
    Err(Error::Data(cause))
}
