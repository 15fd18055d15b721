package composimplex

import (
	"cmp"
	"math"
	"slices"
	"testing"
)

func tokensOf(results []Result) []int32 {
	return mapped(results, func(result Result) int32 { return result.Token })
}

func isNaN(value float32) bool { return math.IsNaN(float64(value)) }

func TestEachRowHasItsOwnSliceMaskAndBias(t *testing.T) {
	decoder, rows := open(t, "greedy"), [][]float32{{2, 1, 0}, {2, 1, 0}, {2, 1, 0}}
	batch := Batch{Float32Rows: rows, MaskRows: [][]uint32{nil, {0b110}, nil}, Biases: [][]Bias{nil, nil, {{2, 1.5}, {2, 1.5}}}}
	results := must(decoder.Run(batch, Outputs{Token: true, RawLogProb: true}))
	expectEqual(t, "tokens", tokensOf(results), []int32{0, 1, 2})
	expectNear(t, "the raw model has no bias", results[2].RawLogProb, -2.407606)
	expectEqual(t, "the logits", rows[2], []float32{2, 1, 0})
	must(decoder.Run(batch, Outputs{Overwrite: Probs}))
	expectEqual(t, "overwritten", rows, [][]float32{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}})

	for what, batch := range map[string]Batch{
		"float16":  {Float16Rows: [][]uint16{{0x3c00, 0x4000}, {0x4000, 0x3c00}}},
		"bfloat16": {BFloat16Rows: [][]uint16{{0x3f80, 0x4000}, {0x4000, 0x3f80}}},
		"lists":    {Float32Rows: [][]float32{{0, 3}, {3}}, Vocab: 9, Candidates: []int32{7, 1, 0, 8}, CandidateCounts: []int{2, 1}},
	} {
		expectEqual(t, what, tokensOf(must(decoder.Run(batch, Outputs{TokenAlone: true}))), []int32{1, 0})
	}
}

func TestBadLengthsForEachRowAreRefused(t *testing.T) {
	decoder, row := open(t, "{}"), []float32{1, 2, 3}
	one := [][]float32{row}
	circle := Batch{Float32: row}
	circle.Second = &circle
	for what, batch := range map[string]Batch{
		"a short row":        {Float32Rows: [][]float32{row, {1}}},
		"a nil row":          {Float32Rows: [][]float32{row, nil}},
		"both layouts":       {Float32: row, Float32Rows: one},
		"two types":          {Float32Rows: one, Float16Rows: [][]uint16{{0, 0, 0}}},
		"too few ids":        {Float32Rows: one, Vocab: 9, Candidates: []int32{0, 1}},
		"a count past a row": {Float32Rows: one, Vocab: 9, Width: 4, Candidates: make([]int32, 4), CandidateCounts: []int{4}},
		"too many masks":     {Float32: row, MaskRows: [][]uint32{nil, nil}},
		"an empty mask":      {Float32: row, MaskRows: [][]uint32{{}}},
		"both masks":         {Float32: row, Masks: []uint32{7}, MaskRows: [][]uint32{{7}}},
		"too few biases":     {Float32: row, Biases: [][]Bias{}},
		"too few totals":     {Float32: row, Vocab: 9, Candidates: []int32{0, 1, 2}, Totals: []Totals{}},
		"too few labels":     {Float32: row, Labels: []int{}},
		"two second rows":    {Float32: row, Second: &Batch{Float32: make([]float32, 6)}},
		"a short second row": {Float32: row, Second: &Batch{Float32: make([]float32, 2)}},
		"its own second":     circle,
		"written twice":      {Float32Rows: [][]float32{row, row}},
		"rows that overlap":  {Float32Rows: [][]float32{row[1:], row[:2]}},
	} {
		expectIs(t, what, decoder.Solve(batch), ErrInvalidArgument)
	}
	for _, rows := range [][]RowOutputs{{}, {{}, {}}, {{Sparse: -1}}} {
		expectIs(t, "bad outputs", second(decoder.Run(Batch{Float32: row}, Outputs{Rows: rows})), ErrInvalidArgument)
	}
	expectEqual(t, "the logits", row, []float32{1, 2, 3})
	expectIs(t, "read twice", second(decoder.Run(Batch{Float32Rows: [][]float32{row, row}}, Outputs{Sparse: 1})), nil)
}

func TestEachRowHasItsOwnOutputs(t *testing.T) {
	decoder, row := open(t, "{}"), logitsOf(0.5, 0.3, 0.2)
	group := Samplers{must(decoder.NewSampler(0)), must(decoder.NewSampler(1)), must(decoder.NewSampler(2))}
	batch := Batch{Float32: slices.Repeat(row, 3), Vocab: 3}
	expected := must(group.Run(batch, Outputs{Token: true}))
	wanted := Outputs{TokenAlone: true, Rows: []RowOutputs{{}, {Token: true, Sparse: 1, Metrics: true}, {Sparse: 9, Alternatives: 2}}}
	results := must(group.Next(batch, wanted))
	expectEqual(t, "tokens", tokensOf(results), tokensOf(expected))
	expectEqual(t, "log-probabilities", []any{isNaN(results[0].LogProb), results[1].LogProb}, []any{true, expected[1].LogProb})
	expectEqual(t, "sparse", mapped(results, func(r Result) int { return len(r.Sparse) }), []int{0, 1, 3})
	expectEqual(t, "alternatives", mapped(results, func(r Result) int { return len(r.Alternatives) }), []int{0, 0, 2})
	expectEqual(t, "metrics", mapped(results, func(r Result) bool { return r.Metrics != nil }), []bool{false, true, false})
	expectNear(t, "the last row's pair", results[2].Sparse[1].Prob, 0.3)

	first := must(group.Next(batch, Outputs{}))[0]
	expectNear(t, "Next gives one by default", first.LogProb, row[first.Token])
}

func TestASelectionWithTotalsGivesTheWholeRowsResult(t *testing.T) {
	row, decoder := recordedRow(), open(t, "{temperature: 0.7, top_p: 0.9}")
	selection := must(decoder.Selection(len(row), 0, RowOutputs{Token: true}))
	expectEqual(t, "selection", selection, Selection{Best: selection.Best, TotalTemperature: 0.7})
	expectEqual(t, "a short list", selection.Best < len(row)/10, true)

	ids := make([]int32, len(row))
	for id := range ids {
		ids[id] = int32(id)
	}
	slices.SortStableFunc(ids, func(a, b int32) int { return cmp.Compare(row[b], row[a]) })
	logTotal := func(temperature float64) *float64 {
		sum := 0.0
		for _, logit := range row {
			sum += math.Exp(float64(logit) / temperature)
		}
		return new(math.Log(sum))
	}
	list := func(count int) Batch {
		totals := Totals{RawLogTotal: logTotal(1), LogTotal: logTotal(0.7), Ceiling: new(float64(row[ids[count]]))}
		logits := mapped(ids[:count], func(id int32) float32 { return row[id] })
		return Batch{Float32: logits, Vocab: len(row), Candidates: ids[:count], Totals: []Totals{totals}}
	}
	wanted, state := Outputs{Token: true, RawLogProb: true}, RowState{Seed: 5}
	dense, listed := must(decoder.Run(Batch{Float32: row}, wanted, state))[0], must(decoder.Run(list(selection.Best), wanted, state))[0]
	expectEqual(t, "token", listed.Token, dense.Token)
	expectNear(t, "log-probability", listed.LogProb, dense.LogProb)
	expectNear(t, "raw log-probability", listed.RawLogProb, dense.RawLogProb)

	vague := list(selection.Best)
	vague.Totals[0].Ceiling = nil
	expectIs(t, "no ceiling", second(decoder.Run(vague, wanted, state)), ErrListTooShort)
	expectIs(t, "too short", second(open(t, "{temperature: 0.7, top_p: 0.9999}").Run(list(1), wanted, state)), ErrListTooShort)

	biased := open(t, "{top_k: 40, logit_bias: {7: 1}}")
	expectEqual(t, "top-k", must(biased.Selection(1000, 0, RowOutputs{})), Selection{Best: 41, NeedsEdited: true, Certain: true})
	expectIs(t, "a negative length", second(biased.Selection(1000, -1, RowOutputs{})), ErrInvalidArgument)
}

func TestASecondRowReachesEveryCall(t *testing.T) {
	decoder := open(t, "{temperature: 0, guidance: 1}")
	expectEqual(t, "needs", []bool{must(decoder.Needs(2)).SecondRow, must(open(t, "{}").Needs(2)).SecondRow}, []bool{true, false})
	row := Batch{Float32: []float32{1, 0}}
	expectIs(t, "none", second(decoder.Run(row, Outputs{Token: true})), ErrInvalidArgument)

	// The scores are 2z - r.
	row.Second = &Batch{Float32Rows: [][]float32{{0, 3}}, Candidates: []int32{1, 0}}
	expectEqual(t, "Run", must(decoder.Run(row, Outputs{Token: true}))[0].Token, 1)
	_, token, err := must(decoder.NewSampler(0)).Verify(row, Draft{})
	expectEqual(t, "Verify", []any{token, err}, []any{int32(1), nil})
	search := must(NewBeamSearch(BeamOptions{Width: 1, MaxLength: 2, Decoder: decoder}))
	expectEqual(t, "Step", must(search.Step(row)), []Extension{{0, 1}})
}

func TestAGradientGetsEachRowsLabel(t *testing.T) {
	favouring := func(at Iterate, gradient []float32) error {
		gradient[at.Row] = -100
		return nil
	}
	decoder := must(ParseCustomDecoder("{regularizers: [entropy, custom], chooser: argmax}", Gradients{"custom": favouring}))
	batch := Batch{Float32: make([]float32, 6), Vocab: 3, Labels: []int{2, 0}}
	expectEqual(t, "tokens", tokensOf(must(decoder.Run(batch, Outputs{Token: true}))), []int32{2, 0})
}

func TestTheTypedChooserTakesGumbel(t *testing.T) {
	typed, row := must(NewDecoder(Config{Chooser: Gumbel})), make([]float32, 1000)
	needs := must(typed.Needs(len(row)))
	expectEqual(t, "needs", []bool{needs.Choice, needs.Seed}, []bool{true, true})
	expectEqual(t, "tokens", draws(must(typed.NewSampler(1)), row, 5), draws(must(open(t, "chooser: gumbel").NewSampler(1)), row, 5))
}
