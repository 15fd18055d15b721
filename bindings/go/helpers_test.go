package composimplex

import (
	"errors"
	"math"
	"reflect"
	"testing"
)

var (
	never = float32(math.Inf(-1))
	nan   = float32(math.NaN())
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(tb testing.TB, config string) *Decoder {
	decoder := must(ParseDecoder(config))
	tb.Cleanup(func() { decoder.Close() })
	return decoder
}

func second[T any](_ T, err error) error { return err }

func expectEqual[T any](t *testing.T, what string, found, expected T) {
	t.Helper()
	if !reflect.DeepEqual(found, expected) {
		t.Errorf("%s: got %v, want %v", what, found, expected)
	}
}

// expectIs with a nil target expects success.
func expectIs(t *testing.T, what string, err, target error) {
	t.Helper()
	if !errors.Is(err, target) {
		t.Errorf("%s: got the error %v, want %v", what, err, target)
	}
}

func expectNear[T float32 | float64](t *testing.T, what string, found, expected T) {
	t.Helper()
	if !(math.Abs(float64(found-expected)) <= 1e-4*max(1, math.Abs(float64(expected)))) {
		t.Errorf("%s: got %v, want %v", what, found, expected)
	}
}

func expectDistribution(t *testing.T, what string, found, expected []float32) {
	t.Helper()
	distance := 0.0
	for id := range expected {
		distance += math.Abs(float64(found[id] - expected[id]))
	}
	if !(distance <= 1e-4) {
		t.Errorf("%s: got %v, want %v", what, found, expected)
	}
}
