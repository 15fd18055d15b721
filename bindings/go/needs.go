package composimplex

// #include <composimplex.h>
import "C"

import "math"

// Needs is what a decoder needs of its caller, for one vocabulary.
type Needs struct {
	History int // how many of the latest tokens it reads; math.MaxInt is all
	// The distribution depends only on the BestTokens best tokens, after the biases and penalties.
	// Those touch only tokens of the history and [Decoder.NamedTokens].
	BestTokens           int
	BestTokensForMetrics int    // the same, if metrics are wanted
	Work                 uint64 // a bound on one row's time, for a server's cap

	Seed         bool // the token depends on the seed
	Choice       bool // take the decoder's token, and do not draw yourself: the chooser is Argmax, or with Seed it is Gumbel
	Sampler      bool // it keeps state, and works only through a [Sampler]
	PromptLength bool // it reads where the prompt ends
	SecondRow    bool // each row must come with a second one, in [Batch.Second]

	Backend Backend // the config's
	Threads int     // the config's; 0 is all cores
}

// Needs says what the decoder needs for rows of vocab tokens.
func (d *Decoder) Needs(vocab int) (Needs, error) {
	if err := checkVocab(vocab); err != nil {
		return Needs{}, err
	}
	needs := C.csx_needs{struct_size: C.sizeof_csx_needs}
	err := d.handle.read(func(decoder *C.csx_decoder) error {
		var cause C.csx_error
		return check(C.csx_decoder_needs(decoder, C.size_t(vocab), &needs, &cause), &cause)
	})
	return Needs{
		History:              int(min(needs.history, math.MaxInt)),
		BestTokens:           int(needs.best_tokens),
		BestTokensForMetrics: int(needs.best_tokens_for_metrics),
		Work:                 uint64(needs.work),
		Seed:                 needs.flags&C.CSX_NEEDS_SEED != 0,
		Choice:               needs.flags&C.CSX_NEEDS_CHOICE != 0,
		Sampler:              needs.flags&C.CSX_NEEDS_SAMPLER != 0,
		PromptLength:         needs.flags&C.CSX_NEEDS_PROMPT_LENGTH != 0,
		SecondRow:            needs.flags&C.CSX_NEEDS_SECOND_ROW != 0,
		Backend:              backendOf(needs.backend),
		Threads:              int(needs.threads),
	}, err
}

// NamedTokens returns the tokens that the config may bias or ban whatever the history holds, ascending.
func (d *Decoder) NamedTokens() (tokens []int32, err error) {
	err = d.handle.read(func(decoder *C.csx_decoder) error {
		tokens, err = sizedOutput(func(buffer *int32, capacity C.size_t, count *C.size_t, cause *C.csx_error) C.csx_status {
			return C.csx_decoder_named_tokens(decoder, (*C.int32_t)(buffer), capacity, count, cause)
		})
		return err
	})
	return tokens, err
}

// A Selection is the tokens to list in place of a whole row. For a row with [Batch.Biases], add those tokens, and
// as many more of the best.
type Selection struct {
	Best int // how many of the highest logits, as the model gave them; the vocabulary's size is the whole row
	// NeedsEdited asks also for the latest [Needs.History] tokens and the [Decoder.NamedTokens], wherever they rank.
	NeedsEdited bool
	// Certain says that such a list always gives the row's distribution, if ties for its last place go to the lower
	// ids. Any other needs [Totals] with a Ceiling, and may prove too short.
	Certain          bool
	TotalTemperature float64 // that of [Totals.LogTotal], or 0 if that is not needed
}

// Selection says which tokens of a row to fetch from a device, for these outputs after at most historyLength tokens.
func (d *Decoder) Selection(vocab, historyLength int, wanted RowOutputs) (Selection, error) {
	if historyLength < 0 {
		return Selection{}, invalidArgument("the history's length is %d; it must be at least 0", historyLength)
	}
	selection := C.csx_selection{struct_size: C.sizeof_csx_selection}
	err := d.handle.read(func(decoder *C.csx_decoder) error {
		var cause C.csx_error
		return check(C.csx_decoder_selection(decoder, C.size_t(vocab), C.size_t(historyLength), wanted.flags(), &selection, &cause), &cause)
	})
	return Selection{
		Best:             int(selection.best),
		NeedsEdited:      selection.flags&C.CSX_SELECTION_NEEDS_EDITED != 0,
		Certain:          selection.flags&C.CSX_SELECTION_CERTAIN != 0,
		TotalTemperature: float64(selection.total_temperature),
	}, err
}
