//! tifffile's description: JSON with the shape of the array that was saved, and perhaps its axes.

use serde::Deserialize;

use super::arrangement::{Arrangement, Extents, of_page, size};
use super::pages::Pages;
use super::tags::Tags;
use crate::error::Result;
use crate::frames::Axes;
use crate::frames::AxisKind::{self, C, T, X, Z};

#[derive(Deserialize)]
pub struct Shaped {
    shape: Vec<usize>,
    #[serde(default)]
    axes: String,
    /// Whether all pages share one directory.
    #[serde(default)]
    truncated: bool,
}

impl Shaped {
    pub fn of(tags: &Tags) -> Option<Self> {
        serde_json::from_str(tags.descriptions.first()?).ok()
    }

    /// The array as it was saved. tifffile stores three or four frames as the planes of one colour page, so planes are colours
    /// only if their axis is named `S`.
    pub fn arrange(&self, file: &mut Pages) -> Result<Arrangement> {
        let page = file.pages[file.pictures()[0]];
        let letters: Vec<char> =
            self.axes.to_uppercase().chars().filter(|_| self.axes.len() == self.shape.len()).collect();
        let kind = |axis: usize| match letters.get(axis) {
            Some(&letter) => AxisKind::of(letter).unwrap_or(T),
            None => [T, Z].get(axis).copied().unwrap_or(T),
        };
        let saved: Extents = self.shape.iter().enumerate().map(|(axis, &length)| (kind(axis), length)).collect();
        // Another program may have changed the pages and kept the description.
        let Some(split) = (0..saved.len()).rfind(|&split| size(&saved[split..]) == page.size()) else {
            return Arrangement::in_order(Vec::new(), &file.pictures(), of_page(page));
        };
        if self.truncated {
            file.expect(size(&saved[..split]))?;
        }
        file.planes_apart = page.planar && letters.get(split) != Some(&'S');
        let named = Axes::from_iter(saved[split..].iter().map(|axis| axis.0)).to_string().parse::<Axes>().is_ok();
        let own = match saved[split..] {
            [(X, length)] => vec![(T, 1), (X, length)],
            _ if named && (file.planes_apart || !page.planar) => saved[split..].to_vec(),
            _ if file.planes_apart => [(saved[split].0, page.shape[2])]
                .into_iter()
                .chain(of_page(page).into_iter().filter(|axis| axis.0 != C))
                .collect(),
            _ => of_page(page),
        };
        Arrangement::in_order(saved[..split].to_vec(), &file.pictures(), own)
    }
}
