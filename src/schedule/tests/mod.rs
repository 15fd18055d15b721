//! The scheduler with a GPU of its own. Tests that need an adapter are ignored by default, and
//! `make test-gpu` runs them.

mod auto;
mod failures;
mod limits;
mod support;
