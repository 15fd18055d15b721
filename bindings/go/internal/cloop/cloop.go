// Package cloop calls csx_sample from a loop in C, as the benchmark's baseline. A test file cannot
// use cgo.
package cloop

/*
#cgo pkg-config: composimplex
#include <composimplex.h>
#include <stdlib.h>

static int64_t sum_of_draws(const csx_decoder *decoder, const float *logits, size_t vocab,
                            uint64_t seed, uint64_t steps) {
    int64_t sum = 0;
    csx_error error;
    for (uint64_t step = 0; step < steps; step++) {
        int32_t token = -1;
        csx_sample(decoder, logits, 1, vocab, &seed, step, &token, NULL, &error);
        sum += token;
    }
    return sum;
}
*/
import "C"

import (
	"testing"
	"unsafe"
)

// New returns a function that sums the tokens drawn at the first steps.
func New(tb testing.TB, config string) func(logits []float32, seed, steps uint64) int64 {
	text := C.CString(config)
	defer C.free(unsafe.Pointer(text))
	var decoder *C.csx_decoder
	if C.csx_decoder_new(text, &decoder, nil) != C.CSX_OK {
		tb.Fatalf("the config %q was refused", config)
	}
	tb.Cleanup(func() { C.csx_decoder_free(decoder) })
	return func(logits []float32, seed, steps uint64) int64 {
		return int64(C.sum_of_draws(decoder, (*C.float)(&logits[0]), C.size_t(len(logits)), C.uint64_t(seed), C.uint64_t(steps)))
	}
}
