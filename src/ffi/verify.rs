//! Draft verification.

use std::ffi::c_void;

use super::batch::with_threads;
use super::input::csx_input;
use super::memory::{Grid, exclusive, growable, require_struct_size, shared, slice, slice_mut};
use super::output::{Outputs, csx_output, form_of};
use super::rows::Rows;
use super::sampler::csx_sampler;
use super::settings::has_repeats;
use super::status::{csx_error, csx_status, guard, status_of};
use crate::api::{Batch, Draft, Host, Sampler, TargetRow, Verdict, Verifying, verify_all};
use crate::error::{Error, Fault, with_capacity};
use crate::options::Form;
use crate::outcome::Outcome;
use crate::pipeline::Wanted;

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

/// One sequence's part in csx_batch_verify. Growable.
#[repr(C)]
pub struct csx_verification {
    /// sizeof(csx_verification).
    pub struct_size: usize,
    /// No sampler may come twice in a call.
    pub sampler: *mut csx_sampler,
    /// One row more than the draft has tokens: row i follows the first i.
    pub target: *const csx_input,
    /// The tokens to verify.
    pub draft: *const csx_draft,
    /// Optional. Outputs for each row of `target`, as csx_batch_run gives them, with the token that the sampler
    /// took there. Rows that are not reached are left alone.
    pub output: *const csx_output,
    /// Optional. Verifying stops at the first of these that the sampler takes, even if the draft goes on.
    pub end_tokens: *const i32,
    /// At most 4,096. An id outside the vocabulary is never taken, and so stops nothing.
    pub end_token_count: usize,
    /// Optional. Finds each row's mask, as the test of csx_sampler_find_mask does. It also gets the row's index,
    /// which is how many drafted tokens stand before it. It is asked about rows in order, on the caller's thread.
    pub test: Option<
        unsafe extern "C" fn(
            user_data: *mut c_void,
            row: usize,
            tokens: *const i32,
            count: usize,
            allowed: *mut u8,
        ) -> i32,
    >,
    /// Passed to `test`.
    pub user_data: *mut c_void,
}

/// What became of a draft. The sampler has accepted its first `accepted` tokens, and then `token`.
#[repr(C)]
pub struct csx_verdict {
    /// CSX_OK, or why the draft or a row failed. The sampler is then as it was, `token` is -1, and the rest is 0.
    pub status: csx_status,
    /// The last token that the sampler took. An end token comes here even if it was drafted.
    pub token: i32,
    /// How many drafted tokens stand before `token`.
    pub accepted: u32,
    /// 1 if `token` is one of the end tokens, and else 0.
    pub has_ended: u32,
}

/// Verifies a draft. The sampler accepts its first `*accepted` tokens and then `*token`, and all of
/// those follow q. `target` has one row more than the draft has tokens: row i follows the first i.
///
/// Without `draft.distributions` it goes by match: it draws as csx_sampler_next does for as long as the
/// draws equal the draft, so the text for a seed is the same with any drafter. With them it goes by
/// rejection, which accepts more, and which a member of a spread group and `chooser: gumbel` refuse.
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
        let given = csx_verification {
            struct_size: 0,
            sampler,
            target,
            draft,
            output: std::ptr::null(),
            end_tokens: std::ptr::null(),
            end_token_count: 0,
            test: None,
            user_data: std::ptr::null_mut(),
        };
        // SAFETY: the header's contract for each pointer.
        let ((sampler, draft, caller), accepted, token) = unsafe {
            (given.read()?, exclusive("accepted", accepted)?, exclusive("token", token)?)
        };
        let verifying = Verifying::new(sampler, draft, caller)?;
        (*accepted, *token) = (0, -1);
        let verdict = verifying.run()?;
        (*accepted, *token) = (verdict.accepted, verdict.token.cast_signed());
        Ok(())
    };
    // SAFETY: the header's contract.
    unsafe { guard(error, call) }
}

/// Does what csx_sampler_verify does for `count` sequences, with outputs, end tokens and a grammar for each, and
/// writes `count` verdicts. `threads` is as in csx_settings. Every sequence has the same `struct_size`.
///
/// A sequence that fails leaves the others to go on, and the call returns the first such sequence's status.
/// A bad pointer or struct in any sequence, or a sampler that comes twice, fails the whole call instead. No
/// verdict is then written, and no sampler changes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_batch_verify(
    sequences: *const csx_verification,
    count: usize,
    threads: i32,
    verdicts: *mut csx_verdict,
    error: *mut csx_error,
) -> csx_status {
    let call = || {
        let batch = with_threads(Batch::new(), threads)?;
        // SAFETY: the header's contract.
        let (given, verdicts) =
            unsafe { (read_all(sequences, count)?, slice_mut("verdicts", verdicts, count)?) };
        let mut first_failure: Option<(usize, Error)> = None;
        let mut deliver = |index: usize, result: Result<Verdict, Error>| {
            let verdict = result.as_ref().ok();
            verdicts[index] = csx_verdict {
                status: status_of(&result),
                token: verdict.map_or(-1, |verdict| verdict.token.cast_signed()),
                accepted: verdict.map_or(0, |verdict| verdict.accepted as u32),
                has_ended: verdict.is_some_and(|verdict| verdict.has_ended).into(),
            };
            if let Err(error) = result
                && first_failure.as_ref().is_none_or(|(first, _)| *first > index)
            {
                first_failure = Some((index, error));
            }
        };
        let mut live = with_capacity(count)?;
        for (index, (sampler, draft, caller)) in given.into_iter().enumerate() {
            match Verifying::new(sampler, draft, caller) {
                Ok(verifying) => live.push((index, verifying)),
                Err(fault) => deliver(index, Err(fault.into())),
            }
        }
        verify_all(batch, live, &mut deliver)?;
        first_failure.map_or(Ok(()), |(index, error)| Err(error.in_sequence(index)))
    };
    // SAFETY: the header's contract.
    unsafe { guard(error, call) }
}

/// What a `csx_verification` points to.
type Given<'a> = (&'a mut Sampler, Draft<'a>, Caller<'a>);

/// # Safety
/// `first` points to `count` structs, each as large as the first says, that follow the header's contract for `'a`.
unsafe fn read_all<'a>(
    first: *const csx_verification,
    count: usize,
) -> Result<Vec<Given<'a>>, Error> {
    const NAME: &str = "sequences";
    if count == 0 {
        return Ok(Vec::new());
    }
    // SAFETY: there is at least one struct, and it starts with its size.
    let size = *unsafe { shared(NAME, first.cast::<usize>()) }?;
    require_struct_size::<csx_verification>(NAME, size)?;
    Grid::new(NAME, first.cast::<u8>(), count, size, size)?;
    let (mut given, mut samplers, mut all) =
        (with_capacity(count)?, with_capacity(count)?, with_capacity(count)?);
    for index in 0..count {
        // SAFETY: the caller's promise; NULL pointers and counts of 0 are a valid struct.
        unsafe {
            let each: csx_verification = growable(NAME, first.byte_add(index * size))?;
            samplers.push(shared("a sequence's sampler", each.sampler)?);
            given.push(each);
        }
    }
    if has_repeats(samplers.into_iter()) {
        return Err(Fault::Named { name: NAME, problem: "holds a sampler twice" }.into());
    }
    for (index, each) in given.iter().enumerate() {
        // SAFETY: the caller's promise, and no sampler comes twice.
        all.push(unsafe { each.read() }.map_err(|fault| Error::from(fault).in_sequence(index))?);
    }
    Ok(all)
}

impl csx_verification {
    /// Checks every pointer and struct, and changes nothing.
    ///
    /// # Safety
    /// All that it points to follows the header's contract for `'a`.
    unsafe fn read<'a>(&self) -> Result<Given<'a>, Fault> {
        // SAFETY: the caller's promise; a draft is integers and pointers.
        unsafe {
            let sampler = &mut exclusive("sampler", self.sampler)?.sampler;
            let output =
                (!self.output.is_null()).then(|| csx_output::read(self.output)).transpose()?;
            let target =
                Rows::new(self.target, output.as_ref().map_or(Ok(None), csx_output::written)?)?;
            let outputs = output.map(|output| output.check(target.count)).transpose()?;

            let given = growable("draft", self.draft)?;
            let form = form_of("draft.form", given.form)?;
            if given.reserved != 0 {
                return Err(Fault::Argument("draft.reserved must be 0"));
            }
            let distributions = (!given.distributions.is_null())
                .then(|| Rows::new(given.distributions, None))
                .transpose()?;
            let draft = Draft {
                tokens: slice("draft.tokens", given.tokens.cast(), given.count)?,
                end_tokens: slice("end_tokens", self.end_tokens.cast(), self.end_token_count)?,
                target_rows: target.count,
                vocab: target.vocab,
                distributions: distributions.as_ref().map(|rows| rows.count),
                has_grammar: self.test.is_some(),
            };
            let caller = Caller {
                target,
                distributions,
                form,
                outputs,
                test: self.test,
                user_data: self.user_data,
            };
            Ok((sampler, draft, caller))
        }
    }
}

/// The rows, outputs and callback of a `csx_verification` that has passed every check.
struct Caller<'a> {
    target: Rows<'a>,
    distributions: Option<Rows<'a>>,
    form: Form,
    outputs: Option<Outputs<'a>>,
    test: Option<unsafe extern "C" fn(*mut c_void, usize, *const i32, usize, *mut u8) -> i32>,
    user_data: *mut c_void,
}

impl<'a> Host<'a> for Caller<'a> {
    fn row(&mut self, index: usize) -> Option<TargetRow<'a>> {
        let token_alone = || Wanted { is_token_alone: true, ..Wanted::default() };
        let distributions = self.distributions.as_ref().filter(|rows| index < rows.count);
        // SAFETY: a host is asked for each row at most once.
        Some(unsafe {
            TargetRow {
                logits: self.target.row(index),
                wanted: self
                    .outputs
                    .as_ref()
                    .map_or_else(token_alone, |outputs| outputs.wanted(index)),
                distribution: distributions.map(|rows| (rows.row(index), self.form)),
            }
        })
    }

    fn test(&mut self, index: usize, tokens: &[u32], allowed: &mut [u8]) -> Result<(), Fault> {
        let test = self.test.expect("only a grammar is asked");
        // SAFETY: the header's contract for the callback; both arrays have that length.
        match unsafe {
            test(self.user_data, index, tokens.as_ptr().cast(), tokens.len(), allowed.as_mut_ptr())
        } {
            0 => Ok(()),
            code => Err(Fault::CallbackReturned(code)),
        }
    }

    fn deliver(&mut self, index: usize, result: &Result<Outcome, Error>) {
        if let Some(outputs) = &self.outputs {
            // SAFETY: `read`'s caller vouched for the results, and each row is delivered once.
            unsafe { outputs.deliver(index, result) }
        }
    }
}
