//! Draft verification.

use super::input::{Rows, csx_input};
use super::memory::{exclusive, growable, slice};
use super::output::form_of;
use super::sampler::csx_sampler;
use super::status::{csx_error, csx_status, guard};
use crate::error::Fault;

/// Tokens that a drafter proposes. Growable.
#[repr(C)]
pub struct csx_draft {
    /// sizeof(csx_draft).
    pub struct_size: usize,
    /// The tokens, in order. It may be NULL if there are none.
    pub tokens: *const i32,
    /// Their number: 0 to 1,024.
    pub count: usize,
    /// Optional. A row for each token, dense or a list, with the target's vocabulary and no mask: the
    /// distribution that it was really drawn from, as `csx_output.destination` gets it.
    pub distributions: *const csx_input,
    /// A CSX_FORM_ constant, for `distributions`.
    pub form: i32,
    /// Must be 0.
    pub reserved: i32,
}

/// Verifies a draft. The sampler accepts its first `*accepted` tokens and then `*token`, and all of
/// those follow q. `target` has one row more than the draft has tokens: row i follows the first i.
///
/// Without `draft.distributions` it goes by match: it draws as csx_sampler_next does for as long as the
/// draws equal the draft, so the text for a seed is the same with any drafter. With them it goes by
/// rejection, which accepts more, and which a member of a spread group refuses.
///
/// Rows after the first rejection are not read. If a row fails, the sampler is as it was, `*accepted`
/// is 0 and `*token` is -1.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_sampler_verify(
    sampler: *mut csx_sampler,
    target: *const csx_input,
    draft: *const csx_draft,
    accepted: *mut usize,
    token: *mut i32,
    error: *mut csx_error,
) -> csx_status {
    let call = || {
        // SAFETY: the header's contract for each pointer; a draft is integers and pointers.
        let (sampler, target, draft, accepted, token) = unsafe {
            (
                exclusive("sampler", sampler)?,
                Rows::new(target, None)?,
                growable("draft", draft)?,
                exclusive("accepted", accepted)?,
                exclusive("token", token)?,
            )
        };
        let form = form_of("draft.form", draft.form)?;
        if draft.reserved != 0 {
            return Err(Fault::Argument("draft.reserved must be 0").into());
        }
        // SAFETY: the header's contract for each pointer.
        let (tokens, distributions) = unsafe {
            let given = Some(draft.distributions).filter(|input| !input.is_null());
            (
                slice("draft.tokens", draft.tokens.cast(), draft.count)?,
                given.map(|input| Rows::new(input, None)).transpose()?,
            )
        };
        // SAFETY: these rows are only read.
        let each =
            |rows: Rows<'static>| (0..rows.count).map(move |index| unsafe { rows.row(index) });
        let mut distributions = distributions.map(each);
        let distributions = distributions.as_mut().map(|rows| (rows as _, form));
        let verdict = sampler.sampler.verify(tokens, &mut each(target), distributions);
        let verdict = verdict.inspect_err(|error| {
            if error.row().is_some() {
                (*accepted, *token) = (0, -1);
            }
        })?;
        (*accepted, *token) = (verdict.accepted, verdict.token.cast_signed());
        Ok(())
    };
    // SAFETY: the header's contract.
    unsafe { guard(error, call) }
}
