package composimplex

import "encoding/json"

// XTC removes, with some probability, all but the least likely of the tokens above a threshold.
type XTC struct {
	Probability *float64 `json:"probability,omitzero"`
	Threshold   *float64 `json:"threshold,omitzero"`
	Temperature float64  `json:"temperature,omitzero"` // its own, as a [Rule]'s
}

// DRY penalises a token that would make a repeated run longer.
type DRY struct {
	Multiplier    *float64  `json:"multiplier,omitzero"`
	Base          float64   `json:"base,omitzero"`
	AllowedLength *int      `json:"allowed_length,omitzero"`
	Window        *int      `json:"window,omitzero"`   // -1 is the whole history
	Breakers      [][]int32 `json:"breakers,omitzero"` // [Vocabulary.DRYBreakers] makes them from text
}

// DynamicTemperature moves the temperature within Range of the config's, by the support's entropy.
type DynamicTemperature struct {
	Range    *float64 `json:"range,omitzero"`
	Exponent *float64 `json:"exponent,omitzero"`
}

// Mirostat steers the surprise of the drawn tokens towards Tau bits. It needs a [Sampler].
type Mirostat struct {
	Version int      `json:"version,omitzero"`
	Tau     *float64 `json:"tau,omitzero"`
	Eta     *float64 `json:"eta,omitzero"`
}

// AdaptiveP favours tokens whose probability is near Target. It needs a [Sampler].
type AdaptiveP struct {
	Target *float64 `json:"target,omitzero"`
	Decay  *float64 `json:"decay,omitzero"`
}

// NoRepeatNGram bans a token that would repeat a run of Size tokens.
type NoRepeatNGram struct {
	Size   *int `json:"size,omitzero"`
	Window *int `json:"window,omitzero"` // -1 is the whole history
}

// A SequenceBias is added to the logit of the last of its tokens, when the history ends in the others.
// -Inf bans it.
type SequenceBias struct {
	Tokens []int32 `json:"tokens"`
	Bias   float32 `json:"bias"`
}

// MarshalJSON quotes a bias that JSON has no number for.
func (b SequenceBias) MarshalJSON() ([]byte, error) {
	return json.Marshal(map[string]any{"tokens": b.Tokens, "bias": writtenBias(b.Bias)})
}

// A Penalty names one of a [Config]'s penalties.
type Penalty string

// The penalties.
const (
	PenaltyRepetition Penalty = "repetition"
	PenaltyPresence   Penalty = "presence"
	PenaltyFrequency  Penalty = "frequency"
)
