//! A config's terms, gathered by shape.

use std::sync::Arc;

use super::second_row::{BaseRow, Guidance};
use super::term::{ClosedForm, Utility};
use super::terms::custom::{Bound, Position, Regularizer};
use super::terms::{CURVES, Shape, Term, UtilityKind};
use crate::error::Fault;
use crate::row::SecondLogits;

/// The weights of a config's terms. Each number is one term's α, or a sum of those.
#[derive(Default)]
pub(crate) struct Mix {
    /// The weight of Σ q ln q, which is what makes the objective strongly concave.
    pub logarithmic: f64,
    /// The part of that which is measured from the reference.
    pub from_reference: f64,
    /// In the order of [`CURVES`], and 0 for one that is absent.
    pub curves: [f64; CURVES.len()],
    /// At most one of each kind.
    pub utilities: Vec<(f64, UtilityKind)>,
    pub customs: Vec<Bound>,
    pub closed_form: Option<ClosedForm>,
    /// Whether any term depends on p itself. A logarithmic one needs ln p only up to a constant.
    pub reads_reference: bool,
}

/// One row's objective.
#[derive(Clone, Copy)]
pub(crate) struct Objective<'a> {
    pub temperature: f64,
    pub base_temperature: f64,
    pub lambda: f64,
    pub mix: &'a Mix,
    /// Where the row stands in its batch and its sequence. Only custom terms read it.
    pub position: &'a Position<'a>,
    pub guidance: Guidance,
    pub base_row: BaseRow,
    /// The second row's logits on the support. A solver gets them whenever a setting reads them.
    pub second: Option<SecondLogits<'a>>,
}

impl Objective<'_> {
    /// Whether a token's mass depends on a second row, and so is no function of its own logit alone.
    pub fn reads_second_row(&self) -> bool {
        self.guidance.is_on() || self.base_row == BaseRow::Second
    }
}

impl Mix {
    /// Binds each custom term to the regulariser of its name.
    pub fn new(
        terms: &[Term],
        regularizers: &[(&str, Arc<dyn Regularizer>)],
    ) -> Result<Self, Fault> {
        let closed_form = if let [only] = terms { only.kind.closed_form() } else { None };
        let mut mix = Self { closed_form, ..Self::default() };
        for &Term { alpha, ref kind } in terms {
            mix.reads_reference |= match kind.shape() {
                Shape::Logarithmic { from_reference } => {
                    mix.logarithmic += alpha;
                    mix.from_reference += if from_reference { alpha } else { 0.0 };
                    false
                }
                Shape::Curve(index) => {
                    mix.curves[index] = alpha;
                    CURVES[index].1.reads_reference
                }
                Shape::Utility(utility) => {
                    mix.utilities.push((alpha, utility));
                    utility.reads_reference()
                }
                Shape::Custom(name) => {
                    mix.customs.push(Bound::new(name, alpha, regularizers)?);
                    true
                }
            };
        }
        Ok(mix)
    }

    /// How many of the latest tokens the custom terms read.
    pub fn history(&self) -> usize {
        self.customs.iter().map(|term| term.history).max().unwrap_or(0)
    }

    /// Whether every term is logarithmic or a utility.
    pub fn has_only_logarithms_and_utilities(&self) -> bool {
        // No `..`: a new shape of term has to be thought about here.
        let Self {
            curves,
            customs,
            logarithmic: _,
            from_reference: _,
            utilities: _,
            closed_form: _,
            reads_reference: _,
        } = self;
        curves.iter().all(|&alpha| alpha == 0.0) && customs.is_empty()
    }
}
