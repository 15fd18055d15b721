package composimplex

// #include <composimplex.h>
import "C"

import (
	"cmp"
	"runtime"
	"unsafe"
)

const maxVocab = 1 << 24

// A Batch is rows of logits, end to end in one of its three slices. They are used where they lie.
type Batch struct {
	Float32  []float32
	Float16  []uint16 // the bits of IEEE half-precision numbers
	BFloat16 []uint16 // the bits of bfloat16 numbers

	// Vocab is the number of tokens in a row. 0 is Width.
	Vocab int
	// Width is the number of entries in a row; those from Vocab on are padding, which gets no mass.
	// 0 is Vocab. If both are 0, the whole slice is one row.
	Width int

	// Masks is nil, or a grammar mask for each row as XGrammar and llguidance write them: token t is
	// allowed if bit t%32 of word t/32 is set. A row has the words that cover Vocab, or Width.
	Masks []uint32

	// Stride is the number of entries from the start of one row to the start of the next. 0 is Width.
	// The slice may end with the last row's last entry.
	Stride int
	// MaskStride is the same for Masks, in words, if they lie further apart.
	MaskStride int

	// Candidates, unless nil, holds the token id of each logit. A row is then a list in any order:
	// tokens that are not listed are masked, and ids from Vocab on are padding. Vocab must be given,
	// and Width is the room for each list; if it is 0, the whole slice is one list.
	Candidates []int32
	// CandidateCounts is nil, or how much of its Width each list uses.
	CandidateCounts []int

	// GivenTokens is nil, or for each row a token to take in place of a draw, or -1 to draw. Its
	// log-probability is reported, and Mirostat and adaptive-p move as if it had been drawn. It needs
	// [Outputs.Token], and only Run and Next take it.
	GivenTokens []int32
}

// C reads a slice of int as size_t.
var _ [C.sizeof_size_t]byte = [unsafe.Sizeof(int(0))]byte{}

// A typedBuffer is whichever of three slices was given.
type typedBuffer struct {
	start unsafe.Pointer // pinned
	count int
	dtype C.int32_t
}

func (b typedBuffer) end() uintptr {
	if b.dtype == C.CSX_F32 {
		return uintptr(b.start) + 4*uintptr(b.count)
	}
	return uintptr(b.start) + 2*uintptr(b.count)
}

func (b typedBuffer) overlaps(other typedBuffer) bool {
	return uintptr(b.start) < other.end() && uintptr(other.start) < b.end()
}

func oneOf(pinner *runtime.Pinner, singles []float32, halves, brains []uint16) (typedBuffer, error) {
	switch count := len(singles) + len(halves) + len(brains); count {
	case len(singles):
		return typedBuffer{pinned(pinner, singles), count, C.CSX_F32}, nil
	case len(halves):
		return typedBuffer{pinned(pinner, halves), count, C.CSX_F16}, nil
	case len(brains):
		return typedBuffer{pinned(pinner, brains), count, C.CSX_BF16}, nil
	}
	return typedBuffer{}, invalidArgument("give only one of Float32, Float16 and BFloat16")
}

// wholeRows counts the rows in count entries. It is -1 if they overlap, or the last is cut short.
func wholeRows(count, width, stride int) int {
	switch rest := count % max(stride, 1); {
	case width < 1 || stride < width || 0 < rest && rest < width:
		return -1
	case rest == 0:
		return count / stride
	}
	return count/stride + 1
}

// input checks every length, and describes the batch to C.
func (b *Batch) input(pinner *runtime.Pinner) (C.csx_input, error) {
	logits, err := oneOf(pinner, b.Float32, b.Float16, b.BFloat16)
	if err != nil {
		return C.csx_input{}, err
	}
	vocab, width := cmp.Or(b.Vocab, b.Width, logits.count), cmp.Or(b.Width, b.Vocab, logits.count)
	if b.Candidates != nil {
		vocab, width = b.Vocab, cmp.Or(b.Width, logits.count)
	}
	if err := checkVocab(vocab); err != nil {
		return C.csx_input{}, err
	}
	if b.Candidates == nil && width < vocab {
		return C.csx_input{}, invalidArgument("the width %d is below the vocabulary %d", width, vocab)
	}
	stride := cmp.Or(b.Stride, width)
	rows := wholeRows(logits.count, width, stride)
	if rows < 0 {
		return C.csx_input{}, invalidArgument("%d logits do not make whole rows of %d, %d apart", logits.count, width, stride)
	}
	if b.Candidates != nil && len(b.Candidates) != logits.count {
		return C.csx_input{}, invalidArgument("%d candidates were given for %d logits", len(b.Candidates), logits.count)
	}
	if b.CandidateCounts != nil && len(b.CandidateCounts) != rows {
		return C.csx_input{}, wrongCount("candidate counts", len(b.CandidateCounts), rows)
	}
	maskStride, err := b.maskStride(rows, vocab, width)
	if err != nil {
		return C.csx_input{}, err
	}
	return C.csx_input{
		struct_size:      C.sizeof_csx_input,
		logits:           logits.start,
		dtype:            logits.dtype,
		rows:             C.size_t(rows),
		vocab:            C.size_t(vocab),
		width:            C.size_t(width),
		stride:           C.size_t(stride),
		candidate_ids:    (*C.int32_t)(pinned(pinner, b.Candidates)),
		candidate_counts: (*C.size_t)(pinned(pinner, b.CandidateCounts)),
		masks:            (*C.uint32_t)(pinned(pinner, b.Masks)),
		mask_stride:      C.size_t(maskStride),
	}, nil
}

// rowsOnly is input for a call that takes no GivenTokens.
func (b *Batch) rowsOnly(pinner *runtime.Pinner) (C.csx_input, error) {
	if b.GivenTokens != nil {
		return C.csx_input{}, invalidArgument("only Run and Next take GivenTokens")
	}
	return b.input(pinner)
}

func (b *Batch) maskStride(rows, vocab, width int) (int, error) {
	found, narrow, wide := len(b.Masks), maskWords(vocab), maskWords(max(vocab, width))
	switch {
	case b.Masks == nil:
		return narrow, nil
	case b.MaskStride != 0:
		if wholeRows(found, narrow, b.MaskStride) != rows {
			return 0, invalidArgument("%d words do not make %d masks of %d, %d apart", found, rows, narrow, b.MaskStride)
		}
		return b.MaskStride, nil
	case found == rows*narrow:
		return narrow, nil
	case found == rows*wide:
		return wide, nil
	}
	return 0, wrongMaskLength(found, rows*narrow)
}

func checkVocab(vocab int) error {
	if vocab < 1 || vocab > maxVocab {
		return invalidArgument("the vocabulary is %d; it must be from 1 to %d", vocab, maxVocab)
	}
	return nil
}

func maskWords(tokens int) int { return (tokens-1)/32 + 1 }

func wrongMaskLength(found, needed int) error {
	return invalidArgument("the mask has %d words; it needs %d", found, needed)
}

func wrongCount(what string, found, rows int) error {
	return invalidArgument("%d %s were given for %d rows", found, what, rows)
}
