package composimplex

import (
	"errors"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// A vector is one case of tests/vectors/vectors.txt, whose README gives the format.
type vector map[string]string

func numbers[T float32 | float64 | int | int32 | uint16 | uint32](v vector, key string) (values []T) {
	for word := range strings.FieldsSeq(v[key]) {
		values = append(values, T(must(strconv.ParseFloat(word, 64))))
	}
	return values
}

func (v vector) integer(key string) int { return must(strconv.Atoi(v[key])) }

func (v vector) seed() uint64 { return must(strconv.ParseUint(v["seed"], 10, 64)) }

func TestVectors(t *testing.T) {
	checks := map[string]func(*testing.T, vector){
		"row": checkRow, "sampler": checkSampler, "draft": checkDraft, "beam": checkBeam, "error": checkError,
		"edited": checkEdited, "list": checkList, "second": checkSecond,
	}
	seen := map[string]bool{}
	text := string(must(os.ReadFile("../../tests/vectors/vectors.txt")))
	for block := range strings.SplitSeq(strings.TrimSpace(text), "\n\n") {
		v := vector{}
		for line := range strings.SplitSeq(block, "\n") {
			key, values, _ := strings.Cut(line, " ")
			v[key] = values
		}
		kind, _, _ := strings.Cut(v["case"], " ")
		if checks[kind] == nil {
			t.Fatalf("unknown kind of case %q", v["case"])
		}
		seen[kind] = true
		t.Run(v["case"], func(t *testing.T) { checks[kind](t, v) })
	}
	expectEqual(t, "kinds seen", len(seen), len(checks))
}

// One batch holds the row once for each step.
func checkRow(t *testing.T, v vector) {
	decoder, logits, q := open(t, v["config"]), numbers[float32](v, "logits"), numbers[float32](v, "q")
	tokens, mask, history := numbers[int32](v, "tokens"), numbers[uint32](v, "mask"), numbers[int32](v, "history")
	rows := len(tokens)
	states := make([]RowState, rows)
	for step := range states {
		states[step] = RowState{Seed: v.seed(), Step: uint64(step), History: history}
	}
	wanted := Outputs{Token: true, RawLogProb: true, Metrics: true, Sparse: len(logits), Alternatives: 3, RankByRawModel: true}
	ids, listed := make([]int32, len(logits)), slices.Clone(logits)
	for id := range ids {
		ids[id] = int32(id)
	}
	slices.Reverse(ids)
	slices.Reverse(listed)
	for _, batch := range []Batch{
		{Float32: slices.Repeat(listed, rows), Candidates: slices.Repeat(ids, rows)},
		{Float32: slices.Repeat(logits, rows)},
		{Float16: slices.Repeat(numbers[uint16](v, "f16"), rows)},
		{BFloat16: slices.Repeat(numbers[uint16](v, "bf16"), rows)},
	} {
		batch.Vocab, batch.Width = v.integer("vocab"), len(logits)
		if mask != nil {
			batch.Masks = slices.Repeat(mask, rows)
		}
		results := must(decoder.Run(batch, wanted, states...))
		expectEqual(t, "rows", len(results), rows)
		for step, result := range results {
			expectEqual(t, "token", result.Token, tokens[step])
			expectNear(t, "log-probability", result.LogProb, numbers[float32](v, "log_probs")[step])
			expectNear(t, "raw log-probability", result.RawLogProb, numbers[float32](v, "raw_log_probs")[step])
			checkListsAndMetrics(t, v, result)
		}
	}

	for _, form := range []Form{Probs, LogProbs} {
		row := slices.Clone(logits)
		must(decoder.Run(Batch{Float32: row, Vocab: v.integer("vocab"), Width: len(row), Masks: mask}, Outputs{Overwrite: form}, states[0]))
		if form == LogProbs {
			for id := range row {
				row[id] = float32(math.Exp(float64(row[id])))
			}
		}
		expectDistribution(t, "in place", row, q)
	}
	if mask != nil {
		checkFoundMask(t, v, must(decoder.NewSampler(0)), mask)
	}
	if mask == nil && history == nil {
		for step, token := range tokens {
			expectEqual(t, "Sample", must(decoder.Sample(logits[:v.integer("vocab")], v.seed(), uint64(step))), token)
		}
	}
}

func checkFoundMask(t *testing.T, v vector, sampler *Sampler, mask []uint32) {
	expectIs(t, "history", sampler.Accept(numbers[int32](v, "history")...), nil)
	row := Batch{Float32: numbers[float32](v, "logits"), Vocab: v.integer("vocab")}
	row.Width = len(row.Float32)
	row.Masks = must(sampler.FindMask(row, func(tokens []int32, allowed []bool) error {
		for index, token := range tokens {
			allowed[index] = mask[token/32]>>(token%32)&1 == 1
		}
		return nil
	}))
	must(sampler.Run(row, Outputs{Overwrite: Probs}))
	expectDistribution(t, "under a found mask", row.Float32, numbers[float32](v, "q"))
}

func checkListsAndMetrics(t *testing.T, v vector, result Result) {
	q := numbers[float32](v, "q")
	var ids, top []int32
	dense := make([]float32, len(q))
	for _, pair := range result.Sparse {
		ids, dense[pair.Token] = append(ids, pair.Token), pair.Prob
	}
	expectEqual(t, "sparse ids", ids, numbers[int32](v, "sparse"))
	expectEqual(t, "sparse count", result.SparseCount, len(ids))
	expectDistribution(t, "sparse", dense, q)

	for rank, alternative := range result.Alternatives {
		top = append(top, alternative.Token)
		expectNear(t, "alternative", float32(math.Exp(float64(alternative.LogProb))), q[alternative.Token])
		expectNear(t, "raw alternative", alternative.RawLogProb, numbers[float32](v, "raw_top_log_probs")[rank])
	}
	expectEqual(t, "alternatives", top, numbers[int32](v, "raw_top"))
	checkMetrics(t, v, result.Metrics)
}

func checkMetrics(t *testing.T, v vector, m *Metrics) {
	for index, found := range []float32{
		m.KL, m.JS, m.Entropy, m.UniqueTokenCoverage, m.TopMCoverage, m.DiversityGap, m.EffectiveChoices, float32(m.SupportSize),
	} {
		expectNear(t, "metric "+strconv.Itoa(index), found, numbers[float32](v, "metrics")[index])
	}
}

// checkDraws solves one row at each step, and returns the results.
func checkDraws(t *testing.T, v vector, row Batch, wanted Outputs) (results []Result) {
	decoder, q := open(t, v["config"]), make([]float32, len(row.Float32))
	wanted.Token, wanted.Overwrite, wanted.Destination = true, Probs, &Destination{Float32: q}
	for step, token := range numbers[int32](v, "tokens") {
		state := RowState{Seed: v.seed(), Step: uint64(step)}
		results = append(results, must(decoder.Run(row, wanted, state))[0])
		alone := must(decoder.Run(row, Outputs{TokenAlone: true}, state))[0]
		expectEqual(t, "tokens", []int32{results[step].Token, alone.Token}, []int32{token, token})
	}
	expectDistribution(t, "q", q, numbers[float32](v, "q"))
	return results
}

func checkSecond(t *testing.T, v vector) {
	for _, other := range []Batch{{Float32: numbers[float32](v, "second")}, {BFloat16: numbers[uint16](v, "second_bf16")}} {
		row := Batch{Float32: numbers[float32](v, "logits"), Second: &other}
		checkMetrics(t, v, checkDraws(t, v, row, Outputs{Metrics: true})[0].Metrics)
	}
}

func checkList(t *testing.T, v vector) {
	totals := numbers[float64](v, "totals")
	row := Batch{
		Float32: numbers[float32](v, "logits"), Vocab: v.integer("vocab"), Candidates: numbers[int32](v, "ids"),
		Totals: []Totals{{&totals[0], &totals[1], &totals[2]}}, Biases: make([][]Bias, 1),
	}
	for index, token := range numbers[int32](v, "bias_ids") {
		row.Biases[0] = append(row.Biases[0], Bias{token, numbers[float32](v, "bias_values")[index]})
	}
	if v["status"] != "" {
		expectIs(t, "status", open(t, v["config"]).Solve(row), Status(v.integer("status")))
		return
	}
	for step, result := range checkDraws(t, v, row, Outputs{RawLogProb: true}) {
		expectNear(t, "raw log-probability", result.RawLogProb, numbers[float32](v, "raw_log_probs")[step])
	}
}

func checkEdited(t *testing.T, v vector) {
	sampler, logits := v.sampler(t), numbers[float32](v, "logits")
	var drawn []int32
	drawAfter := func(err error) {
		expectIs(t, "an edit", err, nil)
		drawn = append(drawn, draws(sampler, logits, 4)...)
	}
	drawAfter(sampler.Accept(numbers[int32](v, "prompt")...))
	drawAfter(sampler.Undo(0))
	drawAfter(sampler.Undo(4))
	drawAfter(sampler.Forget(1, 4))
	drawAfter(sampler.Redraw())
	drawAfter(sampler.SetStep(100))
	drawAfter(sampler.SetDecoder(open(t, v["later_config"])))
	expectEqual(t, "tokens", drawn, numbers[int32](v, "tokens"))
	history := numbers[int32](v, "history")
	expectEqual(t, "history", must(sampler.Tokens(0)), history)
	expectEqual(t, "info", must(sampler.Info()), SamplerInfo{len(history), v.integer("prompt_length"), uint64(v.integer("step")), v.seed()})
}

func (v vector) sampler(t *testing.T) *Sampler {
	decoder := open(t, v["config"])
	if spread := numbers[int](v, "spread"); spread != nil {
		return must(decoder.NewSpreadSampler(v.seed(), spread[0], spread[1]))
	}
	return must(decoder.NewSampler(v.seed()))
}

func checkDraft(t *testing.T, v vector) {
	sampler, logits, draft := v.sampler(t), numbers[float32](v, "logits"), Draft{Tokens: numbers[int32](v, "draft"), Form: Probs}
	expectIs(t, "prompt", sampler.Accept(numbers[int32](v, "prompt")...), nil)
	if d := numbers[float32](v, "distribution"); d != nil {
		draft.Distributions = &Batch{Float32: slices.Repeat(d, len(draft.Tokens)), Vocab: len(d)}
	}
	target := Batch{Float32: slices.Repeat(logits, len(draft.Tokens)+1), Vocab: len(logits)}
	for round, expected := range numbers[int32](v, "tokens") {
		accepted, token, err := sampler.Verify(target, draft)
		expectEqual(t, "the verdict", []any{accepted, token, err}, []any{numbers[int](v, "accepted")[round], expected, nil})
	}
}

func checkSampler(t *testing.T, v vector) {
	sampler, logits := v.sampler(t), numbers[float32](v, "logits")
	defer sampler.Close()
	expected := numbers[int32](v, "tokens")
	advancing := must(sampler.Clone())
	expectIs(t, "Extend", advancing.Extend(RolePrompt, numbers[int32](v, "prompt")...), nil)
	expectEqual(t, "Next", draws(advancing, logits, len(expected)), expected)
	for range 2 {
		expectIs(t, "prompt", sampler.Accept(numbers[int32](v, "prompt")...), nil)
		for _, token := range expected {
			expectEqual(t, "Sample", must(sampler.Sample(logits, nil)), token)
			expectEqual(t, "Run", must(sampler.Run(Batch{Float32: logits}, Outputs{Token: true})).Token, token)
			expectIs(t, "Accept", sampler.Accept(token), nil)
		}
		expectIs(t, "Reset", sampler.Reset(), nil)
	}
}

func checkBeam(t *testing.T, v vector) {
	options := BeamOptions{
		Width:         v.integer("width"),
		MaxLength:     v.integer("max_length"),
		EndTokens:     numbers[int32](v, "end_tokens"),
		LengthPenalty: numbers[float32](v, "length_penalty")[0],
		Prompt:        numbers[int32](v, "prompt"),
	}
	if v["config"] != "" {
		options.Decoder = open(t, v["config"])
	}
	if v["seed"] != "" {
		options.Seed = new(v.seed())
	}
	search, table, vocab := must(NewBeamSearch(options)), numbers[float32](v, "table"), v.integer("vocab")
	defer search.Close()

	paths := [][]int32{options.Prompt}
	for len(paths) > 0 {
		var rows []float32
		for _, path := range paths {
			rows = append(rows, table[int(path[len(path)-1])*vocab:][:vocab]...)
		}
		var next [][]int32
		for _, beam := range must(search.Step(Batch{Float32: rows, Vocab: vocab})) {
			next = append(next, append(slices.Clone(paths[beam.Parent]), beam.Token))
		}
		paths = next
	}

	var lengths []int
	var tokens []int32
	for rank, sequence := range must(search.Finished()) {
		lengths, tokens = append(lengths, len(sequence.Tokens)), append(tokens, sequence.Tokens...)
		expectNear(t, "log-probability", sequence.LogProb, numbers[float64](v, "log_probs")[rank])
		expectNear(t, "score", sequence.Score, numbers[float64](v, "scores")[rank])
	}
	expectEqual(t, "lengths", lengths, numbers[int](v, "lengths"))
	expectEqual(t, "tokens", tokens, numbers[int32](v, "tokens"))
}

func checkError(t *testing.T, v vector) {
	decoder, err := ParseDecoder(v["config"])
	if v["logits"] != "" {
		row := Batch{Float32: numbers[float32](v, "logits"), Masks: numbers[uint32](v, "mask")}
		_, err = must(decoder, err).Run(row, Outputs{Token: true}, RowState{})
	}
	expectIs(t, "status", err, Status(v.integer("status")))
	var failed *Error
	if !errors.As(err, &failed) || !strings.Contains(failed.Message, v["message"]) {
		t.Errorf("got the error %v, want an *Error with %q", err, v["message"])
	}
}
