/* libcomposimplex: turns a language model's logits into its next-token distribution.
 * SPDX-License-Identifier: MIT OR Apache-2.0
 * Generated from src/ffi by `make header`.
 *
 * Conventions
 *
 * - A call that can fail returns a csx_status, and takes a last argument `error`, which may be NULL.
 * - A bad argument touches nothing but `error` (and sets a new handle to NULL).
 * - Zero rows is success. A bad row is left byte for byte as it was, the other rows are solved,
 *   and the call returns the first bad row's status.
 * - A logit of -inf, or at most -1e30, is masked. If any is +inf, those tokens are the only
 *   candidates. A NaN fails the row. Every tie goes to the lower token id.
 * - You own every buffer. It must be aligned for its type, and if the call writes to it, it must
 *   overlap no other. The library keeps no pointer after a call, but for a regulariser's.
 * - Free each handle once, after its last use. Functions that return nothing ignore a NULL handle.
 * - A struct marked "Growable" starts with its size: zero all of it, then set `struct_size` and
 *   the fields you need. Zero is each field's default.
 */

#ifndef COMPOSIMPLEX_H
#define COMPOSIMPLEX_H

#include <stddef.h>
#include <stdint.h>

// Goes up if a program written against an earlier release could break.
#define CSX_VERSION_MAJOR 1

// Goes up when something is added.
#define CSX_VERSION_MINOR 2

// Goes up for fixes.
#define CSX_VERSION_PATCH 0

// The cap on `csx_needs.work` that a `csx_admission.max_work` of 0 stands for.
#define CSX_DEFAULT_MAX_WORK 16000000

// In `csx_admission.flags`: the text is the operator's own, and may set `backend` and `threads`. A `max_work` or
// `max_text_bytes` of 0 then sets no limit, and only `max_work` needs a vocabulary. If the text asks for a
// GPU, the device starts at the first row.
#define CSX_ADMIT_TRUSTED 1

// A backend: the library chooses.
#define CSX_BACKEND_AUTO 1

// A backend: vector kernels on the CPU.
#define CSX_BACKEND_CPU 2

// A backend: compute shaders.
#define CSX_BACKEND_GPU 3

// For `csx_settings.threads`: as many as there are cores.
#define CSX_THREADS_ALL -1

// In `csx_regularizer.flags`: each token's gradient depends on no other token's q. Such a term is solved in
// far fewer calls, with exact zeros, and need not be smooth. The q that it is shown need not sum to 1.
#define CSX_SUM_OVER_TOKENS 1

// In `csx_iterate.flags`: the row has a sampler, or its call gives a step.
#define CSX_ITERATE_HAS_STEP 1

// In `csx_iterate.flags`: the row has a sampler, or its call says where the prompt ends.
#define CSX_ITERATE_HAS_PROMPT_LENGTH 2

// For csx_gpu_shader: WGSL text, for WebGPU. Every build has it.
#define CSX_GPU_WGSL 1

// For csx_gpu_shader: SPIR-V words, for Vulkan.
#define CSX_GPU_SPIRV 2

// For csx_gpu_shader: Metal Shading Language text. Compile it with fast math off.
#define CSX_GPU_MSL 3

// In `csx_gpu_options.flags`: every row has a grammar mask on the device.
#define CSX_GPU_MASKS 1

// In `csx_gpu_options.flags`: fill in `csx_gpu_result.raw_log_prob`.
#define CSX_GPU_RAW_LOG_PROB 2

// In `csx_gpu_options.flags`: overwrite each row that is solved with ln q. That takes one more dispatch.
#define CSX_GPU_OVERWRITE 4

// In `csx_gpu_options.flags`: stop at each row's best tokens, for the CPU to finish. Each row's result
// is then a csx_gpu_candidates. It excludes CSX_GPU_RAW_LOG_PROB and CSX_GPU_OVERWRITE.
#define CSX_GPU_CANDIDATES 8

// For `csx_gpu_buffer.role`: what csx_gpu_plan_write_step wrote.
#define CSX_GPU_BUFFER_PARAMETERS 1

// For `csx_gpu_buffer.role`: your logits.
#define CSX_GPU_BUFFER_LOGITS 2

// For `csx_gpu_buffer.role`: your grammar masks. Without CSX_GPU_MASKS it is bound, and never read.
#define CSX_GPU_BUFFER_MASKS 3

// For `csx_gpu_buffer.role`: each row's result, `csx_gpu_description.result_size` bytes apart.
#define CSX_GPU_BUFFER_RESULTS 4

// For `csx_gpu_buffer.role`: working memory. It may start with any contents, and keeps nothing from
// step to step.
#define CSX_GPU_BUFFER_SCRATCH 5

// For `csx_input.dtype`: IEEE single precision.
#define CSX_F32 0

// For `csx_input.dtype`: IEEE half precision.
#define CSX_F16 1

// For `csx_input.dtype`: bfloat16.
#define CSX_BF16 2

// In `csx_needs.flags`: the token can depend on the seed.
#define CSX_NEEDS_SEED 1

// In `csx_needs.flags`: take the library's token, and do not draw from q yourself. With CSX_NEEDS_SEED that
// token is a draw from q, as under `chooser: gumbel`. Without, it is q's mode.
#define CSX_NEEDS_CHOICE 2

// In `csx_needs.flags`: it keeps state from token to token, and so runs only through a sampler.
#define CSX_NEEDS_SAMPLER 4

// In `csx_needs.flags`: it reads where the prompt ends.
#define CSX_NEEDS_PROMPT_LENGTH 8

// In `csx_needs.flags`: each row must come with a second one, in `csx_input.second`.
#define CSX_NEEDS_SECOND_ROW 16

// In `csx_selection.flags`: the list also needs the latest `csx_needs.history` tokens and those of
// csx_decoder_named_tokens, wherever they rank.
#define CSX_SELECTION_NEEDS_EDITED 1

// In `csx_selection.flags`: such a list always gives the row's q, if ties for its last place go to the lower ids.
// Without this it needs a csx_totals with a ceiling, and may prove too short.
#define CSX_SELECTION_CERTAIN 2

// For `csx_output.wanted`: a token, and its log-probability under q.
#define CSX_WANT_TOKEN 1

// For `csx_output.wanted`: the token's log-probability under the raw model. Needs CSX_WANT_TOKEN.
#define CSX_WANT_RAW_LOG_PROB 2

// For `csx_output.wanted`: the distribution's metrics.
#define CSX_WANT_METRICS 4

// For `csx_output.wanted`: a bound on how far the objective is below its optimum.
#define CSX_WANT_GAP 8

// For `csx_output.wanted`, in place of CSX_WANT_TOKEN: the same token, without its log-probability. If nothing
// else is asked for, it can often be found without weighing the row.
#define CSX_WANT_TOKEN_ALONE 16

// A form of a distribution: ln q, and -inf where q is 0.
#define CSX_FORM_LOG_PROB 0

// A form of a distribution: q.
#define CSX_FORM_PROB 1

// For `csx_output.rank_by`: the decoder's q.
#define CSX_RANK_BY_DECODER 0

// For `csx_output.rank_by`: the raw model, which is the softmax of the logits as given, before the
// grammar mask, the bias, the penalties and any temperature.
#define CSX_RANK_BY_RAW_MODEL 1

// For `csx_result.solver`: all mass on the best token.
#define CSX_SOLVER_GREEDY 1

// For `csx_result.solver`: a softmax or sparsemax.
#define CSX_SOLVER_CLOSED_FORM 2

// For `csx_result.solver`: the paper's iteration.
#define CSX_SOLVER_MIRROR_ASCENT 3

// For `csx_result.solver`: the optimum, by root search.
#define CSX_SOLVER_EXACT 4

// For csx_sampler_extend: the tokens, and all before them, are the prompt.
#define CSX_ROLE_PROMPT 0

// For csx_sampler_extend: the tokens are output that the host forced.
#define CSX_ROLE_OUTPUT 1

// For csx_sampler_accept_all, in a binding whose samplers are values that share one handle until they change.
// It says that several callers have solved rows with this sampler, or with the one that it is a clone of. The
// call then refuses a token whose effect depends on whose row was solved last. With state, that is any token
// after more than 32 different draws at one place.
#define CSX_ACCEPT_SHARED 1

// A beam search in progress. It starts with one live beam. Use it from one thread at a time.
typedef struct csx_beam csx_beam;

// Turns logits into a next-token distribution. It is immutable: share it between threads.
typedef struct csx_decoder csx_decoder;

// The buffers and dispatches that take a batch from logits to tokens on a device of yours. It is
// immutable; share it between threads.
typedef struct csx_gpu_plan csx_gpu_plan;

// One sequence: a decoder, a seed, the tokens so far, and the state of spread draws, Mirostat and adaptive-p.
//
// csx_sampler_next draws a token and adds it, csx_sampler_extend adds tokens that it did not draw, and
// csx_sampler_undo takes either back; only its own draws move the state. csx_sampler_sample only looks, and
// csx_sampler_accept then adds that draw as next would have, or any other token as extend would. With state, it
// refuses that other token if it has solved a row at this place, or a clone may have drawn the token there,
// since the state would miss a draw.
//
// Calls that take it as const may overlap; the others need it to themselves.
typedef struct csx_sampler csx_sampler;

// CSX_OK, or what went wrong. Later releases may add failures.
typedef int32_t csx_status;

// Receives the cause of a failure, as NUL-terminated UTF-8. Success leaves it empty.
typedef struct csx_error {
    char message[512];
} csx_error;

// The text of a model's tokens. Growable.
typedef struct csx_vocabulary {
    // sizeof(csx_vocabulary).
    size_t struct_size;
    // Each token's bytes, as they would be printed. They need not be UTF-8, nor end in a NUL.
    const char *const *pieces;
    // The length of each piece. An empty piece may be NULL.
    const size_t *piece_lengths;
    // The number of tokens, from 1 to 2^24.
    size_t count;
    // Optional: the model's tokenizer, for the rest of a breaker that a token starts, and for a bias on
    // text. With NULL, a breaker takes the longest pieces, and a biased text must be one piece. It
    // writes up to `capacity` tokens for `length` bytes, with no special token added, and returns how
    // many, or a negative number for CSX_CALLBACK_FAILED. The bytes may start or end inside a
    // character. It is called on the caller's thread, and must return.
    int32_t (*tokenize)(void *user_data,
                        const char *text,
                        size_t length,
                        int32_t *tokens,
                        size_t capacity);
    // Passed to `tokenize`.
    void *user_data;
} csx_vocabulary;

// Where a gradient is wanted. The library fills it in, and it is valid during the callback only.
typedef struct csx_iterate {
    // The size of the library's version of this struct.
    size_t struct_size;
    // The number of tokens in the support, and the length of the next four arrays.
    size_t count;
    // The token ids, ascending.
    const int32_t *ids;
    // The logits, after the bias and the penalties, before any temperature.
    const float *logits;
    // The reference distribution. No entry is below FLT_MIN.
    const float *p;
    // The distribution that is being tried. No entry is 0.
    const float *q;
    // The row's index in its batch, or its entry of `csx_settings.row_labels`. It is 0 for a single row.
    size_t row;
    // The sampler's step or the call's, with CSX_ITERATE_HAS_STEP. Otherwise 0.
    uint64_t step;
    // The latest tokens, oldest first.
    const int32_t *history;
    // Their number, which is at most `csx_regularizer.history`.
    size_t history_length;
    // How many of the first of them are the prompt, with CSX_ITERATE_HAS_PROMPT_LENGTH. Otherwise 0.
    size_t prompt_length;
    // CSX_ITERATE_ flags, or-ed together.
    uint32_t flags;
    // 0.
    uint32_t reserved;
} csx_iterate;

// A convex regulariser of your own. A row gets the optimum under it, or fails with CSX_REGULARIZER_FAILED. A
// config with an `optimizer` gets that many steps of mirror ascent instead. Growable.
typedef struct csx_regularizer {
    // sizeof(csx_regularizer).
    size_t struct_size;
    // Matches `{type: custom, name: NAME}` in the config. NULL is "custom", the config's default.
    const char *name;
    // Writes the regulariser's derivative by q for each token, over zeros, and returns 0. Any other
    // return, a NaN or an infinity fails the row with CSX_REGULARIZER_FAILED. A formula may overflow,
    // though, where q is far from p or close to 0.
    //
    // It is called many times for each row, possibly from several threads at once, and must give the same
    // for the same `at`. It may call the library. It must return: no exception and no longjmp.
    int32_t (*gradient)(void *user_data, const struct csx_iterate *at, float *gradient);
    // Passed to both callbacks. It must stay valid until `release` would be called.
    void *user_data;
    // Optional. Called once, when nothing can call `gradient` any more.
    void (*release)(void *user_data);
    // How many of the latest tokens it reads; SIZE_MAX is all. Above 0, a call that gives no history is refused.
    size_t history;
    // 0, or CSX_SUM_OVER_TOKENS.
    uint32_t flags;
    // Must be 0.
    uint32_t reserved;
} csx_regularizer;

// A client's request, and the server's terms for it. Growable.
typedef struct csx_admission {
    // sizeof(csx_admission).
    size_t struct_size;
    // A config of ours. Beside `settings` it is the overrides, and may be NULL.
    const char *config;
    // As for csx_decoder_import, or NULL together with `settings`.
    const char *dialect;
    // That tool's own JSON.
    const char *settings;
    // The vocabulary of the rows that the decoder will get, up to 2^24. 0 is `vocabulary->count`.
    size_t vocab;
    // Optional: the tokens' text, for llama.cpp's DRY breakers and its biases on text.
    const struct csx_vocabulary *vocabulary;
    // The operator's regularisers, which a request can only name. As in csx_decoder_new_custom, every call
    // that succeeds leads to one `release` of each. So where one set serves many requests, leave `release`
    // NULL, or count references.
    const struct csx_regularizer *regularizers;
    // How many there are.
    size_t regularizer_count;
    // The model's end tokens, for a `min_tokens` that comes without any.
    const int32_t *end_tokens;
    // At most 4,096.
    size_t end_token_count;
    // Top-level keys that you honour yourself, such as "response_format". They are neither applied nor
    // refused, and csx_decoder_host_settings gives their values.
    const char *const *host_keys;
    // At most 256.
    size_t host_key_count;
    // The most work for one row, in the units of `csx_needs.work`. 0 is CSX_DEFAULT_MAX_WORK.
    uint64_t max_work;
    // The longest `config`, and the most of `settings` that may shape the distribution. 0 is 64 KiB. The
    // library's own limit of 1 MiB holds in any case.
    size_t max_text_bytes;
    // The longest history that you will give, which is what a window of -1 is counted as. 0 is 262,144.
    size_t max_history;
    // CSX_ADMIT_ flags, or-ed together.
    uint32_t flags;
    // Must be 0.
    uint32_t reserved;
} csx_admission;

// A number to add to one token's logit. -inf bans it.
typedef struct csx_bias {
    int32_t id;
    float bias;
} csx_bias;

// What a list of candidates leaves out of its row. Each field describes the logits z as the model gave them,
// before any mask, bias or penalty. NaN is "not known". Sum in f32 or better.
typedef struct csx_totals {
    // ln of the sum of exp(z) over the whole row, for the raw model's outputs.
    double raw_log_total;
    // ln of the sum of exp(z / T) over the whole row, for a leading top-p. T is `csx_selection.total_temperature`.
    double log_total;
    // No token that is left out has a higher logit. NaN will do for a list that is CSX_SELECTION_CERTAIN, and the
    // library then cannot check that the list holds the best tokens.
    double ceiling;
} csx_totals;

// A batch of logits. Growable.
typedef struct csx_input {
    // sizeof(csx_input).
    size_t struct_size;
    // The first row.
    const void *logits;
    // The number of rows.
    size_t rows;
    // The true vocabulary: 1 to 2^24.
    size_t vocab;
    // The entries in a row; 0 is `vocab`. In a dense row, those from `vocab` on are padding: never
    // read, and given no mass.
    size_t width;
    // The entries from the start of one row to the start of the next; 0 is `width`.
    size_t stride;
    // Optional. Makes each row a list of candidates in any order: this holds the token id of each
    // entry of `logits`, with the same stride. Tokens that are not listed are masked, and ids from
    // `vocab` on are padding.
    const int32_t *candidate_ids;
    // Optional. How many candidates each row has, at most `width`; NULL is `width` for all.
    const size_t *candidate_counts;
    // Optional. A grammar mask for each row, as XGrammar and llguidance make them: token t is
    // allowed if bit t % 32 of word t / 32 is set.
    const uint32_t *masks;
    // The words from one row's mask to the next; 0 is (vocab + 31) / 32.
    size_t mask_stride;
    // CSX_F32, CSX_F16 or CSX_BF16.
    int32_t dtype;
    // Must be 0.
    int32_t reserved;
    // In place of `logits`: where each row starts, for rows that lie anywhere. `stride` is then only that of
    // `candidate_ids`. If the rows are overwritten, there are at most 262,144, and no two may overlap.
    const void *const *logit_rows;
    // In place of `masks`: each row's mask, or NULL for a row that has none.
    const uint32_t *const *mask_rows;
    // Optional. For each row, numbers to add to some logits before all that its decoder does. The logits stay as
    // they are, and so does the raw model. Entries may be in any order, and those of one token add up.
    const struct csx_bias *const *biases;
    // How many entries each row has in `biases`, up to 2^24. The pointer of a row with none may be NULL.
    const size_t *bias_counts;
    // Optional, with `candidate_ids`: one for each row, which makes its list stand for the whole row. Every
    // output is then the whole row's, or the row fails with CSX_LIST_TOO_SHORT. See csx_decoder_selection.
    const struct csx_totals *totals;
    // Optional. Another model's or prompt's logits, for a decoder with CSX_NEEDS_SECOND_ROW; any other passes them
    // over. It has these `rows` and this `vocab`, any type and layout, dense or lists, and no masks, biases, totals
    // or second. It is read only on each row's support, where a logit that is masked, not listed, infinite or NaN
    // fails the row. It may not share memory with what the call writes.
    const struct csx_input *second;
} csx_input;

// How each row is decoded. Set exactly one of `decoder`, `decoders`, `samplers` and
// `advancing_samplers`. Growable.
typedef struct csx_settings {
    // sizeof(csx_settings).
    size_t struct_size;
    // One decoder for every row.
    const struct csx_decoder *decoder;
    // A decoder for each row.
    const struct csx_decoder *const *decoders;
    // A sampler for each row. It supplies the decoder, the seed, the step and the history, so leave
    // those out. It accepts nothing.
    const struct csx_sampler *const *samplers;
    // A seed for each row. Needed, with `steps`, if any row draws a token.
    const uint64_t *seeds;
    // A step for each row. Custom regularisers see it, whether or not a token is drawn.
    const uint64_t *steps;
    // For each row, the tokens so far, oldest first. If this is NULL, a row fails whose decoder reads
    // them, as penalties, DRY and bans on n-grams or sequences do.
    const int32_t *const *histories;
    // The length of each history. An empty history's pointer may be NULL.
    const size_t *history_lengths;
    // CSX_BACKEND_AUTO, _CPU or _GPU; 0 follows the first row's decoder, but leaves on the CPU a row
    // whose own decoder says `backend: cpu`.
    int32_t backend;
    // At most this many threads, or CSX_THREADS_ALL; 0 follows the first row's decoder.
    int32_t threads;
    // As `samplers`, but each accepts its row's token, as csx_sampler_next does. Every row must
    // want a token, and no sampler may come twice. A row that fails changes nothing.
    struct csx_sampler *const *advancing_samplers;
    // Optional, if every row wants a token. For each row, a token to take in place of a draw, or -1 to draw.
    // Its `log_prob` is -inf outside the support. Mirostat and adaptive-p move as if it had been drawn,
    // if it has any mass, and spread draws stay as they are.
    const int32_t *given_tokens;
    // Optional, with `histories`. How many of each history's first tokens are the prompt. A decoder
    // with `penalties_skip_prompt` fails a row whose history comes without it.
    const size_t *prompt_lengths;
    // Optional. For each row, what custom regularisers get as `csx_iterate.row`, in place of its index. It
    // is for a host that sends only some of its rows, or sends them in another order.
    const size_t *row_labels;
} csx_settings;

// The results for one row. It may grow at the end: see `csx_output.result_size`.
//
// For a row that failed, and for what was not asked for, `token` is -1, a float is NaN and any
// other number is 0.
typedef struct csx_result {
    // CSX_OK, or why the row failed.
    csx_status status;
    // The chosen token.
    int32_t token;
    // Its log-probability under q.
    float log_prob;
    // Its log-probability under the raw model.
    float raw_log_prob;
    // How many tokens have a probability above 0, which may be more than `sparse_capacity`.
    uint32_t sparse_count;
    // How many alternatives were written.
    uint32_t alternative_count;
    // A CSX_SOLVER_ constant.
    int32_t solver;
    // CSX_BACKEND_CPU or CSX_BACKEND_GPU: where the row was solved.
    int32_t backend;
    // Steps of mirror ascent, or rounds of the exact solver's search.
    uint32_t iterations;
    // The objective at q is at most this far below its optimum.
    float gap;
    // The metrics start here. They use K = 16, m = 8 and tau = 1 whatever the objective.
    // This is KL(q || p), in nats.
    float kl_q_p;
    // The Jensen-Shannon divergence of q and p, in nats.
    float js_q_p;
    // The entropy of q, in nats.
    float entropy;
    // The expected number of distinct tokens in K draws, divided by K.
    float unique_token_coverage;
    // The coverage utility with topm_uniform weights.
    float topm_coverage;
    // The diversity-gap utility with normalised weights.
    float diversity_gap;
    // e to the entropy.
    float effective_choices;
    // How many tokens the support rules kept.
    uint32_t support_size;
} csx_result;

// A token and its probability under q.
typedef struct csx_token_prob {
    int32_t id;
    float prob;
} csx_token_prob;

// A likely token, with its log-probability under q (-inf if it has no mass) and the raw model.
typedef struct csx_alternative {
    int32_t id;
    float log_prob;
    float raw_log_prob;
} csx_alternative;

// What to compute, and where to put it. Every part is optional. Growable.
typedef struct csx_output {
    // sizeof(csx_output).
    size_t struct_size;
    // One for each row. Needed for `wanted`, `sparse` and `alternatives`.
    struct csx_result *results;
    // sizeof(csx_result).
    size_t result_size;
    // Set this to `csx_input.logits`, or to its `logit_rows`, to have each row overwritten with its distribution, in the
    // input's own type and layout.
    void *overwrite;
    // `sparse_capacity` entries for each row: its tokens with a probability above 0, best first.
    struct csx_token_prob *sparse;
    size_t sparse_capacity;
    // `alternative_capacity` entries for each row: its most likely tokens, best first.
    struct csx_alternative *alternatives;
    size_t alternative_capacity;
    // CSX_WANT_ flags, or-ed together.
    uint32_t wanted;
    // A CSX_FORM_ constant, for `overwrite` or `destination`.
    int32_t overwrite_with;
    // A CSX_RANK_BY_ constant, for the alternatives.
    int32_t rank_by;
    // Must be 0.
    int32_t reserved;
    // In place of `overwrite`: gets each row's distribution, in the input's type and width, while the
    // logits are only read. A row that fails leaves its part untouched.
    void *destination;
    // The entries from the start of one of its rows to the start of the next; 0 is the input's width.
    size_t destination_stride;
    // Optional. CSX_WANT_ flags for each row, on top of `wanted`. A row pays only for its own outputs.
    const uint32_t *row_wanted;
    // Optional. How many sparse pairs each row wants, up to `sparse_capacity`. With 0, they are not counted.
    const size_t *row_sparse;
    // Optional. How many alternatives each row wants, up to `alternative_capacity`.
    const size_t *row_alternatives;
} csx_output;

// The settings of a beam search. Growable.
typedef struct csx_beam_options {
    // sizeof(csx_beam_options).
    size_t struct_size;
    // How many beams stay live, and how many finished sequences are kept: 1 to 4,096.
    size_t width;
    // The most tokens to generate: at least 1.
    size_t max_length;
    // Optional. Up to 4,096 tokens that finish a sequence.
    const int32_t *end_tokens;
    size_t end_token_count;
    // Optional. Scores by this decoder's q; NULL scores by the raw model.
    const struct csx_decoder *decoder;
    // Optional. What the decoder's penalties see before the generated tokens. It adds no length.
    const int32_t *prompt;
    size_t prompt_length;
    // A sequence's score is its log-probability divided by its generated length to this power.
    float length_penalty;
    // Must be 0.
    int32_t reserved;
    // Optional. With a seed, the search draws `width` different sequences: an exact sample without
    // replacement (stochastic beam search). They finish in the order drawn, and a score is the
    // log-probability plus its Gumbel noise. A mask then renormalises the raw model, and
    // `length_penalty` must be 0.
    const uint64_t *seed;
} csx_beam_options;

// A live beam: row `parent` of the step just taken, followed by `token`.
typedef struct csx_extension {
    int32_t parent;
    int32_t token;
} csx_extension;

// The batches that a plan is for. Growable.
typedef struct csx_gpu_options {
    // sizeof(csx_gpu_options).
    size_t struct_size;
    // The most rows in a step: 1 to 65,535.
    size_t rows;
    // The true vocabulary: 1 to 2^22.
    size_t vocab;
    // The entries in a row, up to 2^23; 0 is `vocab`. Those from `vocab` on are padding: never read, and given
    // no mass.
    size_t width;
    // The entries from the start of one row to the start of the next; 0 is `width`.
    size_t stride;
    // The words from one row's mask to the next; 0 is (vocab + 31) / 32.
    size_t mask_stride;
    // The most tokens in a row's history; 0 is any number. It only makes the parameters' buffer smaller.
    size_t history;
    // With CSX_GPU_CANDIDATES, list at least this many, up to 512; 0 is as many as the decoders need.
    size_t candidates;
    // CSX_F32, CSX_F16 or CSX_BF16.
    int32_t dtype;
    // CSX_GPU_MASKS, _RAW_LOG_PROB, _OVERWRITE and _CANDIDATES, or-ed together.
    uint32_t flags;
} csx_gpu_options;

// A storage buffer that every dispatch binds, in group (or set) 0.
typedef struct csx_gpu_buffer {
    // Its least size in bytes, for the most rows and offsets of 0. It is a multiple of 4, and never 0.
    size_t size;
    // For an input of the plan that csx_gpu_plan_new_trial makes, `size` bytes to put in it. Otherwise NULL.
    const void *contents;
    // Its binding number, which is also its index in Metal.
    uint32_t binding;
    // A CSX_GPU_BUFFER_ constant.
    int32_t role;
    // 1 if the shaders declare it read-only, and 0 if read-write.
    uint32_t is_read_only;
    // Always 0.
    uint32_t reserved;
} csx_gpu_buffer;

// One dispatch, of (`groups`, the step's rows, 1) workgroups. Rows past the step's do nothing, so commands
// that were recorded for the most rows serve any step. Each dispatch must see the writes of the one before.
typedef struct csx_gpu_dispatch {
    // The same name in every language. The string is static.
    const char *entry_point;
    // The workgroups for each row.
    uint32_t groups;
    // A workgroup is (`workgroup_size`, 1, 1) invocations.
    uint32_t workgroup_size;
} csx_gpu_dispatch;

// What a host records. Set `struct_size`, and the library fills in the rest. The arrays live as long as
// the plan. Growable.
typedef struct csx_gpu_description {
    // sizeof(csx_gpu_description).
    size_t struct_size;
    // The same bindings for every plan, so that one pipeline layout serves all.
    const struct csx_gpu_buffer *buffers;
    // How many buffers there are.
    size_t buffer_count;
    // In order. An entry point may come more than once.
    const struct csx_gpu_dispatch *dispatches;
    // How many dispatches there are.
    size_t dispatch_count;
    // The most rows in a step.
    size_t rows;
    // The bytes from one row's result to the next.
    size_t result_size;
    // How many candidates each row lists, or 0 without CSX_GPU_CANDIDATES.
    size_t candidates;
} csx_gpu_description;

// One step's rows. Growable.
typedef struct csx_gpu_step {
    // sizeof(csx_gpu_step).
    size_t struct_size;
    // The number of rows, at most the plan's.
    size_t rows;
    // Each row's decoder, seed, step and history, or its sampler, as for csx_batch_run. Leave out
    // `advancing_samplers` and `given_tokens`. `backend` and `threads` are not read.
    const struct csx_settings *settings;
    // The entries from the start of the logits' binding to the first row. The last row ends within 2^30.
    size_t logits_offset;
    // The words from the start of the masks' binding to the first mask. The last mask ends within 2^30.
    size_t mask_offset;
} csx_gpu_step;

// One row's result, as the device writes it.
typedef struct csx_gpu_result {
    // CSX_OK, CSX_INVALID_LOGITS, CSX_EMPTY_SUPPORT or CSX_HANDED_BACK. Unless it is CSX_OK, the row's
    // logits are as they were.
    csx_status status;
    // The chosen token, or -1.
    int32_t token;
    // Its log-probability under q.
    float log_prob;
    // With CSX_GPU_RAW_LOG_PROB, its log-probability under the raw model; otherwise 0.
    float raw_log_prob;
    // How many tokens the support rules kept. For a greedy decoder it may be fewer.
    uint32_t support_size;
    // Steps of mirror ascent, or rounds of the exact solver's search; otherwise 0.
    uint32_t iterations;
    // For csx_sampler_accept_gpu: how far through the token's share the draw fell.
    float fraction;
    // For csx_sampler_accept_gpu: which seed and step this answers.
    uint32_t stamp;
} csx_gpu_result;

// What a decoder asks of its host. Set `struct_size`, and the library fills in the rest. Growable.
typedef struct csx_needs {
    // sizeof(csx_needs).
    size_t struct_size;
    // How many of the latest tokens it reads; SIZE_MAX is all.
    size_t history;
    // q depends only on this many of the best tokens, after the bias, the penalties and the bans.
    // Those touch only the history's tokens and those of csx_decoder_named_tokens. csx_decoder_selection
    // works out the list to fetch.
    size_t best_tokens;
    // The same, if metrics are wanted.
    size_t best_tokens_for_metrics;
    // A bound on one row's time, for a server's cap, after a history of up to 262,144 tokens. A unit is one
    // token in the cheapest pass over a row.
    uint64_t work;
    // CSX_NEEDS_ flags, or-ed together. A later release sets a new one only for a config that uses a new key.
    uint32_t flags;
    // The config's `backend`, as a CSX_BACKEND_ constant.
    int32_t backend;
    // The config's `threads`; 0 is all cores, which `csx_settings.threads` calls CSX_THREADS_ALL.
    size_t threads;
} csx_needs;

// The tokens to list in place of a whole row. Set `struct_size`, and the library fills in the rest. Growable.
typedef struct csx_selection {
    // sizeof(csx_selection).
    size_t struct_size;
    // How many of the highest logits, as the model gave them. The vocabulary's size means the whole row.
    size_t best;
    // The temperature of `csx_totals.log_total`, or 0 if that is not needed.
    double total_temperature;
    // CSX_SELECTION_ flags, or-ed together.
    uint32_t flags;
    // Always 0.
    uint32_t reserved;
} csx_selection;

// Where a sampler stands. Set `struct_size`, and the library fills in the rest. Growable.
typedef struct csx_sampler_info {
    // sizeof(csx_sampler_info).
    size_t struct_size;
    // How many tokens its history has.
    size_t length;
    // How many of the first are the prompt.
    size_t prompt_length;
    // The step of its next draw. Each token adds 1, and only csx_sampler_forget and csx_sampler_set_step make
    // it differ from `length`.
    uint64_t step;
    // The seed that it was last given.
    uint64_t seed;
} csx_sampler_info;

// Tokens that a drafter proposes. Growable.
typedef struct csx_draft {
    // sizeof(csx_draft).
    size_t struct_size;
    // The tokens, in order. It may be NULL if there are none.
    const int32_t *tokens;
    // Their number: 0 to 1,024.
    size_t count;
    // Optional. A row for each token, dense or a list, with the target's vocabulary and no mask: the
    // distribution that it was really drawn from, as `csx_output.destination` gets it.
    const struct csx_input *distributions;
    // A CSX_FORM_ constant, for `distributions`.
    int32_t form;
    // Must be 0.
    int32_t reserved;
} csx_draft;

// One sequence's part in csx_batch_verify. Growable.
typedef struct csx_verification {
    // sizeof(csx_verification).
    size_t struct_size;
    // No sampler may come twice in a call.
    struct csx_sampler *sampler;
    // One row more than the draft has tokens: row i follows the first i.
    const struct csx_input *target;
    // The tokens to verify.
    const struct csx_draft *draft;
    // Optional. Outputs for each row of `target`, as csx_batch_run gives them, with the token that the sampler
    // took there. Rows that are not reached are left alone.
    const struct csx_output *output;
    // Optional. Verifying stops at the first of these that the sampler takes, even if the draft goes on.
    const int32_t *end_tokens;
    // At most 4,096. An id outside the vocabulary is never taken, and so stops nothing.
    size_t end_token_count;
    // Optional. Finds each row's mask, as the test of csx_sampler_find_mask does. It also gets the row's index,
    // which is how many drafted tokens stand before it. It is asked about rows in order, on the caller's thread.
    int32_t (*test)(void *user_data,
                    size_t row,
                    const int32_t *tokens,
                    size_t count,
                    uint8_t *allowed);
    // Passed to `test`.
    void *user_data;
} csx_verification;

// What became of a draft. The sampler has accepted its first `accepted` tokens, and then `token`.
typedef struct csx_verdict {
    // CSX_OK, or why the draft or a row failed. The sampler is then as it was, `token` is -1, and the rest is 0.
    csx_status status;
    // The last token that the sampler took. An end token comes here even if it was drafted.
    int32_t token;
    // How many drafted tokens stand before `token`.
    uint32_t accepted;
    // 1 if `token` is one of the end tokens, and else 0.
    uint32_t has_ended;
} csx_verdict;

// The start of one row's result under CSX_GPU_CANDIDATES. Two arrays of `csx_gpu_description.candidates`
// entries follow it: int32_t token ids, ascending, and then their logits as float, as you gave them. Unused
// entries have the id `vocab`, which is padding, so both arrays can go to `csx_input` as they are.
typedef struct csx_gpu_candidates {
    // CSX_OK, CSX_INVALID_LOGITS or CSX_EMPTY_SUPPORT. The CPU fails such a list in the same way.
    csx_status status;
    // How many entries are in use.
    uint32_t count;
    // ln of the sum of exp over the whole row, as you gave it. A token's log-probability under the raw
    // model is its logit less this.
    float raw_log_total;
    // The same after the mask, the bias, the penalties and the bans. It is not `csx_totals.log_total`, which
    // comes before those, and has a temperature.
    float log_total;
} csx_gpu_candidates;

// Success.
#define CSX_OK 0

// A pointer, size, token id or setting is not allowed.
#define CSX_INVALID_ARGUMENT 1

// The config text was refused.
#define CSX_INVALID_CONFIG 2

// The row holds a NaN, or its candidate ids are not usable.
#define CSX_INVALID_LOGITS 3

// Every token of the row is masked.
#define CSX_EMPTY_SUPPORT 4

// The backend that was asked for cannot run.
#define CSX_BACKEND_UNAVAILABLE 5

// Memory ran out.
#define CSX_OUT_OF_MEMORY 6

// A bug in the library. What the call wrote is unspecified.
#define CSX_INTERNAL 7

// A custom regulariser failed or gave a gradient that is not finite, or its optimum was not reached.
#define CSX_REGULARIZER_FAILED 8

// The row does not match the snapshot that it was compared with.
#define CSX_SNAPSHOT_DIFFERS 9

// Your tokenizer, or your test of which tokens are allowed, failed.
#define CSX_CALLBACK_FAILED 10

// A GPU plan's f32 could not solve the row accurately. Its logits are untouched: give them to the CPU.
#define CSX_HANDED_BACK 11

// A list of candidates may not give its whole row's result. Give a longer one, or the row.
#define CSX_LIST_TOO_SHORT 12

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The version of the library that is loaded, as "MAJOR.MINOR.PATCH". The string is static.
const char *csx_version(void);

// The instruction set in use: "avx512", "avx2", "neon" or "baseline". The string is static.
//
// The environment variable COMPOSIMPLEX_SIMD, read once, can name a lower one.
const char *csx_simd_level(void);

// Starts the GPU backend if it has not started, and sets `*name` to a static string that names
// its adapter. Without one, returns CSX_BACKEND_UNAVAILABLE and the reason.
csx_status csx_gpu_adapter(const char **name, struct csx_error *error);

// Makes a decoder from a config, or another tool's settings, that a stranger wrote. It never starts a
// device or reads a file.
//
// A request is CSX_INVALID_CONFIG, with a message for its client, if it is invalid or too long, sets
// `backend` or `threads`, asks for too much work, names a token outside the vocabulary, or leaves no first
// token. Any other failure is not the request's fault. On failure `*out` is NULL.
csx_status csx_decoder_admit(const struct csx_admission *admission,
                             struct csx_decoder **out,
                             struct csx_error *error);

// Writes the request's values for the `host_keys` of its admission, as one JSON object. A key that the
// request left out or set to null is not in it, and any other decoder gives {}.
//
// `*size` gets the bytes needed, the NUL included. Ask first with `buffer` NULL; a buffer that is
// too small is CSX_INVALID_ARGUMENT.
csx_status csx_decoder_host_settings(const struct csx_decoder *decoder,
                                     char *buffer,
                                     size_t capacity,
                                     size_t *size,
                                     struct csx_error *error);

// Finds a part of a grammar's mask that gives this row, at this step, the whole mask's q within the
// stated accuracy. Metrics and the gap then describe that part. The sampler stays as it is.
//
// It asks `test` about few tokens, in rounds, with likelier tokens in earlier rounds. Which tokens those
// are may change between releases. If none is allowed, it returns CSX_EMPTY_SUPPORT.
//
// `row` is one dense row, and tokens outside its own mask are not asked about. `mask` has
// (vocab + 31) / 32 words, gets only allowed tokens, and is untouched on failure.
//
// `test` gets `count` ascending tokens, none of them twice, and as many zeros in `allowed`. It sets those
// of the allowed tokens to 1, and returns 0; any other return is CSX_CALLBACK_FAILED. It is called on the
// caller's thread, may not change the sampler, and must return: no exception and no longjmp.
csx_status csx_sampler_find_mask(const struct csx_sampler *sampler,
                                 const struct csx_input *row,
                                 int32_t (*test)(void *user_data,
                                                 const int32_t *tokens,
                                                 size_t count,
                                                 uint8_t *allowed),
                                 void *user_data,
                                 uint32_t *mask,
                                 struct csx_error *error);

// Solves a batch, with any input type, a decoder for each row, and any outputs.
//
// A row that fails gets its status in `results`, and nothing else of it is written.
csx_status csx_batch_run(const struct csx_input *input,
                         const struct csx_settings *settings,
                         const struct csx_output *output,
                         struct csx_error *error);

// Starts a beam search. On failure `*out` is NULL.
csx_status csx_beam_new(const struct csx_beam_options *options,
                        struct csx_beam **out,
                        struct csx_error *error);

// Makes an independent copy. On failure `*out` is NULL.
csx_status csx_beam_clone(const struct csx_beam *beam,
                          struct csx_beam **out,
                          struct csx_error *error);

// Frees a beam search.
void csx_beam_free(struct csx_beam *beam);

// Takes one row for each live beam, in order, and writes the new live beams, best first.
//
// `capacity`, the length of `extensions`, must be at least the width. `*live` gets their number,
// and 0 means that the search is over. A beam whose tokens are all masked is dropped, unless that
// would end the search with nothing. After a failure the search is as it was.
csx_status csx_beam_step(struct csx_beam *beam,
                         const struct csx_input *input,
                         struct csx_extension *extensions,
                         size_t capacity,
                         size_t *live,
                         struct csx_error *error);

// How many sequences have finished so far: at most the width, and 0 for NULL.
size_t csx_beam_finished_count(const struct csx_beam *beam);

// Reads a finished sequence; rank 0 is the best.
//
// `tokens` gets the generated tokens, with the end token if one finished it, and `*length` their
// number. A `capacity` of `max_length` is always enough, and one too small is
// CSX_INVALID_ARGUMENT. `tokens`, `log_prob` and `score` may each be NULL.
csx_status csx_beam_finished(const struct csx_beam *beam,
                             size_t rank,
                             int32_t *tokens,
                             size_t capacity,
                             size_t *length,
                             double *log_prob,
                             double *score,
                             struct csx_error *error);

// As csx_decoder_new, for a config with custom regularisers. One that the config does not name is
// released at once. If the call fails, none is released.
csx_status csx_decoder_new_custom(const char *config,
                                  const struct csx_regularizer *regularizers,
                                  size_t count,
                                  struct csx_decoder **out,
                                  struct csx_error *error);

// Makes a decoder from a JSON or YAML config, or from a preset's name such as "best_of_k".
//
// On failure `*out` is NULL.
csx_status csx_decoder_new(const char *config, struct csx_decoder **out, struct csx_error *error);

// Frees a decoder. Samplers and beam searches that were made from it keep working.
void csx_decoder_free(struct csx_decoder *decoder);

// Writes the decoder's config, with every default filled in, as JSON that loads again.
//
// `*size` gets the bytes needed, the NUL included. Ask first with `buffer` NULL; a buffer that is
// too small is CSX_INVALID_ARGUMENT.
csx_status csx_decoder_config(const struct csx_decoder *decoder,
                              char *buffer,
                              size_t capacity,
                              size_t *size,
                              struct csx_error *error);

// Overwrites each of `rows` rows of `vocab` logits with ln q: -inf outside the support and where
// q is 0. `row_status` is NULL, or gets a status for each row.
//
// It gives no history, so a decoder that reads one fails each row with CSX_INVALID_ARGUMENT.
csx_status csx_solve(const struct csx_decoder *decoder,
                     float *logits,
                     size_t rows,
                     size_t vocab,
                     csx_status *row_status,
                     struct csx_error *error);

// Solves each row and picks one token, or -1 for a row that fails. The logits are only read.
//
// A token depends only on the row, the config, the row's seed and `step`; add 1 to `step` for each
// new token of a sequence. `seeds` may be NULL if the decoder is greedy or chooses by argmax.
// `row_status` is NULL, or gets a status for each row.
//
// It gives no history, so a decoder that reads one fails each row with CSX_INVALID_ARGUMENT. For
// penalties, DRY and bans on n-grams or sequences, use a csx_sampler.
csx_status csx_sample(const struct csx_decoder *decoder,
                      const float *logits,
                      size_t rows,
                      size_t vocab,
                      const uint64_t *seeds,
                      uint64_t step,
                      int32_t *tokens,
                      csx_status *row_status,
                      struct csx_error *error);

// Sets `*code` to the one shader module that has every plan's entry points, and `*size` to its bytes.
// It is static. Text is followed by a NUL that `*size` does not count, and SPIR-V is aligned for uint32_t.
//
// A build without the `native-shaders` feature has only WGSL, and returns CSX_BACKEND_UNAVAILABLE for
// the others.
csx_status csx_gpu_shader(int32_t language,
                          const void **code,
                          size_t *size,
                          struct csx_error *error);

// Makes a plan that serves `count` decoders, and any other that needs no more than they do. It opens no
// device. A decoder that it cannot serve is CSX_INVALID_CONFIG, and the message names the setting. On
// failure `*out` is NULL.
csx_status csx_gpu_plan_new(const struct csx_decoder *const *decoders,
                            size_t count,
                            const struct csx_gpu_options *options,
                            struct csx_gpu_plan **out,
                            struct csx_error *error);

// Makes the trial: a plan whose buffers come with their contents. Run it once for all its rows, and give
// what it leaves to csx_gpu_trial_check before you trust a driver. On failure `*out` is NULL.
csx_status csx_gpu_plan_new_trial(struct csx_gpu_plan **out,
                                  struct csx_error *error);

// Compares the trial's logits and results buffers, after it has run, with the CPU's answers. If they
// differ, it returns CSX_BACKEND_UNAVAILABLE and names the problem. Sizes are in bytes.
csx_status csx_gpu_trial_check(const void *logits,
                               size_t logits_size,
                               const void *results,
                               size_t results_size,
                               struct csx_error *error);

// Frees a plan.
void csx_gpu_plan_free(struct csx_gpu_plan *plan);

// Lists the plan's buffers and dispatches.
csx_status csx_gpu_plan_describe(const struct csx_gpu_plan *plan,
                                 struct csx_gpu_description *description,
                                 struct csx_error *error);

// Writes one step's parameters to `buffer`, which may be mapped device memory, and sets `*size` to the
// bytes to upload. The size of the plan's CSX_GPU_BUFFER_PARAMETERS is enough for its decoders.
//
// A row that cannot be written fails the call, and the message names it. What `buffer` then holds must
// not be run.
csx_status csx_gpu_plan_write_step(const struct csx_gpu_plan *plan,
                                   const struct csx_gpu_step *step,
                                   void *buffer,
                                   size_t capacity,
                                   size_t *size,
                                   struct csx_error *error);

// Accepts the token that a device chose for this sampler's step, as csx_sampler_next would have. A row
// that failed returns its status, and a result for another seed or step is CSX_INVALID_ARGUMENT. Neither
// changes the sampler.
csx_status csx_sampler_accept_gpu(struct csx_sampler *sampler,
                                  const struct csx_gpu_result *result,
                                  struct csx_error *error);

// Makes a decoder that gives another tool's distribution. `dialect` is "transformers", "llama.cpp"
// or "vllm" ("openai" is the same), and `settings` is that tool's own JSON, of up to 128 MiB.
// `overrides` is NULL, or a config of ours whose keys replace the translation's.
//
// Keys that do not shape the distribution are passed over. A setting that does, and cannot be
// honoured or stands where the tool has none, is CSX_INVALID_CONFIG, as is an unknown dialect. On
// failure `*out` is NULL.
csx_status csx_decoder_import(const char *dialect,
                              const char *settings,
                              const char *overrides,
                              struct csx_decoder **out,
                              struct csx_error *error);

// As csx_decoder_import. With a `vocabulary`, which may be NULL, it also honours llama.cpp's DRY
// breakers, which are text, and its biases on text.
csx_status csx_decoder_import_with_vocabulary(const char *dialect,
                                              const char *settings,
                                              const char *overrides,
                                              const struct csx_vocabulary *vocabulary,
                                              struct csx_decoder **out,
                                              struct csx_error *error);

// Writes the value for a config's `dry.breakers` as JSON, such as [[198],[5,6]]: each token that
// holds one of the `count` texts, and each that ends in the start of one, followed by the tokens
// of the rest. It takes up to 64 texts, and reads the first 40 bytes of each. Breakers of over 80,000
// tokens in all come packed, so that they still fit in a config: see docs/samplers.md.
//
// `*size` gets the bytes needed, the NUL included. Ask first with `buffer` NULL, which does all the
// work too; a buffer that is too small is CSX_INVALID_ARGUMENT.
csx_status csx_dry_breakers(const char *const *texts,
                            size_t count,
                            const struct csx_vocabulary *vocabulary,
                            char *buffer,
                            size_t capacity,
                            size_t *size,
                            struct csx_error *error);

// Says what a host must supply for rows with this vocabulary, and what it can leave out.
csx_status csx_decoder_needs(const struct csx_decoder *decoder,
                             size_t vocab,
                             struct csx_needs *needs,
                             struct csx_error *error);

// Lists the tokens whose logits the decoder may change although the history does not hold them, such
// as those with a bias, and the tokens of `allowed_token_ids`, in ascending order.
//
// `*count` gets their number. Ask first with `tokens` NULL; a buffer that is too small is
// CSX_INVALID_ARGUMENT.
csx_status csx_decoder_named_tokens(const struct csx_decoder *decoder,
                                    int32_t *tokens,
                                    size_t capacity,
                                    size_t *count,
                                    struct csx_error *error);

// Says which tokens of a row to fetch from a device, after at most `history_length` tokens. `wanted` has the
// row's CSX_WANT_ flags. For a row with a bias of its own, add those tokens, and as many more of the best.
// `vocab` is from 1 to 2^24, and a `history_length` of SIZE_MAX stands for any history.
csx_status csx_decoder_selection(const struct csx_decoder *decoder,
                                 size_t vocab,
                                 size_t history_length,
                                 uint32_t wanted,
                                 struct csx_selection *selection,
                                 struct csx_error *error);

// Makes a sampler at step 0. On failure `*out` is NULL.
csx_status csx_sampler_new(const struct csx_decoder *decoder,
                           uint64_t seed,
                           struct csx_sampler **out,
                           struct csx_error *error);

// Makes member `index` of a group of `count` (1 to 4,096) that share a seed and a prompt. On failure
// `*out` is NULL.
//
// Each member alone follows q. Together they repeat one another as little as that allows: a sequence
// of probability P appears floor(count * P) or ceil(count * P) times, if all get the same logits and
// mask after the same tokens. Members need no contact.
csx_status csx_sampler_new_spread(const struct csx_decoder *decoder,
                                  uint64_t seed,
                                  size_t index,
                                  size_t count,
                                  struct csx_sampler **out,
                                  struct csx_error *error);

// Makes an independent copy. On failure `*out` is NULL.
csx_status csx_sampler_clone(const struct csx_sampler *sampler,
                             struct csx_sampler **out,
                             struct csx_error *error);

// Writes all of a sampler but its decoder, as bytes that csx_sampler_load reads on any system, in any
// later release. They end in a checksum, and hold what csx_sampler_undo needs.
//
// `*size` gets the bytes needed. Ask first with `buffer` NULL; a buffer that is too small is
// CSX_INVALID_ARGUMENT.
csx_status csx_sampler_save(const struct csx_sampler *sampler,
                            void *buffer,
                            size_t capacity,
                            size_t *size,
                            struct csx_error *error);

// Makes a sampler that goes on where a saved one stood. Give it the decoder that that one had, or one
// with the same config. The config is not saved: only a difference in having Mirostat or adaptive-p is
// refused. On failure `*out` is NULL.
csx_status csx_sampler_load(const struct csx_decoder *decoder,
                            const void *saved,
                            size_t size,
                            struct csx_sampler **out,
                            struct csx_error *error);

// Frees a sampler.
void csx_sampler_free(struct csx_sampler *sampler);

// Chooses the next token from one row, without accepting it; `*token` is -1 if the row fails.
//
// `mask` is NULL, or a grammar mask of (vocab + 31) / 32 words. For other types and more outputs,
// pass the sampler to csx_batch_run.
csx_status csx_sampler_sample(const struct csx_sampler *sampler,
                              const float *logits,
                              size_t vocab,
                              const uint32_t *mask,
                              int32_t *token,
                              struct csx_error *error);

// Chooses the next token and accepts it. A row that fails changes nothing, and `*token` is then -1.
//
// `mask` is as for csx_sampler_sample. For other types and more outputs, pass the sampler to
// csx_batch_run in `advancing_samplers`.
csx_status csx_sampler_next(struct csx_sampler *sampler,
                            const float *logits,
                            size_t vocab,
                            const uint32_t *mask,
                            int32_t *token,
                            struct csx_error *error);

// Adds the sampler's latest draw at this place as csx_sampler_next would have, or any other token as
// csx_sampler_extend would. Such tokens are the prompt until it solves a row, or extend says where the prompt ends.
//
// A sampler with state refuses any other token if it has solved a row at this place, or a clone may have drawn
// the token there.
csx_status csx_sampler_accept(struct csx_sampler *sampler,
                              int32_t token,
                              struct csx_error *error);

// Accepts each of `count` tokens in turn, or none if one is refused. `flags` is 0 or CSX_ACCEPT_SHARED.
csx_status csx_sampler_accept_all(struct csx_sampler *sampler,
                                  const int32_t *tokens,
                                  size_t count,
                                  uint32_t flags,
                                  struct csx_error *error);

// Adds tokens that the sampler did not draw, all or none, and moves on a step for each. Spread draws,
// Mirostat and adaptive-p stay as they are. `role` is a CSX_ROLE_ constant, and `count` may be 0.
csx_status csx_sampler_extend(struct csx_sampler *sampler,
                              const int32_t *tokens,
                              size_t count,
                              int32_t role,
                              struct csx_error *error);

// Renders a solved row as short, stable text: up to `max_tokens` lines of "ID: PROBABILITY", best
// first, and then "rest: " with the mass left out. Each number has `digits` decimals, from 1 to 6.
//
// `log_probs` holds `count` values of ln q, as csx_solve writes them. `ids` is NULL, or each entry's
// token id for a candidate list. A row that does not add up to about 1 is CSX_INVALID_LOGITS.
// `buffer` and `size` are as for csx_decoder_config.
csx_status csx_snapshot_render(const float *log_probs,
                               const int32_t *ids,
                               size_t count,
                               size_t max_tokens,
                               size_t digits,
                               char *buffer,
                               size_t capacity,
                               size_t *size,
                               struct csx_error *error);

// Compares a row, given as for csx_snapshot_render, with a text from that call.
//
// Each probability in the text, and its rest, must be within `tolerance` of the row's, beyond the
// text's own rounding. No token that it leaves out may be likelier than its least likely one.
// Otherwise this returns CSX_SNAPSHOT_DIFFERS, and the message names the largest differences. A text
// that cannot be read is CSX_INVALID_ARGUMENT.
csx_status csx_snapshot_compare(const float *log_probs,
                                const int32_t *ids,
                                size_t count,
                                const char *snapshot,
                                double tolerance,
                                struct csx_error *error);

// The name of a status, such as "CSX_EMPTY_SUPPORT", or "CSX_UNKNOWN". The string is static.
const char *csx_status_name(csx_status status);

// Says where a sampler stands.
csx_status csx_sampler_describe(const struct csx_sampler *sampler,
                                struct csx_sampler_info *info,
                                struct csx_error *error);

// Copies `count` tokens of the history, from `start` on, to `tokens`. They must all lie within the history.
csx_status csx_sampler_tokens(const struct csx_sampler *sampler,
                              size_t start,
                              size_t count,
                              int32_t *tokens,
                              struct csx_error *error);

// Takes back the last `count` tokens, in time proportional to `count`. The sampler is then, bit for bit, what it was
// before it took them, with the seed and the step that it had. No draw waits to be accepted.
//
// It refuses to go past a forgotten token or a change of decoder, and then changes nothing.
csx_status csx_sampler_undo(struct csx_sampler *sampler,
                            size_t count,
                            struct csx_error *error);

// Drops `count` tokens of the history from `start` on, as a context shift does. Penalties and bans no longer
// see them. The step and the state stay, so no random number comes twice.
csx_status csx_sampler_forget(struct csx_sampler *sampler,
                              size_t start,
                              size_t count,
                              struct csx_error *error);

// Discards the latest draw, and takes fresh random numbers for this place and all later ones. They still follow
// from the seed. A member of a spread group leaves its place in the group.
void csx_sampler_redraw(struct csx_sampler *sampler);

// Sets the step of the next draw, for a host that numbers its draws in a way of its own. It wraps after 2^64 - 1.
void csx_sampler_set_step(struct csx_sampler *sampler,
                          uint64_t step);

// Decodes with `decoder` from here on. The tokens, the seed and the step stay. So does what Mirostat or
// adaptive-p has learnt, if its settings are the same. A member of a spread group refuses `chooser: gumbel`.
csx_status csx_sampler_set_decoder(struct csx_sampler *sampler,
                                   const struct csx_decoder *decoder,
                                   struct csx_error *error);

// Forgets the accepted tokens and goes back to step 0. The seed, and a member's place in its
// group, stay.
void csx_sampler_reset(struct csx_sampler *sampler);

// Changes the seed, so that clones made after a shared prompt can go their own ways.
void csx_sampler_set_seed(struct csx_sampler *sampler, uint64_t seed);

// Verifies a draft. The sampler accepts its first `*accepted` tokens and then `*token`, and all of
// those follow q. `target` has one row more than the draft has tokens: row i follows the first i.
//
// Without `draft.distributions` it goes by match: it draws as csx_sampler_next does for as long as the
// draws equal the draft, so the text for a seed is the same with any drafter. With them it goes by
// rejection, which accepts more, and which a member of a spread group and `chooser: gumbel` refuse.
//
// Rows after the first rejection are not read. If a row fails, the sampler is as it was, `*accepted`
// is 0 and `*token` is -1.
csx_status csx_sampler_verify(struct csx_sampler *sampler,
                              const struct csx_input *target,
                              const struct csx_draft *draft,
                              size_t *accepted,
                              int32_t *token,
                              struct csx_error *error);

// Does what csx_sampler_verify does for `count` sequences, with outputs, end tokens and a grammar for each, and
// writes `count` verdicts. `threads` is as in csx_settings. Every sequence has the same `struct_size`.
//
// A sequence that fails leaves the others to go on, and the call returns the first such sequence's status.
// A bad pointer or struct in any sequence, or a sampler that comes twice, fails the whole call instead. No
// verdict is then written, and no sampler changes.
csx_status csx_batch_verify(const struct csx_verification *sequences,
                            size_t count,
                            int32_t threads,
                            struct csx_verdict *verdicts,
                            struct csx_error *error);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* COMPOSIMPLEX_H */
