package composimplex

import (
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestAWarmSampleAllocatesNothing(t *testing.T) {
	decoder := open(t, "best_of_k")
	sampler := must(decoder.NewSampler(1))
	row, mask := recordedRow(), make([]uint32, 49152/32)
	mask[3] = 0xff
	expectEqual(t, "Decoder.Sample", testing.AllocsPerRun(50, func() { must(decoder.Sample(row, 1, 2)) }), 0)
	expectEqual(t, "Sampler.Sample", testing.AllocsPerRun(50, func() { must(sampler.Sample(row, mask)) }), 0)
	expectEqual(t, "Sampler.Next", testing.AllocsPerRun(50, func() { must(sampler.Next(row, mask)) }), 0)
	expectEqual(t, "a row on the stack", testing.AllocsPerRun(50, func() {
		must(decoder.Sample([]float32{0, 1}, 1, 2))
		must(sampler.Sample([]float32{0, 1}, []uint32{3}))
	}), 0)
}

func TestGoroutinesShareADecoderUntilItIsClosed(t *testing.T) {
	row := recordedRow()
	for range 20 {
		decoder := open(t, "top_k: 500")
		var warm, done sync.WaitGroup
		for seed := range uint64(4) {
			expected := must(open(t, "top_k: 500").Sample(row, seed, 0))
			warm.Add(1)
			done.Go(func() {
				for call := 0; ; call++ {
					token, err := decoder.Sample(row, seed, 0)
					if call == 3 {
						warm.Done()
					}
					if errors.Is(err, ErrClosed) {
						return
					}
					expectEqual(t, "token", token, expected)
				}
			})
		}
		warm.Wait()
		for range 2 {
			done.Go(func() { expectIs(t, "Close", decoder.Close(), nil) })
		}
		done.Wait()
	}
}

func TestBatchesThatShareHandlesInAnyOrderDoNotDeadlock(t *testing.T) {
	decoder, rows := open(t, "greedy"), Batch{Float32: make([]float32, 6), Vocab: 2}
	a, b := must(decoder.NewSampler(0)), must(decoder.NewSampler(0))
	var done sync.WaitGroup
	for _, samplers := range []Samplers{{a, b, a}, {b, a, b}} {
		for _, call := range []func() error{
			samplers[0].Reset,
			func() error { return second(samplers.Run(rows, Outputs{})) },
			func() error { return second(samplers[:2].Next(Batch{Float32: rows.Float32, Vocab: 3}, Outputs{})) },
		} {
			done.Go(func() {
				for range 1000 {
					expectIs(t, "call", call(), nil)
				}
			})
		}
	}
	done.Wait()
}

func TestCloseWaitsForACallAndFreesOnce(t *testing.T) {
	var h handle[*int]
	var frees atomic.Int32
	var closers sync.WaitGroup
	h.own(new(int), func(*int) { frees.Add(1) })
	h.read(func(*int) error {
		closers.Go(func() { h.close() })
		closers.Go(func() { h.close() })
		// A read lock is refused as soon as a closer is waiting.
		for frees.Load() == 0 && h.mutex.TryRLock() {
			h.mutex.RUnlock()
			runtime.Gosched()
		}
		expectEqual(t, "frees during the call", frees.Load(), 0)
		return nil
	})
	closers.Wait()
	expectEqual(t, "frees", frees.Load(), 1)
}

func TestAForgottenHandleIsFreed(t *testing.T) {
	freed := make(chan struct{})
	new(handle[*int]).own(new(int), func(*int) { close(freed) })
	for range 1000 {
		runtime.GC()
		select {
		case <-freed:
			return
		case <-time.After(10 * time.Millisecond):
		}
	}
	t.Error("it was never freed")
}

func TestHandlesOutliveTheirDecoderAndThenClose(t *testing.T) {
	decoder, row := open(t, "greedy"), Batch{Float32: []float32{0, 1}}
	options := BeamOptions{Width: 1, MaxLength: 2, Decoder: decoder}
	sampler, search := must(decoder.NewSampler(0)), must(NewBeamSearch(options))
	decoder.Close()
	expectEqual(t, "token", must(sampler.Sample(row.Float32, nil)), 1)
	expectEqual(t, "beams", must(search.Step(row)), []Extension{{Parent: 0, Token: 1}})

	for range 2 {
		expectIs(t, "Close", errors.Join(decoder.Close(), sampler.Close(), search.Close()), nil)
	}
	for _, err := range []error{
		decoder.Solve(row), second(decoder.Sample(row.Float32, 0, 0)), second(decoder.ResolvedConfig()),
		second(decoder.NewSampler(0)), second(NewBeamSearch(options)), new(Decoder).Solve(row),
		second(sampler.Sample(row.Float32, nil)), second(sampler.Run(row, Outputs{})), second(sampler.Clone()),
		second(Decoders{decoder}.Run(row, Outputs{})), second(Samplers{sampler}.Run(row, Outputs{})),
		sampler.Accept(0), sampler.Reset(), sampler.SetSeed(1), second(search.Step(row)), second(search.Finished()),
	} {
		expectIs(t, "after Close", err, ErrClosed)
	}
}

func TestACloneIsIndependent(t *testing.T) {
	decoder, flat := open(t, "{}"), make([]float32, 10000)
	original := must(decoder.NewSampler(1))
	expectIs(t, "Accept", original.Accept(5), nil)
	clone := must(original.Clone())
	expectIs(t, "changes", errors.Join(clone.SetSeed(2), clone.Accept(6)), nil)
	expectEqual(t, "original", must(original.Sample(flat, nil)), must(decoder.Sample(flat, 1, 1)))
	original.Close()
	expectEqual(t, "clone", must(clone.Sample(flat, nil)), must(decoder.Sample(flat, 2, 2)))
}

func TestAClonedSearchIsIndependent(t *testing.T) {
	original := must(NewBeamSearch(BeamOptions{Width: 1, MaxLength: 2}))
	must(original.Step(Batch{Float32: []float32{0, 1}}))
	for token, search := range []*BeamSearch{must(original.Clone()), original} {
		must(search.Step(Batch{Float32: []float32{0.5, float32(token)}}))
		expectEqual(t, "tokens", must(search.Finished())[0].Tokens, []int32{1, int32(token)})
	}
}
