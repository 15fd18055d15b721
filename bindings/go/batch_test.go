package composimplex

import (
	"errors"
	"math"
	"slices"
	"testing"
)

func TestBadLengthsAreRefusedAndNothingIsWritten(t *testing.T) {
	decoder, logits := open(t, "{}"), []float32{1, 2, 3, 4, 5, 6}
	sampler, search := must(decoder.NewSampler(1)), must(NewBeamSearch(BeamOptions{Width: 2, MaxLength: 2}))
	for what, batch := range map[string]Batch{
		"nothing":         {},
		"two types":       {Float32: logits, Float16: make([]uint16, 6)},
		"part of a row":   {Float32: logits, Vocab: 4},
		"negative vocab":  {Float32: logits, Vocab: -3},
		"negative width":  {Float32: logits, Vocab: 3, Width: -3},
		"huge width":      {Float32: logits, Vocab: 3, Width: math.MaxInt},
		"narrow rows":     {Float32: logits, Vocab: 3, Width: 2},
		"too few masks":   {Float32: logits, Vocab: 3, Masks: []uint32{7}},
		"too many masks":  {Float32: logits, Masks: []uint32{7, 7}},
		"a mask of no id": {Float32: logits, Masks: []uint32{}},
	} {
		expectIs(t, what, decoder.Solve(batch), ErrInvalidArgument)
		expectIs(t, what, second(sampler.Run(batch, Outputs{Overwrite: Probs})), ErrInvalidArgument)
		expectIs(t, what, second(search.Step(batch)), ErrInvalidArgument)
	}
	rows := Batch{Float32: logits, Vocab: 3}
	for what, err := range map[string]error{
		"empty row":         second(decoder.Sample(nil, 0, 0)),
		"empty sampler row": second(sampler.Sample(nil, nil)),
		"short mask":        second(sampler.Sample(make([]float32, 33), []uint32{1})),
		"too few states":    second(decoder.Run(rows, Outputs{Token: true}, RowState{})),
		"no seeds":          second(decoder.Run(rows, Outputs{Token: true})),
		"negative capacity": second(decoder.Run(rows, Outputs{Sparse: -1})),
		"unknown form":      second(decoder.Run(rows, Outputs{Overwrite: 3})),
		"two sampler rows":  second(sampler.Run(rows, Outputs{})),
		"negative token":    sampler.Accept(-1),
		"two rows, a beam":  second(search.Step(rows)),
		"negative beams":    second(NewBeamSearch(BeamOptions{Width: -1, MaxLength: 1})),
		"too many beams":    second(NewBeamSearch(BeamOptions{Width: math.MaxInt, MaxLength: 1})),
	} {
		expectIs(t, what, err, ErrInvalidArgument)
	}
	expectEqual(t, "logits", logits, []float32{1, 2, 3, 4, 5, 6})
}

func TestBadRowsAreListedAndTheOthersAreSolved(t *testing.T) {
	logits := []float32{nan, 1, 0, 2, never, never}
	results, err := open(t, "greedy").Run(Batch{Float32: logits, Vocab: 2}, Outputs{Token: true, Sparse: 2, Overwrite: Probs})
	var failed *Error
	if !errors.As(err, &failed) {
		t.Fatalf("got the error %v", err)
	}
	expectIs(t, "the call", err, ErrInvalidLogits)
	expectEqual(t, "failed rows", failed.FailedRows, []int{0, 2})
	for row, expected := range []error{ErrInvalidLogits, nil, ErrEmptySupport} {
		expectIs(t, "row", results[row].Err, expected)
		expectEqual(t, "token", results[row].Token, []int32{-1, 1, -1}[row])
	}
	expectEqual(t, "sparse", results[1].Sparse, []TokenProb{{Token: 1, Prob: 1}})
	expectEqual(t, "logits", logits[1:], []float32{1, 0, 1, never, never})
}

func TestZeroRowsIsSuccess(t *testing.T) {
	expectEqual(t, "rows", len(must(open(t, "{}").Run(Batch{Vocab: 5}, Outputs{Token: true, Sparse: 3}))), 0)
}

func TestEachRowHasItsOwnMaskAndHistory(t *testing.T) {
	decoder := open(t, "{temperature: 0, presence_penalty: 1}")
	for _, masks := range [][]uint32{{0b0110, 0b1100, 0b1100}, {0b0110, 0, 0b1100, 0, 0b1100, 0}} {
		batch := Batch{Float32: make([]float32, 3*64), Vocab: 30, Width: 64, Masks: masks}
		results := must(decoder.Run(batch, Outputs{Token: true}, RowState{}, RowState{History: []int32{2}}, RowState{}))
		expectEqual(t, "tokens", []int32{results[0].Token, results[1].Token, results[2].Token}, []int32{1, 3, 2})
	}
}

func TestHalfPrecisionIsOverwrittenInItsOwnType(t *testing.T) {
	decoder, halves, brains := open(t, "{}"), make([]uint16, 2), make([]uint16, 2)
	must(decoder.Run(Batch{Float16: halves}, Outputs{Overwrite: Probs}))
	must(decoder.Run(Batch{BFloat16: brains}, Outputs{Overwrite: Probs}))
	expectEqual(t, "one half", slices.Concat(halves, brains), []uint16{0x3800, 0x3800, 0x3f00, 0x3f00})
}

func TestShortListsAndTheReport(t *testing.T) {
	wanted := Outputs{Sparse: 1, Alternatives: math.MaxInt, Gap: true}
	result := must(open(t, "{preset: best_of_k, backend: cpu}").Run(Batch{Float32: []float32{0, 1, never}}, wanted))[0]
	expectEqual(t, "counts", []int{len(result.Sparse), result.SparseCount, len(result.Alternatives), result.Iterations}, []int{1, 2, 2, 10})
	expectEqual(t, "backend", result.Backend, BackendCPU)
	expectEqual(t, "a gap and no metrics", result.Gap > 0 && result.Metrics == nil, true)
}

func TestTheLibraryDescribesItself(t *testing.T) {
	expectEqual(t, "version", len(Version()) >= len("0.0.0"), true)
	expectEqual(t, "level", slices.Contains([]string{"avx512", "avx2", "neon", "baseline"}, SIMDLevel()), true)
	if name, err := GPUAdapter(); name == "" {
		expectIs(t, "no adapter", err, ErrBackendUnavailable)
	} else {
		expectIs(t, name, err, nil)
	}
}
