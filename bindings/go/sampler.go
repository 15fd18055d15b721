package composimplex

// // These let a draw keep its arguments on the stack.
// #cgo noescape csx_sampler_sample
// #cgo nocallback csx_sampler_sample
// #cgo noescape csx_sampler_accept
// #cgo nocallback csx_sampler_accept
// #cgo noescape csx_sampler_next
// #cgo nocallback csx_sampler_next
// #include <composimplex.h>
import "C"

import "unsafe"

// A Sampler follows one sequence. It holds a decoder, a seed and the accepted tokens, whose number
// is the step; so a draw that is never accepted changes no later draw.
type Sampler struct {
	handle    handle[*C.csx_sampler]
	callsBack bool // as its decoder's
}

// NewSampler starts a sequence at step 0.
func (d *Decoder) NewSampler(seed uint64) (*Sampler, error) {
	return samplerFrom(&d.handle, d.callsBack, func(decoder *C.csx_decoder, out **C.csx_sampler, cause *C.csx_error) C.csx_status {
		return C.csx_sampler_new(decoder, C.uint64_t(seed), out, cause)
	})
}

// NewSpreadSampler starts member index of a group of count that share a seed and a prompt. Each follows
// the decoder's distribution, and together they repeat one another as little as that allows.
func (d *Decoder) NewSpreadSampler(seed uint64, index, count int) (*Sampler, error) {
	return samplerFrom(&d.handle, d.callsBack, func(decoder *C.csx_decoder, out **C.csx_sampler, cause *C.csx_error) C.csx_status {
		return C.csx_sampler_new_spread(decoder, C.uint64_t(seed), C.size_t(index), C.size_t(count), out, cause)
	})
}

// NewSpreadGroup starts every member of such a group, in order.
func (d *Decoder) NewSpreadGroup(seed uint64, count int) (Samplers, error) {
	var group Samplers
	for index := range max(count, 1) { // at least once, so that the library judges the count
		member, err := d.NewSpreadSampler(seed, index, count)
		if err != nil {
			group.Close()
			return nil, err
		}
		group = append(group, member)
	}
	return group, nil
}

// LoadSampler goes on from the bytes that [Sampler.Save] gave, in this or any other binding.
func (d *Decoder) LoadSampler(saved []byte) (*Sampler, error) {
	return samplerFrom(&d.handle, d.callsBack, func(decoder *C.csx_decoder, out **C.csx_sampler, cause *C.csx_error) C.csx_status {
		return C.csx_sampler_load(decoder, address(saved), C.size_t(len(saved)), out, cause)
	})
}

// Clone makes an independent copy.
func (s *Sampler) Clone() (*Sampler, error) {
	return samplerFrom(&s.handle, s.callsBack, func(original *C.csx_sampler, out **C.csx_sampler, cause *C.csx_error) C.csx_status {
		return C.csx_sampler_clone(original, out, cause)
	})
}

func samplerFrom[P comparable](source *handle[P], callsBack bool, create func(P, **C.csx_sampler, *C.csx_error) C.csx_status) (*Sampler, error) {
	var pointer *C.csx_sampler
	err := source.read(func(from P) error {
		var cause C.csx_error
		return check(create(from, &pointer, &cause), &cause)
	})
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

// Save returns all of the sampler but its decoder, as portable bytes for [Decoder.LoadSampler].
func (s *Sampler) Save() (saved []byte, err error) {
	err = s.handle.read(func(sampler *C.csx_sampler) error {
		saved, err = sizedOutput(func(buffer *byte, capacity C.size_t, size *C.size_t, cause *C.csx_error) C.csx_status {
			return C.csx_sampler_save(sampler, unsafe.Pointer(buffer), capacity, size, cause)
		})
		return err
	})
	return saved, err
}

// Next is [Sampler.Sample], and accepts the token. A row that fails changes nothing. For other types
// and more outputs, use [Samplers.Next].
func (s *Sampler) Next(logits []float32, mask []uint32) (int32, error) {
	if s.callsBack {
		return onlyToken(Samplers{s}.Next(copiedRow(logits, mask), Outputs{}))
	}
	token := C.int32_t(-1)
	err := s.handle.write(func(sampler *C.csx_sampler) error {
		if err := checkLengths(len(logits), mask); err != nil {
			return err
		}
		var cause C.csx_error
		return check(C.csx_sampler_next(sampler, (*C.float)(&logits[0]), C.size_t(len(logits)),
			(*C.uint32_t)(address(mask)), &token, &cause), &cause)
	})
	return int32(token), err
}

// Sample picks the next token from one row without accepting it, or returns -1 and an error. The
// mask is nil, or laid out as [Batch.Masks]. It allocates as [Decoder.Sample] does.
func (s *Sampler) Sample(logits []float32, mask []uint32) (int32, error) {
	if s.callsBack {
		return onlyToken(Samplers{s}.Run(copiedRow(logits, mask), Outputs{Token: true}))
	}
	token := C.int32_t(-1)
	err := s.handle.read(func(sampler *C.csx_sampler) error {
		if err := checkLengths(len(logits), mask); err != nil {
			return err
		}
		var cause C.csx_error
		return check(C.csx_sampler_sample(sampler, (*C.float)(&logits[0]), C.size_t(len(logits)),
			(*C.uint32_t)(address(mask)), &token, &cause), &cause)
	})
	return int32(token), err
}

func checkLengths(vocab int, mask []uint32) error {
	if err := checkVocab(vocab); err != nil {
		return err
	}
	if needed := maskWords(vocab); mask != nil && len(mask) != needed {
		return wrongMaskLength(len(mask), needed)
	}
	return nil
}

// Accept adds tokens, and moves on a step for each. It stops at the first that is refused.
//
// Tokens accepted before the first draw are the prompt. With spread draws, Mirostat or adaptive-p, only
// the latest draw's own token can follow it; add any other with [Sampler.Extend].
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

// A Role is what tokens that a sampler did not draw are to it.
type Role int32

// The roles.
const (
	RolePrompt Role = C.CSX_ROLE_PROMPT // the prompt ends after them
	RoleOutput Role = C.CSX_ROLE_OUTPUT // output that you forced
)

// Extend adds tokens that the sampler did not draw, all or none. The state of spread draws, Mirostat and
// adaptive-p stays as it is.
func (s *Sampler) Extend(role Role, tokens ...int32) error {
	return s.handle.write(func(sampler *C.csx_sampler) error {
		var cause C.csx_error
		return check(C.csx_sampler_extend(sampler, (*C.int32_t)(address(tokens)), C.size_t(len(tokens)), C.int32_t(role), &cause), &cause)
	})
}

// Reset forgets the accepted tokens and any state, and goes back to step 0. The seed stays.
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
