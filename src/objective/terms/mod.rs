//! Every regulariser. To add one, write its file and name it in the table at the end.

pub(super) mod coverage;
pub(super) mod custom;
pub(super) mod diversity_gap;
pub(super) mod entropy;
mod js;
pub(super) mod kl;
mod quadratic;

use super::logits::{Reference, Support};
use super::term::{
    ClosedForm, Curve, CurveFacts, Logarithmic, Point, TermGradient, TermType, Utility,
};
use crate::scratch::Arena;
use crate::simd::*;
use crate::text::{self, Entries, Section};

/// A regulariser and its share of the mix.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Term {
    pub alpha: f64,
    pub kind: TermKind,
}

/// All that a solver learns about a term.
pub(crate) enum Shape<'a> {
    Logarithmic {
        from_reference: bool,
    },
    /// Its place in [`CURVES`].
    Curve(usize),
    Utility(UtilityKind),
    /// The user's own, by name.
    Custom(&'a str),
}

/// How one kind of term is written.
pub(crate) struct TermSyntax {
    pub names: &'static [&'static str],
    pub keys: &'static [&'static str],
    pub read: fn(&Section, u32) -> text::Result<TermKind>,
}

macro_rules! terms {
    (
        logarithmic: $($log_file:ident::$log:ident),*;
        curves: $($curve_file:ident::$curve:ident),*;
        utilities: $($utility_file:ident::$utility:ident),*;
    ) => {
        use self::{$($log_file::$log,)* $($curve_file::$curve,)* $($utility_file::$utility,)* custom::Custom};

        terms!(@all $($log,)* $($curve,)* $($utility,)* Custom);

        enum CurveIndex {
            $($curve,)*
        }

        /// Each curve's name and facts.
        pub(crate) const CURVES: &[(&str, CurveFacts)] = &[$(($curve::NAMES[0], $curve::FACTS)),*];

        /// Adds the gradient of each curve that has a gain.
        #[inline(always)]
        pub(super) fn add_curves<S: Simd, V: Real<S>>(
            simd: S,
            gains: &[Option<V>; CURVES.len()],
            at: &Point<V>,
            sum: &mut TermGradient<V>,
        ) {
            $(if let Some(gain) = gains[CurveIndex::$curve as usize] {
                $curve::add_gradient(simd, gain, at, sum);
            })*
        }

        #[derive(Clone, Copy)]
        pub(crate) enum UtilityKind {
            $($utility($utility),)*
        }

        impl UtilityKind {
            pub const COUNT: usize = [$(stringify!($utility)),*].len();
        }

        impl Utility for UtilityKind {
            fn draws(&self) -> u32 {
                match self { $(Self::$utility(term) => term.draws(),)* }
            }

            fn reads_reference(&self) -> bool {
                match self { $(Self::$utility(term) => term.reads_reference(),)* }
            }

            fn weight_bound(&self) -> f64 {
                match self { $(Self::$utility(term) => term.weight_bound(),)* }
            }

            fn singles_out(&self) -> Option<usize> {
                match self { $(Self::$utility(term) => term.singles_out(),)* }
            }

            fn weight_of_best(&self, m: usize) -> Option<f64> {
                match self { $(Self::$utility(term) => term.weight_of_best(m),)* }
            }

            fn add_weights<S: Simd, V: Real<S>>(
                &self,
                simd: S,
                support: Support<'_, '_>,
                reference: &Reference<'_, V>,
                factor: f64,
                sums: &mut [V::Array],
                arena: Arena<'_>,
            ) {
                match self {
                    $(Self::$utility(term) => term.add_weights(simd, support, reference, factor, sums, arena),)*
                }
            }
        }

        impl TermKind {
            pub fn shape(&self) -> Shape<'_> {
                match self {
                    $(Self::$log(_) => Shape::Logarithmic { from_reference: $log::FROM_REFERENCE },)*
                    $(Self::$curve(_) => Shape::Curve(CurveIndex::$curve as usize),)*
                    $(Self::$utility(term) => Shape::Utility(UtilityKind::$utility(*term)),)*
                    Self::Custom(term) => Shape::Custom(&term.name),
                }
            }
        }
    };
    (@all $($term:ident),*) => {
        #[derive(Clone, Debug, PartialEq)]
        pub(crate) enum TermKind {
            $($term($term),)*
        }

        impl TermKind {
            pub const SYNTAX: &[TermSyntax] = &[$(TermSyntax {
                names: $term::NAMES,
                keys: $term::KEYS,
                read: |section, draws| $term::read(section, draws).map(Self::$term),
            }),*];

            /// The `type` that the long form gives it.
            pub fn name(&self) -> &'static str {
                match self { $(Self::$term(_) => $term::NAMES[0],)* }
            }

            pub fn closed_form(&self) -> Option<ClosedForm> {
                match self { $(Self::$term(_) => $term::CLOSED_FORM,)* }
            }

            pub fn write(&self) -> Entries {
                match self { $(Self::$term(term) => term.write(),)* }
            }
        }
    };
}

// Curves are in the order of their shaders' file names.
terms! {
    logarithmic: entropy::Entropy, kl::Kl;
    curves: js::Js, quadratic::Quadratic;
    utilities: coverage::Coverage, diversity_gap::DiversityGap;
}
