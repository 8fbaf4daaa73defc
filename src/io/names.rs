//! Lists of names in messages.

/// The most that are spelt out.
const LISTED: usize = 12;

/// The first few `names`, and how many more there are.
pub fn some_of(names: impl ExactSizeIterator<Item = String>) -> String {
    let more = names.len().saturating_sub(LISTED);
    let listed = names.take(LISTED).collect::<Vec<_>>().join(", ");
    if more > 0 { format!("{listed} and {more} more") } else { listed }
}
