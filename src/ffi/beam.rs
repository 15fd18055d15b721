//! The beam search handle.

use super::decoder::csx_decoder;
use super::input::csx_input;
use super::memory::{
    create, destroy, exclusive, growable, optional_slice, shared, slice, slice_mut,
};
use super::rows::Rows;
use super::status::{csx_error, csx_status, guard};
use crate::api::{BeamOptions, BeamSearch};
use crate::error::{Fault, joined, require_length};
use crate::limits::MAX_SAMPLES;

/// A beam search in progress. It starts with one live beam. Use it from one thread at a time.
pub struct csx_beam(BeamSearch);

/// The settings of a beam search. Growable.
#[repr(C)]
pub struct csx_beam_options {
    /// sizeof(csx_beam_options).
    pub struct_size: usize,
    /// How many beams stay live, and how many finished sequences are kept: 1 to 4,096.
    pub width: usize,
    /// The most tokens to generate: at least 1.
    pub max_length: usize,
    /// Optional. Up to 4,096 tokens that finish a sequence.
    pub end_tokens: *const i32,
    pub end_token_count: usize,
    /// Optional. Scores by this decoder's q; NULL scores by the raw model.
    pub decoder: *const csx_decoder,
    /// Optional. What the decoder's penalties see before the generated tokens. It adds no length.
    pub prompt: *const i32,
    pub prompt_length: usize,
    /// A sequence's score is its log-probability divided by its generated length to this power.
    pub length_penalty: f32,
    /// Must be 0.
    pub reserved: i32,
    /// Optional. With a seed, the search draws `width` different sequences: an exact sample without
    /// replacement (stochastic beam search). They finish in the order drawn, and a score is the
    /// log-probability plus its Gumbel noise. A mask then renormalises the raw model, and
    /// `length_penalty` must be 0.
    pub seed: *const u64,
}

/// A live beam: row `parent` of the step just taken, followed by `token`.
#[repr(C)]
pub struct csx_extension {
    pub parent: i32,
    pub token: i32,
}

/// Starts a beam search. On failure `*out` is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_beam_new(
    options: *const csx_beam_options,
    out: *mut *mut csx_beam,
    error: *mut csx_error,
) -> csx_status {
    let make = || {
        // SAFETY: the header's contract; the struct is numbers and pointers.
        let (given, end_tokens, prompt, decoder, seed) = unsafe {
            let given = growable("options", options)?;
            let end_tokens =
                slice("options.end_tokens", given.end_tokens.cast(), given.end_token_count)?;
            let prompt = slice("options.prompt", given.prompt.cast(), given.prompt_length)?;
            let decoder =
                (!given.decoder.is_null()).then(|| shared("options.decoder", given.decoder));
            let seed = optional_slice("options.seed", given.seed, 1)?;
            (given, end_tokens, prompt, decoder.transpose()?, seed)
        };
        if given.reserved != 0 {
            return Err(Fault::Argument("options.reserved must be 0").into());
        }
        let options = BeamOptions {
            // The search refuses a list that is too long, so there is no need to read further than one past the
            // limit.
            end_tokens: joined(&end_tokens[..end_tokens.len().min(MAX_SAMPLES + 1)], &[])?,
            prompt: joined(prompt, &[])?,
            length_penalty: given.length_penalty,
            decoder: decoder.map(|decoder| decoder.0.clone()),
            seed: seed.map(|seed| seed[0]),
            ..BeamOptions::new(given.width, given.max_length)
        };
        BeamSearch::new(options).map(csx_beam)
    };
    // SAFETY: the header's contract.
    unsafe { guard(error, || create(out, make)) }
}

/// Makes an independent copy. On failure `*out` is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_beam_clone(
    beam: *const csx_beam,
    out: *mut *mut csx_beam,
    error: *mut csx_error,
) -> csx_status {
    // SAFETY: the header's contract for each pointer.
    unsafe { guard(error, || create(out, || Ok(csx_beam(shared("beam", beam)?.0.try_clone()?)))) }
}

/// Frees a beam search.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_beam_free(beam: *mut csx_beam) {
    // SAFETY: the header's contract: a handle is freed once, after its last use.
    unsafe { destroy(beam) }
}

/// Takes one row for each live beam, in order, and writes the new live beams, best first.
///
/// `capacity`, the length of `extensions`, must be at least the width. `*live` gets their number,
/// and 0 means that the search is over. A beam whose tokens are all masked is dropped, unless that
/// would end the search with nothing. After a failure the search is as it was.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_beam_step(
    beam: *mut csx_beam,
    input: *const csx_input,
    extensions: *mut csx_extension,
    capacity: usize,
    live: *mut usize,
    error: *mut csx_error,
) -> csx_status {
    let call = || {
        // SAFETY: the header's contract.
        let (beam, rows, out, live) = unsafe {
            let out = slice_mut("extensions", extensions, capacity)?;
            (
                &mut exclusive("beam", beam)?.0,
                Rows::new(input, None)?,
                out,
                exclusive("live", live)?,
            )
        };
        require_length("the extension buffer", capacity, beam.width())?;
        // SAFETY: the rows are only read.
        let extensions = beam.step((0..rows.count).map(|index| unsafe { rows.row(index) }))?;
        for (out, new) in out.iter_mut().zip(extensions) {
            *out =
                csx_extension { parent: new.parent.cast_signed(), token: new.token.cast_signed() };
        }
        *live = extensions.len();
        Ok(())
    };
    // SAFETY: the header's contract.
    unsafe { guard(error, call) }
}

/// How many sequences have finished so far: at most the width, and 0 for NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_beam_finished_count(beam: *const csx_beam) -> usize {
    // SAFETY: the header's contract.
    unsafe { beam.as_ref() }.map_or(0, |beam| beam.0.finished().len())
}

/// Reads a finished sequence; rank 0 is the best.
///
/// `tokens` gets the generated tokens, with the end token if one finished it, and `*length` their
/// number. A `capacity` of `max_length` is always enough, and one too small is
/// CSX_INVALID_ARGUMENT. `tokens`, `log_prob` and `score` may each be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_beam_finished(
    beam: *const csx_beam,
    rank: usize,
    tokens: *mut i32,
    capacity: usize,
    length: *mut usize,
    log_prob: *mut f64,
    score: *mut f64,
    error: *mut csx_error,
) -> csx_status {
    let call = || {
        // SAFETY: the header's contract.
        let (beam, length) = unsafe { (shared("beam", beam)?, exclusive("length", length)?) };
        let sequence = beam.0.finished().get(rank);
        let sequence = sequence.ok_or(Fault::Argument("no finished sequence has that rank"))?;
        if !tokens.is_null() {
            require_length("the token buffer", capacity, sequence.tokens.len())?;
            // SAFETY: the buffer has `capacity` entries, which is enough.
            unsafe { slice_mut("tokens", tokens.cast(), sequence.tokens.len()) }?
                .copy_from_slice(&sequence.tokens);
        }
        *length = sequence.tokens.len();
        for (out, value) in [(log_prob, sequence.log_prob), (score, sequence.score)] {
            if !out.is_null() {
                // SAFETY: the header's contract.
                unsafe { out.write_unaligned(value) };
            }
        }
        Ok(())
    };
    // SAFETY: the header's contract.
    unsafe { guard(error, call) }
}
