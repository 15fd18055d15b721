// Draws a token from each recorded row with Best-of-K, in one call.
package main

import (
	"encoding/binary"
	"fmt"
	"log"
	"os"

	"example.com/composimplex"
)

const vocab = 49152

func main() {
	if len(os.Args) != 2 {
		log.Fatal("give the path of data/smollm2.f32")
	}
	if err := run(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func run(path string) error {
	bytes, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	logits := make([]float32, len(bytes)/4)
	if _, err := binary.Decode(bytes, binary.LittleEndian, logits); err != nil {
		return err
	}

	decoder, err := composimplex.NewDecoder(composimplex.Config{Preset: composimplex.BestOfK})
	if err != nil {
		return err
	}
	defer decoder.Close()

	states := make([]composimplex.RowState, len(logits)/vocab)
	for row := range states {
		states[row].Seed = uint64(row)
	}
	batch := composimplex.Batch{Float32: logits, Vocab: vocab}
	results, err := decoder.Run(batch, composimplex.Outputs{Token: true, Metrics: true}, states...)
	if err != nil {
		return err
	}
	for row, result := range results {
		fmt.Printf("row %d: token %d, ln q %.2f, %.1f effective choices\n",
			row, result.Token, result.LogProb, result.Metrics.EffectiveChoices)
	}
	return nil
}
