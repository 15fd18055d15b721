package composimplex

// // These let a draw keep its arguments on the stack.
// #cgo noescape csx_sampler_sample
// #cgo nocallback csx_sampler_sample
// #cgo noescape csx_sampler_accept_all
// #cgo nocallback csx_sampler_accept_all
// #cgo noescape csx_sampler_next
// #cgo nocallback csx_sampler_next
// #include <composimplex.h>
import "C"

import "unsafe"

// A Sampler follows one sequence. It holds a decoder, a seed, the tokens so far, and the state of spread draws,
// Mirostat and adaptive-p.
//
// [Sampler.Next] draws a token and adds it, [Sampler.Extend] adds tokens that it did not draw, and [Sampler.Undo]
// takes either back; only its own draws move the state. [Sampler.Sample] only looks.
type Sampler struct {
	handle    handle[*C.csx_sampler]
	callsBack bool // as its decoder's, and under the handle's lock, since the decoder can change
}

// NewSampler starts a sequence at step 0.
func (d *Decoder) NewSampler(seed uint64) (*Sampler, error) {
	return samplerFrom(&d.handle, &d.callsBack, func(decoder *C.csx_decoder, out **C.csx_sampler, cause *C.csx_error) C.csx_status {
		return C.csx_sampler_new(decoder, C.uint64_t(seed), out, cause)
	})
}

// NewSpreadSampler starts member index of a group of count that share a seed and a prompt. Each follows
// the decoder's distribution, and together they repeat one another as little as that allows.
func (d *Decoder) NewSpreadSampler(seed uint64, index, count int) (*Sampler, error) {
	return samplerFrom(&d.handle, &d.callsBack, func(decoder *C.csx_decoder, out **C.csx_sampler, cause *C.csx_error) C.csx_status {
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
	return samplerFrom(&d.handle, &d.callsBack, func(decoder *C.csx_decoder, out **C.csx_sampler, cause *C.csx_error) C.csx_status {
		return C.csx_sampler_load(decoder, address(saved), C.size_t(len(saved)), out, cause)
	})
}

// Clone makes an independent copy.
func (s *Sampler) Clone() (*Sampler, error) {
	return samplerFrom(&s.handle, &s.callsBack, func(original *C.csx_sampler, out **C.csx_sampler, cause *C.csx_error) C.csx_status {
		return C.csx_sampler_clone(original, out, cause)
	})
}

// samplerFrom reads callsBack under the source's lock.
func samplerFrom[P comparable](source *handle[P], callsBack *bool, create func(P, **C.csx_sampler, *C.csx_error) C.csx_status) (*Sampler, error) {
	var pointer *C.csx_sampler
	sampler := new(Sampler)
	err := source.read(func(from P) error {
		sampler.callsBack = *callsBack
		var cause C.csx_error
		return check(create(from, &pointer, &cause), &cause)
	})
	if err != nil {
		return nil, err
	}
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
	token := int32(-1)
	err := s.handle.write(func(sampler *C.csx_sampler) (err error) {
		if err := checkLengths(len(logits), mask); err != nil {
			return err
		}
		if s.callsBack {
			token, err = drawCallingBack(logits, mask, nil, rowSource{advancing: []*C.csx_sampler{sampler}})
			return err
		}
		var cause C.csx_error
		return check(C.csx_sampler_next(sampler, (*C.float)(&logits[0]), C.size_t(len(logits)),
			(*C.uint32_t)(address(mask)), (*C.int32_t)(&token), &cause), &cause)
	})
	return token, err
}

// Sample picks the next token from one row without accepting it, or returns -1 and an error. The
// mask is nil, or laid out as [Batch.Masks]. It allocates as [Decoder.Sample] does.
func (s *Sampler) Sample(logits []float32, mask []uint32) (int32, error) {
	token := int32(-1)
	err := s.handle.read(func(sampler *C.csx_sampler) (err error) {
		if err := checkLengths(len(logits), mask); err != nil {
			return err
		}
		if s.callsBack {
			token, err = drawCallingBack(logits, mask, nil, rowSource{samplers: []*C.csx_sampler{sampler}})
			return err
		}
		var cause C.csx_error
		return check(C.csx_sampler_sample(sampler, (*C.float)(&logits[0]), C.size_t(len(logits)),
			(*C.uint32_t)(address(mask)), (*C.int32_t)(&token), &cause), &cause)
	})
	return token, err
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

// Accept adds tokens, all or none: the latest draw as [Sampler.Next] would have, and any other as
// [Sampler.Extend] would. Tokens accepted before the first draw are the prompt.
//
// With spread draws, Mirostat or adaptive-p, it refuses any token but the latest draw if it has solved a row at this
// place, or a clone may have drawn the token there, since the state would miss a draw.
func (s *Sampler) Accept(tokens ...int32) error {
	return s.handle.write(func(sampler *C.csx_sampler) error {
		var cause C.csx_error
		return check(C.csx_sampler_accept_all(sampler, (*C.int32_t)(address(tokens)), C.size_t(len(tokens)), 0, &cause), &cause)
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
