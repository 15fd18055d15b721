//! What is maximised: Σ q·s − λ·Σ α·Ω(q). Every built-in Ω is a sum over tokens, so the solvers
//! need only each token's gradient.

mod custom_gradient;
mod dynamic_temperature;
mod gradient;
mod logits;
mod mix;
mod second_row;
mod term;
mod terms;

pub(crate) use custom_gradient::{CustomGradient, LEAST_MASS, LEAST_SHOWN};
pub(crate) use dynamic_temperature::DynamicTemperature;
pub(crate) use gradient::{GRADIENT_FOOTPRINT, Gains, Gradient};
pub(crate) use logits::{Shifted, Support};
pub(crate) use mix::{Mix, Objective};
pub(crate) use second_row::{BASE_ROWS, BaseRow, Guidance, blend_rows};
pub(crate) use term::{ClosedForm, DEFAULT_DRAWS, TermGradient, Utility, read_draws};
pub(crate) use terms::coverage::{Coverage, WeightMode};
pub(crate) use terms::custom::Position;
pub use terms::custom::{Iterate, Regularizer};
pub(crate) use terms::diversity_gap::DiversityGap;
pub(crate) use terms::{CURVES, Shape, Term, TermKind, UtilityKind, entropy::Entropy, kl::Kl};
