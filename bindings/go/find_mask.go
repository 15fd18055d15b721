package composimplex

// #include <composimplex.h>
// extern int32_t composimplexTest(void *, int32_t *, size_t, uint8_t *);
import "C"

import (
	"runtime"
	"unsafe"
)

// A TokenTest sets allowed[i], which starts false, if tokens[i] may come next. Both slices are the
// library's memory: do not keep them after the call, or change tokens.
type TokenTest func(tokens []int32, allowed []bool) error

// FindMask makes a mask for one dense row by testing its best tokens first, and as few as it can. The mask
// holds only allowed tokens, and gives this sampler, at this step, the distribution that a full mask
// would. Tokens outside the row's own Masks are not tested.
//
// The test runs on the calling goroutine, and must not use this sampler. Its error is the [Error.Cause]
// of an [ErrCallbackFailed], and its panic goes on from here.
func (s *Sampler) FindMask(row Batch, test TokenTest) ([]uint32, error) {
	if test == nil {
		return nil, invalidArgument("the test is nil")
	}
	var pinner runtime.Pinner
	defer pinner.Unpin()
	input, err := row.rowsOnly(&pinner)
	if err != nil {
		return nil, err
	}
	mask := make([]uint32, maskWords(int(input.vocab)))
	err = withCallback(test, func(userData unsafe.Pointer) error {
		return s.handle.read(func(sampler *C.csx_sampler) error {
			var cause C.csx_error
			return check(C.csx_sampler_find_mask(sampler, &input, (*[0]byte)(C.composimplexTest), userData,
				(*C.uint32_t)(address(mask)), &cause), &cause)
		})
	})
	if err != nil {
		return nil, err
	}
	return mask, nil
}

//export composimplexTest
func composimplexTest(userData unsafe.Pointer, tokens *C.int32_t, count C.size_t, allowed *C.uint8_t) C.int32_t {
	return runCallback(userData, func(test TokenTest) (int, error) {
		return 0, test(unsafe.Slice((*int32)(tokens), count), unsafe.Slice((*bool)(unsafe.Pointer(allowed)), count))
	})
}
