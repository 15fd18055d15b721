package composimplex

// #include <composimplex.h>
import "C"

import (
	"math"
	"unsafe"
)

// A Batch is rows of logits, in one of its first six fields. They are used where they lie.
type Batch struct {
	// These hold the rows end to end.
	Float32  []float32
	Float16  []uint16 // the bits of IEEE half-precision numbers
	BFloat16 []uint16 // the bits of bfloat16 numbers

	// These hold a slice for each row, of Width entries. A list may have only those that it uses.
	Float32Rows  [][]float32
	Float16Rows  [][]uint16
	BFloat16Rows [][]uint16

	// Vocab is the number of tokens in a row. 0 is Width.
	Vocab int
	// Width is the number of entries in a row; those from Vocab on are padding, which gets no mass.
	// 0 is Vocab. If both are 0, each slice is one row.
	Width int

	// Masks is nil, or a grammar mask for each row as XGrammar and llguidance write them: token t is
	// allowed if bit t%32 of word t/32 is set. A row has the words that cover Vocab, or Width.
	Masks []uint32
	// MaskRows takes the place of Masks, with a slice for each row. It is nil for a row that has no mask.
	MaskRows [][]uint32

	// Stride is the number of entries from the start of one row to the start of the next. 0 is Width.
	// The slice may end with the last row's last entry. With a slice for each row, it is that of Candidates alone.
	Stride int
	// MaskStride is the same for Masks, in words, if they lie further apart.
	MaskStride int

	// Candidates, unless nil, holds the token id of each logit, end to end. A row is then a list in any order:
	// tokens that are not listed are masked, and ids from Vocab on are padding. Vocab must be given,
	// and Width is the room for each list; if it is 0, each slice is one list.
	Candidates []int32
	// CandidateCounts is nil, or how much of its Width each list uses.
	CandidateCounts []int
	// Totals, unless nil, makes each list stand for its whole row. Every output is then the whole row's, or
	// the row fails with [ErrListTooShort]. [Decoder.Selection] says which tokens to list.
	Totals []Totals

	// Biases is nil, or for each row what to add to some logits before all that its decoder does. The logits
	// stay as they are, and so does the raw model.
	Biases [][]Bias

	// Second holds another model's or prompt's logits for each row, for a decoder that [Needs.SecondRow]. They
	// may have another type and layout, but no masks, biases or totals. A Vocab of 0 there is this batch's.
	Second *Batch

	// GivenTokens is nil, or for each row a token to take in place of a draw, or -1 to draw. Its
	// log-probability is reported, and Mirostat and adaptive-p move as if it had been drawn. It needs
	// [Outputs.Token], and only Run and Next take it.
	GivenTokens []int32
	// Labels is nil, or for each row what a [Gradient] gets in place of its index. It is for a host that sends
	// only some of its rows. Only Run and Next take it.
	Labels []int
}

// A Bias adds Value to a token's logit; -Inf bans the token. A row's may be in any order, and those of one
// token add up.
type Bias struct {
	Token int32
	Value float32
}

// C reads slices of these two where they lie, an int as a size_t.
var (
	_ [C.sizeof_csx_bias]byte = [unsafe.Sizeof(Bias{})]byte{}
	_ [C.sizeof_size_t]byte   = [unsafe.Sizeof(int(0))]byte{}
)

// Totals describe what a list of candidates leaves out of its row, by the logits z as the model gave them. A
// field that is nil is not known, and a row that needs it fails with [ErrListTooShort].
type Totals struct {
	RawLogTotal *float64 // ln of the sum of exp(z) over the whole row, for the raw model's outputs
	LogTotal    *float64 // the same of exp(z / [Selection.TotalTemperature]), for a leading top-p
	// No token that is left out has a higher logit than Ceiling. With nil, you vouch for a list that is
	// [Selection.Certain].
	Ceiling *float64
}

func (t Totals) describe() C.csx_totals {
	orNaN := func(value *float64) C.double {
		if value == nil {
			return C.double(math.NaN())
		}
		return C.double(*value)
	}
	return C.csx_totals{raw_log_total: orNaN(t.RawLogTotal), log_total: orNaN(t.LogTotal), ceiling: orNaN(t.Ceiling)}
}
