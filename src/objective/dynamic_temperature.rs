//! `dynamic_temperature`: a score's temperature that rises with the support's entropy.

use crate::row::{Scanned, Weigher};
use crate::simd::Simd;
use crate::text::{self, Feature, Range, Section, Value};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct DynamicTemperature {
    /// How far the temperature may go either way from the config's temperature, but not below 0.
    range: f64,
    exponent: f64,
}

impl Feature for DynamicTemperature {
    const KEY: &'static str = "dynamic_temperature";
    const KEYS: &'static [&'static str] = &["range", "exponent"];

    fn read(section: &Section) -> text::Result<Option<Self>> {
        let range = section.number_or("range", 0.5, Range::NON_NEGATIVE)?;
        let exponent = section.number_or("exponent", 1.0, Range::NON_NEGATIVE)?;
        Ok((range > 0.0).then_some(Self { range, exponent }))
    }

    fn write(&self) -> Vec<Value> {
        vec![Value::Number(self.range), Value::Number(self.exponent)]
    }
}

impl DynamicTemperature {
    pub fn highest(&self, centre: f64) -> f64 {
        (centre + self.range).min(f64::MAX)
    }

    /// The temperature for a support that was drawn from a list of `listed` candidates.
    pub fn of<S: Simd>(&self, simd: S, centre: f64, support: &Scanned<'_>, listed: usize) -> f64 {
        if listed < 2 {
            return centre;
        }
        let (total, mean_depth) = Weigher::new(support, 1.0).total_and_mean_depth(simd, support);
        let share = ((libm::log(total) + mean_depth) / libm::log(listed as f64)).clamp(0.0, 1.0);
        let lowest = (centre - self.range).max(0.0);
        lowest + (self.highest(centre) - lowest) * libm::pow(share, self.exponent)
    }
}
