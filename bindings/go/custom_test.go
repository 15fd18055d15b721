package composimplex

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"weak"
)

func quadratic(at Iterate, gradient []float32) error {
	copy(gradient, at.Q)
	return nil
}

func withGradient(gradient Gradient) *Decoder {
	return must(ParseCustomDecoder("{regularizers: [custom], optimizer: {steps: 3, tol: 0}}", Gradients{"custom": gradient}))
}

func TestACustomTermActsAsTheBuiltInOneOnEveryCall(t *testing.T) {
	config := Config{Regularizers: []Regularizer{{Type: KL}, {Type: Quadratic}}, Optimizer: &Optimizer{Steps: 5}, TopK: 50}
	builtIn := must(NewDecoder(config))
	config.Regularizers[1] = Regularizer{Type: Custom, Name: "mine"}
	custom := must(NewCustomDecoder(config, Gradients{"mine": quadratic}))

	// Rows enough for the library's own threads to call back.
	row := recordedRow()
	found, expected := slices.Repeat(row, 16), slices.Clone(row)
	must(custom.Run(Batch{Float32: found, Vocab: len(row)}, Outputs{Overwrite: Probs}))
	must(builtIn.Run(Batch{Float32: expected}, Outputs{Overwrite: Probs}))
	for q := range slices.Chunk(found, len(row)) {
		expectDistribution(t, "q", q, expected)
	}

	short, mask := []float32{0, 0.5, 1, 9}, []uint32{0b0111}
	for seed := range uint64(8) {
		expectEqual(t, "Decoder.Sample", must(custom.Sample(short[:3], seed, 2)), must(builtIn.Sample(short[:3], seed, 2)))
		clone := must(must(custom.NewSampler(seed)).Clone())
		expectEqual(t, "Sampler.Sample", must(clone.Sample(short, mask)), must(builtIn.Sample(short[:3], seed, 0)))
		for step := range uint64(2) {
			expectEqual(t, "Sampler.Next", must(clone.Next(short, mask)), must(builtIn.Sample(short[:3], seed, step)))
		}
	}
}

func TestAGradientSeesTheSupport(t *testing.T) {
	calls := 0
	must(withGradient(func(at Iterate, gradient []float32) error {
		if calls++; calls == 1 {
			expectEqual(t, "iterate", at, Iterate{Tokens: []int32{0, 2}, Logits: []float32{3, 3}, P: []float32{0.5, 0.5}, Q: []float32{0.5, 0.5}, HasStep: true})
		}
		expectEqual(t, "gradient", gradient, []float32{0, 0})
		return nil
	}).Sample([]float32{3, never, 3}, 0, 0))
	expectEqual(t, "calls", calls, 3)
}

func TestASumOverTokensHasExactZerosAlsoWithImportedSettings(t *testing.T) {
	entmax := CustomTerms{"custom": {SumOverTokens: true, Gradient: func(at Iterate, gradient []float32) error {
		for index, q := range at.Q {
			gradient[index] = 2 * float32(math.Sqrt(float64(q)))
		}
		return nil
	}}}
	for _, decoder := range []*Decoder{
		must(entmax.NewDecoder(Config{Regularizers: []Regularizer{{Type: Custom}}})),
		must(Admission{Custom: entmax, Trusted: true}.Import(DialectVLLM, `{"top_k": 3}`, "regularizers: [custom]")),
	} {
		q := []float32{1.6, 1.2, -0.01}
		must(decoder.Run(Batch{Float32: q}, Outputs{Overwrite: Probs}))
		expectDistribution(t, "q", q, []float32{0.64, 0.36, 0})
		expectEqual(t, "the last", q[2], 0)
	}
}

func TestAGradientSeesItsRowTheStepAndTheHistory(t *testing.T) {
	reward := CustomTerm{History: 1, Gradient: func(at Iterate, gradient []float32) error {
		if len(at.History) != 1 || !at.HasStep || at.HasPromptLength {
			return fmt.Errorf("it saw %+v", at)
		}
		gradient[at.Row+int(at.Step)+int(at.History[0])] = -50
		return nil
	}}
	decoder := must(CustomTerms{"custom": reward}.ParseDecoder("{regularizers: [kl, custom], chooser: argmax}"))
	rows, state := make([]float32, 2*16), RowState{Step: 4, History: []int32{0, 2}}
	expectIs(t, "no history", second(decoder.Sample(rows, 0, 0)), ErrInvalidArgument)
	results := must(decoder.Run(Batch{Float32: rows, Vocab: 16}, Outputs{Token: true}, state, state))
	expectEqual(t, "tokens", []int32{results[0].Token, results[1].Token}, []int32{6, 7})
	results = must(decoder.Run(Batch{Float32: rows, Vocab: 16, Labels: []int{9, 8}}, Outputs{Token: true}, state, state))
	expectEqual(t, "labelled", []int32{results[0].Token, results[1].Token}, []int32{15, 14})

	reward.History = -1
	expectIs(t, "a negative history", second(CustomTerms{"custom": reward}.ParseDecoder("{}")), ErrInvalidArgument)
}

func TestEachCallGetsItsOwnGradientsError(t *testing.T) {
	causes := []error{errors.New("first"), errors.New("second"), errors.New("third")}
	decoder := withGradient(func(at Iterate, _ []float32) error { return causes[int(at.Logits[0])] })
	var done sync.WaitGroup
	for index, cause := range causes {
		done.Go(func() {
			for range 100 {
				err := second(decoder.Sample([]float32{float32(index), 0}, 0, 0))
				expectIs(t, "status", err, ErrRegularizerFailed)
				expectIs(t, "cause", err, cause)
			}
		})
	}
	done.Wait()
}

func TestAPanicOrANaNFailsOnlyItsRow(t *testing.T) {
	for message, fail := range map[string]func([]float32){
		"panic: oh no": func([]float32) { panic("oh no") },
		"finite":       func(gradient []float32) { gradient[0] = nan },
	} {
		results, err := withGradient(func(at Iterate, gradient []float32) error {
			if at.Logits[0] == 7 {
				fail(gradient)
			}
			return nil
		}).Run(Batch{Float32: []float32{0, 1, 7, 1}, Vocab: 2}, Outputs{})
		expectEqual(t, "rows", []error{results[0].Err, results[1].Err}, []error{nil, ErrRegularizerFailed})
		expectEqual(t, fmt.Sprint(err), strings.Contains(fmt.Sprint(err), message), true)
	}
}

func TestAGradientLivesAsLongAsWhatCanCallIt(t *testing.T) {
	tracked := func() (Gradient, func() bool) {
		captured := new([64]float32)
		pointer := weak.Make(captured)
		return func(_ Iterate, gradient []float32) error { copy(gradient, captured[:]); return nil },
			func() bool { runtime.GC(); return pointer.Value() != nil }
	}
	gradient, alive := tracked()
	decoder := withGradient(gradient)
	sampler := must(decoder.NewSampler(0))
	decoder.Close()
	expectEqual(t, "alive with a sampler", alive(), true)
	must(sampler.Sample([]float32{0, 1}, nil))
	sampler.Close()
	expectEqual(t, "alive after Close", alive(), false)

	gradient, alive = tracked()
	expectIs(t, "another name", second(ParseCustomDecoder("regularizers: [custom]", Gradients{"other": gradient})), ErrInvalidConfig)
	expectEqual(t, "alive after a refusal", alive(), false)
	expectIs(t, "nil", second(ParseCustomDecoder("{}", Gradients{"custom": nil})), ErrInvalidArgument)
}
