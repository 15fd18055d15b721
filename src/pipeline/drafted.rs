//! Reads the distribution that a drafted token was drawn from.

use super::workspace::with_workspace;
use crate::error::Fault;
use crate::options::Form;
use crate::output::Drafted;
use crate::row::{Logits, Packing, Staged};
use crate::simd::{Level, dispatch};

/// It has a workspace of its own, so that `verify` can run the target's row.
pub(crate) fn with_drafted<T>(
    token: u32,
    distribution: &Logits<'_>,
    form: Form,
    verify: impl FnOnce(Drafted<'_>) -> T,
) -> Result<T, Fault> {
    distribution.check()?;
    if distribution.mask.is_some() {
        return Err(Fault::Argument("a draft's distribution takes no mask: it is already solved"));
    }
    with_workspace(|workspace| {
        let footprint = Staged::FOOTPRINT.then(Drafted::FOOTPRINT);
        let mut arena = workspace.memory.arena(footprint, distribution.vocab)?;
        let staged = distribution.staged(&mut arena, || Packing::Tokens).map_err(|fault| {
            if fault == Fault::EmptySupport { Fault::DraftTotal(0.0) } else { fault }
        })?;
        let row = distribution.given_row(&staged);
        let drafted = dispatch!(Level::active(), simd => Drafted::new(simd, token, &row, form, arena.scope()));
        drafted.map(verify)
    })
}
