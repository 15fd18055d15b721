package composimplex

import (
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"example.com/composimplex/internal/cloop"
)

func recordedRow() []float32 {
	row := make([]float32, 49152)
	must(binary.Decode(must(os.ReadFile("../../data/smollm2.f32")), binary.LittleEndian, row))
	return row
}

// Alternates bursts of the same draws from Go and from C, and reports the medians.
func BenchmarkSampleAgainstC(b *testing.B) {
	const seed, burst = 7, 200
	for _, config := range []string{"greedy", "best_of_k"} {
		for _, vocab := range []int{32, 49152} {
			b.Run(fmt.Sprintf("%s/%d", config, vocab), func(b *testing.B) {
				row, decoder, drawInC := recordedRow()[:vocab], open(b, config), cloop.New(b, config)
				var inGo, inC, extra []time.Duration
				for b.Loop() {
					start, sum := time.Now(), int64(0)
					for step := range uint64(burst) {
						sum += int64(must(decoder.Sample(row, seed, step)))
					}
					middle := time.Now()
					if drawInC(row, seed, burst) != sum {
						b.Fatal("Go and C drew different tokens")
					}
					goTime, cTime := middle.Sub(start), time.Since(middle)
					inGo, inC, extra = append(inGo, goTime), append(inC, cTime), append(extra, goTime-cTime)
				}
				b.ReportMetric(0, "ns/op")
				for unit, times := range map[string][]time.Duration{"go-ns": inGo, "c-ns": inC, "extra-ns": extra} {
					slices.Sort(times)
					b.ReportMetric(float64(times[len(times)/2])/burst, unit)
				}
			})
		}
	}
}
