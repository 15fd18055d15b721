//! The entries of a `support` list.

use crate::rules::{Rule, Xtc};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Stage {
    Rule(Rule),
    /// A list has at most one of these.
    Xtc(Xtc),
    /// An adjustment that is made here, and not before the rules. Each at most once, and only if it is on.
    Edit(Placed),
}

/// The adjustments that can be given a place.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Placed {
    Penalties,
    Dry,
}

impl Stage {
    pub fn rule(&self) -> Option<&Rule> {
        if let Self::Rule(rule) = self { Some(rule) } else { None }
    }

    pub fn xtc(&self) -> Option<&Xtc> {
        if let Self::Xtc(xtc) = self { Some(xtc) } else { None }
    }
}
