//! The utility that rewards reaching the likeliest tokens.

use super::super::logits::{Reference, Shifted, Support};
use super::super::term::{ClosedForm, TermType, Utility, read_draws};
use crate::limits::MAX_VOCAB;
use crate::row::List;
use crate::scratch::Arena;
use crate::select::top_k;
use crate::simd::*;
use crate::text::{self, Entries, Field, Names, Section, Value, name_of};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Coverage {
    pub draws: u32,
    pub top_m: usize,
    pub mode: WeightMode,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WeightMode {
    Reference,
    TopM,
    TopML2,
    TopMUniform,
}

const WEIGHT_MODES: &Names<WeightMode> = &[
    ("reference", WeightMode::Reference),
    ("topm", WeightMode::TopM),
    ("topm_l2", WeightMode::TopML2),
    ("topm_uniform", WeightMode::TopMUniform),
];

impl Coverage {
    pub const fn with_defaults(draws: u32) -> Self {
        Self { draws, top_m: 8, mode: WeightMode::TopMUniform }
    }
}

impl TermType for Coverage {
    const NAMES: &'static [&'static str] = &["coverage"];
    const KEYS: &'static [&'static str] = &["K", "top_m", "weight_mode"];
    const CLOSED_FORM: Option<ClosedForm> = None;

    fn read(section: &Section, draws: u32) -> text::Result<Self> {
        let defaults = Self::with_defaults(read_draws(section, draws)?);
        // No support is larger than the vocabulary, so the cap changes no result.
        let top_m = |field: &Field| Ok(field.integer_from(1)?.min(MAX_VOCAB as i64) as usize);
        Ok(Self {
            top_m: section.read_or("top_m", defaults.top_m, top_m)?,
            mode: section.choice_or("weight_mode", defaults.mode, WEIGHT_MODES)?,
            ..defaults
        })
    }

    fn write(&self) -> Entries {
        vec![
            ("K", Value::Number(self.draws.into())),
            ("top_m", Value::Number(self.top_m as f64)),
            ("weight_mode", Value::text(name_of(WEIGHT_MODES, self.mode))),
        ]
    }
}

impl Utility for Coverage {
    fn draws(&self) -> u32 {
        self.draws
    }

    fn reads_reference(&self) -> bool {
        self.mode == WeightMode::Reference
    }

    fn weight_bound(&self) -> f64 {
        1.0
    }

    fn singles_out(&self) -> Option<usize> {
        (self.mode != WeightMode::Reference).then_some(self.top_m)
    }

    fn weight_of_best(&self, m: usize) -> Option<f64> {
        let m = m as f64;
        match self.mode {
            WeightMode::Reference => None,
            WeightMode::TopM => Some(1.0),
            WeightMode::TopML2 => Some(m.sqrt().recip()),
            WeightMode::TopMUniform => {
                Some((m * (1.0 - libm::pow(1.0 - m.recip(), self.draws.into()))).recip())
            }
        }
    }

    #[simd]
    fn add_weights<S: Simd, V: Real<S>>(
        &self,
        simd: S,
        Support { entries, .. }: Support<'_, '_>,
        reference: &Reference<'_, V>,
        factor: f64,
        sums: &mut [V::Array],
        mut arena: Arena<'_>,
    ) {
        let Some(weight) = self.weight_of_best(self.top_m.min(entries.ids.len())) else {
            let shifted: Shifted<'_, V> = Shifted::new(simd, entries);
            for (index, sum) in sums.iter_mut().enumerate() {
                let p = reference.ln_p(index, shifted.at(simd, index).0).exp();
                p.mul_add(V::of(simd, factor), V::load_array_ref(simd, sum)).store_array(sum);
            }
            return;
        };
        let mut best = List::new(entries.ids.len(), &mut arena);
        top_k(simd, &entries.scanned, self.top_m, &mut best, arena);
        let weighted = V::of(simd, factor * weight)[0];
        for &position in &best.positions[..best.len] {
            sums[position as usize / V::LEN].as_mut()[position as usize % V::LEN] += weighted;
        }
    }
}
