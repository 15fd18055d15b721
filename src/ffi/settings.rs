//! The settings that the general call takes for each row.

use std::sync::atomic::Ordering::Relaxed;

use super::decoder::csx_decoder;
use super::memory::{optional_slice, shared, slice};
use super::sampler::csx_sampler;
use crate::api::Request;
use crate::error::Fault;
use crate::row::Logits;

/// How each row is decoded. Set exactly one of `decoder`, `decoders`, `samplers` and
/// `advancing_samplers`. Growable.
#[repr(C)]
pub struct csx_settings {
    /// sizeof(csx_settings).
    pub struct_size: usize,
    /// One decoder for every row.
    pub decoder: *const csx_decoder,
    /// A decoder for each row.
    pub decoders: *const *const csx_decoder,
    /// A sampler for each row. It supplies the decoder, the seed, the step and the history, so leave
    /// those out. It accepts nothing.
    pub samplers: *const *const csx_sampler,
    /// A seed for each row. Needed, with `steps`, if any row draws a token.
    pub seeds: *const u64,
    /// A step for each row. Custom regularisers see it, whether or not a token is drawn.
    pub steps: *const u64,
    /// For each row, the tokens so far, oldest first. If this is NULL, a row fails whose decoder reads
    /// them, as penalties, DRY and bans on n-grams or sequences do.
    pub histories: *const *const i32,
    /// The length of each history. An empty history's pointer may be NULL.
    pub history_lengths: *const usize,
    /// CSX_BACKEND_AUTO, _CPU or _GPU; 0 follows the first row's decoder, but leaves on the CPU a row
    /// whose own decoder says `backend: cpu`.
    pub backend: i32,
    /// At most this many threads, or CSX_THREADS_ALL; 0 follows the first row's decoder.
    pub threads: i32,
    /// As `samplers`, but each accepts its row's token, as csx_sampler_next does. Every row must
    /// want a token, and no sampler may come twice. A row that fails changes nothing.
    pub advancing_samplers: *const *mut csx_sampler,
    /// Optional, if every row wants a token. For each row, a token to take in place of a draw, or -1 to draw.
    /// Its `log_prob` is -inf outside the support. Mirostat and adaptive-p move as if it had been drawn,
    /// if it has any mass, and spread draws stay as they are.
    pub given_tokens: *const i32,
    /// Optional, with `histories`. How many of each history's first tokens are the prompt. A decoder
    /// with `penalties_skip_prompt` fails a row whose history comes without it.
    pub prompt_lengths: *const usize,
    /// Optional. For each row, what custom regularisers get as `csx_iterate.row`, in place of its index. It
    /// is for a host that sends only some of its rows, or sends them in another order.
    pub row_labels: *const usize,
}

enum Source<'a> {
    Shared(&'a csx_decoder),
    Decoders(&'a [&'a csx_decoder]),
    Samplers(&'a [&'a csx_sampler]),
    /// Each is live, and comes once.
    Advancing(&'a [*mut csx_sampler]),
}

/// The per-row parts of a `csx_settings` that has passed every check.
pub(super) struct PerRow<'a> {
    source: Source<'a>,
    seeds: Option<&'a [u64]>,
    steps: Option<&'a [u64]>,
    histories: Option<(&'a [*const i32], &'a [usize])>,
    prompt_lengths: Option<&'a [usize]>,
    given_tokens: Option<&'a [i32]>,
    row_labels: Option<&'a [usize]>,
}

// SAFETY: the raw pointers are histories, which are only read, and samplers, each of which belongs to
// one row.
unsafe impl Sync for PerRow<'_> {}

impl<'a> PerRow<'a> {
    /// # Safety
    /// All that `settings` points to follows the header's contract for `'a`.
    pub unsafe fn new(
        settings: &csx_settings,
        rows: usize,
        wants_token: &dyn Fn(usize) -> bool,
    ) -> Result<Self, Fault> {
        // SAFETY: the caller's promise.
        let this = unsafe {
            let histories = match optional_slice("settings.histories", settings.histories, rows)? {
                Some(pointers) => Some((
                    pointers,
                    slice("settings.history_lengths", settings.history_lengths, rows)?,
                )),
                None if settings.history_lengths.is_null() => None,
                None => return Err(Fault::Argument("settings.history_lengths needs histories")),
            };
            Self {
                source: Source::new(settings, rows)?,
                seeds: optional_slice("settings.seeds", settings.seeds, rows)?,
                steps: optional_slice("settings.steps", settings.steps, rows)?,
                histories,
                prompt_lengths: optional_slice(
                    "settings.prompt_lengths",
                    settings.prompt_lengths,
                    rows,
                )?,
                given_tokens: optional_slice("settings.given_tokens", settings.given_tokens, rows)?,
                row_labels: optional_slice("settings.row_labels", settings.row_labels, rows)?,
            }
        };
        let advances = matches!(this.source, Source::Advancing(_));
        let has_samplers = advances || matches!(this.source, Source::Samplers(_));
        let draws = |index| {
            wants_token(index)
                && this.given_token(index).is_none()
                && this.decoder(index).is_some_and(|decoder| decoder.0.recipe().draws())
        };
        let problem = if has_samplers
            && (this.seeds.or(this.steps).is_some() || this.histories.is_some())
        {
            "settings.samplers supply the seeds, steps and histories"
        } else if this.prompt_lengths.is_some() && this.histories.is_none() {
            "settings.prompt_lengths needs histories"
        } else if (advances || this.given_tokens.is_some()) && !(0..rows).all(wants_token) {
            "settings.advancing_samplers and settings.given_tokens need CSX_WANT_TOKEN, or _TOKEN_ALONE, for every row"
        } else if this.seeds.zip(this.steps).is_none() && (0..rows).any(draws) {
            "drawing a token needs settings.seeds and settings.steps"
        } else {
            (0..rows).try_for_each(|index| this.history(index).map(drop))?;
            return Ok(this);
        };
        Err(Fault::Argument(problem))
    }

    /// # Safety
    /// Each row is asked for once.
    pub unsafe fn request(&self, index: usize, logits: Logits<'a>) -> Request<'a> {
        let with_decoder = |decoder: &'a csx_decoder, logits| {
            let [seed, step] =
                [self.seeds, self.steps].map(|column| column.map_or(0, |column| column[index]));
            let mut request = decoder.0.request(logits).token(seed, step);
            request.0.step.take_if(|_| self.steps.is_none());
            if let Some(history) = self.history(index).expect("`new` checked each history") {
                request = request.history(history);
            }
            match self.prompt_lengths {
                Some(lengths) => request.prompt_length(lengths[index]),
                None => request,
            }
        };
        let mut request = match self.source {
            Source::Shared(decoder) => with_decoder(decoder, logits),
            Source::Decoders(decoders) => with_decoder(decoders[index], logits),
            Source::Samplers(samplers) => samplers[index].sampler.request(logits),
            Source::Advancing(samplers) => {
                // SAFETY: no other row has this sampler, and this row is asked for once.
                unsafe { &mut (*samplers[index]).sampler }.advance(logits)
            }
        };
        if let Some(token) = self.given_token(index) {
            request = request.given_token(token);
        }
        request.0.row = self.row_labels.map(|labels| labels[index]);
        request
    }

    /// `None` if the row has a sampler.
    fn decoder(&self, index: usize) -> Option<&'a csx_decoder> {
        match self.source {
            Source::Shared(decoder) => Some(decoder),
            Source::Decoders(decoders) => Some(decoders[index]),
            Source::Samplers(_) | Source::Advancing(_) => None,
        }
    }

    fn given_token(&self, index: usize) -> Option<u32> {
        Some(self.given_tokens?[index]).filter(|&token| token != -1).map(i32::cast_unsigned)
    }

    fn history(&self, index: usize) -> Result<Option<&'a [u32]>, Fault> {
        let Some((pointers, lengths)) = self.histories else {
            return Ok(None);
        };
        // SAFETY: `new`'s caller vouched for each history.
        unsafe { slice("one of settings.histories", pointers[index].cast(), lengths[index]) }
            .map(Some)
    }
}

impl Source<'_> {
    /// # Safety
    /// As for [`PerRow::new`].
    unsafe fn new(settings: &csx_settings, rows: usize) -> Result<Self, Fault> {
        const ADVANCING: &str = "settings.advancing_samplers";
        let csx_settings { decoder, decoders, samplers, advancing_samplers: advancing, .. } =
            *settings;
        // SAFETY: the caller's promise. The shared references to advancing samplers end with the check.
        unsafe {
            match [decoder.is_null(), decoders.is_null(), samplers.is_null(), advancing.is_null()]
                .map(|is_null| !is_null)
            {
                [true, false, false, false] => {
                    shared("settings.decoder", decoder).map(Self::Shared)
                }
                [false, true, false, false] => {
                    handles("settings.decoders", decoders, rows).map(Self::Decoders)
                }
                [false, false, true, false] => {
                    handles("settings.samplers", samplers, rows).map(Self::Samplers)
                }
                [false, false, false, true]
                    if has_repeats(handles(ADVANCING, advancing.cast(), rows)?.iter().copied()) =>
                {
                    Err(Fault::Named { name: ADVANCING, problem: "holds a sampler twice" })
                }
                [false, false, false, true] => {
                    slice(ADVANCING, advancing, rows).map(Self::Advancing)
                }
                _ => Err(Fault::Argument(
                    "settings needs exactly one of decoder, decoders, samplers and advancing_samplers",
                )),
            }
        }
    }
}

/// It marks the samplers themselves, since sorting them would take an allocation.
pub(super) fn has_repeats<'s>(samplers: impl Iterator<Item = &'s csx_sampler> + Clone) -> bool {
    let found = samplers.clone().any(|sampler| sampler.is_listed.swap(true, Relaxed));
    samplers.for_each(|sampler| sampler.is_listed.store(false, Relaxed));
    found
}

/// # Safety
/// `pointers` holds `rows` pointers, each NULL or to a live handle, for `'a`.
pub(super) unsafe fn handles<'a, T>(
    name: &'static str,
    pointers: *const *const T,
    rows: usize,
) -> Result<&'a [&'a T], Fault> {
    // SAFETY: the caller's promise. Pointers that `shared` accepts are valid references.
    unsafe {
        if slice(name, pointers, rows)?.iter().any(|&handle| shared(name, handle).is_err()) {
            return Err(Fault::Named { name, problem: "holds a NULL or misaligned handle" });
        }
        slice(name, pointers.cast(), rows)
    }
}
