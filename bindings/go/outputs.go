package composimplex

// #include <composimplex.h>
import "C"

import (
	"cmp"
	"math"
	"runtime"
	"slices"
	"unsafe"
)

// Outputs says what to compute for each row, and where. No output changes another.
type Outputs struct {
	Token      bool // a token, and its log-probability
	TokenAlone bool // the same token without its log-probability, which is often much quicker
	RawLogProb bool // that token's log-probability under the raw model; needs Token or TokenAlone
	Metrics    bool
	Gap        bool

	Sparse       int // up to this many of the tokens that have mass
	Alternatives int // up to this many likely tokens, with both log-probabilities
	// RankByRawModel picks the alternatives by the raw model: the softmax of the logits as given,
	// before any mask, bias, penalty or temperature.
	RankByRawModel bool

	// Rows is nil, or what each row wants on top of the above. A row pays only for its own outputs.
	Rows []RowOutputs

	Overwrite Form // what to write over the logits, in their own type
	// Destination, unless nil, is written in place of the logits, which are then only read. It gets
	// LogProbs unless Overwrite says otherwise.
	Destination *Destination

	// Backend and Threads hold for the whole call, in place of the decoders' own.
	Backend Backend
	Threads int // at most this many; -1 is all cores
}

// RowOutputs says what to compute for one row. The fields are as in [Outputs].
type RowOutputs struct {
	Token, TokenAlone, RawLogProb, Metrics, Gap bool
	Sparse, Alternatives                        int
}

func (r RowOutputs) flags() C.uint32_t {
	return flag(r.Token, C.CSX_WANT_TOKEN) | flag(r.TokenAlone, C.CSX_WANT_TOKEN_ALONE) |
		flag(r.RawLogProb, C.CSX_WANT_RAW_LOG_PROB) | flag(r.Metrics, C.CSX_WANT_METRICS) | flag(r.Gap, C.CSX_WANT_GAP)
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

// withToken is o for a call that always picks a token.
func (o Outputs) withToken() Outputs {
	o.Token = o.Token || !o.TokenAlone
	return o
}

// output describes everything to C but the buffers that a Result holds.
func (o *Outputs) output(input *C.csx_input, pinner *runtime.Pinner) (C.csx_output, error) {
	everyRow := RowOutputs{Token: o.Token, TokenAlone: o.TokenAlone, RawLogProb: o.RawLogProb, Metrics: o.Metrics, Gap: o.Gap}
	output := C.csx_output{struct_size: C.sizeof_csx_output, result_size: C.sizeof_csx_result, wanted: everyRow.flags()}
	if err := o.setLists(&output, input, pinner); err != nil {
		return output, err
	}
	if o.RankByRawModel {
		output.rank_by = C.CSX_RANK_BY_RAW_MODEL
	}
	logits := cmp.Or(input.logits, unsafe.Pointer(input.logit_rows))
	switch o.Overwrite {
	case 0:
	case LogProbs:
		output.overwrite, output.overwrite_with = logits, C.CSX_FORM_LOG_PROB
	case Probs:
		output.overwrite, output.overwrite_with = logits, C.CSX_FORM_PROB
	default:
		return C.csx_output{}, invalidArgument("Overwrite must be 0, LogProbs or Probs")
	}
	if o.Destination != nil {
		return o.Destination.redirect(output, input, pinner)
	}
	if output.overwrite != nil && rowsOverlap(input) {
		return output, invalidArgument("rows that are overwritten must not overlap")
	}
	return output, nil
}

// setLists sets the room for each row's lists, and what each row wants for itself.
func (o *Outputs) setLists(output *C.csx_output, input *C.csx_input, pinner *runtime.Pinner) error {
	isNegative := func(row RowOutputs) bool { return row.Sparse < 0 || row.Alternatives < 0 }
	if o.Sparse < 0 || o.Alternatives < 0 || slices.ContainsFunc(o.Rows, isNegative) {
		return invalidArgument("Sparse and Alternatives must be at least 0")
	}
	length := func(wanted int) C.size_t { return min(C.size_t(wanted), input.vocab) }
	output.sparse_capacity, output.alternative_capacity = length(o.Sparse), length(o.Alternatives)
	if len(o.Rows) > 0 {
		sparse := mapped(o.Rows, func(row RowOutputs) C.size_t { return length(max(o.Sparse, row.Sparse)) })
		alternatives := mapped(o.Rows, func(row RowOutputs) C.size_t { return length(max(o.Alternatives, row.Alternatives)) })
		output.row_wanted = (*C.uint32_t)(pinned(pinner, mapped(o.Rows, RowOutputs.flags)))
		output.row_sparse, output.sparse_capacity = (*C.size_t)(pinned(pinner, sparse)), slices.Max(sparse)
		output.row_alternatives, output.alternative_capacity = (*C.size_t)(pinned(pinner, alternatives)), slices.Max(alternatives)
	}
	return oneEach("sets of outputs", o.Rows, int(input.rows))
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
	output.overwrite, output.destination, output.destination_stride = nil, buffer.start, C.size_t(stride)
	return output, nil
}

func (o *Outputs) setOptions(settings *C.csx_settings) (err error) {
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
	settings.threads, err = threadsOf(o.Threads)
	return err
}

func threadsOf(threads int) (C.int32_t, error) {
	if threads < C.CSX_THREADS_ALL {
		return 0, invalidArgument("the number of threads must be at least -1")
	}
	return C.int32_t(min(threads, math.MaxInt32)), nil
}
