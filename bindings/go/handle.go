package composimplex

import (
	"runtime"
	"sync"
	"unsafe"
)

// A handle owns the C pointer P, and frees it once, after the calls that are using it.
type handle[P comparable] struct {
	mutex   sync.RWMutex
	pointer P // nil once closed
	free    func(P)
	cleanup runtime.Cleanup
}

func (h *handle[P]) own(pointer P, free func(P)) {
	h.pointer, h.free = pointer, free
	h.cleanup = runtime.AddCleanup(h, free, pointer)
}

// read runs a C call that takes the pointer as const. The deferred unlock also keeps h reachable,
// and so holds off its cleanup.
func (h *handle[P]) read(call func(P) error) error {
	h.mutex.RLock()
	defer h.mutex.RUnlock()
	return h.ifOpen(call)
}

// write runs a C call that needs the pointer to itself.
func (h *handle[P]) write(call func(P) error) error {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return h.ifOpen(call)
}

func (h *handle[P]) ifOpen(call func(P) error) error {
	var closed P
	if h.pointer == closed {
		return ErrClosed
	}
	return call(h.pointer)
}

func (h *handle[P]) close() error {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	var closed P
	if h.pointer != closed {
		h.cleanup.Stop()
		h.free(h.pointer)
		h.pointer = closed
	}
	return nil
}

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
