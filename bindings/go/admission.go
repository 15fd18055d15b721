package composimplex

// #include <composimplex.h>
import "C"

import (
	"encoding/json"
	"runtime"
)

// An Admission is a server's terms for its clients' requests. One may serve any number of goroutines.
//
// Admitting a request never starts a device or reads a file. It fails with [ErrInvalidConfig], and a message
// for the client, if the request is invalid or too long, sets the backend or the threads, asks for too much
// work, names a token outside the vocabulary, or leaves no first token. Any other failure is the server's.
type Admission struct {
	// Vocab is the number of tokens in the rows that the decoder will get. 0 is that of Vocabulary.
	Vocab int
	// Vocabulary is needed for llama.cpp's DRY breakers, and its biases on text.
	Vocabulary *Vocabulary
	// Custom has the regularisers that a request may name.
	Custom CustomTerms
	// EndTokens are the model's, for a min_tokens that comes without any.
	EndTokens []int32
	// HostKeys are top-level keys that you honour yourself, such as "response_format". They are neither applied
	// nor refused, and [Decoder.HostSettings] gives their values.
	HostKeys []string

	MaxWork      uint64 // for one row, in the units of [Needs.Work]; 0 is [DefaultMaxWork]
	MaxTextBytes int    // of a config, and of the settings that shape the distribution; 0 is 64 KiB
	MaxHistory   int    // the longest that you will give, which a window of -1 counts as; 0 is 262,144

	// Trusted says that the text is the operator's own. It may then set the backend and the threads, a MaxWork or
	// MaxTextBytes of 0 is no limit, and Vocab may be left out.
	Trusted bool
}

// DefaultMaxWork is what an [Admission.MaxWork] of 0 stands for.
const DefaultMaxWork uint64 = C.CSX_DEFAULT_MAX_WORK

// Parse is [ParseDecoder] on these terms.
func (a Admission) Parse(config string) (_ *Decoder, err error) {
	var request C.csx_admission
	if request.config, err = cString(config, "the config", ErrInvalidConfig); err != nil {
		return nil, err
	}
	return a.admit(request)
}

// Import is [ImportDecoder] on these terms. Overrides is empty, or a config whose keys replace the translation's.
func (a Admission) Import(dialect Dialect, settings, overrides string) (_ *Decoder, err error) {
	var request C.csx_admission
	if request.dialect, err = cString(string(dialect), "the dialect", ErrInvalidArgument); err != nil {
		return nil, err
	}
	if request.settings, err = cString(settings, "the text of the settings", ErrInvalidConfig); err != nil {
		return nil, err
	}
	if request.config, err = (ImportOptions{OverridesText: overrides}).overrides(); err != nil {
		return nil, err
	}
	return a.admit(request)
}

// admit adds the terms to a request that has only its texts.
func (a Admission) admit(request C.csx_admission) (*Decoder, error) {
	if a.Vocab < 0 || a.MaxTextBytes < 0 || a.MaxHistory < 0 {
		return nil, invalidArgument("Vocab, MaxTextBytes and MaxHistory must be at least 0")
	}
	var pinner runtime.Pinner
	defer pinner.Unpin()
	keys, err := cStrings(&pinner, a.HostKeys, "a host key")
	if err != nil {
		return nil, err
	}
	pinner.Pin(request.config)
	pinner.Pin(request.dialect)
	pinner.Pin(request.settings)
	request.struct_size, request.vocab = C.sizeof_csx_admission, C.size_t(a.Vocab)
	request.end_tokens, request.end_token_count = (*C.int32_t)(pinned(&pinner, a.EndTokens)), C.size_t(len(a.EndTokens))
	request.host_keys, request.host_key_count = keys, C.size_t(len(a.HostKeys))
	request.max_work, request.flags = C.uint64_t(a.MaxWork), flag(a.Trusted, C.CSX_ADMIT_TRUSTED)
	request.max_text_bytes, request.max_history = C.size_t(a.MaxTextBytes), C.size_t(a.MaxHistory)

	return a.Custom.decoder(func(terms []C.csx_regularizer, out **C.csx_decoder) error {
		request.regularizers, request.regularizer_count = (*C.csx_regularizer)(pinned(&pinner, terms)), C.size_t(len(terms))
		return a.Vocabulary.use(func(vocabulary *C.csx_vocabulary) error {
			pinner.Pin(vocabulary)
			request.vocabulary = vocabulary
			var cause C.csx_error
			return check(C.csx_decoder_admit(&request, out, &cause), &cause)
		})
	})
}

// HostSettings returns the request's values for the [Admission.HostKeys]. A key that it left out or set to null
// is not there, and a decoder that was not admitted has none.
func (d *Decoder) HostSettings() (settings map[string]json.RawMessage, err error) {
	err = d.handle.read(func(decoder *C.csx_decoder) error {
		text, err := sizedOutput(func(buffer *C.char, capacity C.size_t, size *C.size_t, cause *C.csx_error) C.csx_status {
			return C.csx_decoder_host_settings(decoder, buffer, capacity, size, cause)
		})
		if err != nil {
			return err
		}
		return json.Unmarshal([]byte(goString(text)), &settings)
	})
	return settings, err
}
