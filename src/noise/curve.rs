//! How the variance of one channel's noise changes with brightness.

/// The variance at one brightness.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Knot {
    pub value: f32,
    pub variance: f32,
}

/// A noise level function: straight between its knots and level below them. Above them it goes on rising as it
/// has on the whole, as photon noise does.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Curve {
    /// From dark to bright; at least one.
    pub knots: Vec<Knot>,
}

impl Curve {
    /// The same `level` everywhere.
    pub fn even(level: f32) -> Self {
        Self { knots: vec![Knot { value: 0.0, variance: level * level }] }
    }

    /// With this many times the level.
    pub fn scaled(&self, factor: f32) -> Self {
        Self {
            knots: self.knots.iter().map(|&knot| Knot { variance: knot.variance * factor * factor, ..knot }).collect(),
        }
    }

    /// With no knot above both of its neighbours. Such a one stands for a brightness that only texture has.
    pub fn without_peaks(&self) -> Self {
        let mut knots = self.knots.clone();
        for (knot, three) in knots.iter_mut().skip(1).zip(self.knots.windows(3)) {
            knot.variance = knot.variance.min(three[0].variance.max(three[2].variance));
        }
        Self { knots }
    }

    /// With no knot far above the line through the darker ones, as photon noise has none. The dark knots are known to a
    /// `tolerance`, so where they lie close together they say little.
    pub fn no_steeper_than_photons(mut self, tolerance: f32) -> Self {
        for i in 2..self.knots.len() {
            let [first, last] = [self.knots[0], self.knots[i - 1]];
            let slope = (last.variance * (1.0 + tolerance) - first.variance / (1.0 + tolerance)).max(0.0)
                / (last.value - first.value);
            let most =
                (first.variance + slope * (self.knots[i].value - first.value)).max(last.variance) * (1.0 + tolerance);
            self.knots[i].variance = self.knots[i].variance.min(most);
        }
        self
    }

    /// The standard deviation of a sample of this brightness.
    pub fn level_at(&self, value: f32) -> f32 {
        let (first, last) = (self.knots[0], self.knots[self.knots.len() - 1]);
        let along = |from: Knot, to: Knot| {
            from.variance + (to.variance - from.variance) * (value - from.value) / (to.value - from.value)
        };
        let variance = match self.knots.iter().position(|knot| knot.value > value) {
            Some(0) => first.variance,
            Some(next) => along(self.knots[next - 1], self.knots[next]),
            None if last.value > first.value => along(first, last).max(last.variance),
            None => last.variance,
        };
        variance.sqrt()
    }
}
