package composimplex

import (
	"errors"
	"slices"
	"sync"
	"testing"
)

func TestUndoGivesTheSameTokensAndRedrawOthers(t *testing.T) {
	row := make([]float32, 1000)
	for _, config := range []string{"{}", "{mirostat: {version: 2, tau: 9}, frequency_penalty: 1}"} {
		sampler := must(open(t, config).NewSampler(3))
		expectIs(t, "Extend", sampler.Extend(RolePrompt, 5, 6), nil)
		before := must(sampler.Save())
		first := draws(sampler, row, 6)
		expectEqual(t, "Tokens", must(sampler.Tokens(2)), first)
		expectIs(t, "Undo", sampler.Undo(6), nil)
		expectEqual(t, "after Undo", must(sampler.Save()), before)
		expectEqual(t, "again", draws(sampler, row, 6), first)
		expectIs(t, "Redraw", errors.Join(sampler.Undo(6), sampler.Redraw()), nil)
		expectEqual(t, "the same after Redraw", slices.Equal(draws(sampler, row, 6), first), false)
		expectEqual(t, "Info", must(sampler.Info()), SamplerInfo{Length: 8, PromptLength: 2, Step: 8, Seed: 3})
	}
}

func TestAnEditThatFailsChangesNothing(t *testing.T) {
	sampler, closed := must(open(t, "{}").NewSampler(0)), open(t, "{}")
	closed.Close()
	expectIs(t, "Forget", errors.Join(sampler.Accept(4, 5, 6), sampler.Forget(1, 1)), nil)
	before := must(sampler.Save())
	for what, err := range map[string]error{
		"half a list":            sampler.Accept(7, -1),
		"past a forgotten token": sampler.Undo(2),
		"a negative undo":        sampler.Undo(-1),
		"forgetting too many":    sampler.Forget(1, 2),
		"a negative start":       sampler.Forget(-1, 1),
		"a negative count":       sampler.Forget(1, -1),
		"no decoder":             sampler.SetDecoder(nil),
		"reading past the end":   second(sampler.Tokens(3)),
		"reading before it":      second(sampler.Tokens(-1)),
	} {
		expectIs(t, what, err, ErrInvalidArgument)
	}
	expectIs(t, "a closed decoder", sampler.SetDecoder(closed), ErrClosed)
	expectEqual(t, "the sampler", must(sampler.Save()), before)
	expectEqual(t, "tokens", [][]int32{must(sampler.Tokens(0)), must(sampler.Tokens(2))}, [][]int32{{4, 6}, {}})
}

func TestLookingAtQKeepsTheDraw(t *testing.T) {
	row, sampler := logitsOf(0.6, 0.3, 0.1), must(open(t, "mirostat: {version: 2, tau: 1, eta: 1}").NewSampler(0))
	plain := must(sampler.Clone())
	token := must(sampler.Sample(row, nil))
	distribution(sampler, row)
	expectIs(t, "Accept", sampler.Accept(token), nil)
	expectEqual(t, "token", must(plain.Next(row, nil)), token)
	expectEqual(t, "state", must(sampler.Save()), must(plain.Save()))
}

func avoidingToken0(at Iterate, gradient []float32) error {
	gradient[0] = 100
	return nil
}

// A draw that took the path with no callbacks would crash in the gradient.
func TestADrawRunsTheGradientOfANewDecoder(t *testing.T) {
	plain := open(t, "greedy")
	custom := must(ParseCustomDecoder("{regularizers: [entropy, custom], chooser: argmax}", Gradients{"custom": avoidingToken0}))
	sampler, row := must(plain.NewSampler(0)), []float32{1, 0}
	var group sync.WaitGroup
	group.Go(func() {
		for range 200 {
			must(sampler.Next(row, nil))
		}
	})
	for range 200 {
		expectIs(t, "SetDecoder", errors.Join(sampler.SetDecoder(plain), sampler.SetDecoder(custom)), nil)
	}
	group.Wait()
	expectEqual(t, "tokens", []int32{must(sampler.Sample(row, nil)), must(must(sampler.Clone()).Next(row, nil))}, []int32{1, 1})
}
