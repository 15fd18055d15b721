//! Checked views of the caller's memory.

use std::ffi::c_char;
use std::mem::MaybeUninit;
use std::ops::Range;

use crate::error::{Error, Fault, require_length};
use crate::host::headroom::config_fault;
use crate::text::MAX_TEXT_BYTES;

/// No struct will grow this far, so a larger `struct_size` was never set.
const LARGEST_STRUCT: usize = 4096;

fn require_pointer<T>(name: &'static str, pointer: *const T) -> Result<(), Fault> {
    if pointer.is_null() {
        Err(Fault::Named { name, problem: "is NULL" })
    } else if !pointer.is_aligned() {
        Err(Fault::Named { name, problem: "is not aligned for its type" })
    } else {
        Ok(())
    }
}

/// # Safety
/// `pointer` is NULL, or points to a live `T` for `'a`.
pub(super) unsafe fn shared<'a, T>(name: &'static str, pointer: *const T) -> Result<&'a T, Fault> {
    require_pointer(name, pointer)?;
    // SAFETY: not NULL, aligned, and live by the caller's promise.
    Ok(unsafe { &*pointer })
}

/// # Safety
/// `pointer` is NULL, or points to a `T` that nothing else uses for `'a`.
pub(super) unsafe fn exclusive<'a, T>(
    name: &'static str,
    pointer: *mut T,
) -> Result<&'a mut T, Fault> {
    require_pointer(name, pointer)?;
    // SAFETY: not NULL, aligned, and unshared by the caller's promise.
    Ok(unsafe { &mut *pointer })
}

/// # Safety
/// `pointer` is NULL, or points to `len` values for `'a`.
pub(super) unsafe fn slice<'a, T>(
    name: &'static str,
    pointer: *const T,
    len: usize,
) -> Result<&'a [T], Fault> {
    // SAFETY: the caller's promise covers the grid's one row.
    Ok(unsafe { Grid::new(name, pointer, 1, len, len)?.row(0) })
}

/// # Safety
/// `pointer` is NULL, or points to `len` values that nothing else uses for `'a`.
pub(super) unsafe fn slice_mut<'a, T>(
    name: &'static str,
    pointer: *mut T,
    len: usize,
) -> Result<&'a mut [T], Fault> {
    // SAFETY: the caller's promise covers the grid's one row.
    Ok(unsafe { Grid::new(name, pointer, 1, len, len)?.row_mut(0) })
}

/// As [`slice`], for an array that may be left out.
///
/// # Safety
/// As for [`slice`].
pub(super) unsafe fn optional_slice<'a, T>(
    name: &'static str,
    pointer: *const T,
    len: usize,
) -> Result<Option<&'a [T]>, Fault> {
    // SAFETY: the same promise.
    (!pointer.is_null()).then(|| unsafe { slice(name, pointer, len) }).transpose()
}

/// # Safety
/// `pointer` is NULL, or points to a NUL-terminated string for `'a`.
pub(super) unsafe fn text<'a>(
    name: &'static str,
    pointer: *const c_char,
) -> Result<&'a str, Fault> {
    // SAFETY: the same promise.
    unsafe { text_up_to(name, pointer, MAX_TEXT_BYTES) }
}

/// `limit` is a whole number of MiB.
///
/// # Safety
/// As for [`text`].
pub(super) unsafe fn text_up_to<'a>(
    name: &'static str,
    pointer: *const c_char,
    limit: usize,
) -> Result<&'a str, Fault> {
    require_pointer(name, pointer)?;
    // SAFETY: not NULL, and by the caller's promise every byte up to the NUL can be read.
    let bytes = unsafe {
        let len = (0..=limit).find(|&index| pointer.add(index).read() == 0);
        len.map(|len| std::slice::from_raw_parts(pointer.cast(), len))
    };
    let bytes = bytes.ok_or_else(|| {
        config_fault(format_args!(
            "{name} is longer than the limit of {limit} bytes ({} MiB)",
            limit >> 20
        ))
    })?;
    str::from_utf8(bytes)
        .map_err(|error| config_fault(format_args!("{name} is not UTF-8: {error}")))
}

/// Sets `*size` to `needed`, and returns that much of `buffer`, unless it is NULL.
///
/// # Safety
/// `buffer` is NULL or has `capacity` values, `size` is NULL or writable, and nothing else uses either.
pub(super) unsafe fn sized_buffer<'a, T>(
    buffer: *mut T,
    capacity: usize,
    size: *mut usize,
    needed: usize,
) -> Result<Option<&'a mut [T]>, Fault> {
    // SAFETY: the caller's promise, and the buffer is found to be long enough first.
    let (size, out) = unsafe {
        let out = (!buffer.is_null()).then(|| {
            require_length("the buffer", capacity, needed)?;
            slice_mut("buffer", buffer, needed)
        });
        (exclusive("size", size)?, out.transpose()?)
    };
    *size = needed;
    Ok(out)
}

/// Sets `*out` to NULL, and then to a new handle if `make` succeeds.
///
/// # Safety
/// `out` is NULL or writable.
pub(super) unsafe fn create<T>(
    out: *mut *mut T,
    make: impl FnOnce() -> Result<T, Error>,
) -> Result<(), Error> {
    // SAFETY: the caller's promise.
    let out = unsafe { exclusive("out", out) }?;
    *out = std::ptr::null_mut();
    // `Box::new` would abort if memory ran out. Room for one `T` has the layout of a box of it.
    let mut room = Vec::new();
    room.try_reserve_exact(1).map_err(Fault::from)?;
    room.push(make()?);
    *out = Box::into_raw(room.into_boxed_slice()).cast();
    Ok(())
}

/// # Safety
/// `handle` is NULL, or came from [`create`] and is not used again.
pub(super) unsafe fn destroy<T>(handle: *mut T) {
    if !handle.is_null() {
        // SAFETY: `create` made it from a box, and this is its last use.
        drop(unsafe { Box::from_raw(handle) });
    }
}

/// Checks the size that the caller gives for its version of `T`.
pub(super) fn require_struct_size<T>(name: &'static str, size: usize) -> Result<(), Fault> {
    if size == 0 || size > LARGEST_STRUCT || !size.is_multiple_of(align_of::<T>()) {
        return Err(Fault::Named {
            name,
            problem: "needs its size field set to sizeof the struct",
        });
    }
    Ok(())
}

/// Reads a struct that starts with `struct_size`. Fields that the caller's version lacks are 0,
/// and fields that this version lacks must be.
///
/// # Safety
/// `pointer` is NULL, or points to `struct_size` bytes. All zeros is a valid `T`.
pub(super) unsafe fn growable<T>(name: &'static str, pointer: *const T) -> Result<T, Fault> {
    // SAFETY: every version of the struct starts with its size.
    let size = *unsafe { shared(name, pointer.cast::<usize>()) }?;
    require_struct_size::<T>(name, size)?;
    let known = size.min(size_of::<T>());
    // SAFETY: the caller has `size` bytes, and the struct has no padding among them.
    let unknown = unsafe { slice(name, pointer.cast::<u8>().add(known), size - known) }?;
    if unknown.iter().any(|&byte| byte != 0) {
        return Err(Fault::Named { name, problem: "sets a field that this version does not have" });
    }
    let mut value = MaybeUninit::<T>::zeroed();
    // SAFETY: both sides have `known` bytes, which end between fields, and the rest stays zero.
    unsafe {
        pointer.cast::<u8>().copy_to_nonoverlapping(value.as_mut_ptr().cast(), known);
        Ok(value.assume_init())
    }
}

/// Fills in the caller's version of a struct that starts with `struct_size`, which is left as it is.
/// Fields that this version lacks become 0.
///
/// # Safety
/// `pointer` is NULL, or points to `struct_size` writable bytes. `T` has no padding.
pub(super) unsafe fn write_growable<T>(
    name: &'static str,
    pointer: *mut T,
    value: &T,
) -> Result<(), Fault> {
    // SAFETY: every version of the struct starts with its size.
    let size = *unsafe { shared(name, pointer.cast::<usize>()) }?;
    require_struct_size::<T>(name, size)?;
    // SAFETY: the caller has `size` bytes, and each byte of `value` is initialised.
    let (out, ours) = unsafe {
        (
            slice_mut(name, pointer.cast::<u8>(), size)?,
            slice(name, std::ptr::from_ref(value).cast::<u8>(), size_of::<T>())?,
        )
    };
    for (index, byte) in out.iter_mut().enumerate().skip(size_of::<usize>()) {
        *byte = ours.get(index).copied().unwrap_or(0);
    }
    Ok(())
}

/// Rows of `width` values, `stride` apart, whose extent is known not to overflow.
pub(super) struct Grid<T> {
    base: *mut T,
    rows: usize,
    stride: usize,
    width: usize,
}

impl<T> Clone for Grid<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Grid<T> {}

// SAFETY: a grid only computes addresses. Each use of one is `unsafe`, and answers for sharing.
unsafe impl<T> Send for Grid<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Grid<T> {}

impl<T> Grid<T> {
    /// `base` may be NULL if there are no values.
    pub fn new(
        name: &'static str,
        base: *const T,
        rows: usize,
        stride: usize,
        width: usize,
    ) -> Result<Self, Fault> {
        if stride < width {
            return Err(Fault::Named { name, problem: "has a stride that is shorter than a row" });
        }
        if rows == 0 || width == 0 {
            return Ok(Self { base: std::ptr::dangling_mut(), rows, stride: 0, width });
        }
        require_pointer(name, base)?;
        let values = (rows - 1).checked_mul(stride).and_then(|before| before.checked_add(width));
        let bytes = values.and_then(|values| values.checked_mul(size_of::<T>()));
        if bytes.is_none_or(|bytes| isize::try_from(bytes).is_err()) {
            return Err(Fault::Named { name, problem: "has a size that overflows" });
        }
        Ok(Self { base: base.cast_mut(), rows, stride, width })
    }

    /// `None` if `base` is NULL.
    pub fn optional(
        name: &'static str,
        base: *const T,
        rows: usize,
        stride: usize,
        width: usize,
    ) -> Result<Option<Self>, Fault> {
        (!base.is_null()).then(|| Self::new(name, base, rows, stride, width)).transpose()
    }

    /// Whether any byte from this grid's first to its last lies within the other's.
    pub fn overlaps(&self, other: &Self) -> bool {
        let span = |grid: &Self| {
            let values =
                grid.rows.checked_sub(1).map_or(0, |before| before * grid.stride + grid.width);
            grid.base.addr()..grid.base.addr().saturating_add(values * size_of::<T>())
        };
        let (own, other) = (span(self), span(other));
        own.start < other.end && other.start < own.end
    }

    /// The addresses of a row.
    pub fn bytes_of(&self, index: usize) -> Range<usize> {
        let start = self.base.addr().saturating_add(index * self.stride * size_of::<T>());
        start..start.saturating_add(self.width * size_of::<T>())
    }

    /// Whether any of these addresses lies in a row, and not just between two.
    pub fn has_any_of(&self, bytes: Range<usize>) -> bool {
        let before = bytes.start.saturating_sub(self.base.addr()) / size_of::<T>();
        let nearest = before.checked_div(self.stride).unwrap_or(0);
        let mut rows = (nearest..self.rows).take(2).map(|index| self.bytes_of(index));
        rows.any(|row| row.start.max(bytes.start) < row.end.min(bytes.end))
    }

    /// # Safety
    /// The memory is live for `'a`, and this row is not being written.
    pub unsafe fn row<'a>(&self, index: usize) -> &'a [T] {
        assert!(index < self.rows);
        // SAFETY: `new` checked the pointer and the extent; the rest is the caller's promise.
        unsafe { std::slice::from_raw_parts(self.base.add(index * self.stride), self.width) }
    }

    /// # Safety
    /// The memory is live and writable for `'a`, and nothing else uses this row.
    pub unsafe fn row_mut<'a>(&self, index: usize) -> &'a mut [T] {
        assert!(index < self.rows);
        // SAFETY: as for `row`. Rows do not overlap, since the stride is at least the width.
        unsafe { std::slice::from_raw_parts_mut(self.base.add(index * self.stride), self.width) }
    }
}
