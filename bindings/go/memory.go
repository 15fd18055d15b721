package composimplex

// #include <composimplex.h>
import "C"

import (
	"runtime"
	"strings"
	"unsafe"
)

// address is the start of a slice, or nil if it is empty.
func address[T any](values []T) unsafe.Pointer {
	if len(values) == 0 {
		return nil
	}
	return unsafe.Pointer(&values[0])
}

// pinned is address for a pointer that C will find inside a struct or an array.
func pinned[T any](pinner *runtime.Pinner, values []T) unsafe.Pointer {
	start := address(values)
	if start != nil {
		pinner.Pin(start)
	}
	return start
}

// pinnedRows is pinned for an array of the start of each slice.
func pinnedRows[T any](pinner *runtime.Pinner, rows [][]T) unsafe.Pointer {
	return pinned(pinner, mapped(rows, func(row []T) unsafe.Pointer { return pinned(pinner, row) }))
}

// pinnedCopy is pinned for one struct.
func pinnedCopy[T any](pinner *runtime.Pinner, value T) *T {
	pinner.Pin(&value)
	return &value
}

func mapped[From, To any](values []From, convert func(From) To) []To {
	converted := make([]To, len(values))
	for index, value := range values {
		converted[index] = convert(value)
	}
	return converted
}

func lengthsOf[T any](rows [][]T) []int { return mapped(rows, func(row []T) int { return len(row) }) }

// cString copies text within Go's memory. It refuses one that C would cut short.
func cString(text, what string, refusal Status) (*C.char, error) {
	if strings.ContainsRune(text, 0) {
		return nil, &Error{Status: refusal, Message: what + " holds a NUL character"}
	}
	return (*C.char)(address([]byte(text + "\x00"))), nil
}

// cStrings is cString for an array of texts. All of it is pinned.
func cStrings(pinner *runtime.Pinner, texts []string, what string) (_ **C.char, err error) {
	starts := make([]*C.char, len(texts))
	for index, text := range texts {
		if starts[index], err = cString(text, what, ErrInvalidArgument); err != nil {
			return nil, err
		}
		pinner.Pin(starts[index])
	}
	return (**C.char)(pinned(pinner, starts)), nil
}

// goString reads a C string, or none.
func goString(buffer []C.char) string { return C.GoString((*C.char)(address(buffer))) }

// sizedOutput asks a C function for the size of its output, and then for the output.
func sizedOutput[T any](call func(buffer *T, capacity C.size_t, size *C.size_t, cause *C.csx_error) C.csx_status) ([]T, error) {
	var size C.size_t
	var cause C.csx_error
	if err := check(call(nil, 0, &size, &cause), &cause); err != nil {
		return nil, err
	}
	buffer := make([]T, size)
	if err := check(call((*T)(address(buffer)), size, &size, &cause), &cause); err != nil {
		return nil, err
	}
	return buffer[:size], nil
}
