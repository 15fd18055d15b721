package composimplex

// #include <composimplex.h>
// extern int32_t composimplexTokenize(void *, char *, size_t, int32_t *, size_t);
import "C"

import (
	"encoding/json"
	"runtime"
	"strings"
	"unsafe"
)

// A Vocabulary is the text of a model's tokens.
type Vocabulary struct {
	Pieces []string // each token's bytes, by id
	// Tokenize is optional. It is the model's tokenizer, adding no special tokens, and gives the rest of
	// a breaker that a token starts, or the tokens of a biased text. Without it, a breaker takes the longest
	// pieces, and a biased text must be one piece.
	Tokenize func(text string) ([]int32, error)
}

// DRYBreakers turns texts, such as "\n", into the token sequences for [DRY].
func (v Vocabulary) DRYBreakers(texts ...string) (breakers [][]int32, err error) {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	cTexts, err := cStrings(&pinner, texts, "a breaker")
	if err != nil {
		return nil, err
	}
	err = v.use(func(vocabulary *C.csx_vocabulary) error {
		text, err := sizedOutput(func(buffer *C.char, capacity C.size_t, size *C.size_t, cause *C.csx_error) C.csx_status {
			return C.csx_dry_breakers(cTexts, C.size_t(len(texts)), vocabulary, buffer, capacity, size, cause)
		})
		if err != nil {
			return err
		}
		return json.Unmarshal([]byte(goString(text)), &breakers)
	})
	return breakers, err
}

// use describes the vocabulary to C for the duration of call. A nil one stays nil.
func (v *Vocabulary) use(call func(*C.csx_vocabulary) error) error {
	if v == nil {
		return call(nil)
	}
	var pinner runtime.Pinner
	defer pinner.Unpin()
	// One buffer takes one pin. Its extra byte gives an empty last piece an address.
	joined := []byte(strings.Join(v.Pieces, "") + "\x00")
	pinner.Pin(&joined[0])
	starts, lengths := make([]*byte, len(v.Pieces)), make([]C.size_t, len(v.Pieces))
	for token, piece := range v.Pieces {
		starts[token], lengths[token] = &joined[0], C.size_t(len(piece))
		joined = joined[len(piece):]
	}
	vocabulary := C.csx_vocabulary{
		struct_size:   C.sizeof_csx_vocabulary,
		pieces:        (**C.char)(pinned(&pinner, starts)),
		piece_lengths: (*C.size_t)(pinned(&pinner, lengths)),
		count:         C.size_t(len(v.Pieces)),
	}
	if v.Tokenize == nil {
		return call(&vocabulary)
	}
	return withCallback(v.Tokenize, func(userData unsafe.Pointer) error {
		vocabulary.tokenize, vocabulary.user_data = (*[0]byte)(C.composimplexTokenize), userData
		return call(&vocabulary)
	})
}

//export composimplexTokenize
func composimplexTokenize(userData unsafe.Pointer, text *C.char, length C.size_t, tokens *C.int32_t, capacity C.size_t) C.int32_t {
	return runCallback(userData, func(tokenize func(string) ([]int32, error)) (int, error) {
		found, err := tokenize(C.GoStringN(text, C.int(length)))
		return copy(unsafe.Slice((*int32)(tokens), capacity), found), err
	})
}
