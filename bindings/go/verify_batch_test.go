package composimplex

import (
	"errors"
	"slices"
	"testing"
)

func TestManyDraftsAreVerifiedInOneCall(t *testing.T) {
	decoder, broken := open(t, "greedy"), errors.New("the grammar broke")
	plain := Verification{Target: Batch{Float32: slices.Repeat([]float32{1, 0}, 3), Vocab: 2}, Draft: Draft{Tokens: []int32{0, 0}}}
	sequences := slices.Repeat([]Verification{plain}, 5)
	var asked []int
	sequences[1].Target.Masks = []uint32{3, 0, 3}
	sequences[2].Outputs = &Outputs{RawLogProb: true, Alternatives: 2, RankByRawModel: true}
	sequences[2].Test = func(row int, tokens []int32, allowed []bool) error {
		asked = append(asked, row)
		for index, token := range tokens {
			allowed[index] = row != 1 || token != 0
		}
		return nil
	}
	sequences[3].EndTokens = []int32{0}
	sequences[4].Test = func(int, []int32, []bool) error { return broken }
	var samplers Samplers
	for range sequences {
		samplers = append(samplers, must(decoder.NewSampler(0)))
	}

	verdicts, err := samplers.Verify(sequences, 1)
	expectIs(t, "the call", err, ErrEmptySupport)
	failed, _ := errors.AsType[*Error](err)
	expectEqual(t, "failed sequences", failed.FailedRows, []int{1, 4})
	expectEqual(t, "plain", verdicts[0], Verdict{Accepted: 2})
	expectEqual(t, "masked", verdicts[1], Verdict{Err: err, Token: -1})
	expectEqual(t, "ended", verdicts[3], Verdict{Ended: true})
	expectIs(t, "a failed test", verdicts[4].Err, ErrCallbackFailed)
	expectIs(t, "its cause", verdicts[4].Err, broken)
	expectEqual(t, "rows asked about", asked, []int{0, 1})
	expectEqual(t, "rows reached", tokensOf(verdicts[2].Rows), []int32{0, 1})
	last := verdicts[2].Rows[1]
	expectEqual(t, "outputs", []any{last.LogProb, len(last.Alternatives)}, []any{float32(0), 2})
	expectNear(t, "raw log-probability", last.RawLogProb, -1.3132617)
	expectEqual(t, "histories", mapped(samplers, func(s *Sampler) []int32 { return must(s.Tokens(0)) }), [][]int32{{0, 0, 0}, {}, {0, 1}, {0}, {}})
}

func TestABatchGivesEachSequencesOwnVerdictByRejection(t *testing.T) {
	decoder := open(t, "{}")
	each := Verification{
		Target: Batch{Float32: slices.Repeat(logitsOf(0.5, 0.3, 0.2), 3), Vocab: 3},
		Draft:  Draft{Tokens: []int32{2, 1}, Distributions: &Batch{Float32: []float32{0, 0.5, 0.5, 0, 0.5, 0.5}, Vocab: 3}, Form: Probs},
	}
	var samplers Samplers
	var expected []Verdict
	for seed := range uint64(20) {
		samplers = append(samplers, must(decoder.NewSampler(seed)))
		accepted, token, err := must(decoder.NewSampler(seed)).Verify(each.Target, each.Draft)
		expected = append(expected, Verdict{Err: err, Accepted: accepted, Token: token})
	}
	expectEqual(t, "verdicts", must(samplers.Verify(slices.Repeat([]Verification{each}, 20), -1)), expected)
}

func TestADraftWithTooFewRowsFailsAlone(t *testing.T) {
	decoder, good := open(t, "{}"), Verification{Target: Batch{Float32: []float32{0}}}
	samplers := Samplers{must(decoder.NewSampler(0)), must(decoder.NewSampler(1))}
	verdicts, err := samplers.Verify([]Verification{{Target: good.Target, Draft: Draft{Tokens: []int32{0}}}, good}, 0)
	expectIs(t, "the call", err, ErrInvalidArgument)
	expectIs(t, "the first", verdicts[0].Err, ErrInvalidArgument)
	expectEqual(t, "the second", verdicts[1], Verdict{})
}

func TestARefusedBatchOfDraftsHasNoVerdicts(t *testing.T) {
	sampler, good := must(open(t, "{}").NewSampler(0)), Verification{Target: Batch{Float32: []float32{0}}}
	refused := func(what string, samplers Samplers, threads int, sequences ...Verification) {
		verdicts, err := samplers.Verify(sequences, threads)
		expectIs(t, what, err, ErrInvalidArgument)
		expectEqual(t, what, verdicts, nil)
	}
	refused("too many", Samplers{sampler}, 0, good, good)
	refused("a sampler twice", Samplers{sampler, sampler}, 0, good, good)
	refused("negative threads", Samplers{sampler}, -2, good)
	refused("a backend", Samplers{sampler}, 0, Verification{Target: good.Target, Outputs: &Outputs{Backend: BackendCPU}})
	expectEqual(t, "none", len(must(Samplers{}.Verify(nil, 0))), 0)

	defer func() {
		expectEqual(t, "the panic", recover(), any("in the test"))
		expectEqual(t, "length", must(sampler.Info()).Length, 0)
	}()
	good.Test = func(int, []int32, []bool) error { panic("in the test") }
	Samplers{sampler}.Verify([]Verification{good}, 0)
}
