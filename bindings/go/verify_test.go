package composimplex

import (
	"fmt"
	"math"
	"slices"
	"testing"
)

func TestAMatchGivesTheTextOfPlainDraws(t *testing.T) {
	decoder, row := open(t, "{temperature: 2, frequency_penalty: 1, mirostat: 2}"), recordedRow()[:2000]
	target := Batch{Float32: slices.Repeat(row, 5), Vocab: len(row)}
	for right := range 5 {
		plain, verifier := must(decoder.NewSampler(3)), must(decoder.NewSampler(3))
		expected := draws(plain, row, right+1)
		wrong := slices.Repeat([]int32{expected[right] ^ 1}, 4-right)
		accepted, token, err := verifier.Verify(target, Draft{Tokens: slices.Concat(expected[:right], wrong)})
		expectEqual(t, "the verdict", []any{accepted, token, err}, []any{right, expected[right], nil})
		expectEqual(t, "the state", must(verifier.Save()), must(plain.Save()))
	}
	accepted, token, err := must(decoder.NewSampler(3)).Verify(Batch{Float32: row}, Draft{})
	expectEqual(t, "no draft", []any{accepted, token, err}, []any{0, draws(must(decoder.NewSampler(3)), row, 1)[0], nil})
}

func TestRejectionKeepsTheDistributionAndAcceptsTheOverlap(t *testing.T) {
	const seeds = 2000
	decoder, q := open(t, "{}"), []float64{0.5, 0.3, 0.2}
	target := Batch{Float32: slices.Repeat(logitsOf(q...), 2), Vocab: 3}
	for _, draft := range []Draft{
		{Distributions: &Batch{Float32: logitsOf(0, 0.5, 0.5)}},
		{Distributions: &Batch{Float16: []uint16{0, 0x3800, 0x3800}}, Form: Probs},
		{Distributions: &Batch{Float32: logitsOf(0.5, 0.5), Candidates: []int32{2, 1}, Vocab: 3}},
	} {
		counts := make([]float64, 3)
		for seed := range uint64(seeds) {
			draft.Tokens = []int32{must(decoder.Sample([]float32{never, 0, 0}, seed, 0))}
			sampler := must(decoder.NewSampler(seed))
			accepted, token, err := sampler.Verify(target, draft)
			expectIs(t, "Verify", err, nil)
			if accepted == 1 {
				token = draft.Tokens[0]
			}
			expectEqual(t, "only token 0 is left after a rejection", token == 0, accepted == 0)
			counts[token]++
			sampler.Close()
		}
		for token, p := range q {
			expectEqual(t, fmt.Sprint(counts), math.Abs(counts[token]-seeds*p) < 4*math.Sqrt(seeds*p*(1-p)), true)
		}
	}
}

func TestAFailedVerificationChangesNothing(t *testing.T) {
	sampler, rows := must(open(t, "greedy").NewSampler(0)), Batch{Float32: []float32{1, 0, 0, 1}, Vocab: 2}
	before := must(sampler.Save())
	refused := func(what string, target Batch, draft Draft, status error) {
		accepted, token, err := sampler.Verify(target, draft)
		expectIs(t, what, err, status)
		expectEqual(t, what, []any{accepted, token, must(sampler.Save())}, []any{0, int32(-1), before})
	}
	first := []int32{0}
	refused("a NaN", Batch{Float32: []float32{1, 0, nan, 0}, Vocab: 2}, Draft{Tokens: first}, ErrInvalidLogits)
	refused("a masked row", Batch{Float32: rows.Float32, Vocab: 2, Masks: []uint32{1, 0}}, Draft{Tokens: first}, ErrEmptySupport)
	refused("too few rows", rows, Draft{Tokens: []int32{0, 1}}, ErrInvalidArgument)
	refused("too many distributions", rows, Draft{Tokens: first, Distributions: &rows}, ErrInvalidArgument)
	refused("an unknown form", rows, Draft{Tokens: first, Form: 9}, ErrInvalidArgument)
	refused("given tokens", Batch{Float32: rows.Float32, GivenTokens: first}, Draft{}, ErrInvalidArgument)
}
