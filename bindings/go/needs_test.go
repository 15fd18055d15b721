package composimplex

import (
	"math"
	"testing"
)

func TestADecoderSaysWhatItNeeds(t *testing.T) {
	decoder := open(t, "{top_k: 40, repetition_penalty: 1.1, penalty_window: 9, logit_bias: {7: 1, 3: -1}, backend: cpu, threads: 3}")
	needs := must(decoder.Needs(1000))
	expectEqual(t, "work", needs.Work > 0, true)
	expectEqual(t, "needs", needs, Needs{
		History: 9, BestTokens: 40, BestTokensForMetrics: 40, Work: needs.Work, Seed: true, Backend: BackendCPU, Threads: 3,
	})
	expectEqual(t, "named tokens", must(decoder.NamedTokens()), []int32{3, 7})
	expectEqual(t, "no named tokens", len(must(open(t, "{}").NamedTokens())), 0)
	expectIs(t, "a bad vocabulary", second(decoder.Needs(-1)), ErrInvalidArgument)

	needs = must(open(t, "{chooser: argmax, presence_penalty: 1, penalty_window: -1, penalties_skip_prompt: [presence]}").Needs(1000))
	expectEqual(t, "history", needs.History, math.MaxInt)
	expectEqual(t, "flags", []bool{needs.Seed, needs.Choice, needs.Sampler, needs.PromptLength}, []bool{false, true, false, true})
	expectEqual(t, "backend", needs.Backend, BackendAuto)
	expectEqual(t, "state", must(open(t, "mirostat: {version: 2}").Needs(1000)).Sampler, true)
}
