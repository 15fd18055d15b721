package composimplex

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
)

func solved(decoder *Decoder, state RowState, logits ...float32) []float32 {
	must(decoder.Run(Batch{Float32: logits}, Outputs{Overwrite: Probs}, state))
	return logits
}

func TestEachDialectGivesItsToolsDistribution(t *testing.T) {
	for _, dialect := range []Dialect{DialectVLLM, DialectOpenAI} {
		decoder := must(ImportDecoder(dialect, `{"presence_penalty": 1.5, "stream": true}`, ImportOptions{}))
		expectDistribution(t, "vLLM", solved(decoder, RowState{History: []int32{0}, PromptLength: new(1)}, 0, 0), []float32{0.5, 0.5})
	}

	decoder := must(ImportDecoder(DialectTransformers, `{"do_sample": true, "repetition_penalty": 2}`, ImportOptions{}))
	history := append([]int32{0}, slices.Repeat([]int32{2}, 64)...)
	expectDistribution(t, "Transformers", solved(decoder, RowState{History: history}, 2, 1, never), []float32{0.5, 0.5, 0})

	// DRY takes 1.4 from token 3, unless a breaker cuts the run. A colon is one by default.
	lifted := float32(math.Exp(1.4))
	for piece, expected := range map[string][]float32{
		"b": {0.25, 0.25, 0.25, 0.25},
		":": {1 / (3 + lifted), 1 / (3 + lifted), 1 / (3 + lifted), lifted / (3 + lifted)},
	} {
		options := ImportOptions{Vocabulary: &Vocabulary{Pieces: []string{"a", piece, "c", "d"}}}
		decoder = must(ImportDecoder(DialectLlamaCpp, `{"temperature": 1, "dry_multiplier": 0.8}`, options))
		expectDistribution(t, piece, solved(decoder, RowState{History: []int32{0, 1, 2, 3, 0, 1, 2}}, 0, 0, 0, 1.4), expected)
	}
}

func TestOverridesReplaceTheTranslation(t *testing.T) {
	resolved := func(settings string, options ImportOptions) string {
		return must(must(ImportDecoder(DialectVLLM, settings, options)).ResolvedConfig())
	}
	const settings = `{"temperature": 0.7, "presence_penalty": 1, "frequency_penalty": 2}`
	typed := resolved(settings, ImportOptions{Overrides: &Config{Lambda: new(2.0), FrequencyPenalty: Zero}})
	expectEqual(t, "as text", typed, resolved(settings, ImportOptions{OverridesText: "{lambda: 2, frequency_penalty: 0}"}))
	expectEqual(t, "changed", typed != resolved(settings, ImportOptions{}), true)
	expectEqual(t, "none", resolved(settings, ImportOptions{Overrides: &Config{}}), resolved(settings, ImportOptions{}))
}

func TestBadImportsAreRefused(t *testing.T) {
	err := second(ImportDecoder(DialectTransformers, `{"guidance_scale": 2}`, ImportOptions{}))
	expectIs(t, "not honoured", err, ErrInvalidConfig)
	expectEqual(t, fmt.Sprint(err), strings.Contains(fmt.Sprint(err), "guidance_scale"), true)
	expectIs(t, "NUL", second(ImportDecoder(DialectVLLM, "{}\x00", ImportOptions{})), ErrInvalidConfig)
	expectIs(t, "NaN", second(ImportDecoder(DialectVLLM, "{}", ImportOptions{Overrides: &Config{TopP: math.NaN()}})), ErrInvalidConfig)
	expectIs(t, "both", second(ImportDecoder(DialectVLLM, "{}", ImportOptions{Overrides: &Config{}, OverridesText: "{}"})), ErrInvalidArgument)
}

func TestBreakersAreMadeFromText(t *testing.T) {
	vocabulary := Vocabulary{Pieces: []string{"x\n", "a", "bc", "b", "c", "\x00\xff", ""}}
	sorted := func() [][]int32 {
		return slices.SortedFunc(slices.Values(must(vocabulary.DRYBreakers("\n", "abc"))), slices.Compare)
	}
	expectEqual(t, "by the longest pieces", sorted(), [][]int32{{0}, {1, 2}})
	expectEqual(t, "no texts", len(must(vocabulary.DRYBreakers())), 0)

	vocabulary.Tokenize = func(text string) ([]int32, error) {
		return map[string][]int32{"bc": {3, 4}, "c": {4}}[text], nil
	}
	expectEqual(t, "by the tokenizer", sorted(), [][]int32{{0}, {1, 3, 4}})

	cause := errors.New("no tokenizer")
	vocabulary.Tokenize = func(string) ([]int32, error) { return nil, cause }
	expectIs(t, "its error", second(vocabulary.DRYBreakers("abc")), cause)
}
