package composimplex

import (
	"errors"
	"io/fs"
	"slices"
	"testing"
)

func TestFewTestsGiveTheDistributionOfTheFullMask(t *testing.T) {
	row := recordedRow()
	under := func(sampler *Sampler, mask []uint32) []float32 {
		q := slices.Clone(row)
		must(sampler.Run(Batch{Float32: q, Masks: mask}, Outputs{Overwrite: Probs}))
		return q
	}
	for _, config := range []string{"best_of_k", "min_p: 0.05"} {
		sampler, tested := must(open(t, config).NewSampler(0)), 0
		mask := must(sampler.FindMask(Batch{Float32: row}, func(tokens []int32, allowed []bool) error {
			tested += len(tokens)
			for index, token := range tokens {
				allowed[index] = token%2 == 1
			}
			return nil
		}))
		expectEqual(t, "few tests", tested < len(row)/10, true)
		expectDistribution(t, config, under(sampler, mask), under(sampler, slices.Repeat([]uint32{0xaaaaaaaa}, len(mask))))
	}
}

func allowAll(_ []int32, allowed []bool) error {
	for index := range allowed {
		allowed[index] = true
	}
	return nil
}

func TestPaddingAndAKnownMaskAreNotTested(t *testing.T) {
	row := Batch{BFloat16: make([]uint16, 70), Vocab: 40, Width: 70, Masks: []uint32{0xc0000000, 0xffff}}
	expectEqual(t, "mask", must(must(open(t, "{}").NewSampler(0)).FindMask(row, allowAll)), []uint32{0xc0000000, 0xff})
}

func TestATestsErrorAndPanicReachTheCaller(t *testing.T) {
	sampler, row := must(open(t, "{}").NewSampler(0)), Batch{Float32: make([]float32, 3)}
	cause := &fs.PathError{Op: "open", Path: "grammar", Err: fs.ErrNotExist}
	err := second(sampler.FindMask(row, func([]int32, []bool) error { return cause }))
	expectIs(t, "the status", err, ErrCallbackFailed)
	expectIs(t, "the cause", err, fs.ErrNotExist)
	found, _ := errors.AsType[*fs.PathError](err)
	expectEqual(t, "by its type", found, cause)

	func() {
		defer func() { expectEqual[any](t, "the panic", recover(), cause) }()
		sampler.FindMask(row, func([]int32, []bool) error { panic(cause) })
	}()
	expectIs(t, "the sampler is free again", sampler.Accept(1), nil)

	expectIs(t, "nothing allowed", second(sampler.FindMask(row, func([]int32, []bool) error { return nil })), ErrEmptySupport)
	expectIs(t, "no test", second(sampler.FindMask(row, nil)), ErrInvalidArgument)
	expectIs(t, "three rows", second(sampler.FindMask(Batch{Float32: row.Float32, Vocab: 1}, allowAll)), ErrInvalidArgument)
}
