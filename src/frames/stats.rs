//! Statistics of values in host memory. Sums are taken in `f64`. Means, deviations, quantiles and
//! extremes pass over missing values; whatever compares two signals is NaN if either has one.

fn present(values: &[f32]) -> impl Iterator<Item = f64> {
    values.iter().filter(|value| !value.is_nan()).map(|&value| f64::from(value))
}

fn average(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values.fold((0.0, 0_usize), |(sum, count), value| (sum + value, count + 1));
    sum / count.max(1) as f64
}

/// The mean, or 0 of no values.
pub fn mean(values: &[f32]) -> f32 {
    average(present(values)) as f32
}

/// The sum of the products.
pub fn dot(a: &[f32], b: &[f32]) -> f64 {
    a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum()
}

/// The root of the mean square.
pub fn rms(values: &[f32]) -> f32 {
    average(present(values).map(|value| value * value)).sqrt() as f32
}

/// The standard deviation.
pub fn deviation(values: &[f32]) -> f32 {
    let mean = average(present(values));
    average(present(values).map(|value| (value - mean).powi(2))).sqrt() as f32
}

/// The cosine of the angle between two vectors, or 0 if either is zero.
pub fn cosine(a: &[f32], b: &[f32]) -> f32 {
    (dot(a, b) / (dot(a, a).sqrt() * dot(b, b).sqrt()).max(f64::MIN_POSITIVE)) as f32
}

/// The mean square of the differences.
pub fn mean_squared_error(a: &[f32], b: &[f32]) -> f64 {
    a.iter().zip(b).map(|(a, b)| f64::from(a - b).powi(2)).sum::<f64>() / a.len().max(1) as f64
}

/// How lopsided the values are about zero: from −1 to 1, and 0 if they are symmetric.
pub fn skew(values: &[f32]) -> f32 {
    let cubes = present(values).map(|value| value.powi(3));
    let (sum, size) = cubes.fold((0.0, f64::MIN_POSITIVE), |(sum, size), cube| (sum + cube, size + cube.abs()));
    (sum / size) as f32
}

/// The value that a `share` of the values lie below, or 0 if there are none.
pub fn quantile(values: impl IntoIterator<Item = f32>, share: f32) -> f32 {
    let mut values: Vec<f32> = values.into_iter().collect();
    values.retain(|value| !value.is_nan());
    let Some(last) = values.len().checked_sub(1) else { return 0.0 };
    let rank = (f64::from(share) * last as f64).round() as usize;
    *values.select_nth_unstable_by(rank.min(last), f32::total_cmp).1
}

/// The middle value, or 0 if there are none.
pub fn median(values: impl IntoIterator<Item = f32>) -> f32 {
    quantile(values, 0.5)
}

/// The smallest and the largest value.
pub fn extremes(values: &[f32]) -> (f32, f32) {
    values.iter().fold((f32::INFINITY, f32::NEG_INFINITY), |(low, high), &value| (low.min(value), high.max(value)))
}

/// The position of the largest value.
pub fn argmax(values: impl IntoIterator<Item = f32>) -> usize {
    values.into_iter().enumerate().max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(index, _)| index)
}

/// A point for [`fit_line`].
#[derive(Clone, Copy, Debug)]
pub struct Point {
    /// The abscissa.
    pub x: f64,
    /// The ordinate.
    pub y: f64,
    /// One over the ordinate's variance, in any unit.
    pub weight: f64,
}

/// The intercept and slope of the least-squares line.
pub fn fit_line(points: &[Point]) -> (f64, f64) {
    let total: f64 = points.iter().map(|point| point.weight).sum();
    let average = |of: &dyn Fn(f64, f64) -> f64| {
        points.iter().map(|point| point.weight * of(point.x, point.y)).sum::<f64>() / total
    };
    let (x0, y0) = (average(&|x, _| x), average(&|_, y| y));
    let slope = average(&|x, y| (x - x0) * (y - y0)) / average(&|x, _| (x - x0).powi(2)).max(f64::MIN_POSITIVE);
    (y0 - slope * x0, slope)
}
