package composimplex

// // These let Sample keep its arguments on the stack.
// #cgo noescape csx_sampler_sample
// #cgo nocallback csx_sampler_sample
// #cgo noescape csx_sampler_accept
// #cgo nocallback csx_sampler_accept
// #include <composimplex.h>
import "C"

// A Sampler follows one sequence. It holds a decoder, a seed and the accepted tokens, whose number
// is the step; so a draw that is never accepted changes no later draw.
type Sampler struct {
	handle    handle[*C.csx_sampler]
	callsBack bool // as its decoder's
}

// NewSampler starts a sequence at step 0.
func (d *Decoder) NewSampler(seed uint64) (*Sampler, error) {
	var pointer *C.csx_sampler
	err := d.handle.read(func(decoder *C.csx_decoder) error {
		var cause C.csx_error
		return check(C.csx_sampler_new(decoder, C.uint64_t(seed), &pointer, &cause), &cause)
	})
	return samplerOf(pointer, d.callsBack, err)
}

// Clone makes an independent copy.
func (s *Sampler) Clone() (*Sampler, error) {
	var pointer *C.csx_sampler
	err := s.handle.read(func(original *C.csx_sampler) error {
		var cause C.csx_error
		return check(C.csx_sampler_clone(original, &pointer, &cause), &cause)
	})
	return samplerOf(pointer, s.callsBack, err)
}

func samplerOf(pointer *C.csx_sampler, callsBack bool, err error) (*Sampler, error) {
	if err != nil {
		return nil, err
	}
	sampler := &Sampler{callsBack: callsBack}
	sampler.handle.own(pointer, func(pointer *C.csx_sampler) { C.csx_sampler_free(pointer) })
	return sampler, nil
}

func (s *Sampler) owner() *handle[*C.csx_sampler] { return &s.handle }

// Close waits for calls in progress, and frees the sampler. Closing again does nothing, and the
// error is always nil.
func (s *Sampler) Close() error { return s.handle.close() }

// Sample picks the next token from one row without accepting it, or returns -1 and an error. The
// mask is nil, or laid out as [Batch.Masks]. It allocates as [Decoder.Sample] does.
func (s *Sampler) Sample(logits []float32, mask []uint32) (int32, error) {
	if s.callsBack {
		return onlyToken(Samplers{s}.Run(copiedRow(logits, mask), Outputs{Token: true}))
	}
	token := C.int32_t(-1)
	err := s.handle.read(func(sampler *C.csx_sampler) error {
		if err := checkVocab(len(logits)); err != nil {
			return err
		}
		if needed := maskWords(len(logits)); mask != nil && len(mask) != needed {
			return wrongMaskLength(len(mask), needed)
		}
		var cause C.csx_error
		return check(C.csx_sampler_sample(sampler, (*C.float)(&logits[0]), C.size_t(len(logits)),
			(*C.uint32_t)(address(mask)), &token, &cause), &cause)
	})
	return int32(token), err
}

// Accept adds tokens, drawn or from the prompt, and moves on a step for each. It stops at the first
// that is refused.
func (s *Sampler) Accept(tokens ...int32) error {
	return s.handle.write(func(sampler *C.csx_sampler) error {
		var cause C.csx_error
		for _, token := range tokens {
			if err := check(C.csx_sampler_accept(sampler, C.int32_t(token), &cause), &cause); err != nil {
				return err
			}
		}
		return nil
	})
}

// Reset forgets the accepted tokens and goes back to step 0. The seed stays.
func (s *Sampler) Reset() error {
	return s.handle.write(func(sampler *C.csx_sampler) error {
		C.csx_sampler_reset(sampler)
		return nil
	})
}

// SetSeed changes the seed, so that clones made after a shared prompt can go their own ways.
func (s *Sampler) SetSeed(seed uint64) error {
	return s.handle.write(func(sampler *C.csx_sampler) error {
		C.csx_sampler_set_seed(sampler, C.uint64_t(seed))
		return nil
	})
}
