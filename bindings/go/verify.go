package composimplex

// #include <composimplex.h>
import "C"

import "runtime"

// A Draft is a guess at a sequence's next tokens, for [Sampler.Verify].
type Draft struct {
	Tokens []int32 // up to 1,024
	// Distributions is nil, or a row for each token: the distribution that it was really drawn from, as
	// [Outputs.Destination] gets it. It has the target's vocabulary, and no masks.
	Distributions *Batch
	Form          Form // what those rows hold; 0 is LogProbs
}

// Verify accepts the first drafted tokens that stand, and then one token more. It returns how many stood,
// and that token. The target has a row for each drafted token and one after them. A failure changes
// nothing, and the token is then -1.
//
// Without Distributions, a token stands if the sampler draws it too, so the text is the one that
// [Sampler.Next] gives. With them it is by rejection, which accepts more and follows the same law; a
// member of a spread group refuses that. For log-probabilities, end tokens or a grammar, use [Samplers.Verify].
func (s *Sampler) Verify(target Batch, draft Draft) (accepted int, token int32, err error) {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	input, err := target.rowsOnly(&pinner)
	if err != nil {
		return 0, -1, err
	}
	described, err := draft.describe(&pinner)
	if err != nil {
		return 0, -1, err
	}
	count, next := C.size_t(0), C.int32_t(-1)
	err = s.handle.write(func(sampler *C.csx_sampler) error {
		var cause C.csx_error
		return check(C.csx_sampler_verify(sampler, &input, &described, &count, &next, &cause), &cause)
	})
	return int(count), int32(next), err
}

func (d *Draft) describe(pinner *runtime.Pinner) (C.csx_draft, error) {
	draft := C.csx_draft{
		struct_size: C.sizeof_csx_draft,
		tokens:      (*C.int32_t)(pinned(pinner, d.Tokens)),
		count:       C.size_t(len(d.Tokens)),
	}
	switch d.Form {
	case 0, LogProbs:
		draft.form = C.CSX_FORM_LOG_PROB
	case Probs:
		draft.form = C.CSX_FORM_PROB
	default:
		return draft, invalidArgument("a draft's Form must be 0, LogProbs or Probs")
	}
	if d.Distributions == nil {
		return draft, nil
	}
	rows, err := d.Distributions.rowsOnly(pinner)
	draft.distributions = pinnedCopy(pinner, rows)
	return draft, err
}
