//! The custom terms that the tests use, each as one token's share of Ω and its derivative.

#[derive(Clone, Copy)]
pub struct Formula {
    pub value: fn(q: f64, p: f64) -> f64,
    pub slope: fn(q: f64, p: f64) -> f64,
}

pub const FORMULAS: [(&str, Formula); 6] = [
    (
        "chi_square",
        Formula { value: |q, p| (q - p).powi(2) / p, slope: |q, p| 2.0 * (q / p - 1.0) },
    ),
    ("reverse_kl", Formula { value: |q, p| p * (p / q).ln(), slope: |q, p| -p / q }),
    (
        "entmax",
        Formula {
            value: |q, _| (q.powf(1.5) - q) / 0.75,
            slope: |q, _| 2.0 * q.sqrt() - 4.0 / 3.0,
        },
    ),
    (
        "hellinger",
        Formula { value: |q, p| (q.sqrt() - p.sqrt()).powi(2), slope: |q, p| 1.0 - (p / q).sqrt() },
    ),
    // No power law follows this one, which levels off at both ends.
    (
        "triangular",
        Formula {
            value: |q, p| (q - p).powi(2) / (q + p),
            slope: |q, p| 1.0 - (2.0 * p / (q + p)).powi(2),
        },
    ),
    // This one is not smooth.
    ("variation", Formula { value: |q, p| (q - p).abs(), slope: |q, p| (q - p).signum() }),
];

pub fn formula(name: &str) -> Formula {
    FORMULAS.iter().find(|(known, _)| *known == name).expect("a known formula").1
}
