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
		"nothing":          {},
		"two types":        {Float32: logits, Float16: make([]uint16, 6)},
		"part of a row":    {Float32: logits, Vocab: 4},
		"negative vocab":   {Float32: logits, Vocab: -3},
		"negative width":   {Float32: logits, Vocab: 3, Width: -3},
		"huge width":       {Float32: logits, Vocab: 3, Width: math.MaxInt},
		"narrow rows":      {Float32: logits, Vocab: 3, Width: 2},
		"too few masks":    {Float32: logits, Vocab: 3, Masks: []uint32{7}},
		"too many masks":   {Float32: logits, Masks: []uint32{7, 7}},
		"a mask of no id":  {Float32: logits, Masks: []uint32{}},
		"overlapping rows": {Float32: logits, Vocab: 3, Stride: 2},
		"negative stride":  {Float32: logits, Vocab: 3, Stride: -3},
		"a short last row": {Float32: logits, Vocab: 3, Stride: 4},
		"a missing mask":   {Float32: logits, Vocab: 3, Masks: []uint32{7, 0}, MaskStride: 2},
		"too few ids":      {Float32: logits, Vocab: 9, Candidates: []int32{1}},
		"ids, no vocab":    {Float32: logits, Candidates: make([]int32, 6)},
		"an empty list":    {Vocab: 9, Candidates: []int32{}},
		"too few counts":   {Float32: logits, Vocab: 9, Width: 3, Candidates: make([]int32, 6), CandidateCounts: []int{1}},
		"too many tokens":  {Float32: logits, GivenTokens: []int32{0, 1}},
		"a negative count": {Float32: logits, Vocab: 9, Candidates: make([]int32, 6), CandidateCounts: []int{-1}},
		"counts, no ids":   {Float32: logits, CandidateCounts: []int{1}},
	} {
		expectIs(t, what, decoder.Solve(batch), ErrInvalidArgument)
		expectIs(t, what, second(sampler.Run(batch, Outputs{Overwrite: Probs})), ErrInvalidArgument)
		expectIs(t, what, second(search.Step(batch)), ErrInvalidArgument)
	}
	rows := Batch{Float32: logits, Vocab: 3}
	for what, err := range map[string]error{
		"empty row":          second(decoder.Sample(nil, 0, 0)),
		"empty sampler row":  second(sampler.Sample(nil, nil)),
		"short mask":         second(sampler.Sample(make([]float32, 33), []uint32{1})),
		"too few states":     second(decoder.Run(rows, Outputs{Token: true}, RowState{})),
		"no seeds":           second(decoder.Run(rows, Outputs{Token: true})),
		"negative capacity":  second(decoder.Run(rows, Outputs{Sparse: -1})),
		"unknown form":       second(decoder.Run(rows, Outputs{Overwrite: 3})),
		"two sampler rows":   second(sampler.Run(rows, Outputs{})),
		"a short mask, Next": second(sampler.Next(make([]float32, 33), []uint32{1})),
		"too few decoders":   second(Decoders{decoder}.Run(rows, Outputs{})),
		"a nil decoder":      second(Decoders{decoder, nil}.Run(rows, Outputs{})),
		"no samplers":        second(Samplers{}.Run(rows, Outputs{})),
		"unknown backend":    second(decoder.Run(rows, Outputs{Backend: "tpu"})),
		"negative threads":   second(decoder.Run(rows, Outputs{Threads: -2})),
		"negative token":     sampler.Accept(-1),
		"two rows, a beam":   second(search.Step(rows)),
		"negative beams":     second(NewBeamSearch(BeamOptions{Width: -1, MaxLength: 1})),
		"too many beams":     second(NewBeamSearch(BeamOptions{Width: math.MaxInt, MaxLength: 1})),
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

func TestADecoderThatReadsTheHistoryNeedsOne(t *testing.T) {
	decoder, row := open(t, "presence_penalty: 1"), Batch{Float32: []float32{0, 0}}
	_, err := decoder.Sample(row.Float32, 0, 0)
	expectIs(t, "Sample", err, ErrInvalidArgument)
	expectIs(t, "Solve", decoder.Solve(row), ErrInvalidArgument)
	_, err = decoder.Run(row, Outputs{Token: true}, RowState{Seed: 1})
	expectIs(t, "a nil history", err, ErrInvalidArgument)
	_, err = decoder.Run(row, Outputs{Token: true}, RowState{History: []int32{}})
	expectIs(t, "an empty history", err, nil)
}

func TestRowsAndMasksMayLieApart(t *testing.T) {
	logits := []float32{0, 0, nan, 0, 0}
	batch := Batch{Float32: logits, Vocab: 2, Stride: 3, Masks: []uint32{0b01, 0, 0b10}, MaskStride: 2}
	must(open(t, "{}").Run(batch, Outputs{Overwrite: Probs}))
	expectEqual(t, "rows", slices.Concat(logits[:2], logits[3:]), []float32{1, 0, 0, 1})
}

func TestCandidateListsHaveTheirOwnLengths(t *testing.T) {
	logits := []float32{1, 1, 5, 2, 2, nan}
	batch := Batch{Float32: logits, Vocab: 1000, Width: 3, Candidates: []int32{900, 7, math.MaxInt32, 3, 999, 4}, CandidateCounts: []int{3, 2}}
	results := must(open(t, "{}").Run(batch, Outputs{Sparse: 5, Overwrite: Probs}))
	expectEqual(t, "a list with padding", results[0].Sparse, []TokenProb{{7, 0.5}, {900, 0.5}})
	expectEqual(t, "a short list", results[1].Sparse, []TokenProb{{3, 0.5}, {999, 0.5}})
	expectEqual(t, "logits", logits[:5], []float32{0.5, 0.5, 0, 0.5, 0.5})
}

func TestEachRowHasItsOwnDecoder(t *testing.T) {
	greedy := open(t, "greedy")
	decoders := Decoders{greedy, open(t, "{}"), open(t, "best_of_k"), open(t, "regularizers: [kl, coverage]"), greedy}
	row := []float32{0, 2, 1}
	results := must(decoders.Run(Batch{Float32: slices.Repeat(row, 5), Vocab: 3}, Outputs{Sparse: 3}))
	for index, solver := range []Solver{SolverGreedy, SolverClosedForm, SolverMirrorAscent, SolverExact, SolverGreedy} {
		expectEqual(t, "solver", results[index].Solver, solver)
		expectEqual(t, "q", results[index].Sparse, must(decoders[index].Run(Batch{Float32: row}, Outputs{Sparse: 3}))[0].Sparse)
	}
}

func TestEachRowHasItsOwnSampler(t *testing.T) {
	decoder, flat := open(t, "{}"), make([]float32, 2000)
	samplers := Samplers{must(decoder.NewSampler(1)), must(decoder.NewSampler(2))}
	expectIs(t, "Accept", samplers[1].Accept(5), nil)
	for row, result := range must(samplers.Run(Batch{Float32: flat, Vocab: 1000}, Outputs{Token: true})) {
		expectEqual(t, "token", result.Token, must(decoder.Sample(flat[:1000], uint64(row+1), uint64(row))))
	}
}

func TestACallOverridesTheBackend(t *testing.T) {
	decoder, row := open(t, "{preset: best_of_k, backend: cpu}"), Batch{Float32: []float32{0, 1}}
	for _, threads := range []int{-1, 1, math.MaxInt} {
		results, err := decoder.Run(row, Outputs{Backend: BackendGPU, Threads: threads})
		if second(GPUAdapter()) != nil {
			expectIs(t, "without a GPU", err, ErrBackendUnavailable)
		} else {
			expectEqual(t, "backend", must(results, err)[0].Backend, BackendGPU)
		}
	}
}

func TestADestinationGetsTheGoodRows(t *testing.T) {
	decoder, memory := open(t, "{}"), []float32{nan, 1, 2, 2, 7, 7, 7, 7, 7}
	rows := Batch{Float32: memory[:4], Vocab: 2}
	for what, destination := range map[string]Destination{
		"nothing":         {},
		"too short":       {Float32: memory[6:]},
		"another type":    {Float16: make([]uint16, 4)},
		"a narrow stride": {Float32: memory[6:], Stride: 1},
		"an overlap":      {Float32: memory[3:7]},
	} {
		expectIs(t, what, second(decoder.Run(rows, Outputs{Destination: &destination})), ErrInvalidArgument)
	}
	wanted := Outputs{Overwrite: Probs, Destination: &Destination{Float32: memory[4:], Stride: 3}}
	expectIs(t, "a NaN", second(decoder.Run(rows, wanted)), ErrInvalidLogits)
	expectEqual(t, "memory", memory[1:], []float32{1, 2, 2, 7, 7, 7, 0.5, 0.5})

	brains := make([]uint16, 2)
	must(open(t, "greedy").Run(Batch{BFloat16: []uint16{0x3f80, 0}}, Outputs{Destination: &Destination{BFloat16: brains}}))
	expectEqual(t, "ln q by default", brains, []uint16{0, 0xff80})
}

func TestMaskedTokensNeverReachABeam(t *testing.T) {
	for what, row := range map[string]Batch{
		"a masked +Inf":      {Float32: []float32{-never, 1, 2}, Masks: []uint32{0b110}},
		"the lowest float16": {Float16: []uint16{0xfbff, 0x3c00, 0x4000}},
	} {
		expectEqual(t, what, must(must(NewBeamSearch(BeamOptions{Width: 3, MaxLength: 2})).Step(row)), []Extension{{0, 2}, {0, 1}})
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
