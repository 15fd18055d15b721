//! Other tools' settings, and DRY's breakers from text.

use std::ffi::{c_char, c_void};

use super::decoder::csx_decoder;
use super::memory::{create, growable, sized_buffer, slice, text, text_up_to};
use super::status::{csx_error, csx_status, guard};
use crate::api::Decoder;
use crate::config::{MAX_BREAKER_TEXTS, MAX_SETTINGS_BYTES, Vocabulary, sequences_value};
use crate::error::{Error, Fault, with_capacity};
use crate::host::headroom::config_fault;
use crate::row::check_vocab;

/// The text of a model's tokens. Growable.
#[repr(C)]
pub struct csx_vocabulary {
    /// sizeof(csx_vocabulary).
    pub struct_size: usize,
    /// Each token's bytes, as they would be printed. They need not be UTF-8, nor end in a NUL.
    pub pieces: *const *const c_char,
    /// The length of each piece. An empty piece may be NULL.
    pub piece_lengths: *const usize,
    /// The number of tokens, from 1 to 2^24.
    pub count: usize,
    /// Optional: the model's tokenizer, for the rest of a breaker that a token starts, and for a bias on
    /// text. With NULL, a breaker takes the longest pieces, and a biased text must be one piece. It
    /// writes up to `capacity` tokens for `length` bytes, with no special token added, and returns how
    /// many, or a negative number for CSX_CALLBACK_FAILED. The bytes may start or end inside a
    /// character. It is called on the caller's thread, and must return.
    pub tokenize: Option<
        unsafe extern "C" fn(
            user_data: *mut c_void,
            text: *const c_char,
            length: usize,
            tokens: *mut i32,
            capacity: usize,
        ) -> i32,
    >,
    /// Passed to `tokenize`.
    pub user_data: *mut c_void,
}

/// Makes a decoder that gives another tool's distribution. `dialect` is "transformers", "llama.cpp"
/// or "vllm" ("openai" is the same), and `settings` is that tool's own JSON, of up to 128 MiB.
/// `overrides` is NULL, or a config of ours whose keys replace the translation's.
///
/// Keys that do not shape the distribution are passed over. A setting that does, and cannot be
/// honoured or stands where the tool has none, is CSX_INVALID_CONFIG, as is an unknown dialect. On
/// failure `*out` is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_decoder_import(
    dialect: *const c_char,
    settings: *const c_char,
    overrides: *const c_char,
    out: *mut *mut csx_decoder,
    error: *mut csx_error,
) -> csx_status {
    let vocabulary = std::ptr::null();
    // SAFETY: the same contract.
    unsafe {
        csx_decoder_import_with_vocabulary(dialect, settings, overrides, vocabulary, out, error)
    }
}

/// As csx_decoder_import. With a `vocabulary`, which may be NULL, it also honours llama.cpp's DRY
/// breakers, which are text, and its biases on text.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_decoder_import_with_vocabulary(
    dialect: *const c_char,
    settings: *const c_char,
    overrides: *const c_char,
    vocabulary: *const csx_vocabulary,
    out: *mut *mut csx_decoder,
    error: *mut csx_error,
) -> csx_status {
    // SAFETY: the header's contract for each pointer.
    let make = || unsafe {
        let dialect = text("dialect", dialect)?;
        let settings = text_up_to("settings", settings, MAX_SETTINGS_BYTES)?;
        let overrides = (!overrides.is_null()).then(|| text("overrides", overrides)).transpose()?;
        if vocabulary.is_null() {
            return Decoder::import(dialect, settings, overrides);
        }
        with_vocabulary(vocabulary, |vocabulary| {
            Decoder::import_with_vocabulary(dialect, settings, overrides, vocabulary)
        })
    };
    // SAFETY: the header's contract.
    unsafe { guard(error, || create(out, || make().map(csx_decoder))) }
}

/// Writes the value for a config's `dry.breakers` as JSON, such as [[198],[5,6]]: each token that
/// holds one of the `count` texts, and each that ends in the start of one, followed by the tokens
/// of the rest. It takes up to 64 texts, and reads the first 40 bytes of each. Breakers of over 80,000
/// tokens in all come packed, so that they still fit in a config: see docs/samplers.md.
///
/// `*size` gets the bytes needed, the NUL included. Ask first with `buffer` NULL, which does all the
/// work too; a buffer that is too small is CSX_INVALID_ARGUMENT.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_dry_breakers(
    texts: *const *const c_char,
    count: usize,
    vocabulary: *const csx_vocabulary,
    buffer: *mut c_char,
    capacity: usize,
    size: *mut usize,
    error: *mut csx_error,
) -> csx_status {
    // SAFETY: the header's contract for each pointer.
    let call = || unsafe {
        if count > MAX_BREAKER_TEXTS {
            let message =
                format_args!("there are {count} DRY breakers; the limit is {MAX_BREAKER_TEXTS}");
            return Err(config_fault(message).into());
        }
        let mut given = [""; MAX_BREAKER_TEXTS];
        for (given, &pointer) in given.iter_mut().zip(slice("texts", texts, count)?) {
            *given = text("a breaker", pointer)?;
        }
        let breakers = with_vocabulary(vocabulary, |it| it.dry_breakers(&given[..count]))?;
        let json = sequences_value(&breakers).to_json() + "\0";
        if let Some(out) = sized_buffer(buffer.cast(), capacity, size, json.len())? {
            out.copy_from_slice(json.as_bytes());
        }
        Ok(())
    };
    // SAFETY: the header's contract.
    unsafe { guard(error, call) }
}

/// # Safety
/// `given` is NULL, or is as its documentation says.
pub(super) unsafe fn with_vocabulary<T>(
    given: *const csx_vocabulary,
    work: impl FnOnce(&Vocabulary) -> Result<T, Error>,
) -> Result<T, Error> {
    // SAFETY: the caller's promise; NULL pointers and a count of 0 are a valid struct.
    let given: csx_vocabulary = unsafe { growable("vocabulary", given) }?;
    check_vocab(given.count)?;
    let mut pieces = Vec::new();
    // SAFETY: both arrays have `count` entries, and each piece has its length.
    unsafe {
        let starts = slice("pieces", given.pieces, given.count)?;
        let lengths = slice("piece_lengths", given.piece_lengths, given.count)?;
        pieces.try_reserve_exact(given.count).map_err(Fault::from)?;
        for (start, &length) in starts.iter().zip(lengths) {
            pieces.push(slice("a piece", start.cast::<u8>(), length)?);
        }
    }
    let vocabulary = Vocabulary::new(&pieces);
    let Some(tokenize) = given.tokenize else { return work(&vocabulary) };
    work(&vocabulary.tokenizer(&|text| {
        // This much memory is ample, even if a tokenizer spells each byte as several tokens.
        let capacity = 256 + 4 * text.len();
        let mut tokens: Vec<u32> = with_capacity(capacity)?;
        tokens.resize(capacity, 0);
        let (start, room) = (text.as_ptr().cast(), tokens.as_mut_ptr().cast());
        // SAFETY: the text has that length, and the buffer that capacity.
        let count = unsafe { tokenize(given.user_data, start, text.len(), room, tokens.len()) };
        let written = usize::try_from(count).ok().and_then(|count| tokens.get(..count));
        Ok(written.ok_or_else(|| format!("it returned {count}"))?.to_vec())
    }))
}
