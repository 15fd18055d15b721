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

// An Iterate is where mirror ascent stands. Each slice has an entry for each token of the support.
// They are the library's memory: do not change them, or keep them after the call.
type Iterate struct {
	Tokens []int32   // ascending
	Logits []float32 // after the bias and the penalties, before any temperature
	P      []float32 // the reference distribution
	Q      []float32 // the current distribution
}

// A Gradient is a regulariser of your own. It writes its derivative by q for each token over the zeros
// in gradient. An error, a panic or a derivative that is not finite fails the row with
// [ErrRegularizerFailed].
//
// It is called once a step for each row, possibly from several goroutines at once. It must not use the
// decoder, sampler or search that is calling it.
type Gradient func(at Iterate, gradient []float32) error

// Gradients maps the Name of each [Custom] term to its regulariser. The default name is "custom".
type Gradients map[string]Gradient

// NewCustomDecoder is [NewDecoder] for a config with [Custom] terms.
func NewCustomDecoder(config Config, gradients Gradients) (*Decoder, error) {
	text, err := config.text()
	if err != nil {
		return nil, err
	}
	return ParseCustomDecoder(text, gradients)
}

// ParseCustomDecoder is [ParseDecoder] for a config with custom terms.
func ParseCustomDecoder(text string, gradients Gradients) (*Decoder, error) {
	config, err := cString(text, "the config", ErrInvalidConfig)
	if err != nil {
		return nil, err
	}
	return gradients.decoder(func(terms []C.csx_regularizer, out **C.csx_decoder) error {
		var cause C.csx_error
		return check(C.csx_decoder_new_custom(config, (*C.csx_regularizer)(address(terms)), C.size_t(len(terms)), out, &cause), &cause)
	})
}

// decoder describes the gradients to create, which makes a decoder that takes them over.
func (gradients Gradients) decoder(create func([]C.csx_regularizer, **C.csx_decoder) error) (decoder *Decoder, err error) {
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
	for name, gradient := range gradients {
		cName, err := cString(name, "a regulariser's name", ErrInvalidArgument)
		if err != nil {
			return nil, err
		}
		if gradient == nil {
			return nil, invalidArgument("the gradient of %q is nil", name)
		}
		pinner.Pin(cName)
		terms = append(terms, C.csx_regularizer{
			struct_size: C.sizeof_csx_regularizer,
			name:        cName,
			gradient:    (*[0]byte)(C.composimplexGradient),
			release:     (*[0]byte)(C.composimplexRelease),
			user_data:   retain(gradient),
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
