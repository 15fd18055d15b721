package composimplex

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestTheManualShowsTheSnapshotExample(t *testing.T) {
	example, manual := must(os.ReadFile("example/snapshot_test.go")), must(os.ReadFile("../../docs/snapshots.md"))
	expectEqual(t, "shown", strings.Contains(string(manual), string(example)), true)
}

func TestASnapshotIsRenderedAndCompared(t *testing.T) {
	row := []float32{2, 1, 0}
	expectIs(t, "raw logits", second(Snapshot{LogProbs: row}.Render()), ErrInvalidLogits)
	expectIs(t, "Solve", open(t, "{}").Solve(Batch{Float32: row}), nil)
	expectEqual(t, "dense", must(Snapshot{LogProbs: row, MaxTokens: 2}.Render()), "0: 0.6652\n1: 0.2447\nrest: 0.0900\n")
	listed := Snapshot{LogProbs: row, Candidates: []int32{9, 4, 7}, Digits: 2}
	expectEqual(t, "candidates", must(listed.Render()), "9: 0.67\n4: 0.24\n7: 0.09\nrest: 0.00\n")
	expectIs(t, "its own text", listed.Compare(must(listed.Render())), nil)

	const near, far = "0: 0.6653\n1: 0.2447\nrest: 0.0900\n", "0: 0.6552\n1: 0.2547\nrest: 0.0900\n"
	expectIs(t, "near", Snapshot{LogProbs: row}.Compare(near), nil)
	expectIs(t, "no tolerance", Snapshot{LogProbs: row, Tolerance: Zero}.Compare(near), ErrSnapshotDiffers)
	expectIs(t, "a wide one", Snapshot{LogProbs: row, Tolerance: 0.02}.Compare(far), nil)
	err := Snapshot{LogProbs: row}.Compare(far)
	expectIs(t, "far", err, ErrSnapshotDiffers)
	expectEqual(t, fmt.Sprint(err), strings.Contains(fmt.Sprint(err), "0.6552"), true)

	for _, err := range []error{
		Snapshot{LogProbs: row}.Compare("what?"), Snapshot{LogProbs: row}.Compare(near + "\x00"),
		Snapshot{LogProbs: row, Candidates: []int32{1}}.Compare(near), second(Snapshot{LogProbs: row, MaxTokens: -1}.Render()),
	} {
		expectIs(t, "a bad argument", err, ErrInvalidArgument)
	}
}
