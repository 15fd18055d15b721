package composimplex

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"
)

func logitsOf(probabilities ...float64) (logits []float32) {
	for _, probability := range probabilities {
		logits = append(logits, float32(math.Log(probability)))
	}
	return logits
}

// distribution is q at the sampler's step.
func distribution(sampler *Sampler, logits []float32) []float32 {
	q := make([]float32, len(logits))
	must(sampler.Run(Batch{Float32: logits}, Outputs{Overwrite: Probs, Destination: &Destination{Float32: q}}))
	return q
}

func draws(sampler *Sampler, logits []float32, count int) (tokens []int32) {
	for range count {
		tokens = append(tokens, must(sampler.Next(logits, nil)))
	}
	return tokens
}

func TestASpreadGroupDrawsInProportion(t *testing.T) {
	decoder, row := open(t, "{}"), logitsOf(0.5, 0.25, 0.25)
	for seed := range uint64(20) {
		group := must(decoder.NewSpreadGroup(seed, 4))
		var tokens []int32
		for index, result := range must(group.Next(Batch{Float32: slices.Repeat(row, 4), Vocab: 3}, Outputs{})) {
			alone := must(decoder.NewSpreadSampler(seed, index, 4))
			expectEqual(t, "a member alone", draws(alone, row, 6), append([]int32{result.Token}, draws(group[index], row, 5)...))
			tokens = append(tokens, result.Token)
		}
		slices.Sort(tokens)
		expectEqual(t, "tokens", tokens, []int32{0, 0, 1, 2})
		expectIs(t, "Close", group.Close(), nil)
		expectIs(t, "after Close", second(group[3].Next(row, nil)), ErrClosed)
	}
	for _, err := range []error{
		second(decoder.NewSpreadGroup(0, 0)), second(decoder.NewSpreadGroup(0, -1)), second(decoder.NewSpreadGroup(0, math.MaxInt)),
		second(decoder.NewSpreadSampler(0, 4, 4)), second(decoder.NewSpreadSampler(0, -1, 4)),
	} {
		expectIs(t, "a bad group", err, ErrInvalidArgument)
	}
}

func TestAFailedRowOfAnAdvancingBatchChangesNothing(t *testing.T) {
	decoder, flat := open(t, "{}"), make([]float32, 1000)
	samplers := Samplers{must(decoder.NewSampler(1)), must(decoder.NewSampler(1))}
	rows := Batch{Float32: slices.Concat(flat, flat), Vocab: 1000}
	expectIs(t, "a sampler twice", second(Samplers{samplers[0], samplers[0]}.Next(rows, Outputs{})), ErrInvalidArgument)
	rows.Float32[0] = nan
	expectIs(t, "a NaN", second(samplers.Next(rows, Outputs{})), ErrInvalidLogits)
	expectIs(t, "no token allowed", second(samplers[0].Next([]float32{0}, []uint32{0})), ErrEmptySupport)
	for step, sampler := range samplers {
		expectEqual(t, "token", must(sampler.Next(flat, nil)), must(decoder.Sample(flat, 1, uint64(step))))
	}
}

// The limit starts at 2 bits, which keeps two tokens. Token 1 then surprises by 1.58, and lowers it to 1.42.
func TestMirostatMovesByGivenTokensAndNotByExtensions(t *testing.T) {
	decoder := must(NewDecoder(Config{Mirostat: &Mirostat{Version: 2, Tau: new(1.0), Eta: new(1.0)}}))
	row, sampler := logitsOf(0.6, 0.3, 0.1), must(decoder.NewSampler(0))
	expectIs(t, "no sampler", second(decoder.Sample(row, 0, 0)), ErrInvalidArgument)
	expectIs(t, "Extend", errors.Join(sampler.Extend(RolePrompt, 1, 1), sampler.Extend(RoleOutput, 1)), nil)
	expectDistribution(t, "at the start", distribution(sampler, row), []float32{2. / 3, 1. / 3, 0})
	expectIs(t, "not the draw", sampler.Accept(2), ErrInvalidArgument)

	given := must(Samplers{sampler}.Next(Batch{Float32: row, GivenTokens: []int32{1}}, Outputs{}))[0]
	expectEqual(t, "token", given.Token, 1)
	expectNear(t, "log-probability", given.LogProb, logitsOf(1. / 3)[0])
	expectDistribution(t, "afterwards", distribution(sampler, row), []float32{1, 0, 0})
	expectIs(t, "Reset", sampler.Reset(), nil)
	expectDistribution(t, "after Reset", distribution(sampler, row), []float32{2. / 3, 1. / 3, 0})
}

func TestEveryWayToGoOnGivesTheSameTokens(t *testing.T) {
	row := recordedRow()[:2000]
	for _, config := range []string{"{}", "mirostat: {version: 2, tau: 3, eta: 0.5}", "{min_p: 0.01, adaptive_p: {target: 0.3}}"} {
		decoder := open(t, config)
		sampler := must(decoder.NewSpreadSampler(7, 5, 4096))
		draws(sampler, row, 1)
		loaded, clone, stepwise := must(decoder.LoadSampler(must(sampler.Save()))), must(sampler.Clone()), must(sampler.Clone())
		expected := draws(sampler, row, 20)
		expectEqual(t, "loaded", draws(loaded, row, 20), expected)
		expectEqual(t, "cloned", draws(clone, row, 20), expected)
		for _, token := range expected {
			expectEqual(t, "Sample", must(stepwise.Sample(row, nil)), token)
			expectIs(t, "Accept", stepwise.Accept(token), nil)
		}
		saved := must(sampler.Save())
		expectIs(t, "cut short", second(decoder.LoadSampler(saved[:len(saved)-1])), ErrInvalidArgument)
		expectIs(t, "nothing", second(decoder.LoadSampler(nil)), ErrInvalidArgument)
	}
}

func TestGivenTokensAreScoredWithoutASeed(t *testing.T) {
	decoder, rows := open(t, "top_k: 2"), Batch{Float32: slices.Repeat(logitsOf(0.6, 0.3, 0.1), 2), Vocab: 3, GivenTokens: []int32{1, 2}}
	results := must(decoder.Run(rows, Outputs{Token: true}))
	expectNear(t, "in the support", results[0].LogProb, logitsOf(1. / 3)[0])
	expectEqual(t, "outside it", results[1].LogProb, never)

	rows.GivenTokens = []int32{2, -1}
	results = must(decoder.Run(rows, Outputs{Token: true}, RowState{}, RowState{Seed: 3}))
	expectEqual(t, "tokens", []int32{results[0].Token, results[1].Token}, []int32{2, must(decoder.Sample(rows.Float32[:3], 3, 0))})
}

func TestAPenaltySkipsThePrompt(t *testing.T) {
	decoder := must(NewDecoder(Config{PresencePenalty: 100, PenaltiesSkipPrompt: []Penalty{PenaltyPresence}}))
	sampler := must(decoder.NewSampler(0))
	expectIs(t, "Extend", errors.Join(sampler.Extend(RolePrompt, 0), sampler.Extend(RoleOutput, 1)), nil)
	expectIs(t, "all or none", sampler.Extend(RoleOutput, 2, -1), ErrInvalidArgument)
	expectIs(t, "an unknown role", sampler.Extend(7, 2), ErrInvalidArgument)
	expectDistribution(t, "a sampler", distribution(sampler, make([]float32, 3)), []float32{0.5, 0, 0.5})

	rows, history := Batch{Float32: make([]float32, 6), Vocab: 3}, []int32{0, 1}
	known := RowState{History: history, PromptLength: new(1)}
	for _, states := range [][]RowState{
		{{History: history}, {History: history}}, {known, {History: history}},
		{{History: history, PromptLength: new(3)}, known}, {{History: history, PromptLength: new(-1)}, known},
	} {
		expectIs(t, "a missing or bad length", second(decoder.Run(rows, Outputs{}, states...)), ErrInvalidArgument)
	}
	must(decoder.Run(rows, Outputs{Overwrite: Probs}, known, RowState{}))
	expectDistribution(t, "a batch", rows.Float32, []float32{0.5, 0, 0.5, 1. / 3, 1. / 3, 1. / 3})
}

func TestStochasticBeamSearchSamplesWithoutReplacement(t *testing.T) {
	const seeds = 2000
	row, counts := Batch{Float32: logitsOf(0.5, 0.3, 0.2)}, map[[2]int32]float64{}
	for seed := range uint64(seeds) {
		search := must(NewBeamSearch(BeamOptions{Width: 2, MaxLength: 1, Seed: &seed}))
		must(search.Step(row))
		finished := must(search.Finished())
		counts[[2]int32{finished[0].Tokens[0], finished[1].Tokens[0]}]++
		search.Close()
	}
	expectEqual(t, "kinds of pair", len(counts), 6)
	p := []float64{0.5, 0.3, 0.2}
	for pair, count := range counts {
		expected := seeds * p[pair[0]] * p[pair[1]] / (1 - p[pair[0]])
		expectEqual(t, fmt.Sprint(pair, count, expected), math.Abs(count-expected) < 4*math.Sqrt(expected), true)
	}
}
