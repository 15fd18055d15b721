//! Finds the level at which the total mass is 1, by Newton's method inside a shrinking bracket.

use super::masses::TINY_LEVEL;

/// After this many rounds, bisection halves the range of bit patterns, which ends within 64 more
/// halvings whatever the level's magnitude.
const ROUNDS_BY_VALUE: u32 = 24;

/// No search should reach this: the bracket is halved at least every third round unless the error itself
/// halves.
const MAX_ROUNDS: u32 = 400;

pub(super) struct Search {
    pub level: f64,
    /// The total is at least 1 at `low`, and at most 1 at `high`.
    low: f64,
    high: f64,
    /// If no term's gradient can be negative, the best token's gradient stays at or above 0, and so does the
    /// level. It may be as small as (1 − q)^4095, so it is searched on a logarithmic scale.
    positive: bool,
    /// Whether masses are exponential in the level, which makes ln(total) the straighter function.
    logarithmic: bool,
    /// The sizes of the last two errors, older first.
    errors: [f64; 2],
    pub rounds: u32,
}

impl Search {
    pub fn new(low: f64, high: f64, positive: bool, logarithmic: bool) -> Self {
        // A utility alone is flat at the lower end, and gives Newton's method no slope there.
        let start = if positive && !logarithmic { high } else { low };
        Self {
            level: if positive { start.max(TINY_LEVEL) } else { start },
            low: if positive && low <= TINY_LEVEL { 0.0 } else { low },
            high,
            positive,
            logarithmic,
            errors: [f64::INFINITY; 2],
            rounds: 0,
        }
    }

    /// Takes a guess for the first level, if there is one and it lies in the bracket.
    pub fn start_at(&mut self, guess: Option<f64>) {
        let is_inside = |&guess: &f64| self.low < guess && guess < self.high;
        self.level = guess.filter(is_inside).unwrap_or(self.level);
    }

    /// Chooses the next level, given the total mass at this one and how fast that falls. Returns false if the
    /// bracket has closed.
    pub fn advance(&mut self, total: f64, fall: f64) -> bool {
        if total > 1.0 {
            self.low = self.level;
        } else {
            self.high = self.level;
        }
        let error = if self.logarithmic { libm::log(total) } else { total - 1.0 };
        let step = error * if self.logarithmic { total } else { 1.0 } / fall;
        let converging = error.abs() <= self.errors[0] / 2.0;
        self.errors = [self.errors[1], error.abs()];

        let by_ratio = || (self.level * libm::exp(step / self.level)).max(TINY_LEVEL);
        let newton = [self.positive.then(by_ratio), Some(self.level + step)];
        let next = (newton.into_iter().flatten())
            .filter(|_| converging)
            .chain([self.middle()])
            .find(|&level| level > self.low && level < self.high);
        match next {
            Some(level) if self.rounds < MAX_ROUNDS => {
                (self.level, self.rounds) = (level, self.rounds + 1);
                true
            }
            _ => false,
        }
    }

    fn middle(&self) -> f64 {
        if self.positive {
            let geometric = self.low.sqrt() * self.high.sqrt();
            return geometric.max(TINY_LEVEL);
        }
        if self.rounds < ROUNDS_BY_VALUE {
            return self.low.midpoint(self.high);
        }
        let flip = |bits: i64| bits ^ ((bits >> 63) & i64::MAX);
        let ordered = |value: f64| flip(value.to_bits().cast_signed());
        f64::from_bits(flip(ordered(self.low).midpoint(ordered(self.high))).cast_unsigned())
    }
}
