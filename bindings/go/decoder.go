package composimplex

// // These let Sample keep its arguments on the stack.
// #cgo noescape csx_sample
// #cgo nocallback csx_sample
// #include <composimplex.h>
import "C"

// A Decoder turns logits into a next-token distribution. It is immutable, and calls on it from
// several goroutines run in parallel.
type Decoder struct {
	handle handle[*C.csx_decoder]
	// callsBack is set if solving a row may run a Gradient, which rules out the nocallback functions.
	callsBack bool
}

// NewDecoder makes a decoder from a typed config.
func NewDecoder(config Config) (*Decoder, error) { return NewCustomDecoder(config, nil) }

// ParseDecoder makes a decoder from JSON, YAML or the name of a preset.
func ParseDecoder(text string) (*Decoder, error) { return ParseCustomDecoder(text, nil) }

func decoderOf(pointer *C.csx_decoder) *Decoder {
	decoder := new(Decoder)
	decoder.handle.own(pointer, func(pointer *C.csx_decoder) { C.csx_decoder_free(pointer) })
	return decoder
}

func (d *Decoder) owner() *handle[*C.csx_decoder] { return &d.handle }

// Close waits for calls in progress, and frees the decoder. Samplers and beam searches that were
// made from it keep working. Closing again does nothing, and the error is always nil.
func (d *Decoder) Close() error { return d.handle.close() }

// ResolvedConfig returns the config with every default filled in, as JSON for [ParseDecoder].
func (d *Decoder) ResolvedConfig() (text string, err error) {
	err = d.handle.read(func(decoder *C.csx_decoder) error {
		buffer, err := sizedOutput(func(buffer *C.char, capacity C.size_t, size *C.size_t, cause *C.csx_error) C.csx_status {
			return C.csx_decoder_config(decoder, buffer, capacity, size, cause)
		})
		text = goString(buffer)
		return err
	})
	return text, err
}

// Sample picks a token from one row, or returns -1 and an error. It allocates nothing, unless the
// decoder has a [Gradient].
//
// The token depends only on the row, the config, the seed and the step. Add 1 to step for each new
// token of a sequence. For a mask, use a [Sampler]. A decoder that reads the history, as penalties
// do, needs one too, and is refused here.
func (d *Decoder) Sample(logits []float32, seed, step uint64) (int32, error) {
	token := int32(-1)
	err := d.handle.read(func(decoder *C.csx_decoder) (err error) {
		if err := checkVocab(len(logits)); err != nil {
			return err
		}
		if d.callsBack {
			token, err = drawCallingBack(logits, nil, []RowState{{Seed: seed, Step: step}}, rowSource{shared: decoder})
			return err
		}
		var cause C.csx_error
		return check(C.csx_sample(decoder, (*C.float)(&logits[0]), 1, C.size_t(len(logits)),
			(*C.uint64_t)(&seed), C.uint64_t(step), (*C.int32_t)(&token), nil, &cause), &cause)
	})
	return token, err
}

// drawCallingBack draws from one row through the general call, which may run a Gradient. Passing the slices
// themselves would move every caller's to the heap, even those who never come this way.
func drawCallingBack(logits []float32, mask []uint32, states []RowState, source rowSource) (int32, error) {
	row := Batch{Float32: append([]float32(nil), logits...), Masks: append([]uint32(nil), mask...)}
	results, err := run(&row, &Outputs{TokenAlone: true}, states, source)
	if err != nil {
		return -1, err
	}
	return results[0].Token, nil
}

// Solve overwrites each row with its log-probabilities, which are -Inf for tokens with no mass.
// A bad row is left as it was and listed in [Error.FailedRows]; the others are solved.
// A decoder that reads the history is refused: give that to [Decoder.Run].
func (d *Decoder) Solve(batch Batch) error {
	_, err := d.Run(batch, Outputs{Overwrite: LogProbs})
	return err
}
