package composimplex

// #include <composimplex.h>
// #include <stdlib.h>
// extern int32_t composimplexGradient(void *, csx_iterate *, float *);
// extern void composimplexRelease(void *);
import "C"

import (
	"fmt"
	"math"
	"runtime"
	"runtime/cgo"
	"strings"
	"sync/atomic"
	"unsafe"
)

// An Iterate is where a gradient is wanted. The first four slices have an entry for each token of the support.
// All five are the library's memory: do not change them, or keep them after the call.
type Iterate struct {
	Tokens []int32   // ascending
	Logits []float32 // after the bias and the penalties, before any temperature
	P      []float32 // the reference distribution; no entry is below 1e-38
	Q      []float32 // the distribution that is being tried; no entry is 0

	Row          int     // the row's index in its batch, or its entry of [Batch.Labels]
	Step         uint64  // the sampler's, or the call's if HasStep
	History      []int32 // the latest tokens, oldest first: at most [CustomTerm.History] of them
	PromptLength int     // how many of those are prompt, if HasPromptLength

	HasStep, HasPromptLength bool // whether the call gave those
}

// A Gradient is a convex regulariser of your own. It writes its derivative by q for each token over the zeros
// in gradient. An error, a panic or a derivative that is not finite fails the row with
// [ErrRegularizerFailed].
//
// A row gets the optimum, or fails; a config with an [Optimizer] gets that iterate. It is called many times
// for each row, possibly from several goroutines at once. It must not use the decoder,
// sampler or search that is calling it.
type Gradient func(at Iterate, gradient []float32) error

// Gradients maps the Name of each [Custom] term to its regulariser. The default name is "custom".
type Gradients map[string]Gradient

// A CustomTerm is a [Gradient], with what it declares.
type CustomTerm struct {
	Gradient Gradient
	// SumOverTokens says that each token's derivative depends on no other token's Q. Such a term is solved in far
	// fewer calls, with exact zeros, and need not be smooth. The Q that it is shown need not sum to 1.
	SumOverTokens bool
	// History is how many of the latest tokens it reads; math.MaxInt is all. Above 0, a call that gives no history
	// is refused.
	History int
}

// CustomTerms is [Gradients], for regularisers that declare something.
type CustomTerms map[string]CustomTerm

// NewCustomDecoder is [NewDecoder] for a config with [Custom] terms.
func NewCustomDecoder(config Config, gradients Gradients) (*Decoder, error) {
	return gradients.terms().NewDecoder(config)
}

// ParseCustomDecoder is [ParseDecoder] for a config with custom terms.
func ParseCustomDecoder(text string, gradients Gradients) (*Decoder, error) {
	return gradients.terms().ParseDecoder(text)
}

func (gradients Gradients) terms() CustomTerms {
	terms := make(CustomTerms, len(gradients))
	for name, gradient := range gradients {
		terms[name] = CustomTerm{Gradient: gradient}
	}
	return terms
}

// NewDecoder is [NewCustomDecoder] with these terms.
func (custom CustomTerms) NewDecoder(config Config) (*Decoder, error) {
	text, err := config.text()
	if err != nil {
		return nil, err
	}
	return custom.ParseDecoder(text)
}

// ParseDecoder is [ParseCustomDecoder] with these terms.
func (custom CustomTerms) ParseDecoder(text string) (*Decoder, error) {
	config, err := cString(text, "the config", ErrInvalidConfig)
	if err != nil {
		return nil, err
	}
	return custom.decoder(func(terms []C.csx_regularizer, out **C.csx_decoder) error {
		var cause C.csx_error
		return check(C.csx_decoder_new_custom(config, (*C.csx_regularizer)(address(terms)), C.size_t(len(terms)), out, &cause), &cause)
	})
}

// decoder describes the terms to create, which makes a decoder that takes them over.
func (custom CustomTerms) decoder(create func([]C.csx_regularizer, **C.csx_decoder) error) (decoder *Decoder, err error) {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	var terms []C.csx_regularizer
	defer func() {
		if err != nil { // otherwise the library releases them
			for _, term := range terms {
				composimplexRelease(term.user_data)
			}
		}
	}()
	for name, term := range custom {
		cName, err := cString(name, "a regulariser's name", ErrInvalidArgument)
		if err != nil {
			return nil, err
		}
		if term.Gradient == nil {
			return nil, invalidArgument("the gradient of %q is nil", name)
		}
		if term.History < 0 {
			return nil, invalidArgument("the History of %q must be at least 0; math.MaxInt is all", name)
		}
		pinner.Pin(cName)
		terms = append(terms, C.csx_regularizer{
			struct_size: C.sizeof_csx_regularizer,
			name:        cName,
			gradient:    (*[0]byte)(C.composimplexGradient),
			release:     (*[0]byte)(C.composimplexRelease),
			user_data:   retain(term.Gradient),
			history:     C.size_t(term.History),
			flags:       flag(term.SumOverTokens, C.CSX_SUM_OVER_TOKENS),
		})
	}
	var pointer *C.csx_decoder
	if err := create(terms, &pointer); err != nil {
		return nil, err
	}
	decoder = decoderOf(pointer)
	decoder.callsBack = len(terms) > 0
	return decoder, nil
}

// retain makes user data that keeps value alive until composimplexRelease. A cgo.Handle is a small
// number, which Go allows in no pointer, so it goes in C's memory.
func retain(value any) unsafe.Pointer {
	userData := C.malloc(C.sizeof_uintptr_t)
	*(*cgo.Handle)(userData) = cgo.NewHandle(value)
	return userData
}

func retained[T any](userData unsafe.Pointer) T { return (*cgo.Handle)(userData).Value().(T) }

//export composimplexRelease
func composimplexRelease(userData unsafe.Pointer) {
	(*cgo.Handle)(userData).Delete()
	C.free(userData)
}

//export composimplexGradient
func composimplexGradient(userData unsafe.Pointer, at *C.csx_iterate, gradient *C.float) C.int32_t {
	floats := func(start *C.float) []float32 { return unsafe.Slice((*float32)(start), at.count) }
	iterate := Iterate{
		Tokens: unsafe.Slice((*int32)(at.ids), at.count),
		Logits: floats(at.logits),
		P:      floats(at.p),
		Q:      floats(at.q),

		Row:             int(at.row),
		Step:            uint64(at.step),
		PromptLength:    int(at.prompt_length),
		HasStep:         at.flags&C.CSX_ITERATE_HAS_STEP != 0,
		HasPromptLength: at.flags&C.CSX_ITERATE_HAS_PROMPT_LENGTH != 0,
	}
	// An empty history's pointer may be a small number, which Go allows in no slice.
	if at.history_length > 0 {
		iterate.History = unsafe.Slice((*int32)(at.history), at.history_length)
	}
	if err := recovering(func() error { return retained[Gradient](userData)(iterate, floats(gradient)) }); err != nil {
		return C.int32_t(gradientFailures.add(err))
	}
	return 0
}

// recovering turns a panic, which must not unwind through the library, into an error.
func recovering(call func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("panic: %v", value)
		}
	}()
	return call()
}

// A failureLog keeps the latest errors of gradients. A callback can hand back only a number, which the
// library quotes in the row's message; so a call finds its own error, whatever others run beside it.
type failureLog struct {
	count  atomic.Uint32
	latest [1024]atomic.Pointer[numberedFailure]
}

type numberedFailure struct {
	number int
	err    error
}

var gradientFailures failureLog

func (l *failureLog) add(err error) (number int) {
	number = int(l.count.Add(1)%math.MaxInt32) + 1
	l.latest[number%len(l.latest)].Store(&numberedFailure{number, err})
	return number
}

// explain puts the error that failed.Message quotes by number in that number's place.
func (l *failureLog) explain(failed *Error) {
	start, rest, _ := strings.Cut(failed.Message, "the callback returned ")
	var number int
	if _, err := fmt.Sscan(rest, &number); err != nil || number < 1 {
		return
	}
	if found := l.latest[number%len(l.latest)].Load(); found != nil && found.number == number {
		failed.Message, failed.Cause = start+found.err.Error(), found.err
	}
}
