package composimplex_test

import (
	"errors"
	"fmt"
	"log"
	"math"
	"slices"

	"example.com/composimplex"
)

func ExampleDecoder_Run() {
	decoder, err := composimplex.NewDecoder(composimplex.Config{Temperature: new(0.5), TopK: 2})
	if err != nil {
		log.Fatal(err)
	}
	defer decoder.Close()

	batch := composimplex.Batch{Float32: []float32{1, 0, 2}}
	results, err := decoder.Run(batch, composimplex.Outputs{Sparse: 10})
	if err != nil {
		log.Fatal(err)
	}
	for _, pair := range results[0].Sparse {
		fmt.Printf("token %d: %.2f\n", pair.Token, pair.Prob)
	}
	// Output:
	// token 2: 0.88
	// token 0: 0.12
}

func ExampleSampler() {
	decoder, err := composimplex.ParseDecoder("{temperature: 0, presence_penalty: 5}")
	if err != nil {
		log.Fatal(err)
	}
	defer decoder.Close()
	sampler, err := decoder.NewSampler(42)
	if err != nil {
		log.Fatal(err)
	}
	defer sampler.Close()

	logits, allButToken3 := []float32{1, 3, 2, 9}, []uint32{0b0111}
	for range 3 {
		fmt.Println(sampler.Next(logits, allButToken3))
	}
	// Output:
	// 1 <nil>
	// 2 <nil>
	// 0 <nil>
}

func ExampleDecoder_NewSpreadGroup() {
	decoder, err := composimplex.NewDecoder(composimplex.Config{})
	if err != nil {
		log.Fatal(err)
	}
	group, err := decoder.NewSpreadGroup(42, 4)
	if err != nil {
		log.Fatal(err)
	}
	defer group.Close()

	row := []float32{math.Ln2, 0, 0} // the probabilities are 1/2, 1/4 and 1/4
	results, err := group.Next(composimplex.Batch{Float32: slices.Repeat(row, 4), Vocab: 3}, composimplex.Outputs{})
	counts := make([]int, 3)
	for _, result := range results {
		counts[result.Token]++
	}
	fmt.Println(counts, err)
	// Output: [2 1 1] <nil>
}

func ExampleImportDecoder() {
	// A model's own settings, plus Best-of-K's regularisers.
	decoder, err := composimplex.ImportDecoder(composimplex.DialectTransformers,
		`{"do_sample": true, "temperature": 0.6, "top_k": 20, "eos_token_id": 2}`,
		composimplex.ImportOptions{OverridesText: "regularizers: [kl, coverage]"})
	if err != nil {
		log.Fatal(err)
	}
	needs, err := decoder.Needs(50000)
	fmt.Println(needs.BestTokens, err)
	// Output: 20 <nil>
}

func ExampleGradient() {
	// A cost of 1 for each unit of mass on an odd token.
	preferEven := func(at composimplex.Iterate, gradient []float32) error {
		for index, token := range at.Tokens {
			gradient[index] = float32(token % 2)
		}
		return nil
	}
	decoder, err := composimplex.ParseCustomDecoder("{lambda: 2, regularizers: [entropy, custom]}",
		composimplex.Gradients{"custom": preferEven})
	if err != nil {
		log.Fatal(err)
	}
	row := []float32{0, 0}
	_, err = decoder.Run(composimplex.Batch{Float32: row}, composimplex.Outputs{Overwrite: composimplex.Probs})
	fmt.Printf("%.2f %v\n", row, err)
	// Output: [0.73 0.27] <nil>
}

func ExampleBeamSearch() {
	// A model that looks only at the last token; token 0 ends the text.
	after := [][]float32{{0, 0, 0}, {0, 1, 3}, {4, 1, 0}}
	search, err := composimplex.NewBeamSearch(composimplex.BeamOptions{Width: 2, MaxLength: 8, EndTokens: []int32{0}})
	if err != nil {
		log.Fatal(err)
	}
	defer search.Close()

	for logits := after[1]; logits != nil; {
		live, err := search.Step(composimplex.Batch{Float32: logits, Vocab: 3})
		if err != nil {
			log.Fatal(err)
		}
		logits = nil
		for _, beam := range live { // a real model would first copy the cache of beam.Parent
			logits = append(logits, after[beam.Token]...)
		}
	}
	finished, err := search.Finished()
	fmt.Println(finished[0].Tokens, err)
	// Output: [2 0] <nil>
}

func ExampleError() {
	_, err := composimplex.NewDecoder(composimplex.Config{TopP: 1.5})

	var failed *composimplex.Error
	if errors.Is(err, composimplex.ErrInvalidConfig) && errors.As(err, &failed) {
		fmt.Println(failed.Message)
	}
	// Output: top_p must be a number from 0 to 1, but is 1.5
}
