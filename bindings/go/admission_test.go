package composimplex

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
)

func TestARequestGivesADecoderAndTheHostsKeys(t *testing.T) {
	const request = `{"temperature": 0, "min_tokens": 1, "allowed_token_ids": [0, 2], "response_format": {"type":"json_object"}}`
	terms := Admission{Vocab: 3, EndTokens: []int32{0}}
	expectIs(t, "a key that nobody honours", second(terms.Import(DialectVLLM, request, "")), ErrInvalidConfig)
	terms.HostKeys = []string{"response_format", "max_tokens"}
	decoder := must(terms.Import(DialectVLLM, request, ""))
	expectEqual(t, "host settings", must(decoder.HostSettings()), map[string]json.RawMessage{"response_format": []byte(`{"type":"json_object"}`)})
	expectEqual(t, "tokens", draws(must(decoder.NewSampler(0)), []float32{9, 8, 1}, 2), []int32{2, 0})
	expectEqual(t, "not admitted", len(must(open(t, "{}").HostSettings())), 0)
}

func TestEachTermOfAnAdmissionIsRead(t *testing.T) {
	const longWindow = "dry: {window: -1}"
	work := must(open(t, "{}").Needs(3)).Work
	for _, refused := range []struct {
		terms         Admission
		config, cause string
	}{
		{Admission{Vocab: 3}, "backend: gpu", "backend"},
		{Admission{Vocab: 3}, "logit_bias: {3: 1}", "vocabulary of 3"},
		{Admission{Vocabulary: &Vocabulary{Pieces: []string{"a", "b"}}}, "logit_bias: {2: 1}", "vocabulary of 2"},
		{Admission{Vocab: 3, MaxTextBytes: 5}, "greedy", "is 5"},
		{Admission{Vocab: 3, MaxWork: work + 50000}, longWindow, "work"},
		{Admission{Vocab: 3}, "greedy\x00", "NUL"},
		{Admission{Vocab: 3}, "greedy # \xff", "UTF-8"},
	} {
		err := second(refused.terms.Parse(refused.config))
		if !errors.Is(err, ErrInvalidConfig) || !strings.Contains(err.Error(), refused.cause) {
			t.Errorf("%q: got the error %v, want ErrInvalidConfig with %q", refused.config, err, refused.cause)
		}
	}
	expectIs(t, "a short history", second(Admission{Vocab: 3, MaxWork: work + 50000, MaxHistory: 4}.Parse(longWindow)), nil)
	expectIs(t, "trusted", second(Admission{Trusted: true}.Parse("threads: 2")), nil)
	for _, terms := range []Admission{{}, {Vocab: 3, MaxHistory: -1}, {Vocab: 3, HostKeys: []string{"\x00"}}} {
		expectIs(t, "the server's fault", second(terms.Parse("{}")), ErrInvalidArgument)
	}
}

func TestARequestNamesTheServersGradientsAndUsesItsVocabulary(t *testing.T) {
	terms := Admission{Vocabulary: &Vocabulary{Pieces: []string{"a", "\n"}}, Custom: CustomTerms{"avoid": {Gradient: avoidingToken0}}}
	row := []float32{1, 0}
	naming := must(terms.Import(DialectVLLM, `{"temperature": 1}`, "{regularizers: [kl, {type: custom, name: avoid}], chooser: argmax}"))
	expectEqual(t, "tokens", []int32{must(naming.Sample(row, 0, 0)), must(must(terms.Parse("greedy")).Sample(row, 0, 0))}, []int32{1, 0})
	expectIs(t, "another name", second(terms.Parse("regularizers: [kl, custom]")), ErrInvalidConfig)

	biased := must(terms.Import(DialectLlamaCpp, `{"temperature": 0, "logit_bias": [["\n", 5]]}`, ""))
	expectEqual(t, "a bias on text", must(must(biased.NewSampler(0)).Next(row, nil)), 1)
}
