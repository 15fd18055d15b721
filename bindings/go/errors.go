package composimplex

// #include <composimplex.h>
import "C"

import (
	"bytes"
	"errors"
	"fmt"
	"unsafe"
)

// A Status is a class of failure, for [errors.Is]. Later libraries may add more.
type Status int32

// The statuses of the C ABI.
const (
	ErrInvalidArgument    Status = C.CSX_INVALID_ARGUMENT    // a length, size or token id is not allowed
	ErrInvalidConfig      Status = C.CSX_INVALID_CONFIG      // the config was refused
	ErrInvalidLogits      Status = C.CSX_INVALID_LOGITS      // the row holds a NaN, or unusable candidates
	ErrEmptySupport       Status = C.CSX_EMPTY_SUPPORT       // every token of the row is masked
	ErrBackendUnavailable Status = C.CSX_BACKEND_UNAVAILABLE // the backend asked for cannot run
	ErrOutOfMemory        Status = C.CSX_OUT_OF_MEMORY       // memory ran out
	ErrRegularizerFailed  Status = C.CSX_REGULARIZER_FAILED  // a [Gradient] failed
	ErrSnapshotDiffers    Status = C.CSX_SNAPSHOT_DIFFERS    // a [Snapshot] does not match its text
	ErrCallbackFailed     Status = C.CSX_CALLBACK_FAILED     // another function of yours failed
	ErrHandedBack         Status = C.CSX_HANDED_BACK         // a GPU plan, which only other bindings make, left the row to the CPU
	ErrListTooShort       Status = C.CSX_LIST_TOO_SHORT      // a list with [Totals] may not give its row's result: give a longer one, or the row
	ErrInternal           Status = C.CSX_INTERNAL            // a bug in the library
)

// ErrClosed is returned by any call after Close.
var ErrClosed = errors.New("composimplex: use after Close")

// Error names the status as the C header does.
func (s Status) Error() string {
	return "composimplex: " + C.GoString(C.csx_status_name(C.csx_status(s)))
}

// An Error is a failed call, for [errors.As]. It wraps its Status.
type Error struct {
	Status  Status
	Message string
	// FailedRows lists the rows of a [Batch] that failed while the others were solved. Status and
	// Message describe the first.
	FailedRows []int
	// Cause is what a callback of yours returned, if that is why the call failed.
	Cause error
}

// Error gives the cause.
func (e *Error) Error() string { return "composimplex: " + e.Message }

// Unwrap returns e.Status.
func (e *Error) Unwrap() error { return e.Status }

// Is lets [errors.Is] find e.Cause too.
func (e *Error) Is(target error) bool { return errors.Is(e.Cause, target) }

// As lets [errors.As] find it as well. A [Status] is always e's own.
func (e *Error) As(target any) bool {
	_, wantsStatus := target.(*Status)
	return !wantsStatus && errors.As(e.Cause, target)
}

func check(status C.csx_status, cause *C.csx_error) error {
	if status == C.CSX_OK {
		return nil
	}
	return failure(status, cause)
}

// failure avoids C.GoString, which would move every caller's csx_error to the heap.
func failure(status C.csx_status, cause *C.csx_error) *Error {
	buffer := unsafe.Slice((*byte)(unsafe.Pointer(&cause.message)), len(cause.message))
	message, _, _ := bytes.Cut(buffer, []byte{0})
	failed := &Error{Status: Status(status), Message: string(message)}
	if failed.Status == ErrRegularizerFailed {
		gradientFailures.explain(failed)
	}
	return failed
}

func invalidArgument(format string, values ...any) error {
	return &Error{Status: ErrInvalidArgument, Message: fmt.Sprintf(format, values...)}
}
