package composimplex

import (
	"cmp"
	"math"
	"testing"
)

func TestATypedConfigResolvesAsItsText(t *testing.T) {
	for text, config := range map[string]Config{
		"{}":                               {},
		"greedy":                           {Preset: Greedy},
		"temperature: 0":                   {Temperature: new(0.0)},
		"{preset: best_of_k, support: []}": {Preset: BestOfK, Support: []Rule{}},
		"{preset: best_of_k_diversity, K: 4, optimizer: {steps: 5}}": {
			Preset: BestOfKDiversity, K: 4, Optimizer: &Optimizer{Steps: 5},
		},
		"{temperature: 0.7, top_k: 40, top_p: 0.9, min_p: 0.1, solver: softmax}": {
			Temperature: new(0.7), TopK: 40, TopP: 0.9, MinP: 0.1, Solver: SolverSoftmax,
		},
		`support: [{type: topm, value: 9}, {type: topp, top_p: 0.8, temperature: 2}, minp, typical,
			epsilon, eta, top_n_sigma]`: {Support: []Rule{
			{Type: TopK, Value: 9}, {TopP, 0.8, 2}, {Type: MinP, Value: 0.05}, {Type: Typical, Value: 0.95},
			{Type: Epsilon, Value: 3e-4}, {Type: Eta, Value: 5e-4}, {Type: TopNSigma, Value: 1},
		}},
		"support: [topp, typical, top_h]":    {Support: []Rule{{Type: TopP}, {Type: Typical}, {Type: TopH}}},
		"support: full":                      {Support: []Rule{{Type: TopK}, {Type: MinP}, {Type: Epsilon}, {Type: Eta}, {Type: TopNSigma}}},
		"support: {type: topp, top_p: 0}":    {Support: []Rule{{Type: TopK, Value: Zero}, {Type: TopP, Value: Zero}, {Type: MinP, Value: Zero}}},
		"best_of_k":                          {Preset: BestOfK, TopP: 0, MinP: 0},
		"top_p: 0":                           {TopP: cmp.Or(0.0, Zero), FrequencyPenalty: Zero, PresencePenalty: Zero},
		"{preset: best_of_k, support: full}": {Preset: BestOfK, MinP: Zero},
		"{top_n_sigma: 2, typical_p: 0, epsilon_cutoff: 0.01, eta_cutoff: 0.02}": {
			TopNSigma: new(2.0), TypicalP: new(0.0), EpsilonCutoff: new(0.01), EtaCutoff: new(0.02),
		},
		"skip_unknown_tokens: true":             {SkipUnknownTokens: true},
		"{top_h: 0.3, top_p: 0.5, min_keep: 3}": {TopH: new(0.3), TopP: 0.5, MinKeep: 3},
		`{support: [{type: top_h, top_h: 0.3}, {type: xtc, probability: 0.4, threshold: 0.2, temperature: 2}, penalties, dry],
			presence_penalty: 1, dry: {multiplier: 1}}`: {
			Support: []Rule{{Type: TopH, Value: 0.3}, {Type: XTCHere}, {Type: PenaltiesHere}, {Type: DRYHere}},
			XTC:     &XTC{Probability: new(0.4), Threshold: new(0.2), Temperature: 2}, PresencePenalty: 1, DRY: &DRY{Multiplier: new(1.0)},
		},
		`{xtc: {probability: 0.4, threshold: 0.2, temperature: 2}, dynamic_temperature: {range: 0.3, exponent: 2},
			dry: {multiplier: 0.7, base: 2, allowed_length: 3, window: -1, breakers: [[1], [5, 6]]}}`: {
			XTC:                &XTC{Probability: new(0.4), Threshold: new(0.2), Temperature: 2},
			DynamicTemperature: &DynamicTemperature{Range: new(0.3), Exponent: new(2.0)},
			DRY:                &DRY{Multiplier: new(0.7), Base: 2, AllowedLength: new(3), Window: new(-1), Breakers: [][]int32{{1}, {5, 6}}},
		},
		`{no_repeat_ngram: {size: 3, window: 9}, sequence_bias: [{tokens: [5, 6], bias: -0.1}, {tokens: [8], bias: "-inf"}],
			banned_sequences: [[1, 2]], presence_penalty: 1, penalties_skip_prompt: [repetition, presence, frequency]}`: {
			NoRepeatNGram:   &NoRepeatNGram{Size: new(3), Window: new(9)},
			SequenceBias:    []SequenceBias{{Tokens: []int32{5, 6}, Bias: -0.1}, {Tokens: []int32{8}, Bias: never}},
			BannedSequences: [][]int32{{1, 2}}, PresencePenalty: 1,
			PenaltiesSkipPrompt: []Penalty{PenaltyRepetition, PenaltyPresence, PenaltyFrequency},
		},
		"mirostat: {version: 1, tau: 3, eta: 0.2}": {Mirostat: &Mirostat{Version: 1, Tau: new(3.0), Eta: new(0.2)}},
		"adaptive_p: {target: 0.4, decay: 0}":      {AdaptiveP: &AdaptiveP{Target: new(0.4), Decay: new(0.0)}},
		"{regularizers: [entropy, kl, js, quadratic], lambda: 2, base_distribution: {temperature: 3}, solver: exact}": {
			Regularizers: []Regularizer{{Type: Entropy}, {Type: KL}, {Type: JS}, {Type: Quadratic}},
			Lambda:       new(2.0), BaseDistribution: BaseDistribution{Temperature: 3}, Solver: SolverExact,
		},
		`{regularizers: [{type: coverage, alpha: 0.25, K: 3, top_m: 2, weight_mode: reference},
			{type: diversity, alpha: 0.75, gap_tau: 2, normalize: false}],
			solver: mirror_ascent, optimizer: {lr: 0.01, tol: 0}}`: {
			Regularizers: []Regularizer{
				{Type: Coverage, Alpha: new(0.25), K: 3, TopM: 2, WeightMode: WeightReference},
				{Type: DiversityGap, Alpha: new(0.75), GapTau: 2, Normalize: new(false)},
			},
			Solver: SolverMirrorAscent, Optimizer: &Optimizer{LearningRate: 0.01, Tolerance: new(0.0)},
		},
		`{chooser: argmax, backend: cpu, threads: 1, logit_bias: {3: -0.1, 5: "-inf"}, repetition_penalty: 1.1,
			frequency_penalty: 0.2, presence_penalty: 0.3, penalty_window: 0}`: {
			Chooser: Argmax, Backend: BackendCPU, Threads: 1, LogitBias: map[int32]float32{3: -0.1, 5: never},
			RepetitionPenalty: 1.1, FrequencyPenalty: 0.2, PresencePenalty: 0.3, PenaltyWindow: new(0),
		},
	} {
		resolved := must(must(NewDecoder(config)).ResolvedConfig())
		expectEqual(t, text, resolved, must(open(t, text).ResolvedConfig()))
		expectEqual(t, "reloaded", must(open(t, resolved).ResolvedConfig()), resolved)
	}
}

func TestBadConfigsAreRefused(t *testing.T) {
	for what, config := range map[string]Config{
		"NaN":          {Temperature: new(math.NaN())},
		"NaN bias":     {LogitBias: map[int32]float32{1: nan}},
		"out of range": {TopP: 2},
		"unknown name": {Solver: "newton"},
	} {
		expectIs(t, what, second(NewDecoder(config)), ErrInvalidConfig)
	}
	expectIs(t, "empty", second(ParseDecoder("")), ErrInvalidConfig)
	expectIs(t, "NUL", second(ParseDecoder("greedy\x00 and more")), ErrInvalidConfig)
}
