//! Every support rule.

use super::by_count::TopK;
use super::by_entropy::TopH;
use super::by_mass::{TopP, Typical};
use super::rule::{Facts, Given, Reach, RuleType};
use super::thresholds::{Epsilon, Eta, MinP, TopNSigma};
use crate::row::{List, Scanned};
use crate::scratch::{Arena, Footprint};
use crate::simd::Simd;

macro_rules! rules {
    ($($rule:ident),*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum RuleKind {
            $($rule,)*
        }

        impl RuleKind {
            pub const ALL: &[Self] = &[$(Self::$rule),*];

            pub fn facts(self) -> &'static Facts {
                match self {
                    $(Self::$rule => &$rule::FACTS,)*
                }
            }
        }

        impl Rule {
            pub(super) const FOOTPRINT: Footprint = Footprint::NONE$(.or($rule::FOOTPRINT))*.scoped();

            pub(super) fn select<S: Simd>(
                &self,
                simd: S,
                min_keep: usize,
                row: &Scanned<'_>,
                kept: &mut List<'_>,
                arena: Arena<'_>,
            ) {
                let given = Given { value: self.value, temperature: self.temperature, min_keep };
                debug_assert!(row.max.is_finite(), "forced tokens are given a logit of 0 first");
                match self.kind {
                    $(RuleKind::$rule => $rule::select(simd, given, row, kept, arena),)*
                }
                debug_assert!(kept.len > 0, "{self:?} kept no token");
            }
        }
    };
}

// In the order that their flat keys apply.
rules!(TopNSigma, TopH, TopK, TopP, MinP, Typical, Epsilon, Eta);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Rule {
    pub kind: RuleKind,
    pub value: f64,
    /// The temperature at which the rule weighs tokens, or 1 for a rule that weighs none.
    pub temperature: f64,
}

impl Rule {
    /// `None` if it would keep every token.
    pub fn new(kind: RuleKind, value: f64, temperature: f64) -> Option<Self> {
        let facts = kind.facts();
        let temperature = if facts.has_temperature { temperature } else { 1.0 };
        (!(facts.is_idle)(value)).then_some(Self { kind, value, temperature })
    }

    /// How many of the best tokens it looks at, if that is known in advance. It keeps no more.
    pub fn best_tokens(&self) -> Option<usize> {
        match self.kind.facts().reach {
            Reach::Best(count) => Some(count(self.value)),
            Reach::NearTheBest | Reach::All => None,
        }
    }

    /// Whether it keeps a token for how far that lies below the best, and for nothing else.
    pub fn goes_by_the_best(&self) -> bool {
        matches!(self.kind.facts().reach, Reach::NearTheBest)
    }

    pub fn sums_over_the_row(&self) -> bool {
        match self.kind.facts().reach {
            Reach::All => true,
            Reach::Best(_) | Reach::NearTheBest => false,
        }
    }
}
