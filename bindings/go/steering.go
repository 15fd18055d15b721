package composimplex

// #include <composimplex.h>
import "C"

// A SamplerInfo is where a sampler stands.
type SamplerInfo struct {
	Length       int // how many tokens its history has
	PromptLength int // how many of the first are the prompt
	// Step is that of its next draw. Each token adds 1, and only [Sampler.Forget] and [Sampler.SetStep] make it
	// differ from Length.
	Step uint64
	Seed uint64 // the one that it was last given
}

// Info says where the sampler stands.
func (s *Sampler) Info() (info SamplerInfo, err error) {
	err = s.handle.read(func(sampler *C.csx_sampler) error {
		info, err = infoOf(sampler)
		return err
	})
	return info, err
}

func infoOf(sampler *C.csx_sampler) (SamplerInfo, error) {
	info := C.csx_sampler_info{struct_size: C.sizeof_csx_sampler_info}
	var cause C.csx_error
	err := check(C.csx_sampler_describe(sampler, &info, &cause), &cause)
	return SamplerInfo{int(info.length), int(info.prompt_length), uint64(info.step), uint64(info.seed)}, err
}

// Tokens copies the history from index start on, oldest first.
func (s *Sampler) Tokens(start int) (tokens []int32, err error) {
	err = s.handle.read(func(sampler *C.csx_sampler) error {
		info, err := infoOf(sampler)
		if err != nil {
			return err
		}
		if start < 0 || start > info.Length {
			return invalidArgument("the start is %d; it must be from 0 to the history's length, %d", start, info.Length)
		}
		tokens = make([]int32, info.Length-start)
		var cause C.csx_error
		return check(C.csx_sampler_tokens(sampler, C.size_t(start), C.size_t(len(tokens)), (*C.int32_t)(address(tokens)), &cause), &cause)
	})
	return tokens, err
}

// Undo takes back the last count tokens. The sampler is then what it was before it took them, so the same rows
// give the same tokens again; for others, call [Sampler.Redraw]. It refuses to go past a forgotten token or a
// change of decoder.
func (s *Sampler) Undo(count int) error {
	if count < 0 {
		return invalidArgument("the number of tokens to take back is %d; it must be at least 0", count)
	}
	return s.handle.write(func(sampler *C.csx_sampler) error {
		var cause C.csx_error
		return check(C.csx_sampler_undo(sampler, C.size_t(count), &cause), &cause)
	})
}

// Forget drops count tokens of the history from index start on, as a context shift does. Penalties and bans no
// longer see them. The step and the state stay, so no random number comes twice.
func (s *Sampler) Forget(start, count int) error {
	return s.handle.write(func(sampler *C.csx_sampler) error {
		var cause C.csx_error
		return check(C.csx_sampler_forget(sampler, C.size_t(start), C.size_t(count), &cause), &cause)
	})
}

// Redraw discards the latest draw, and takes fresh random numbers for this place and all later ones. They still
// follow from the seed. A member of a spread group leaves its place in the group.
func (s *Sampler) Redraw() error {
	return s.handle.write(func(sampler *C.csx_sampler) error {
		C.csx_sampler_redraw(sampler)
		return nil
	})
}

// SetStep sets the step of the next draw, for a host that numbers its draws in a way of its own.
func (s *Sampler) SetStep(step uint64) error {
	return s.handle.write(func(sampler *C.csx_sampler) error {
		C.csx_sampler_set_step(sampler, C.uint64_t(step))
		return nil
	})
}

// SetDecoder decodes with d from here on. The tokens, the seed and the step stay. So does what Mirostat or
// adaptive-p has learnt, if its settings are the same.
func (s *Sampler) SetDecoder(d *Decoder) error {
	if d == nil {
		return invalidArgument("the decoder is nil")
	}
	return s.handle.write(func(sampler *C.csx_sampler) error {
		return d.handle.read(func(decoder *C.csx_decoder) error {
			var cause C.csx_error
			if err := check(C.csx_sampler_set_decoder(sampler, decoder, &cause), &cause); err != nil {
				return err
			}
			s.callsBack = d.callsBack
			return nil
		})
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
