package composimplex

// // These let Sample keep its arguments on the stack.
// #cgo noescape csx_sample
// #cgo nocallback csx_sample
// #include <composimplex.h>
import "C"

import (
	"encoding/json"
	"runtime"
	"strings"
)

// A Decoder turns logits into a next-token distribution. It is immutable, and calls on it from
// several goroutines run in parallel.
type Decoder struct {
	handle handle[*C.csx_decoder]
}

// NewDecoder makes a decoder from a typed config.
func NewDecoder(config Config) (*Decoder, error) {
	text, err := json.Marshal(config)
	if err != nil {
		return nil, &Error{Status: ErrInvalidConfig, Message: err.Error()}
	}
	return ParseDecoder(string(text))
}

// ParseDecoder makes a decoder from JSON, YAML or the name of a preset.
func ParseDecoder(text string) (*Decoder, error) {
	if strings.ContainsRune(text, 0) {
		return nil, &Error{Status: ErrInvalidConfig, Message: "the config holds a NUL character"}
	}
	var pointer *C.csx_decoder
	var cause C.csx_error
	status := C.csx_decoder_new((*C.char)(address([]byte(text+"\x00"))), &pointer, &cause)
	if err := check(status, &cause); err != nil {
		return nil, err
	}
	decoder := new(Decoder)
	decoder.handle.own(pointer, func(pointer *C.csx_decoder) { C.csx_decoder_free(pointer) })
	return decoder, nil
}

// Close waits for calls in progress, and frees the decoder. Samplers and beam searches that were
// made from it keep working. Closing again does nothing, and the error is always nil.
func (d *Decoder) Close() error { return d.handle.close() }

// ResolvedConfig returns the config with every default filled in, as JSON for [ParseDecoder].
func (d *Decoder) ResolvedConfig() (text string, err error) {
	err = d.handle.read(func(decoder *C.csx_decoder) error {
		var size C.size_t
		var cause C.csx_error
		if err := check(C.csx_decoder_config(decoder, nil, 0, &size, &cause), &cause); err != nil {
			return err
		}
		buffer := make([]C.char, size)
		status := C.csx_decoder_config(decoder, &buffer[0], size, &size, &cause)
		text = C.GoString(&buffer[0])
		return check(status, &cause)
	})
	return text, err
}

// Sample picks a token from one row, or returns -1 and an error. It allocates nothing.
//
// The token depends only on the row, the config, the seed and the step. Add 1 to step for each new
// token of a sequence. For a mask or penalties, use a [Sampler].
func (d *Decoder) Sample(logits []float32, seed, step uint64) (int32, error) {
	token := C.int32_t(-1)
	err := d.handle.read(func(decoder *C.csx_decoder) error {
		if err := checkVocab(len(logits)); err != nil {
			return err
		}
		var cause C.csx_error
		return check(C.csx_sample(decoder, (*C.float)(&logits[0]), 1, C.size_t(len(logits)),
			(*C.uint64_t)(&seed), C.uint64_t(step), &token, nil, &cause), &cause)
	})
	return int32(token), err
}

// Solve overwrites each row with its log-probabilities, which are -Inf for tokens with no mass.
// A bad row is left as it was and listed in [Error.FailedRows]; the others are solved.
func (d *Decoder) Solve(batch Batch) error {
	_, err := d.Run(batch, Outputs{Overwrite: LogProbs})
	return err
}

// A RowState is where a row's sequence stands.
type RowState struct {
	Seed, Step uint64
	History    []int32 // the tokens so far, oldest first, for the penalties
}

// Run solves a batch, and computes the wanted outputs for each row. Give a state for every row, or
// none if there is no draw and no history.
//
// If rows fail, Run returns all the results and an error that describes the first bad row. If the
// call itself is refused, the results are nil.
func (d *Decoder) Run(batch Batch, wanted Outputs, states ...RowState) (results []Result, err error) {
	err = d.handle.read(func(decoder *C.csx_decoder) error {
		var pinner runtime.Pinner
		defer pinner.Unpin()
		input, err := batch.input(&pinner)
		if err != nil {
			return err
		}
		if len(states) != 0 && len(states) != int(input.rows) {
			return invalidArgument("%d row states were given for %d rows", len(states), input.rows)
		}
		settings := settingsOf(states, &pinner)
		settings.decoder = decoder
		results, err = run(&input, &settings, wanted, &pinner)
		return err
	})
	return results, err
}

func settingsOf(states []RowState, pinner *runtime.Pinner) C.csx_settings {
	rows := len(states)
	seeds, steps := make([]uint64, rows), make([]uint64, rows)
	histories, lengths := make([]*C.int32_t, rows), make([]C.size_t, rows)
	for row, state := range states {
		seeds[row], steps[row] = state.Seed, state.Step
		histories[row] = (*C.int32_t)(pinned(pinner, state.History))
		lengths[row] = C.size_t(len(state.History))
	}
	return C.csx_settings{
		struct_size:     C.sizeof_csx_settings,
		seeds:           (*C.uint64_t)(pinned(pinner, seeds)),
		steps:           (*C.uint64_t)(pinned(pinner, steps)),
		histories:       (**C.int32_t)(pinned(pinner, histories)),
		history_lengths: (*C.size_t)(pinned(pinner, lengths)),
	}
}
