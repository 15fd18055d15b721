package composimplex

// #include <composimplex.h>
import "C"

import (
	"cmp"
	"runtime"
	"slices"
	"unsafe"
)

const maxVocab = 1 << 24

// input checks every length, and describes the batch to C.
func (b *Batch) input(pinner *runtime.Pinner) (C.csx_input, error) {
	input := C.csx_input{struct_size: C.sizeof_csx_input}
	if err := b.setLogits(&input, pinner); err != nil {
		return input, err
	}
	rows := int(input.rows)
	if err := cmp.Or(
		oneEach("masks", b.MaskRows, rows), oneEach("totals", b.Totals, rows), oneEach("lists of biases", b.Biases, rows),
		oneEach("tokens", b.GivenTokens, rows), oneEach("labels", b.Labels, rows),
		b.setMasks(&input, pinner), b.setSecond(&input, pinner),
	); err != nil {
		return input, err
	}
	input.candidate_ids = (*C.int32_t)(pinned(pinner, b.Candidates))
	input.candidate_counts = (*C.size_t)(pinned(pinner, b.CandidateCounts))
	input.totals = (*C.csx_totals)(pinned(pinner, mapped(b.Totals, Totals.describe)))
	input.biases = (**C.csx_bias)(pinnedRows(pinner, b.Biases))
	input.bias_counts = (*C.size_t)(pinned(pinner, lengthsOf(b.Biases)))
	return input, nil
}

// rowsOnly is input for a call that has no settings for each row.
func (b *Batch) rowsOnly(pinner *runtime.Pinner) (C.csx_input, error) {
	if b.GivenTokens != nil || b.Labels != nil {
		return C.csx_input{}, invalidArgument("only Run and Next take GivenTokens and Labels")
	}
	return b.input(pinner)
}

// setLogits describes the logits, and how they divide into rows.
func (b *Batch) setLogits(input *C.csx_input, pinner *runtime.Pinner) error {
	logits, err := oneOf(pinner, b.Float32, b.Float16, b.BFloat16)
	if err != nil {
		return err
	}
	input.logits, input.dtype = logits.start, logits.dtype
	lengths, err := b.setRowSlices(input, pinner)
	if err != nil {
		return err
	}
	longest := logits.count
	for _, length := range lengths {
		longest = max(longest, length)
	}
	vocab, width := cmp.Or(b.Vocab, b.Width, longest), cmp.Or(b.Width, b.Vocab, longest)
	if b.Candidates != nil {
		vocab, width = b.Vocab, cmp.Or(b.Width, longest)
	}
	if err := checkVocab(vocab); err != nil {
		return err
	}
	if b.Candidates == nil && width < vocab {
		return invalidArgument("the width %d is below the vocabulary %d", width, vocab)
	}
	rows, stride := len(lengths), cmp.Or(b.Stride, width)
	if lengths != nil {
		err = b.checkRowSlices(lengths, width, stride)
	} else {
		rows, err = b.countRows(logits.count, width, stride)
	}
	input.rows, input.vocab, input.width, input.stride = C.size_t(rows), C.size_t(vocab), C.size_t(width), C.size_t(stride)
	return err
}

// setRowSlices returns the length of each row's slice, or nil if the rows lie end to end.
func (b *Batch) setRowSlices(input *C.csx_input, pinner *runtime.Pinner) ([]int, error) {
	switch rows := len(b.Float32Rows) + len(b.Float16Rows) + len(b.BFloat16Rows); {
	case rows == 0:
		return nil, nil
	case input.logits != nil:
	case rows == len(b.Float32Rows):
		input.logit_rows, input.dtype = (*unsafe.Pointer)(pinnedRows(pinner, b.Float32Rows)), C.CSX_F32
		return lengthsOf(b.Float32Rows), nil
	case rows == len(b.Float16Rows):
		input.logit_rows, input.dtype = (*unsafe.Pointer)(pinnedRows(pinner, b.Float16Rows)), C.CSX_F16
		return lengthsOf(b.Float16Rows), nil
	case rows == len(b.BFloat16Rows):
		input.logit_rows, input.dtype = (*unsafe.Pointer)(pinnedRows(pinner, b.BFloat16Rows)), C.CSX_BF16
		return lengthsOf(b.BFloat16Rows), nil
	}
	return nil, invalidArgument("give the logits in only one field of the batch")
}

func (b *Batch) countRows(logits, width, stride int) (int, error) {
	rows := wholeRows(logits, width, stride)
	if rows < 0 {
		return 0, invalidArgument("%d logits do not make whole rows of %d, %d apart", logits, width, stride)
	}
	if b.Candidates != nil && len(b.Candidates) != logits {
		return 0, invalidArgument("%d candidates were given for %d logits", len(b.Candidates), logits)
	}
	return rows, oneEach("candidate counts", b.CandidateCounts, rows)
}

func (b *Batch) checkRowSlices(lengths []int, width, stride int) error {
	if err := oneEach("candidate counts", b.CandidateCounts, len(lengths)); err != nil {
		return err
	}
	if b.Candidates != nil && wholeRows(len(b.Candidates), width, stride) != len(lengths) {
		return invalidArgument("%d candidates do not make %d lists of %d, %d apart", len(b.Candidates), len(lengths), width, stride)
	}
	for row, length := range lengths {
		if length != width && (b.CandidateCounts == nil || length != b.CandidateCounts[row]) {
			return invalidArgument("row %d has %d logits; it needs %d", row, length, width)
		}
	}
	return nil
}

func (b *Batch) setMasks(input *C.csx_input, pinner *runtime.Pinner) error {
	rows, found := int(input.rows), len(b.Masks)
	narrow, wide := maskWords(int(input.vocab)), maskWords(int(max(input.vocab, input.width)))
	for _, mask := range b.MaskRows {
		if mask != nil && len(mask) != narrow && len(mask) != wide {
			return wrongMaskLength(len(mask), narrow)
		}
	}
	input.masks, input.mask_rows = (*C.uint32_t)(pinned(pinner, b.Masks)), (**C.uint32_t)(pinnedRows(pinner, b.MaskRows))
	switch {
	case b.Masks == nil:
	case b.MaskStride != 0:
		if wholeRows(found, narrow, b.MaskStride) != rows {
			return invalidArgument("%d words do not make %d masks of %d, %d apart", found, rows, narrow, b.MaskStride)
		}
		input.mask_stride = C.size_t(b.MaskStride)
	case found == rows*narrow:
	case found == rows*wide:
		input.mask_stride = C.size_t(wide)
	default:
		return wrongMaskLength(found, rows*narrow)
	}
	return nil
}

func (b *Batch) setSecond(input *C.csx_input, pinner *runtime.Pinner) error {
	if b.Second == nil {
		return nil
	}
	if b.Second.Second != nil {
		return invalidArgument("a Second has no Second of its own")
	}
	second := *b.Second
	second.Vocab = cmp.Or(second.Vocab, int(input.vocab))
	described, err := second.rowsOnly(pinner)
	input.second = pinnedCopy(pinner, described)
	return err
}

// rowsOverlap says whether any two of the rows' own slices share memory.
func rowsOverlap(input *C.csx_input) bool {
	if input.logit_rows == nil {
		return false
	}
	size := uintptr(2)
	if input.dtype == C.CSX_F32 {
		size = 4
	}
	var spans [][2]uintptr
	for row, start := range unsafe.Slice(input.logit_rows, input.rows) {
		used := input.width
		if input.candidate_counts != nil {
			used = unsafe.Slice(input.candidate_counts, input.rows)[row]
		}
		spans = append(spans, [2]uintptr{uintptr(start), uintptr(start) + size*uintptr(used)})
	}
	slices.SortFunc(spans, func(a, b [2]uintptr) int { return slices.Compare(a[:], b[:]) })
	for index := 1; index < len(spans); index++ {
		if spans[index][0] < spans[index-1][1] {
			return true
		}
	}
	return false
}

// A typedBuffer is whichever of three slices was given.
type typedBuffer struct {
	start unsafe.Pointer // pinned
	count int
	dtype C.int32_t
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

// oneEach refuses values that are neither nil nor one for each row.
func oneEach[T any](what string, values []T, rows int) error {
	if values != nil && len(values) != rows {
		return wrongCount(what, len(values), rows)
	}
	return nil
}

func wrongCount(what string, found, rows int) error {
	return invalidArgument("%d %s were given for %d rows", found, what, rows)
}
