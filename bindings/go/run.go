package composimplex

// #include <composimplex.h>
import "C"

import (
	"errors"
	"runtime"
	"slices"
)

// A RowState is where a row's sequence stands.
type RowState struct {
	Seed, Step uint64
	// History is the tokens so far, oldest first. If it is nil in every row of a batch, a decoder that reads it
	// fails its row. To say that there are no tokens yet, give []int32{}.
	History []int32
	// PromptLength is how many of History's first tokens are the prompt, for penalties that skip it.
	// Give it for every row that has a history, or for none.
	PromptLength *int
}

func (s RowState) hasHistory() bool { return s.History != nil || s.PromptLength != nil }

// Run solves a batch, and computes the wanted outputs for each row. Give a state for every row, or
// none if there is no draw and no history.
//
// If rows fail, Run returns all the results and an error that describes the first bad row. If the
// call itself is refused, the results are nil.
func (d *Decoder) Run(batch Batch, wanted Outputs, states ...RowState) (results []Result, err error) {
	err = d.handle.read(func(decoder *C.csx_decoder) error {
		results, err = run(&batch, &wanted, states, rowSource{shared: decoder})
		return err
	})
	return results, err
}

// Decoders holds a decoder for each row of a batch. One decoder may serve several rows.
type Decoders []*Decoder

// Run is [Decoder.Run], with each row solved by its own decoder.
func (ds Decoders) Run(batch Batch, wanted Outputs, states ...RowState) (results []Result, err error) {
	err = useAll(ds, reading, func(decoders []*C.csx_decoder) error {
		results, err = run(&batch, &wanted, states, rowSource{decoders: decoders})
		return err
	})
	return results, err
}

// Samplers holds a sampler for each row of a batch.
type Samplers []*Sampler

// Run is [Decoder.Run], with each row at its own sampler's seed, step and history. It accepts nothing.
func (ss Samplers) Run(batch Batch, wanted Outputs) (results []Result, err error) {
	err = useAll(ss, reading, func(samplers []*C.csx_sampler) error {
		results, err = run(&batch, &wanted, nil, rowSource{samplers: samplers})
		return err
	})
	return results, err
}

// Next is [Samplers.Run], but each row picks a token, which its sampler accepts. A row that fails changes
// nothing. No sampler may appear twice. The token comes with its log-probability, unless [Outputs.TokenAlone] is set.
func (ss Samplers) Next(batch Batch, wanted Outputs) (results []Result, err error) {
	wanted = wanted.withToken()
	err = useAll(ss, writing, func(samplers []*C.csx_sampler) error {
		results, err = run(&batch, &wanted, nil, rowSource{advancing: samplers})
		return err
	})
	return results, err
}

// Close closes each sampler.
func (ss Samplers) Close() (err error) {
	for _, sampler := range ss {
		err = errors.Join(err, sampler.Close())
	}
	return err
}

// Run is [Samplers.Run] for a batch of one row.
func (s *Sampler) Run(row Batch, wanted Outputs) (Result, error) {
	var results []Result
	err := s.handle.read(func(sampler *C.csx_sampler) (err error) {
		results, err = run(&row, &wanted, nil, rowSource{samplers: []*C.csx_sampler{sampler}})
		return err
	})
	if results == nil {
		return Result{Err: err, Token: -1}, err
	}
	return results[0], err
}

// A rowSource is what decodes the rows: one of its fields, whose handles the caller has locked.
type rowSource struct {
	shared    *C.csx_decoder
	decoders  []*C.csx_decoder
	samplers  []*C.csx_sampler
	advancing []*C.csx_sampler
}

func run(batch *Batch, wanted *Outputs, states []RowState, source rowSource) ([]Result, error) {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	input, err := batch.input(&pinner)
	if err != nil {
		return nil, err
	}
	settings, err := source.settings(int(input.rows), &pinner)
	if err != nil {
		return nil, err
	}
	if err := setStates(&settings, states, int(input.rows), &pinner); err != nil {
		return nil, err
	}
	settings.given_tokens = (*C.int32_t)(pinned(&pinner, batch.GivenTokens))
	settings.row_labels = (*C.size_t)(pinned(&pinner, batch.Labels))
	if err := wanted.setOptions(&settings); err != nil {
		return nil, err
	}
	output, err := wanted.output(&input, &pinner)
	if err != nil {
		return nil, err
	}
	return collect(&input, &settings, &output, &pinner)
}

func (s rowSource) settings(rows int, pinner *runtime.Pinner) (C.csx_settings, error) {
	if found := len(s.decoders) + len(s.samplers) + len(s.advancing); s.shared == nil && found != rows {
		return C.csx_settings{}, wrongCount("decoders or samplers", found, rows)
	}
	return C.csx_settings{
		struct_size:        C.sizeof_csx_settings,
		decoder:            s.shared,
		decoders:           (**C.csx_decoder)(pinned(pinner, s.decoders)),
		samplers:           (**C.csx_sampler)(pinned(pinner, s.samplers)),
		advancing_samplers: (**C.csx_sampler)(pinned(pinner, s.advancing)),
	}, nil
}

func setStates(settings *C.csx_settings, states []RowState, rows int, pinner *runtime.Pinner) error {
	if len(states) == 0 {
		return nil
	}
	if len(states) != rows {
		return wrongCount("row states", len(states), rows)
	}
	seeds, steps := make([]uint64, rows), make([]uint64, rows)
	histories, lengths := make([]*C.int32_t, rows), make([]C.size_t, rows)
	for row, state := range states {
		seeds[row], steps[row] = state.Seed, state.Step
		histories[row] = (*C.int32_t)(pinned(pinner, state.History))
		lengths[row] = C.size_t(len(state.History))
	}
	settings.seeds = (*C.uint64_t)(pinned(pinner, seeds))
	settings.steps = (*C.uint64_t)(pinned(pinner, steps))
	if !slices.ContainsFunc(states, RowState.hasHistory) {
		return nil
	}
	settings.histories = (**C.int32_t)(pinned(pinner, histories))
	settings.history_lengths = (*C.size_t)(pinned(pinner, lengths))
	return setPromptLengths(settings, states, pinner)
}

func setPromptLengths(settings *C.csx_settings, states []RowState, pinner *runtime.Pinner) error {
	if !slices.ContainsFunc(states, func(state RowState) bool { return state.PromptLength != nil }) {
		return nil
	}
	lengths := make([]C.size_t, len(states))
	for row, state := range states {
		if state.PromptLength != nil {
			lengths[row] = C.size_t(*state.PromptLength)
		} else if len(state.History) > 0 {
			return invalidArgument("row %d has no PromptLength, while other rows have one", row)
		}
	}
	settings.prompt_lengths = (*C.size_t)(pinned(pinner, lengths))
	return nil
}
