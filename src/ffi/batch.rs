//! The general call.

use super::backend::{CSX_BACKEND_AUTO, CSX_BACKEND_CPU, CSX_BACKEND_GPU};
use super::input::csx_input;
use super::memory::growable;
use super::output::csx_output;
use super::rows::Rows;
use super::settings::{PerRow, csx_settings};
use super::status::{csx_error, csx_status, guard};
use crate::api::Batch;
use crate::error::Fault;
use crate::options::Backend;
use crate::pipeline::Wanted;

/// For `csx_settings.threads`: as many as there are cores.
pub const CSX_THREADS_ALL: i32 = -1;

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
        let rows = unsafe { Rows::new(input, output.written()?) }?;
        // SAFETY: the header's contract.
        let outputs = unsafe { output.check(rows.count) }?;
        let batch = settings.batch()?;
        if rows.count == 0 {
            return Ok(());
        }
        // SAFETY: the header's contract.
        let per_row =
            unsafe { PerRow::new(&settings, rows.count, &|index| outputs.wants_token(index)) }?;
        let requests = (0..rows.count).map(|index| {
            // SAFETY: the header's contract, and each row is handed out once.
            let (mut request, wanted) =
                unsafe { (per_row.request(index, rows.row(index)), outputs.wanted(index)) };
            let token = request.0.wanted.token.filter(|_| outputs.wants_token(index));
            request.0.wanted = Wanted { token, ..wanted };
            (request, index)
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
        with_threads(batch, self.threads)
    }
}

pub(super) fn with_threads(batch: Batch, threads: i32) -> Result<Batch, Fault> {
    match threads {
        0 => Ok(batch),
        CSX_THREADS_ALL => Ok(batch.threads(0)),
        limit @ 1.. => Ok(batch.threads(limit as usize)),
        _ => Err(Fault::Argument("threads must be at least 0, or CSX_THREADS_ALL")),
    }
}
