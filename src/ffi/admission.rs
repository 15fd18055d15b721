//! A decoder from a text that a stranger wrote.

use std::ffi::c_char;

use super::custom::{csx_regularizer, with_regularizers};
use super::decoder::csx_decoder;
use super::import::{csx_vocabulary, with_vocabulary};
use super::memory::{create, growable, shared, sized_buffer, slice, text, text_up_to};
use super::status::{csx_error, csx_status, guard};
use crate::api::{Admission, Decoder};
use crate::config::MAX_SETTINGS_BYTES;
use crate::error::{Error, Fault};
use crate::limits::{MAX_END_TOKENS, MAX_HOST_KEYS};

/// The cap on `csx_needs.work` that a `csx_admission.max_work` of 0 stands for.
pub const CSX_DEFAULT_MAX_WORK: u64 = 16_000_000;
const _: () = assert!(CSX_DEFAULT_MAX_WORK == Admission::DEFAULT_MAX_WORK);

/// In `csx_admission.flags`: the text is the operator's own, and may set `backend` and `threads`. A `max_work` or
/// `max_text_bytes` of 0 then sets no limit, and only `max_work` needs a vocabulary. If the text asks for a
/// GPU, the device starts at the first row.
pub const CSX_ADMIT_TRUSTED: u32 = 1;

/// A client's request, and the server's terms for it. Growable.
#[repr(C)]
pub struct csx_admission {
    /// sizeof(csx_admission).
    pub struct_size: usize,
    /// A config of ours. Beside `settings` it is the overrides, and may be NULL.
    pub config: *const c_char,
    /// As for csx_decoder_import, or NULL together with `settings`.
    pub dialect: *const c_char,
    /// That tool's own JSON.
    pub settings: *const c_char,
    /// The vocabulary of the rows that the decoder will get, up to 2^24. 0 is `vocabulary->count`.
    pub vocab: usize,
    /// Optional: the tokens' text, for llama.cpp's DRY breakers and its biases on text.
    pub vocabulary: *const csx_vocabulary,
    /// The operator's regularisers, which a request can only name. As in csx_decoder_new_custom, every call
    /// that succeeds leads to one `release` of each. So where one set serves many requests, leave `release`
    /// NULL, or count references.
    pub regularizers: *const csx_regularizer,
    /// How many there are.
    pub regularizer_count: usize,
    /// The model's end tokens, for a `min_tokens` that comes without any.
    pub end_tokens: *const i32,
    /// At most 4,096.
    pub end_token_count: usize,
    /// Top-level keys that you honour yourself, such as "response_format". They are neither applied nor
    /// refused, and csx_decoder_host_settings gives their values.
    pub host_keys: *const *const c_char,
    /// At most 256.
    pub host_key_count: usize,
    /// The most work for one row, in the units of `csx_needs.work`. 0 is CSX_DEFAULT_MAX_WORK.
    pub max_work: u64,
    /// The longest `config`, and the most of `settings` that may shape the distribution. 0 is 64 KiB. The
    /// library's own limit of 1 MiB holds in any case.
    pub max_text_bytes: usize,
    /// The longest history that you will give, which is what a window of -1 is counted as. 0 is 262,144.
    pub max_history: usize,
    /// CSX_ADMIT_ flags, or-ed together.
    pub flags: u32,
    /// Must be 0.
    pub reserved: u32,
}

/// Makes a decoder from a config, or another tool's settings, that a stranger wrote. It never starts a
/// device or reads a file.
///
/// A request is CSX_INVALID_CONFIG, with a message for its client, if it is invalid or too long, sets
/// `backend` or `threads`, asks for too much work, names a token outside the vocabulary, or leaves no first
/// token. Any other failure is not the request's fault. On failure `*out` is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_decoder_admit(
    admission: *const csx_admission,
    out: *mut *mut csx_decoder,
    error: *mut csx_error,
) -> csx_status {
    // SAFETY: the header's contract for each pointer; NULL pointers and zeros are a valid struct.
    unsafe {
        guard(error, || create(out, || admit(&growable("admission", admission)?).map(csx_decoder)))
    }
}

/// Writes the request's values for the `host_keys` of its admission, as one JSON object. A key that the
/// request left out or set to null is not in it, and any other decoder gives {}.
///
/// `*size` gets the bytes needed, the NUL included. Ask first with `buffer` NULL; a buffer that is
/// too small is CSX_INVALID_ARGUMENT.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_decoder_host_settings(
    decoder: *const csx_decoder,
    buffer: *mut c_char,
    capacity: usize,
    size: *mut usize,
    error: *mut csx_error,
) -> csx_status {
    let call = || {
        // SAFETY: the header's contract.
        let json = unsafe { shared("decoder", decoder) }?.0.host_settings().as_bytes();
        // SAFETY: the header's contract.
        if let Some(out) = unsafe { sized_buffer(buffer.cast(), capacity, size, json.len() + 1) }? {
            out[..json.len()].copy_from_slice(json);
            out[json.len()] = 0;
        }
        Ok(())
    };
    // SAFETY: the header's contract.
    unsafe { guard(error, call) }
}

/// # Safety
/// Each pointer of `given` is as its documentation says.
unsafe fn admit(given: &csx_admission) -> Result<Decoder, Error> {
    let checks = [
        (given.flags & !CSX_ADMIT_TRUSTED == 0, "admission.flags has an unknown flag"),
        (given.reserved == 0, "admission.reserved must be 0"),
        (given.end_token_count <= MAX_END_TOKENS, "there may be at most 4096 end tokens"),
        (given.host_key_count <= MAX_HOST_KEYS, "there may be at most 256 host keys"),
    ];
    if let Some((_, problem)) = checks.into_iter().find(|(holds, _)| !holds) {
        return Err(Fault::Argument(problem).into());
    }
    let mut keys = [""; MAX_HOST_KEYS];
    // SAFETY: the caller's promise, for the list and for each key in it.
    unsafe {
        let pointers = slice("admission.host_keys", given.host_keys, given.host_key_count)?;
        for (key, &pointer) in keys.iter_mut().zip(pointers) {
            // A bad text is usually a bad config, but a key is the host's own.
            *key = text("a host key", pointer).map_err(|_| {
                Fault::Argument("a host key is NULL, is not UTF-8, or is longer than 1 MiB")
            })?;
        }
    }
    // SAFETY: the caller's promise.
    let end_tokens =
        unsafe { slice("admission.end_tokens", given.end_tokens.cast(), given.end_token_count) }?;
    let terms = Admission::new(given.vocab)
        .end_tokens(end_tokens)
        .host_keys(&keys[..given.host_key_count])
        .max_work(given.max_work)
        .max_text_bytes(given.max_text_bytes)
        .max_history(given.max_history);
    let terms = if given.flags & CSX_ADMIT_TRUSTED == 0 { terms } else { terms.trusted() };
    // SAFETY: the caller's promise.
    unsafe {
        with_regularizers(given.regularizers, given.regularizer_count, |regularizers| {
            let terms = terms.regularizers(regularizers);
            if given.vocabulary.is_null() {
                return read_request(given, &terms);
            }
            with_vocabulary(given.vocabulary, |pieces| {
                read_request(given, &terms.vocabulary(pieces))
            })
        })
    }
}

/// # Safety
/// As for [`admit`].
unsafe fn read_request(given: &csx_admission, terms: &Admission<'_>) -> Result<Decoder, Error> {
    // SAFETY: the caller's promise.
    let config = || unsafe { text("admission.config", given.config) };
    if given.dialect.is_null() && given.settings.is_null() {
        return terms.config(config()?);
    }
    // SAFETY: the caller's promise.
    let (dialect, settings) = unsafe {
        let dialect = text("admission.dialect", given.dialect)?;
        (dialect, text_up_to("admission.settings", given.settings, MAX_SETTINGS_BYTES)?)
    };
    terms.import(dialect, settings, (!given.config.is_null()).then(config).transpose()?)
}
