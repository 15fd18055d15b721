package composimplex

// #include <composimplex.h>
import "C"

// A Dialect is another tool's way to write settings.
type Dialect string

// The dialects.
const (
	DialectTransformers Dialect = "transformers" // a generation_config.json
	DialectLlamaCpp     Dialect = "llama.cpp"    // a server request
	DialectVLLM         Dialect = "vllm"         // an OpenAI-style request, with vLLM's extra fields
	DialectOpenAI       Dialect = "openai"       // the same
)

// ImportOptions are the optional parts of [ImportDecoder].
type ImportOptions struct {
	// Overrides replaces keys of the translation. OverridesText is the same as JSON or YAML; give at
	// most one of the two.
	Overrides     *Config
	OverridesText string
	// Vocabulary is needed for llama.cpp's DRY breakers, which are text.
	Vocabulary *Vocabulary
}

// ImportDecoder makes a decoder that gives another tool's distribution, from that tool's own JSON.
// A setting that it cannot honour is refused by name.
func ImportDecoder(dialect Dialect, settings string, options ImportOptions) (*Decoder, error) {
	cDialect, err := cString(string(dialect), "the dialect", ErrInvalidArgument)
	if err != nil {
		return nil, err
	}
	cSettings, err := cString(settings, "the text of the settings", ErrInvalidConfig)
	if err != nil {
		return nil, err
	}
	overrides, err := options.overrides()
	if err != nil {
		return nil, err
	}
	var pointer *C.csx_decoder
	err = options.Vocabulary.use(func(vocabulary *C.csx_vocabulary) error {
		var cause C.csx_error
		return check(C.csx_decoder_import_with_vocabulary(cDialect, cSettings, overrides, vocabulary, &pointer, &cause), &cause)
	})
	if err != nil {
		return nil, err
	}
	return decoderOf(pointer), nil
}

// overrides is nil if there are none.
func (o ImportOptions) overrides() (_ *C.char, err error) {
	text := o.OverridesText
	if o.Overrides != nil {
		if text != "" {
			return nil, invalidArgument("give only one of Overrides and OverridesText")
		}
		text, err = o.Overrides.text()
	}
	if text == "" {
		return nil, err
	}
	return cString(text, "the text of the overrides", ErrInvalidConfig)
}
