package composimplex

// #include <stdint.h>
import "C"

import (
	"errors"
	"unsafe"
)

// A callback is a function that one call runs on the calling goroutine, and how it failed.
type callback[F any] struct {
	function F
	err      error
	panicked any
}

// withCallback lends user data for runCallback to call.
func withCallback[F any](function F, call func(userData unsafe.Pointer) error) error {
	host := &callback[F]{function: function}
	userData := retain(host)
	defer composimplexRelease(userData)
	err := call(userData)
	host.explain(err)
	return err
}

// explain runs once the library has returned. The function's panic goes on, or its error becomes the cause of err.
func (c *callback[F]) explain(err error) {
	if c.panicked != nil {
		panic(c.panicked)
	}
	if failed, ok := errors.AsType[*Error](err); ok && c.err != nil {
		failed.Message, failed.Cause = failed.Message+": "+c.err.Error(), c.err
	}
}

// runCallback gives C the result of run, or -1 after an error or a panic.
func runCallback[F any](userData unsafe.Pointer, run func(F) (int, error)) (code C.int32_t) {
	host := retained[*callback[F]](userData)
	defer func() {
		if value := recover(); value != nil {
			host.panicked, code = value, -1
		}
	}()
	result, err := run(host.function)
	if err != nil {
		host.err = err
		return -1
	}
	return C.int32_t(result)
}
