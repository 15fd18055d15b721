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

// cString copies text within Go's memory. It refuses one that C would cut short.
func cString(text, what string, refusal Status) (*C.char, error) {
	if strings.ContainsRune(text, 0) {
		return nil, &Error{Status: refusal, Message: what + " holds a NUL character"}
	}
	return (*C.char)(address([]byte(text + "\x00"))), nil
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
