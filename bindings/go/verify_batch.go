package composimplex

// #include <composimplex.h>
// extern int32_t composimplexRowTest(void *, size_t, int32_t *, size_t, uint8_t *);
import "C"

import (
	"runtime"
	"unsafe"
)

// A Verification is one sequence's part in [Samplers.Verify].
type Verification struct {
	Target Batch // a row for each drafted token, and one after them
	Draft  Draft
	// Outputs, unless nil, is what to compute for each row that is reached, beside the token that the sampler took
	// there, as for [Samplers.Next]. It sets no Backend or Threads.
	Outputs *Outputs
	// Verifying stops at the first of the EndTokens that the sampler takes, even if the draft goes on.
	EndTokens []int32
	// Test, unless nil, finds each row's mask.
	Test RowTest
}

// A RowTest is a [TokenTest] that also gets its row's index, which is how many drafted tokens stand before it.
// It is asked about rows in order, on the calling goroutine, and must use none of the call's samplers.
type RowTest func(row int, tokens []int32, allowed []bool) error

// A Verdict is what became of a draft. The sampler has taken its first Accepted tokens, and then Token.
type Verdict struct {
	Err      error // nil, or an [*Error]; the sampler is then as it was, and Token is -1
	Accepted int
	Token    int32
	Ended    bool     // Token is one of the end tokens
	Rows     []Result // with [Verification.Outputs], one for each token that was taken
}

// Verify is [Sampler.Verify] for many sequences, each with its own sampler. No sampler may appear twice. Threads
// is as [Outputs.Threads].
//
// If sequences fail, the others go on, and Verify returns all the verdicts and the first one's error. Its
// [Error.FailedRows] lists those sequences. If the call itself is refused, the verdicts are nil.
func (ss Samplers) Verify(sequences []Verification, threads int) (verdicts []Verdict, err error) {
	if len(sequences) != len(ss) {
		return nil, invalidArgument("%d verifications were given for %d samplers", len(sequences), len(ss))
	}
	cThreads, err := threadsOf(threads)
	if err != nil {
		return nil, err
	}
	var pinner runtime.Pinner
	defer pinner.Unpin()
	described, parts := make([]C.csx_verification, len(ss)), make([]verifying, len(ss))
	for index := range sequences {
		if described[index], parts[index].room, err = sequences[index].describe(&pinner); err != nil {
			return nil, err
		}
		if test := sequences[index].Test; test != nil {
			parts[index].test = &callback[RowTest]{function: test}
			described[index].test, described[index].user_data = (*[0]byte)(C.composimplexRowTest), retain(parts[index].test)
			defer composimplexRelease(described[index].user_data)
		}
	}
	err = useAll(ss, writing, func(samplers []*C.csx_sampler) error {
		for index, sampler := range samplers {
			described[index].sampler = sampler
		}
		verdicts, err = verifyAll(described, parts, cThreads)
		return err
	})
	return verdicts, err
}

// A verifying holds what a verification's verdict is made from. Either field may be nil.
type verifying struct {
	room *resultRoom
	test *callback[RowTest]
}

func (v *Verification) describe(pinner *runtime.Pinner) (described C.csx_verification, room *resultRoom, err error) {
	target, err := v.Target.rowsOnly(pinner)
	if err != nil {
		return described, nil, err
	}
	draft, err := v.Draft.describe(pinner)
	described = C.csx_verification{
		struct_size:     C.sizeof_csx_verification,
		target:          pinnedCopy(pinner, target),
		draft:           pinnedCopy(pinner, draft),
		end_tokens:      (*C.int32_t)(pinned(pinner, v.EndTokens)),
		end_token_count: C.size_t(len(v.EndTokens)),
	}
	if err != nil || v.Outputs == nil {
		return described, nil, err
	}
	if v.Outputs.Backend != "" || v.Outputs.Threads != 0 {
		return described, nil, invalidArgument("a verification's Outputs set no Backend or Threads")
	}
	wanted := v.Outputs.withToken()
	output, err := wanted.output(&target, pinner)
	if err != nil {
		return described, nil, err
	}
	room = new(makeRoom(&output, int(target.rows), pinner))
	described.output = pinnedCopy(pinner, output)
	return described, room, nil
}

func verifyAll(described []C.csx_verification, parts []verifying, threads C.int32_t) ([]Verdict, error) {
	written := make([]C.csx_verdict, len(described))
	var cause C.csx_error
	status := C.csx_batch_verify((*C.csx_verification)(address(described)), C.size_t(len(described)), threads,
		(*C.csx_verdict)(address(written)), &cause)

	verdicts := make([]Verdict, len(written))
	var first *Error
	for index, from := range written {
		if from.status == C.CSX_OK {
			verdicts[index] = parts[index].verdict(from)
			continue
		}
		// The library describes only the first sequence that failed.
		failed := &Error{Status: Status(from.status), Message: C.GoString(C.csx_status_name(from.status))}
		if first == nil {
			failed = failure(status, &cause)
			first = failed
		}
		first.FailedRows = append(first.FailedRows, index)
		verdicts[index] = Verdict{Err: failed, Token: -1}
		if test := parts[index].test; test != nil {
			test.explain(failed)
		}
	}
	switch {
	case status == C.CSX_OK:
		return verdicts, nil
	case first == nil || status == C.CSX_INTERNAL:
		// A refused call marks no sequence, and after an internal error no verdict can be trusted.
		return nil, failure(status, &cause)
	}
	return verdicts, first
}

func (v verifying) verdict(from C.csx_verdict) Verdict {
	verdict := Verdict{Accepted: int(from.accepted), Token: int32(from.token), Ended: from.has_ended != 0}
	if v.room != nil {
		verdict.Rows = v.room.results(verdict.Accepted + 1)
	}
	return verdict
}

//export composimplexRowTest
func composimplexRowTest(userData unsafe.Pointer, row C.size_t, tokens *C.int32_t, count C.size_t, allowed *C.uint8_t) C.int32_t {
	return runCallback(userData, func(test RowTest) (int, error) {
		return 0, test(int(row), unsafe.Slice((*int32)(tokens), count), unsafe.Slice((*bool)(unsafe.Pointer(allowed)), count))
	})
}
