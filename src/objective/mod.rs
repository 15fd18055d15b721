//! What is maximised: Σ q·s − λ·Σ α·Ω(q). Every built-in Ω is a sum over tokens, so the solvers
//! need only each token's gradient.

mod custom;
mod gradient;
mod weights;

use std::sync::Arc;

pub(crate) use custom::{Custom, CustomGradient};
pub use custom::{Iterate, Regularizer};
pub(crate) use gradient::{Gains, Gaps, Gradient, Reference};
#[cfg(feature = "gpu")]
pub(crate) use weights::GapWeights;
pub(crate) use weights::{Utility, Weighting};

use crate::config::{Config, CoverageWeights, TermKind};
use crate::error::Fault;

/// A config's terms, gathered by kind. The four plain numbers are their α, 0 if absent.
pub(crate) struct Objective {
    pub temperature: f64,
    pub base_temperature: f64,
    pub lambda: f64,
    pub entropy: f64,
    pub kl: f64,
    pub js: f64,
    pub quadratic: f64,
    /// At most [`MAX_UTILITIES`].
    pub utilities: Vec<Utility>,
    pub customs: Vec<Custom>,
}

/// Coverage and the diversity gap.
const MAX_UTILITIES: usize = 2;

impl Objective {
    /// Binds each custom term to the regulariser of its name.
    pub fn new(
        config: &Config,
        regularizers: &[(&str, Arc<dyn Regularizer>)],
    ) -> Result<Self, Fault> {
        let mut objective = Self {
            temperature: config.temperature,
            base_temperature: config.base_temperature,
            lambda: config.lambda,
            entropy: 0.0,
            kl: 0.0,
            js: 0.0,
            quadratic: 0.0,
            utilities: Vec::new(),
            customs: Vec::new(),
        };
        for term in &config.terms {
            let alpha = term.alpha;
            let mut add_utility =
                |draws, weighting| objective.utilities.push(Utility { alpha, draws, weighting });
            match term.kind {
                TermKind::Entropy => objective.entropy = alpha,
                TermKind::Kl => objective.kl = alpha,
                TermKind::Js => objective.js = alpha,
                TermKind::Quadratic => objective.quadratic = alpha,
                TermKind::Coverage { draws, weights: CoverageWeights::Reference, .. } => {
                    add_utility(draws, Weighting::Reference);
                }
                TermKind::Coverage { draws, top_m, weights } => {
                    add_utility(draws, Weighting::Best { top_m, mode: weights });
                }
                TermKind::DiversityGap { draws, tau, normalize } => {
                    add_utility(draws, Weighting::Gap { tau, normalize });
                }
                TermKind::Custom { ref name } => {
                    objective.customs.push(Custom::bind(name, alpha, regularizers)?);
                }
            }
        }
        Ok(objective)
    }

    /// Whether any term depends on p itself. KL's gradient needs ln p only up to a constant.
    pub fn reads_reference(&self) -> bool {
        let weighs_by_p = |utility: &Utility| matches!(utility.weighting, Weighting::Reference);
        self.js > 0.0 || !self.customs.is_empty() || self.utilities.iter().any(weighs_by_p)
    }

    /// The weight of Σ q ln q in the mix, which is what makes the objective strongly concave.
    pub fn log_weight(&self) -> f64 {
        self.entropy + self.kl
    }
}
