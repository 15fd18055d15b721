package composimplex

import (
	"encoding/json"
	"fmt"
	"math"
)

// A Config describes a decoder. The zero Config is ordinary sampling at temperature 1.
//
// A field left at zero keeps the preset's value or the default. Where 0 is itself a setting, the
// field is a pointer (write new(0.7)) or takes [Zero]. docs/config.md gives each key's meaning and range.
type Config struct {
	Preset      Preset   `json:"preset,omitzero"`
	Temperature *float64 `json:"temperature,omitzero"` // 0 is greedy

	// TopK, TopP and MinP cut in that order after the temperature, as in Transformers and vLLM.
	TopK int     `json:"top_k,omitzero"` // -1 keeps all
	TopP float64 `json:"top_p,omitzero"`
	MinP float64 `json:"min_p,omitzero"`
	// Support is the general form of those three, and an error beside them. A list that is empty
	// but not nil keeps every token.
	Support []Rule `json:"support,omitzero"`

	BaseDistribution BaseDistribution `json:"base_distribution,omitzero"`
	Lambda           *float64         `json:"lambda,omitzero"`
	Regularizers     []Regularizer    `json:"regularizers,omitzero"`
	K                int              `json:"K,omitzero"` // how many samples you will draw
	Solver           Solver           `json:"solver,omitzero"`
	Optimizer        *Optimizer       `json:"optimizer,omitzero"`
	Chooser          Chooser          `json:"chooser,omitzero"`

	Backend Backend `json:"backend,omitzero"`
	Threads int     `json:"threads,omitzero"` // at most this many; 0 is all cores

	LogitBias         LogitBias `json:"logit_bias,omitzero"`
	RepetitionPenalty float32   `json:"repetition_penalty,omitzero"`
	FrequencyPenalty  float32   `json:"frequency_penalty,omitzero"`
	PresencePenalty   float32   `json:"presence_penalty,omitzero"`
	PenaltyWindow     *int      `json:"penalty_window,omitzero"` // -1 is the whole history

	// These cut as TopK does: TopNSigma and TopH before it, and the others after MinP.
	TopNSigma     *float64 `json:"top_n_sigma,omitzero"`
	TypicalP      *float64 `json:"typical_p,omitzero"`
	EpsilonCutoff *float64 `json:"epsilon_cutoff,omitzero"`
	EtaCutoff     *float64 `json:"eta_cutoff,omitzero"`
	TopH          *float64 `json:"top_h,omitzero"`
	MinKeep       int      `json:"min_keep,omitzero"` // the fewest tokens that the rules by probability keep

	XTC                *XTC                `json:"xtc,omitzero"`
	DRY                *DRY                `json:"dry,omitzero"`
	DynamicTemperature *DynamicTemperature `json:"dynamic_temperature,omitzero"`
	Mirostat           *Mirostat           `json:"mirostat,omitzero"`
	AdaptiveP          *AdaptiveP          `json:"adaptive_p,omitzero"`

	NoRepeatNGram       *NoRepeatNGram `json:"no_repeat_ngram,omitzero"`
	SequenceBias        []SequenceBias `json:"sequence_bias,omitzero"`
	BannedSequences     [][]int32      `json:"banned_sequences,omitzero"`
	PenaltiesSkipPrompt []Penalty      `json:"penalties_skip_prompt,omitzero"`

	// SkipUnknownTokens skips a bias or ban on a token outside the vocabulary, where it would fail the row.
	SkipUnknownTokens bool `json:"skip_unknown_tokens,omitzero"`
}

// Zero says 0 where a plain 0 means that the field was left out: in a [Config]'s TopP, MinP,
// FrequencyPenalty and PresencePenalty, and in some [Rule]s. For a number x that may be 0, write
// cmp.Or(x, Zero).
const Zero = math.SmallestNonzeroFloat32

// A BaseDistribution is the softmax that regularisers compare with.
type BaseDistribution struct {
	Temperature float64 `json:"temperature,omitzero"`
}

// A LogitBias adds a number to each listed token's logit. -Inf bans the token.
type LogitBias map[int32]float32

// MarshalJSON quotes the biases that JSON has no number for.
func (b LogitBias) MarshalJSON() ([]byte, error) {
	written := make(map[int32]any, len(b))
	for token, bias := range b {
		written[token] = writtenBias(bias)
	}
	return json.Marshal(written)
}

func writtenBias(bias float32) any {
	if wide := float64(bias); math.IsInf(wide, 0) || math.IsNaN(wide) {
		return fmt.Sprint(bias)
	}
	return bias
}

// A Chooser picks a token from the distribution.
type Chooser string

// The choosers.
const (
	Multinomial Chooser = "multinomial"
	Argmax      Chooser = "argmax"
	Gumbel      Chooser = "gumbel" // draws as Multinomial does, but a small change in the logits seldom changes the token
)

// A Preset is a named config.
type Preset string

// The presets.
const (
	BestOfK          Preset = "best_of_k"
	BestOfKDiversity Preset = "best_of_k_diversity"
	Greedy           Preset = "greedy"
)

// A Rule narrows the support. It sees what the rule before it kept.
//
// A Value of 0 keeps every token under TopK, MinP, Epsilon, Eta and TopNSigma, as in a config's text.
// Under TopP, Typical and TopH, where it would keep only one, it stands for the rule's default, and
// [Zero] says 0.
type Rule struct {
	Type        RuleType `json:"type"`
	Value       float64  `json:"value"`                // its k, p, cutoff or n
	Temperature float64  `json:"temperature,omitzero"` // the rule's own; the default is 1
}

// A RuleType is a kind of [Rule].
type RuleType string

// The support rules.
const (
	TopK      RuleType = "top_k"
	TopP      RuleType = "top_p"
	MinP      RuleType = "min_p"
	Typical   RuleType = "typical"
	Epsilon   RuleType = "epsilon"
	Eta       RuleType = "eta"
	TopNSigma RuleType = "top_n_sigma"
	TopH      RuleType = "top_h"

	// These take no Value. They make the Config's XTC, penalties or DRY act at their place in the list.
	XTCHere       RuleType = "xtc"
	PenaltiesHere RuleType = "penalties"
	DRYHere       RuleType = "dry"
)

// A Regularizer is one term of the objective.
type Regularizer struct {
	Type RegularizerType `json:"type"`
	// Alpha is the term's share. Give every term one, summing to 1, or none for equal shares.
	Alpha *float64 `json:"alpha,omitzero"`

	K          int        `json:"K,omitzero"`           // for Coverage and DiversityGap
	TopM       int        `json:"top_m,omitzero"`       // for Coverage
	WeightMode WeightMode `json:"weight_mode,omitzero"` // for Coverage
	GapTau     float64    `json:"gap_tau,omitzero"`     // for DiversityGap
	Normalize  *bool      `json:"normalize,omitzero"`   // for DiversityGap
	Name       string     `json:"name,omitzero"`        // for Custom: its key in [Gradients]
}

// A RegularizerType is a kind of [Regularizer].
type RegularizerType string

// The regularisers.
const (
	Entropy      RegularizerType = "entropy"
	KL           RegularizerType = "kl_to_base"
	JS           RegularizerType = "js_to_base"
	Quadratic    RegularizerType = "quadratic"
	Coverage     RegularizerType = "coverage"
	DiversityGap RegularizerType = "diversity_gap"
	Custom       RegularizerType = "custom" // needs [NewCustomDecoder]
)

// A WeightMode says how [Coverage] weighs the tokens.
type WeightMode string

// The weight modes.
const (
	WeightReference   WeightMode = "reference"
	WeightTopM        WeightMode = "topm"
	WeightTopML2      WeightMode = "topm_l2"
	WeightTopMUniform WeightMode = "topm_uniform"
)

// A Solver is a way to find the distribution.
type Solver string

// The solvers.
const (
	SolverAuto         Solver = "auto"
	SolverClosedForm   Solver = "closed_form"
	SolverMirrorAscent Solver = "mirror_ascent"
	SolverExact        Solver = "exact"
	SolverSoftmax      Solver = "softmax"
	SolverGreedy       Solver = "greedy" // only in a [Result]
)

// An Optimizer holds the settings of mirror ascent.
type Optimizer struct {
	Steps        int      `json:"steps,omitzero"`
	LearningRate float64  `json:"lr,omitzero"`
	Tolerance    *float64 `json:"tol,omitzero"` // 0 runs every step
}

// A Backend is where rows are solved.
type Backend string

// The backends.
const (
	BackendAuto Backend = "auto"
	BackendCPU  Backend = "cpu"
	BackendGPU  Backend = "gpu"
)
