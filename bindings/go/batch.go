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
}

// input checks every length, and describes the batch to C.
func (b Batch) input(pinner *runtime.Pinner) (C.csx_input, error) {
	var logits unsafe.Pointer
	var dtype C.int32_t
	count := len(b.Float32) + len(b.Float16) + len(b.BFloat16)
	switch count {
	case len(b.Float32):
		logits, dtype = pinned(pinner, b.Float32), C.CSX_F32
	case len(b.Float16):
		logits, dtype = pinned(pinner, b.Float16), C.CSX_F16
	case len(b.BFloat16):
		logits, dtype = pinned(pinner, b.BFloat16), C.CSX_BF16
	default:
		return C.csx_input{}, invalidArgument("a batch takes only one of Float32, Float16 and BFloat16")
	}

	vocab := cmp.Or(b.Vocab, b.Width, count)
	width := cmp.Or(b.Width, vocab)
	if err := checkVocab(vocab); err != nil {
		return C.csx_input{}, err
	}
	if width < vocab {
		return C.csx_input{}, invalidArgument("the width %d is below the vocabulary %d", width, vocab)
	}
	if count%width != 0 {
		return C.csx_input{}, invalidArgument("%d logits do not make whole rows of %d", count, width)
	}

	rows, maskStride := count/width, maskWords(vocab)
	if b.Masks != nil && len(b.Masks) != rows*maskStride {
		if len(b.Masks) != rows*maskWords(width) {
			return C.csx_input{}, wrongMaskLength(len(b.Masks), rows*maskStride)
		}
		maskStride = maskWords(width)
	}
	return C.csx_input{
		struct_size: C.sizeof_csx_input,
		logits:      logits,
		dtype:       dtype,
		rows:        C.size_t(rows),
		vocab:       C.size_t(vocab),
		width:       C.size_t(width),
		masks:       (*C.uint32_t)(pinned(pinner, b.Masks)),
		mask_stride: C.size_t(maskStride),
	}, nil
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
