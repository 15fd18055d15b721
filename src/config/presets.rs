//! What a config starts from: the defaults, or a preset.

use crate::objective::{Coverage, DiversityGap, Kl, Term, TermKind, WeightMode};
use crate::rules::{Rule, RuleKind};
use crate::solver::Optimizer;
use crate::text::Names;

/// The settings in which presets differ. All others have their usual defaults.
#[derive(Clone, Copy)]
pub(super) struct Preset {
    pub temperature: f64,
    pub support: &'static [Rule],
    /// Makes the regularisers, given the config's `K`.
    pub terms: Option<fn(u32) -> Vec<Term>>,
    pub optimizer: Option<Optimizer>,
}

pub(super) const NO_PRESET: Preset =
    Preset { temperature: 1.0, support: &[], terms: None, optimizer: None };

pub(super) const PRESETS: &Names<Preset> = &[
    ("best_of_k", BEST_OF_K),
    ("best_of_k_diversity", Preset { terms: Some(kl_and_diversity), ..BEST_OF_K }),
    ("greedy", Preset { temperature: 0.0, ..NO_PRESET }),
];

const BEST_OF_K: Preset = Preset {
    temperature: 0.5,
    support: &[Rule { kind: RuleKind::TopK, value: 200.0, temperature: 1.0 }],
    terms: Some(kl_and_coverage),
    optimizer: Some(Optimizer { steps: 10, lr: 0.1, tol: 0.0 }),
};

fn kl_and_coverage(draws: u32) -> Vec<Term> {
    kl_and(TermKind::Coverage(Coverage {
        mode: WeightMode::TopML2,
        ..Coverage::with_defaults(draws)
    }))
}

fn kl_and_diversity(draws: u32) -> Vec<Term> {
    kl_and(TermKind::DiversityGap(DiversityGap::with_defaults(draws)))
}

fn kl_and(utility: TermKind) -> Vec<Term> {
    [TermKind::Kl(Kl), utility].map(|kind| Term { alpha: 0.5, kind }).into()
}
