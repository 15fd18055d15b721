package composimplex

import (
	"cmp"
	"runtime"
	"slices"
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

// An access is how a C call takes its handles.
type access bool

const (
	reading access = false
	writing access = true
)

type handleOwner[P comparable] interface {
	comparable
	owner() *handle[P]
}

// useAll is read or write for a handle on each row. It locks each once, and in the order of their
// addresses, so that calls that share handles cannot deadlock.
func useAll[P comparable, O handleOwner[P]](owners []O, how access, call func([]P) error) error {
	var missing O
	handles := make([]*handle[P], len(owners))
	for row, owner := range owners {
		if owner == missing {
			return invalidArgument("row %d has a nil decoder or sampler", row)
		}
		handles[row] = owner.owner()
	}
	slices.SortFunc(handles, func(a, b *handle[P]) int {
		return cmp.Compare(uintptr(unsafe.Pointer(a)), uintptr(unsafe.Pointer(b)))
	})
	for _, h := range slices.Compact(handles) {
		lock := h.mutex.RLocker()
		if how == writing {
			lock = &h.mutex
		}
		lock.Lock()
		defer lock.Unlock()
	}
	var closed P
	pointers := make([]P, len(owners))
	for row, owner := range owners {
		if pointers[row] = owner.owner().pointer; pointers[row] == closed {
			return ErrClosed
		}
	}
	return call(pointers)
}
