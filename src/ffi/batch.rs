//! The general call, and the settings that it takes for each row.

use super::decoder::csx_decoder;
use super::input::{Rows, csx_input};
use super::memory::{growable, optional_slice, shared, slice};
use super::output::csx_output;
use super::sampler::csx_sampler;
use super::status::{csx_error, csx_status, guard};
use crate::error::Fault;
use crate::{Backend, Batch, Decoder, Logits, Request};

/// A backend: the library chooses.
pub const CSX_BACKEND_AUTO: i32 = 1;
/// A backend: vector kernels on the CPU.
pub const CSX_BACKEND_CPU: i32 = 2;
/// A backend: compute shaders.
pub const CSX_BACKEND_GPU: i32 = 3;

/// For `csx_settings.threads`: as many as there are cores.
pub const CSX_THREADS_ALL: i32 = -1;

/// How each row is decoded. Set exactly one of `decoder`, `decoders` and `samplers`. Growable.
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
    /// A step for each row.
    pub steps: *const u64,
    /// Optional. For each row, the tokens so far, oldest first, for the penalties.
    pub histories: *const *const i32,
    /// The length of each history. An empty history's pointer may be NULL.
    pub history_lengths: *const usize,
    /// CSX_BACKEND_AUTO, _CPU or _GPU; 0 follows the first row's decoder.
    pub backend: i32,
    /// At most this many threads, or CSX_THREADS_ALL; 0 follows the first row's decoder.
    pub threads: i32,
}

/// Solves a batch, with any input type, a decoder for each row, and any outputs.
///
/// A row that fails gets its status in `results`, and nothing else of it is written.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn csx_batch_run(
    input: *const csx_input,
    settings: *const csx_settings,
    output: *const csx_output,
    error: *mut csx_error,
) -> csx_status {
    let call = || {
        // SAFETY: the header's contract; `csx_settings` is integers and pointers.
        let (output, settings) =
            unsafe { (csx_output::read(output)?, growable("settings", settings)?) };
        // SAFETY: the header's contract.
        let rows = unsafe { Rows::new(input, output.overwrite()?) }?;
        let outputs = output.check(rows.count)?;
        let batch = settings.batch()?;
        if rows.count == 0 {
            return Ok(());
        }
        // SAFETY: the header's contract.
        let per_row = unsafe { PerRow::new(&settings, rows.count, outputs.wants_token()) }?;
        let requests = (0..rows.count).map(|index| {
            // SAFETY: the header's contract, and each row is handed out once.
            (unsafe { outputs.ask(index, per_row.request(index, rows.row(index))) }, index)
        });
        // SAFETY: the header's contract, and each row is delivered once.
        batch.run_with(requests, |index, result| unsafe { outputs.deliver(index, &result) })
    };
    // SAFETY: the header's contract.
    unsafe { guard(error, call) }
}

impl csx_settings {
    fn batch(&self) -> Result<Batch, Fault> {
        let batch = match self.backend {
            0 => Batch::new(),
            CSX_BACKEND_AUTO => Batch::new().backend(Backend::Auto),
            CSX_BACKEND_CPU => Batch::new().backend(Backend::Cpu),
            CSX_BACKEND_GPU => Batch::new().backend(Backend::Gpu),
            _ => {
                return Err(Fault::Argument(
                    "settings.backend must be 0, or CSX_BACKEND_AUTO, _CPU or _GPU",
                ));
            }
        };
        match self.threads {
            0 => Ok(batch),
            CSX_THREADS_ALL => Ok(batch.threads(0)),
            limit @ 1.. => Ok(batch.threads(limit as usize)),
            _ => Err(Fault::Argument("settings.threads must be at least 0, or CSX_THREADS_ALL")),
        }
    }
}

enum Source<'a> {
    Shared(&'a csx_decoder),
    Decoders(&'a [&'a csx_decoder]),
    Samplers(&'a [&'a csx_sampler]),
}

/// The per-row parts of a `csx_settings` that has passed every check.
struct PerRow<'a> {
    source: Source<'a>,
    wants_token: bool,
    seeds: Option<&'a [u64]>,
    steps: Option<&'a [u64]>,
    histories: Option<(&'a [*const i32], &'a [usize])>,
}

// SAFETY: the raw pointers are histories, which are only read.
unsafe impl Sync for PerRow<'_> {}

impl<'a> PerRow<'a> {
    /// # Safety
    /// All that `settings` points to follows the header's contract for `'a`.
    unsafe fn new(settings: &csx_settings, rows: usize, wants_token: bool) -> Result<Self, Fault> {
        let given =
            [settings.decoder.is_null(), settings.decoders.is_null(), settings.samplers.is_null()];
        // SAFETY: the caller's promise.
        let this = unsafe {
            let source = match given.map(|is_null| !is_null) {
                [true, false, false] => {
                    Source::Shared(shared("settings.decoder", settings.decoder)?)
                }
                [false, true, false] => {
                    Source::Decoders(handles("settings.decoders", settings.decoders, rows)?)
                }
                [false, false, true] => {
                    Source::Samplers(handles("settings.samplers", settings.samplers, rows)?)
                }
                _ => {
                    return Err(Fault::Argument(
                        "settings needs exactly one of decoder, decoders and samplers",
                    ));
                }
            };
            let histories = match optional_slice("settings.histories", settings.histories, rows)? {
                Some(pointers) => Some((
                    pointers,
                    slice("settings.history_lengths", settings.history_lengths, rows)?,
                )),
                None if settings.history_lengths.is_null() => None,
                None => return Err(Fault::Argument("settings.history_lengths needs histories")),
            };
            let seeds = optional_slice("settings.seeds", settings.seeds, rows)?;
            let steps = optional_slice("settings.steps", settings.steps, rows)?;
            Self { source, wants_token, seeds, steps, histories }
        };
        if let Source::Samplers(_) = this.source {
            if this.seeds.is_some() || this.steps.is_some() || this.histories.is_some() {
                return Err(Fault::Argument(
                    "settings.samplers supply the seeds, steps and histories",
                ));
            }
        } else if wants_token
            && this.seeds.zip(this.steps).is_none()
            && (0..rows).any(|index| this.decoder(index).draws())
        {
            return Err(Fault::Argument("drawing a token needs settings.seeds and settings.steps"));
        }
        (0..rows).try_for_each(|index| this.history(index).map(drop))?;
        Ok(this)
    }

    fn decoder(&self, index: usize) -> &'a Decoder {
        match self.source {
            Source::Shared(decoder) => &decoder.0,
            Source::Decoders(decoders) => &decoders[index].0,
            Source::Samplers(samplers) => samplers[index].0.decoder(),
        }
    }

    fn history(&self, index: usize) -> Result<&'a [u32], Fault> {
        let Some((pointers, lengths)) = self.histories else {
            return Ok(&[]);
        };
        // SAFETY: `new`'s caller vouched for each history.
        unsafe { slice("one of settings.histories", pointers[index].cast(), lengths[index]) }
    }

    fn request(&self, index: usize, logits: Logits<'a>) -> Request<'a> {
        let mut request = if let Source::Samplers(samplers) = self.source {
            samplers[index].0.request(logits)
        } else {
            let [seed, step] =
                [self.seeds, self.steps].map(|column| column.map_or(0, |column| column[index]));
            let history = self.history(index).expect("`new` checked each history");
            self.decoder(index).request(logits).history(history).token(seed, step)
        };
        request.wanted.token.take_if(|_| !self.wants_token);
        request
    }
}

/// # Safety
/// `pointers` holds `rows` pointers, each NULL or to a live handle, for `'a`.
unsafe fn handles<'a, T>(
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
