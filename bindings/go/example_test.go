package composimplex_test

import (
	"errors"
	"fmt"
	"log"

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
		token, err := sampler.Sample(logits, allButToken3)
		if err == nil {
			err = sampler.Accept(token)
		}
		fmt.Println(token, err)
	}
	// Output:
	// 1 <nil>
	// 2 <nil>
	// 0 <nil>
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
