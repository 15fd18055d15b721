package composimplex

// #include <composimplex.h>
import "C"

import (
	"runtime"
	"unsafe"
)

// A Result holds one row's outputs. For a bad row, and for what was not asked for, Token is -1, a
// float is NaN, and the rest is zero.
type Result struct {
	Err error // nil, or the row's [Status]

	Token      int32
	LogProb    float32
	RawLogProb float32

	Sparse       []TokenProb   // best first
	SparseCount  int           // how many tokens have mass, which may be more than len(Sparse)
	Alternatives []Alternative // best first

	Metrics    *Metrics
	Gap        float32 // the objective is at most this far below its optimum
	Iterations int     // of mirror ascent, or of the exact solver's search
	Backend    Backend // where the row was solved
	Solver     Solver  // what ran: SolverGreedy, SolverClosedForm, SolverMirrorAscent or SolverExact
}

// A TokenProb is a token and its probability.
type TokenProb struct {
	Token int32
	Prob  float32
}

// An Alternative is a likely token, with its log-probability under the decoder and the raw model.
type Alternative struct {
	Token      int32
	LogProb    float32
	RawLogProb float32
}

// C writes straight into slices of these two; this fails to compile if their sizes differ from C's.
var (
	_ [C.sizeof_csx_token_prob]byte  = [unsafe.Sizeof(TokenProb{})]byte{}
	_ [C.sizeof_csx_alternative]byte = [unsafe.Sizeof(Alternative{})]byte{}
)

// Metrics describe a row's distribution. docs/method.md defines them.
type Metrics struct {
	KL, JS, Entropy     float32 // in nats
	UniqueTokenCoverage float32
	TopMCoverage        float32
	DiversityGap        float32
	EffectiveChoices    float32
	SupportSize         int
}

// A resultRoom is the memory that C writes each row's results to.
type resultRoom struct {
	written      []C.csx_result
	sparse       []TokenProb
	alternatives []Alternative
	output       C.csx_output // it says how long each row's lists may be
}

// makeRoom gives output the buffers for what it asks for.
func makeRoom(output *C.csx_output, rows int, pinner *runtime.Pinner) resultRoom {
	room := resultRoom{
		written:      make([]C.csx_result, rows),
		sparse:       make([]TokenProb, rows*int(output.sparse_capacity)),
		alternatives: make([]Alternative, rows*int(output.alternative_capacity)),
	}
	output.results = (*C.csx_result)(pinned(pinner, room.written))
	output.sparse = (*C.csx_token_prob)(pinned(pinner, room.sparse))
	output.alternatives = (*C.csx_alternative)(pinned(pinner, room.alternatives))
	room.output = *output
	return room
}

// results reads the first count rows.
func (r *resultRoom) results(count int) []Result {
	results, rows := make([]Result, count), len(r.written)
	for row := range results {
		from := &r.written[row]
		results[row] = resultOf(from)
		results[row].Sparse = rowOf(r.sparse, row, rows, int(min(C.size_t(from.sparse_count), r.sparseLength(row))))
		results[row].Alternatives = rowOf(r.alternatives, row, rows, int(from.alternative_count))
	}
	return results
}

// sparseLength is the most pairs that a row wants. Its count of tokens with mass may be larger.
func (r *resultRoom) sparseLength(row int) C.size_t {
	if r.output.row_sparse == nil {
		return r.output.sparse_capacity
	}
	return unsafe.Slice(r.output.row_sparse, len(r.written))[row]
}

// collect makes the general call.
func collect(input *C.csx_input, settings *C.csx_settings, output *C.csx_output, pinner *runtime.Pinner) ([]Result, error) {
	room := makeRoom(output, int(input.rows), pinner)
	var cause C.csx_error
	status := C.csx_batch_run(input, settings, output, &cause)

	results := room.results(int(input.rows))
	var failedRows []int
	for row := range results {
		if results[row].Err != nil {
			failedRows = append(failedRows, row)
		}
	}
	if status == C.CSX_OK {
		return results, nil
	}
	failed := failure(status, &cause)
	// A refused call marks no row, and after an internal error no result can be trusted.
	if failedRows == nil || status == C.CSX_INTERNAL {
		return nil, failed
	}
	failed.FailedRows = failedRows
	return results, failed
}

// rowOf is the filled part of one row's list, capped so that an append cannot reach the next row.
func rowOf[T any](lists []T, row, rows, filled int) []T {
	if filled == 0 {
		return nil
	}
	return lists[row*(len(lists)/rows):][:filled:filled]
}

func resultOf(from *C.csx_result) Result {
	result := Result{
		Token:       int32(from.token),
		LogProb:     float32(from.log_prob),
		RawLogProb:  float32(from.raw_log_prob),
		SparseCount: int(from.sparse_count),
		Gap:         float32(from.gap),
		Iterations:  int(from.iterations),
	}
	if from.status != C.CSX_OK {
		result.Err = Status(from.status)
		return result
	}
	result.Backend, result.Solver = backendOf(from.backend), solverOf(from.solver)
	if from.support_size > 0 { // it is 0 only if metrics were not asked for
		result.Metrics = &Metrics{
			KL:                  float32(from.kl_q_p),
			JS:                  float32(from.js_q_p),
			Entropy:             float32(from.entropy),
			UniqueTokenCoverage: float32(from.unique_token_coverage),
			TopMCoverage:        float32(from.topm_coverage),
			DiversityGap:        float32(from.diversity_gap),
			EffectiveChoices:    float32(from.effective_choices),
			SupportSize:         int(from.support_size),
		}
	}
	return result
}

func backendOf(backend C.int32_t) Backend {
	switch backend {
	case C.CSX_BACKEND_CPU:
		return BackendCPU
	case C.CSX_BACKEND_GPU:
		return BackendGPU
	}
	return BackendAuto
}

func solverOf(solver C.int32_t) Solver {
	switch solver {
	case C.CSX_SOLVER_GREEDY:
		return SolverGreedy
	case C.CSX_SOLVER_CLOSED_FORM:
		return SolverClosedForm
	case C.CSX_SOLVER_MIRROR_ASCENT:
		return SolverMirrorAscent
	case C.CSX_SOLVER_EXACT:
		return SolverExact
	}
	return ""
}
