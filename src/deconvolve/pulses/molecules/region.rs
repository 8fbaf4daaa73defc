//! Boxes of samples. A picture is a volume of depth 1 here.

use std::array::from_fn;

/// Depth, row and column, in samples; a whole number is a sample's centre.
pub type Place = [f32; 3];

#[derive(Clone, Copy, Debug)]
pub struct Region {
    pub corner: [isize; 3],
    pub shape: [usize; 3],
}

/// An `extent` of two or three axes, as three.
pub fn in_depth(extent: &[usize]) -> [usize; 3] {
    from_fn(|axis| (axis + extent.len()).checked_sub(3).map_or(1, |axis| extent[axis]))
}

impl Region {
    pub fn whole(shape: &[usize]) -> Self {
        Self { corner: [0; 3], shape: in_depth(shape) }
    }

    fn between(corner: [isize; 3], end: [isize; 3]) -> Self {
        Self { corner, shape: from_fn(|axis| (end[axis] - corner[axis]).max(0) as usize) }
    }

    fn end(&self, axis: usize) -> isize {
        self.corner[axis] + self.shape[axis] as isize
    }

    pub fn size(&self) -> usize {
        self.shape.iter().product()
    }

    /// The smallest box around both.
    pub fn union(self, other: Self) -> Self {
        Self::between(
            from_fn(|axis| self.corner[axis].min(other.corner[axis])),
            from_fn(|axis| self.end(axis).max(other.end(axis))),
        )
    }

    #[inline(always)]
    pub fn intersection(self, other: Self) -> Self {
        Self::between(
            from_fn(|axis| self.corner[axis].max(other.corner[axis])),
            from_fn(|axis| self.end(axis).min(other.end(axis))),
        )
    }

    /// The index of the sample that is nearest to a place.
    pub fn nearest(&self, at: Place) -> usize {
        let along = |axis: usize| ((at[axis] - self.corner[axis] as f32 + 0.5) as usize).min(self.shape[axis] - 1);
        (along(0) * self.shape[1] + along(1)) * self.shape[2] + along(2)
    }

    /// The place of the sample with this index.
    pub fn place(&self, index: usize) -> Place {
        let within =
            [index / self.shape[2] / self.shape[1], index / self.shape[2] % self.shape[1], index % self.shape[2]];
        from_fn(|axis| (self.corner[axis] + within[axis] as isize) as f32)
    }

    /// Changes the `values` of this box by those of an `other`, where the two overlap.
    #[inline(always)]
    pub fn update(&self, values: &mut [f32], other: Self, others: &[f32], change: impl Fn(f32, f32) -> f32) {
        let shared = self.intersection(other);
        if shared.size() == 0 {
            return;
        }
        let start = |of: &Self, z: usize| {
            let [depth, row, column] = from_fn(|axis| (shared.corner[axis] - of.corner[axis]) as usize);
            ((depth + z) * of.shape[1] + row) * of.shape[2] + column
        };
        for z in 0..shared.shape[0] {
            let (mut to, mut from) = (start(self, z), start(&other, z));
            for _ in 0..shared.shape[1] {
                let line = values[to..][..shared.shape[2]].iter_mut().zip(&others[from..][..shared.shape[2]]);
                line.for_each(|(value, &other)| *value = change(*value, other));
                (to, from) = (to + self.shape[2], from + other.shape[2]);
            }
        }
    }
}
