package composimplex

// #include <composimplex.h>
import "C"

import "cmp"

// A Snapshot is a solved row, for a test that keeps it as text.
type Snapshot struct {
	LogProbs   []float32 // as [Decoder.Solve] writes them
	Candidates []int32   // nil for a dense row, or as in [Batch]

	MaxTokens int     // the most that Render lists; the default is 10
	Digits    int     // Render's decimals, from 1 to 6; the default is 4
	Tolerance float64 // what Compare allows each probability; the default is 1e-4, and [Zero] is 0
}

// Render lists the likeliest tokens with their probabilities, and then the mass left out.
func (s Snapshot) Render() (string, error) {
	if err := s.validate(); err != nil {
		return "", err
	}
	text, err := sizedOutput(func(buffer *C.char, capacity C.size_t, size *C.size_t, cause *C.csx_error) C.csx_status {
		return C.csx_snapshot_render((*C.float)(address(s.LogProbs)), (*C.int32_t)(address(s.Candidates)), C.size_t(len(s.LogProbs)),
			C.size_t(cmp.Or(s.MaxTokens, 10)), C.size_t(cmp.Or(s.Digits, 4)), buffer, capacity, size, cause)
	})
	return goString(text), err
}

// Compare returns nil if the row matches a text that Render gave. If it does not, the error is
// [ErrSnapshotDiffers], and says what differs.
func (s Snapshot) Compare(text string) error {
	if err := s.validate(); err != nil {
		return err
	}
	expected, err := cString(text, "the snapshot", ErrInvalidArgument)
	if err != nil {
		return err
	}
	var cause C.csx_error
	return check(C.csx_snapshot_compare((*C.float)(address(s.LogProbs)), (*C.int32_t)(address(s.Candidates)), C.size_t(len(s.LogProbs)),
		expected, C.double(*setting(cmp.Or(s.Tolerance, 1e-4))), &cause), &cause)
}

func (s Snapshot) validate() error {
	if s.Candidates != nil && len(s.Candidates) != len(s.LogProbs) {
		return invalidArgument("%d candidates were given for %d log-probabilities", len(s.Candidates), len(s.LogProbs))
	}
	if s.MaxTokens < 0 || s.Digits < 0 {
		return invalidArgument("MaxTokens and Digits must be at least 0")
	}
	return nil
}
