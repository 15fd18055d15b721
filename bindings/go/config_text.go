package composimplex

import (
	"cmp"
	"encoding/json"
)

// A writtenConfig is a Config as the library reads it. Its own fields hide the Config's.
type writtenConfig struct {
	Config
	TopP             *float64      `json:"top_p,omitzero"`
	MinP             *float64      `json:"min_p,omitzero"`
	FrequencyPenalty *float32      `json:"frequency_penalty,omitzero"`
	PresencePenalty  *float32      `json:"presence_penalty,omitzero"`
	Support          []writtenRule `json:"support,omitzero"`
}

type writtenRule struct {
	Rule
	Value *float64 `json:"value,omitzero"`

	Probability *float64 `json:"probability,omitzero"`
	Threshold   *float64 `json:"threshold,omitzero"`
}

func (c Config) text() (string, error) {
	written := writtenConfig{
		Config:           c,
		TopP:             setting(c.TopP),
		MinP:             setting(c.MinP),
		FrequencyPenalty: setting(c.FrequencyPenalty),
		PresencePenalty:  setting(c.PresencePenalty),
	}
	if c.Support != nil {
		written.Support = make([]writtenRule, len(c.Support))
	}
	for index, rule := range c.Support {
		entry := writtenRule{Rule: rule, Value: rule.value()}
		// The library wants a placed XTC's settings in the rule, where Rule has no fields for them.
		if rule.Type == XTCHere && c.XTC != nil {
			entry.Probability, entry.Threshold = c.XTC.Probability, c.XTC.Threshold
			entry.Temperature = cmp.Or(rule.Temperature, c.XTC.Temperature)
			written.XTC = nil
		}
		written.Support[index] = entry
	}
	text, err := json.Marshal(written)
	if err != nil {
		return "", &Error{Status: ErrInvalidConfig, Message: err.Error()}
	}
	return string(text), nil
}

// value is what the rule's Value says, or nil for the default.
func (r Rule) value() *float64 {
	switch r.Type {
	case TopP, Typical, TopH, XTCHere, PenaltiesHere, DRYHere:
		return setting(r.Value)
	}
	return setting(cmp.Or(r.Value, Zero))
}

// setting is what a field that takes Zero says, or nil if it was left out.
func setting[T float32 | float64](field T) *T {
	switch field {
	case 0:
		return nil
	case Zero:
		return new(T)
	}
	return &field
}
