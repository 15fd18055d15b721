package composimplex

// #include <composimplex.h>
import "C"

import (
	"cmp"
	"math"
	"runtime"
)

// Outputs says what to compute for each row, and where. No output changes another.
type Outputs struct {
	Token      bool // a token, and its log-probability
	RawLogProb bool // that token's log-probability under the raw model; needs Token
	Metrics    bool
	Gap        bool

	Sparse       int // up to this many of the tokens that have mass
	Alternatives int // up to this many likely tokens, with both log-probabilities
	// RankByRawModel picks the alternatives by the raw model: the softmax of the logits as given,
	// before any mask, bias, penalty or temperature.
	RankByRawModel bool

	Overwrite Form // what to write over the logits, in their own type
	// Destination, unless nil, is written in place of the logits, which are then only read. It gets
	// LogProbs unless Overwrite says otherwise.
	Destination *Destination

	// Backend and Threads hold for the whole call, in place of the decoders' own.
	Backend Backend
	Threads int // at most this many; -1 is all cores
}

// A Destination has room for each row's distribution, in the one slice that has the logits' type. It must
// not overlap them. A bad row's part is left as it was.
type Destination struct {
	Float32  []float32
	Float16  []uint16
	BFloat16 []uint16
	Stride   int // the entries from one row to the next; 0 is the batch's Width
}

// A Form is what replaces the logits. The zero Form leaves them alone.
type Form int

// The forms.
const (
	LogProbs Form = iota + 1
	Probs
)

func flag(set bool, value C.uint32_t) C.uint32_t {
	if set {
		return value
	}
	return 0
}

// output describes everything to C but the buffers that a Result holds.
func (o *Outputs) output(input *C.csx_input, pinner *runtime.Pinner) (C.csx_output, error) {
	if o.Sparse < 0 || o.Alternatives < 0 {
		return C.csx_output{}, invalidArgument("Sparse and Alternatives must be at least 0")
	}
	output := C.csx_output{
		struct_size:          C.sizeof_csx_output,
		result_size:          C.sizeof_csx_result,
		sparse_capacity:      min(C.size_t(o.Sparse), input.vocab),
		alternative_capacity: min(C.size_t(o.Alternatives), input.vocab),
		wanted: flag(o.Token, C.CSX_WANT_TOKEN) | flag(o.RawLogProb, C.CSX_WANT_RAW_LOG_PROB) |
			flag(o.Metrics, C.CSX_WANT_METRICS) | flag(o.Gap, C.CSX_WANT_GAP),
	}
	if o.RankByRawModel {
		output.rank_by = C.CSX_RANK_BY_RAW_MODEL
	}
	switch o.Overwrite {
	case 0:
	case LogProbs:
		output.overwrite, output.overwrite_with = input.logits, C.CSX_FORM_LOG_PROB
	case Probs:
		output.overwrite, output.overwrite_with = input.logits, C.CSX_FORM_PROB
	default:
		return C.csx_output{}, invalidArgument("Overwrite must be 0, LogProbs or Probs")
	}
	if o.Destination != nil {
		return o.Destination.redirect(output, input, pinner)
	}
	return output, nil
}

func (d *Destination) redirect(output C.csx_output, input *C.csx_input, pinner *runtime.Pinner) (C.csx_output, error) {
	buffer, err := oneOf(pinner, d.Float32, d.Float16, d.BFloat16)
	if err != nil {
		return output, err
	}
	stride := cmp.Or(d.Stride, int(input.width))
	if wholeRows(buffer.count, int(input.width), stride) != int(input.rows) {
		return output, invalidArgument("the destination must hold %d rows of %d, %d apart", input.rows, input.width, stride)
	}
	if buffer.dtype != input.dtype {
		return output, invalidArgument("the destination must have the logits' type")
	}
	logits := typedBuffer{input.logits, int((input.rows-1)*input.stride + input.width), input.dtype}
	if input.rows > 0 && buffer.overlaps(logits) {
		return output, invalidArgument("the destination overlaps the logits")
	}
	output.overwrite, output.destination, output.destination_stride = nil, buffer.start, C.size_t(stride)
	return output, nil
}

func (o *Outputs) setOptions(settings *C.csx_settings) error {
	switch o.Backend {
	case "":
	case BackendAuto:
		settings.backend = C.CSX_BACKEND_AUTO
	case BackendCPU:
		settings.backend = C.CSX_BACKEND_CPU
	case BackendGPU:
		settings.backend = C.CSX_BACKEND_GPU
	default:
		return invalidArgument("the backend %q is unknown", o.Backend)
	}
	if o.Threads < C.CSX_THREADS_ALL {
		return invalidArgument("Threads must be at least -1")
	}
	settings.threads = C.int32_t(min(o.Threads, math.MaxInt32))
	return nil
}
