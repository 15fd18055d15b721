// Package composimplex turns a language model's logits into its next-token distribution, and draws
// from it. It calls libcomposimplex, which it finds through pkg-config.
//
// A [Decoder] solves rows of logits, a [Sampler] follows one sequence, and a [BeamSearch] follows
// several. All three are safe for concurrent use. Close frees one at once; the garbage collector
// frees one that was not closed.
//
// Logits are used where they lie, and no slice is kept after a call. A logit of -Inf is masked, a NaN
// fails its row, and every tie goes to the lower token id.
package composimplex

// #cgo pkg-config: composimplex
// #include <composimplex.h>
import "C"

// Version returns the version of the loaded library, as "MAJOR.MINOR.PATCH".
func Version() string { return C.GoString(C.csx_version()) }

// SIMDLevel returns the instruction set in use: "avx512", "avx2", "neon" or "baseline".
func SIMDLevel() string { return C.GoString(C.csx_simd_level()) }

// GPUAdapter starts the GPU backend and names its adapter. Without one, the error is
// [ErrBackendUnavailable].
func GPUAdapter() (string, error) {
	var name *C.char
	var cause C.csx_error
	if err := check(C.csx_gpu_adapter(&name, &cause), &cause); err != nil {
		return "", err
	}
	return C.GoString(name), nil
}
