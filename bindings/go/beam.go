package composimplex

// #include <composimplex.h>
import "C"

import (
	"runtime"
	"unsafe"
)

// BeamOptions are the settings of a [BeamSearch].
type BeamOptions struct {
	Width     int     // how many beams stay live, and how many finished sequences are kept
	MaxLength int     // the most tokens to generate
	EndTokens []int32 // tokens that finish a sequence
	// A sequence's score is its log-probability divided by its length to the power LengthPenalty.
	LengthPenalty float32
	Decoder       *Decoder // scores by its distribution; nil scores by the raw model
	Prompt        []int32  // what the decoder's penalties see before the generated tokens
	// Seed, unless nil, makes it a stochastic search. The finished sequences are then a sample without
	// replacement, in the order sampled, and LengthPenalty must be 0.
	Seed *uint64
}

// A BeamSearch keeps the beams while you run the model. It starts with one live beam.
type BeamSearch struct {
	handle handle[*C.csx_beam]
	width  int
}

// An Extension is a live beam: row Parent of the step just taken, followed by Token.
type Extension struct {
	Parent int32
	Token  int32
}

// C writes straight into a slice of extensions.
var _ [C.sizeof_csx_extension]byte = [unsafe.Sizeof(Extension{})]byte{}

// A Sequence is a finished beam.
type Sequence struct {
	Tokens  []int32 // the generated tokens, with the end token if one finished it
	LogProb float64
	Score   float64 // with a Seed, the perturbed log-probability
}

// NewBeamSearch starts a search.
func NewBeamSearch(options BeamOptions) (*BeamSearch, error) {
	if options.Width < 1 || options.MaxLength < 1 {
		return nil, invalidArgument("Width and MaxLength must be at least 1")
	}
	search := &BeamSearch{width: options.Width}
	start := func(decoder *C.csx_decoder) error {
		var pinner runtime.Pinner
		defer pinner.Unpin()
		given := C.csx_beam_options{
			struct_size:     C.sizeof_csx_beam_options,
			width:           C.size_t(options.Width),
			max_length:      C.size_t(options.MaxLength),
			end_tokens:      (*C.int32_t)(pinned(&pinner, options.EndTokens)),
			end_token_count: C.size_t(len(options.EndTokens)),
			decoder:         decoder,
			prompt:          (*C.int32_t)(pinned(&pinner, options.Prompt)),
			prompt_length:   C.size_t(len(options.Prompt)),
			length_penalty:  C.float(options.LengthPenalty),
		}
		if options.Seed != nil {
			given.seed = (*C.uint64_t)(pinned(&pinner, []uint64{*options.Seed}))
		}
		var pointer *C.csx_beam
		var cause C.csx_error
		if err := check(C.csx_beam_new(&given, &pointer, &cause), &cause); err != nil {
			return err
		}
		search.handle.own(pointer, freeBeam)
		return nil
	}
	var err error
	if options.Decoder == nil {
		err = start(nil)
	} else {
		err = options.Decoder.handle.read(start)
	}
	if err != nil {
		return nil, err
	}
	return search, nil
}

// Clone makes an independent copy.
func (b *BeamSearch) Clone() (clone *BeamSearch, err error) {
	err = b.handle.write(func(beam *C.csx_beam) error {
		var pointer *C.csx_beam
		var cause C.csx_error
		if err := check(C.csx_beam_clone(beam, &pointer, &cause), &cause); err != nil {
			return err
		}
		clone = &BeamSearch{width: b.width}
		clone.handle.own(pointer, freeBeam)
		return nil
	})
	return clone, err
}

func freeBeam(beam *C.csx_beam) { C.csx_beam_free(beam) }

// Close waits for calls in progress, and frees the search. Closing again does nothing, and the
// error is always nil.
func (b *BeamSearch) Close() error { return b.handle.close() }

// Step takes a row for each live beam, in order, and returns the new live beams, best first. None
// means that the search is over. After an error the search is as it was.
func (b *BeamSearch) Step(batch Batch) (live []Extension, err error) {
	err = b.handle.write(func(beam *C.csx_beam) error {
		var pinner runtime.Pinner
		defer pinner.Unpin()
		input, err := batch.rowsOnly(&pinner)
		if err != nil {
			return err
		}
		extensions := make([]Extension, b.width)
		var count C.size_t
		var cause C.csx_error
		status := C.csx_beam_step(beam, &input, (*C.csx_extension)(address(extensions)), C.size_t(b.width), &count, &cause)
		if err := check(status, &cause); err != nil {
			return err
		}
		live = extensions[:count]
		return nil
	})
	return live, err
}

// Finished returns the sequences that have finished so far, best first.
func (b *BeamSearch) Finished() (sequences []Sequence, err error) {
	// The header promises a beam search to only one thread at a time, even for reading.
	err = b.handle.write(func(beam *C.csx_beam) error {
		for rank := range C.csx_beam_finished_count(beam) {
			sequence, err := finished(beam, rank)
			if err != nil {
				return err
			}
			sequences = append(sequences, sequence)
		}
		return nil
	})
	return sequences, err
}

func finished(beam *C.csx_beam, rank C.size_t) (Sequence, error) {
	var length C.size_t
	var logProb, score C.double
	var cause C.csx_error
	if err := check(C.csx_beam_finished(beam, rank, nil, 0, &length, &logProb, &score, &cause), &cause); err != nil {
		return Sequence{}, err
	}
	tokens := make([]int32, length)
	status := C.csx_beam_finished(beam, rank, (*C.int32_t)(address(tokens)), length, &length, nil, nil, &cause)
	return Sequence{Tokens: tokens, LogProb: float64(logProb), Score: float64(score)}, check(status, &cause)
}
