//! Repeated measurements of one figure.

use std::fmt;

/// Values in ascending order; at least one. `Display` takes a precision.
pub struct Sample(Vec<f64>);

impl FromIterator<f64> for Sample {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        let mut values: Vec<_> = values.into_iter().collect();
        values.sort_by(f64::total_cmp);
        Self(values)
    }
}

impl Sample {
    pub fn median(&self) -> f64 {
        f64::midpoint(self.0[(self.0.len() - 1) / 2], self.0[self.0.len() / 2])
    }
}

impl fmt::Display for Sample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = f.precision().unwrap_or(2);
        let (least, greatest) = (self.0[0], self.0[self.0.len() - 1]);
        write!(f, "{:.digits$} [{least:.digits$}, {greatest:.digits$}]", self.median())
    }
}

#[test]
fn the_median_is_the_middle_value_or_lies_between_the_two() {
    assert_eq!(format!("{:.1}", Sample::from_iter([9.0, 1.0, 2.0])), "2.0 [1.0, 9.0]");
    assert_eq!(format!("{:.1}", Sample::from_iter([9.0, 1.0, 2.0, 3.0])), "2.5 [1.0, 9.0]");
}
