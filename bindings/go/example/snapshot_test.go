package main

import (
	"testing"

	"example.com/composimplex"
)

func TestOurDistributionIsUnchanged(t *testing.T) {
	decoder, err := composimplex.ParseDecoder("{temperature: 0.5, top_k: 3}")
	if err != nil {
		t.Fatal(err)
	}
	row := []float32{2, 1, 0, -1}
	if err := decoder.Solve(composimplex.Batch{Float32: row}); err != nil {
		t.Fatal(err)
	}
	snapshot := composimplex.Snapshot{LogProbs: row} // its Render gives the text
	if err := snapshot.Compare("0: 0.8668\n1: 0.1173\n2: 0.0159\nrest: 0.0000\n"); err != nil {
		t.Error(err)
	}
}
