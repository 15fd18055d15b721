//! Reads the distribution that a drafted token was drawn from.

use super::workspace::with_workspace;
use crate::error::Fault;
use crate::options::Form;
use crate::output::Drafted;
use crate::row::{Logits, Packing, Staged};
use crate::simd::{Level, dispatch};

/// A drafted token, and the distribution that it was drawn from, as the caller has it.
#[derive(Debug)]
pub(crate) struct DraftRow<'a> {
    pub token: u32,
    pub distribution: Logits<'a>,
    pub form: Form,
}

/// Checks the draft's distribution, and hands it to `verify`. It borrows a workspace of its own, since `verify`
/// needs another for the target's row.
pub(super) fn with_drafted<T>(
    &DraftRow { token, ref distribution, form }: &DraftRow<'_>,
    vocab: usize,
    verify: impl FnOnce(Drafted<'_>) -> T,
) -> Result<T, Fault> {
    distribution.check()?;
    if distribution.vocab != vocab {
        return Err(Fault::Argument("a draft's distribution needs the target's vocabulary"));
    } else if distribution.mask.is_some()
        || !distribution.bias.is_empty()
        || distribution.totals.is_some()
    {
        return Err(Fault::Argument(
            "a draft's distribution takes no mask, bias or totals: it is already solved",
        ));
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
