//! Statuses, error messages, and the guard that every fallible call runs under.

use std::ffi::c_char;
use std::fmt::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::error::{Error, ErrorKind};
use crate::host::float_mode::DefaultFloatMode;

/// CSX_OK, or what went wrong. Later releases may add failures.
pub type csx_status = i32;

/// Success.
pub const CSX_OK: csx_status = 0;
/// A pointer, size, token id or setting is not allowed.
pub const CSX_INVALID_ARGUMENT: csx_status = 1;
/// The config text was refused.
pub const CSX_INVALID_CONFIG: csx_status = 2;
/// The row holds a NaN, or its candidate ids are not usable.
pub const CSX_INVALID_LOGITS: csx_status = 3;
/// Every token of the row is masked.
pub const CSX_EMPTY_SUPPORT: csx_status = 4;
/// The backend that was asked for cannot run.
pub const CSX_BACKEND_UNAVAILABLE: csx_status = 5;
/// Memory ran out.
pub const CSX_OUT_OF_MEMORY: csx_status = 6;
/// A bug in the library. What the call wrote is unspecified.
pub const CSX_INTERNAL: csx_status = 7;
/// A custom regulariser failed or gave a gradient that is not finite, or its optimum was not reached.
pub const CSX_REGULARIZER_FAILED: csx_status = 8;
/// The row does not match the snapshot that it was compared with.
pub const CSX_SNAPSHOT_DIFFERS: csx_status = 9;
/// Your tokenizer, or your test of which tokens are allowed, failed.
pub const CSX_CALLBACK_FAILED: csx_status = 10;
/// A GPU plan's f32 could not solve the row accurately. Its logits are untouched: give them to the CPU.
pub const CSX_HANDED_BACK: csx_status = 11;
/// A list of candidates may not give its whole row's result. Give a longer one, or the row.
pub const CSX_LIST_TOO_SHORT: csx_status = 12;

/// Receives the cause of a failure, as NUL-terminated UTF-8. Success leaves it empty.
#[repr(C)]
pub struct csx_error {
    pub message: [c_char; 512],
}

/// The name of a status, such as "CSX_EMPTY_SUPPORT", or "CSX_UNKNOWN". The string is static.
#[unsafe(no_mangle)]
pub extern "C" fn csx_status_name(status: csx_status) -> *const c_char {
    let name = match status {
        CSX_OK => c"CSX_OK",
        CSX_INVALID_ARGUMENT => c"CSX_INVALID_ARGUMENT",
        CSX_INVALID_CONFIG => c"CSX_INVALID_CONFIG",
        CSX_INVALID_LOGITS => c"CSX_INVALID_LOGITS",
        CSX_EMPTY_SUPPORT => c"CSX_EMPTY_SUPPORT",
        CSX_BACKEND_UNAVAILABLE => c"CSX_BACKEND_UNAVAILABLE",
        CSX_OUT_OF_MEMORY => c"CSX_OUT_OF_MEMORY",
        CSX_INTERNAL => c"CSX_INTERNAL",
        CSX_REGULARIZER_FAILED => c"CSX_REGULARIZER_FAILED",
        CSX_SNAPSHOT_DIFFERS => c"CSX_SNAPSHOT_DIFFERS",
        CSX_CALLBACK_FAILED => c"CSX_CALLBACK_FAILED",
        CSX_HANDED_BACK => c"CSX_HANDED_BACK",
        CSX_LIST_TOO_SHORT => c"CSX_LIST_TOO_SHORT",
        _ => c"CSX_UNKNOWN",
    };
    name.as_ptr()
}

pub(super) fn status_of<T>(result: &Result<T, Error>) -> csx_status {
    let Err(error) = result else { return CSX_OK };
    match error.kind() {
        ErrorKind::InvalidArgument => CSX_INVALID_ARGUMENT,
        ErrorKind::InvalidConfig => CSX_INVALID_CONFIG,
        ErrorKind::InvalidLogits => CSX_INVALID_LOGITS,
        ErrorKind::EmptySupport => CSX_EMPTY_SUPPORT,
        ErrorKind::BackendUnavailable => CSX_BACKEND_UNAVAILABLE,
        ErrorKind::OutOfMemory => CSX_OUT_OF_MEMORY,
        ErrorKind::RegularizerFailed => CSX_REGULARIZER_FAILED,
        ErrorKind::SnapshotDiffers => CSX_SNAPSHOT_DIFFERS,
        ErrorKind::CallbackFailed => CSX_CALLBACK_FAILED,
        ErrorKind::HandedBack => CSX_HANDED_BACK,
        ErrorKind::ListTooShort => CSX_LIST_TOO_SHORT,
    }
}

/// Runs a call, and turns its error or panic into a status and a message.
///
/// # Safety
/// `error` is NULL or writable.
pub(super) unsafe fn guard(
    error: *mut csx_error,
    call: impl FnOnce() -> Result<(), Error>,
) -> csx_status {
    let _mode = DefaultFloatMode::enter();
    let outcome = catch_unwind(AssertUnwindSafe(call));
    // SAFETY: the caller's promise. The struct holds only bytes, so any address is aligned.
    if let Some(error) = unsafe { error.as_mut() } {
        let mut message = Message { buffer: &mut error.message, len: 0 };
        // Writing fails only when the buffer is full, and then what fits is the best there is.
        let _ = match &outcome {
            Ok(Ok(())) => Ok(()),
            Ok(Err(failure)) => write!(message, "{failure}"),
            Err(panic) => {
                let text = panic.downcast_ref::<String>().map(String::as_str);
                let text = text.or(panic.downcast_ref::<&str>().copied());
                write!(message, "internal error: {}", text.unwrap_or("unknown cause"))
            }
        };
        message.buffer[message.len] = 0;
    }
    outcome.as_ref().map_or(CSX_INTERNAL, status_of)
}

/// Takes whole characters for as long as there is room for them and a NUL.
struct Message<'a> {
    buffer: &'a mut [c_char],
    len: usize,
}

impl Write for Message<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let fits = text.floor_char_boundary(self.buffer.len() - 1 - self.len);
        self.buffer[self.len..][..fits]
            .copy_from_slice(bytemuck::cast_slice(&text.as_bytes()[..fits]));
        self.len += fits;
        if fits == text.len() { Ok(()) } else { Err(fmt::Error) }
    }
}

#[cfg(test)]
mod tests {
    use std::ffi::CStr;

    use super::*;
    use crate::error::Fault;

    fn run(call: impl FnOnce() -> Result<(), Error>) -> (csx_status, String) {
        let mut error = csx_error { message: [b'x' as c_char; 512] };
        // SAFETY: `error` is a local.
        let status = unsafe { guard(&mut error, call) };
        let text = CStr::from_bytes_until_nul(bytemuck::cast_slice(&error.message)).unwrap();
        (status, text.to_str().unwrap().to_owned())
    }

    #[test]
    fn a_panic_becomes_a_status() {
        assert_eq!(run(|| panic!("broken")), (CSX_INTERNAL, "internal error: broken".into()));
    }

    #[test]
    fn a_long_message_is_cut_between_characters() {
        let (status, message) = run(|| Err(Fault::Config("é".repeat(400)).into()));
        assert_eq!((status, message), (CSX_INVALID_CONFIG, "é".repeat(255)));
    }
}
