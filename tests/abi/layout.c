/* Every size, offset and constant of the header, on a 64-bit target. A release may add lines here,
 * and raise the size of a struct that grows. Any other change breaks programs. */

#include <composimplex.h>

#define IS(name, value) _Static_assert(name == value, #name " has changed")
#define FIELD(type, name, offset, size) IS(offsetof(type, name), offset); IS(sizeof((type *)0)->name, size)

IS(CSX_VERSION_MAJOR, 1);
IS(CSX_BACKEND_AUTO, 1);
IS(CSX_BACKEND_CPU, 2);
IS(CSX_BACKEND_GPU, 3);
IS(CSX_THREADS_ALL, -1);
IS(CSX_F32, 0);
IS(CSX_F16, 1);
IS(CSX_BF16, 2);
IS(CSX_WANT_TOKEN, 1);
IS(CSX_WANT_RAW_LOG_PROB, 2);
IS(CSX_WANT_METRICS, 4);
IS(CSX_WANT_GAP, 8);
IS(CSX_WANT_TOKEN_ALONE, 16);
IS(CSX_ACCEPT_SHARED, 1);
IS(CSX_SELECTION_NEEDS_EDITED, 1);
IS(CSX_SELECTION_CERTAIN, 2);
IS(CSX_FORM_LOG_PROB, 0);
IS(CSX_FORM_PROB, 1);
IS(CSX_RANK_BY_DECODER, 0);
IS(CSX_RANK_BY_RAW_MODEL, 1);
IS(CSX_SOLVER_GREEDY, 1);
IS(CSX_SOLVER_CLOSED_FORM, 2);
IS(CSX_SOLVER_MIRROR_ASCENT, 3);
IS(CSX_SOLVER_EXACT, 4);
IS(CSX_NEEDS_SEED, 1);
IS(CSX_NEEDS_CHOICE, 2);
IS(CSX_NEEDS_SAMPLER, 4);
IS(CSX_NEEDS_PROMPT_LENGTH, 8);
IS(CSX_NEEDS_SECOND_ROW, 16);
IS(CSX_ROLE_PROMPT, 0);
IS(CSX_ROLE_OUTPUT, 1);
IS(CSX_GPU_WGSL, 1);
IS(CSX_GPU_SPIRV, 2);
IS(CSX_GPU_MSL, 3);
IS(CSX_GPU_MASKS, 1);
IS(CSX_GPU_RAW_LOG_PROB, 2);
IS(CSX_GPU_OVERWRITE, 4);
IS(CSX_GPU_CANDIDATES, 8);
IS(CSX_GPU_BUFFER_PARAMETERS, 1);
IS(CSX_GPU_BUFFER_LOGITS, 2);
IS(CSX_GPU_BUFFER_MASKS, 3);
IS(CSX_GPU_BUFFER_RESULTS, 4);
IS(CSX_GPU_BUFFER_SCRATCH, 5);
IS(CSX_OK, 0);
IS(CSX_INVALID_ARGUMENT, 1);
IS(CSX_INVALID_CONFIG, 2);
IS(CSX_INVALID_LOGITS, 3);
IS(CSX_EMPTY_SUPPORT, 4);
IS(CSX_BACKEND_UNAVAILABLE, 5);
IS(CSX_OUT_OF_MEMORY, 6);
IS(CSX_INTERNAL, 7);
IS(CSX_REGULARIZER_FAILED, 8);
IS(CSX_SNAPSHOT_DIFFERS, 9);
IS(CSX_CALLBACK_FAILED, 10);
IS(CSX_HANDED_BACK, 11);
IS(CSX_LIST_TOO_SHORT, 12);
IS(sizeof(csx_status), 4);

IS(sizeof(csx_error), 512);
FIELD(csx_error, message, 0, 512);

IS(sizeof(csx_input), 136);
FIELD(csx_input, struct_size, 0, 8);
FIELD(csx_input, logits, 8, 8);
FIELD(csx_input, rows, 16, 8);
FIELD(csx_input, vocab, 24, 8);
FIELD(csx_input, width, 32, 8);
FIELD(csx_input, stride, 40, 8);
FIELD(csx_input, candidate_ids, 48, 8);
FIELD(csx_input, candidate_counts, 56, 8);
FIELD(csx_input, masks, 64, 8);
FIELD(csx_input, mask_stride, 72, 8);
FIELD(csx_input, dtype, 80, 4);
FIELD(csx_input, reserved, 84, 4);
FIELD(csx_input, logit_rows, 88, 8);
FIELD(csx_input, mask_rows, 96, 8);
FIELD(csx_input, biases, 104, 8);
FIELD(csx_input, bias_counts, 112, 8);
FIELD(csx_input, totals, 120, 8);
FIELD(csx_input, second, 128, 8);

IS(sizeof(csx_bias), 8);
FIELD(csx_bias, id, 0, 4);
FIELD(csx_bias, bias, 4, 4);

IS(sizeof(csx_totals), 24);
FIELD(csx_totals, raw_log_total, 0, 8);
FIELD(csx_totals, log_total, 8, 8);
FIELD(csx_totals, ceiling, 16, 8);

IS(sizeof(csx_selection), 32);
FIELD(csx_selection, struct_size, 0, 8);
FIELD(csx_selection, best, 8, 8);
FIELD(csx_selection, total_temperature, 16, 8);
FIELD(csx_selection, flags, 24, 4);
FIELD(csx_selection, reserved, 28, 4);

IS(sizeof(csx_sampler_info), 40);
FIELD(csx_sampler_info, struct_size, 0, 8);
FIELD(csx_sampler_info, length, 8, 8);
FIELD(csx_sampler_info, prompt_length, 16, 8);
FIELD(csx_sampler_info, step, 24, 8);
FIELD(csx_sampler_info, seed, 32, 8);

IS(sizeof(csx_verification), 72);
FIELD(csx_verification, struct_size, 0, 8);
FIELD(csx_verification, sampler, 8, 8);
FIELD(csx_verification, target, 16, 8);
FIELD(csx_verification, draft, 24, 8);
FIELD(csx_verification, output, 32, 8);
FIELD(csx_verification, end_tokens, 40, 8);
FIELD(csx_verification, end_token_count, 48, 8);
FIELD(csx_verification, test, 56, 8);
FIELD(csx_verification, user_data, 64, 8);

IS(sizeof(csx_verdict), 16);
FIELD(csx_verdict, status, 0, 4);
FIELD(csx_verdict, token, 4, 4);
FIELD(csx_verdict, accepted, 8, 4);
FIELD(csx_verdict, has_ended, 12, 4);

IS(sizeof(csx_settings), 104);
FIELD(csx_settings, struct_size, 0, 8);
FIELD(csx_settings, decoder, 8, 8);
FIELD(csx_settings, decoders, 16, 8);
FIELD(csx_settings, samplers, 24, 8);
FIELD(csx_settings, seeds, 32, 8);
FIELD(csx_settings, steps, 40, 8);
FIELD(csx_settings, histories, 48, 8);
FIELD(csx_settings, history_lengths, 56, 8);
FIELD(csx_settings, backend, 64, 4);
FIELD(csx_settings, threads, 68, 4);
FIELD(csx_settings, advancing_samplers, 72, 8);
FIELD(csx_settings, given_tokens, 80, 8);
FIELD(csx_settings, prompt_lengths, 88, 8);
FIELD(csx_settings, row_labels, 96, 8);

IS(sizeof(csx_needs), 56);
FIELD(csx_needs, struct_size, 0, 8);
FIELD(csx_needs, history, 8, 8);
FIELD(csx_needs, best_tokens, 16, 8);
FIELD(csx_needs, best_tokens_for_metrics, 24, 8);
FIELD(csx_needs, work, 32, 8);
FIELD(csx_needs, flags, 40, 4);
FIELD(csx_needs, backend, 44, 4);
FIELD(csx_needs, threads, 48, 8);

IS(sizeof(csx_result), 72);
FIELD(csx_result, status, 0, 4);
FIELD(csx_result, token, 4, 4);
FIELD(csx_result, log_prob, 8, 4);
FIELD(csx_result, raw_log_prob, 12, 4);
FIELD(csx_result, sparse_count, 16, 4);
FIELD(csx_result, alternative_count, 20, 4);
FIELD(csx_result, solver, 24, 4);
FIELD(csx_result, backend, 28, 4);
FIELD(csx_result, iterations, 32, 4);
FIELD(csx_result, gap, 36, 4);
FIELD(csx_result, kl_q_p, 40, 4);
FIELD(csx_result, js_q_p, 44, 4);
FIELD(csx_result, entropy, 48, 4);
FIELD(csx_result, unique_token_coverage, 52, 4);
FIELD(csx_result, topm_coverage, 56, 4);
FIELD(csx_result, diversity_gap, 60, 4);
FIELD(csx_result, effective_choices, 64, 4);
FIELD(csx_result, support_size, 68, 4);

IS(sizeof(csx_token_prob), 8);
FIELD(csx_token_prob, id, 0, 4);
FIELD(csx_token_prob, prob, 4, 4);

IS(sizeof(csx_alternative), 12);
FIELD(csx_alternative, id, 0, 4);
FIELD(csx_alternative, log_prob, 4, 4);
FIELD(csx_alternative, raw_log_prob, 8, 4);

IS(sizeof(csx_output), 120);
FIELD(csx_output, struct_size, 0, 8);
FIELD(csx_output, results, 8, 8);
FIELD(csx_output, result_size, 16, 8);
FIELD(csx_output, overwrite, 24, 8);
FIELD(csx_output, sparse, 32, 8);
FIELD(csx_output, sparse_capacity, 40, 8);
FIELD(csx_output, alternatives, 48, 8);
FIELD(csx_output, alternative_capacity, 56, 8);
FIELD(csx_output, wanted, 64, 4);
FIELD(csx_output, overwrite_with, 68, 4);
FIELD(csx_output, rank_by, 72, 4);
FIELD(csx_output, reserved, 76, 4);
FIELD(csx_output, destination, 80, 8);
FIELD(csx_output, destination_stride, 88, 8);
FIELD(csx_output, row_wanted, 96, 8);
FIELD(csx_output, row_sparse, 104, 8);
FIELD(csx_output, row_alternatives, 112, 8);

IS(sizeof(csx_beam_options), 80);
FIELD(csx_beam_options, struct_size, 0, 8);
FIELD(csx_beam_options, width, 8, 8);
FIELD(csx_beam_options, max_length, 16, 8);
FIELD(csx_beam_options, end_tokens, 24, 8);
FIELD(csx_beam_options, end_token_count, 32, 8);
FIELD(csx_beam_options, decoder, 40, 8);
FIELD(csx_beam_options, prompt, 48, 8);
FIELD(csx_beam_options, prompt_length, 56, 8);
FIELD(csx_beam_options, length_penalty, 64, 4);
FIELD(csx_beam_options, reserved, 68, 4);
FIELD(csx_beam_options, seed, 72, 8);

IS(sizeof(csx_extension), 8);
FIELD(csx_extension, parent, 0, 4);
FIELD(csx_extension, token, 4, 4);

IS(sizeof(csx_iterate), 96);
FIELD(csx_iterate, struct_size, 0, 8);
FIELD(csx_iterate, count, 8, 8);
FIELD(csx_iterate, ids, 16, 8);
FIELD(csx_iterate, logits, 24, 8);
FIELD(csx_iterate, p, 32, 8);
FIELD(csx_iterate, q, 40, 8);
FIELD(csx_iterate, row, 48, 8);
FIELD(csx_iterate, step, 56, 8);
FIELD(csx_iterate, history, 64, 8);
FIELD(csx_iterate, history_length, 72, 8);
FIELD(csx_iterate, prompt_length, 80, 8);
FIELD(csx_iterate, flags, 88, 4);
FIELD(csx_iterate, reserved, 92, 4);
IS(CSX_ITERATE_HAS_STEP, 1);
IS(CSX_ITERATE_HAS_PROMPT_LENGTH, 2);

IS(sizeof(csx_regularizer), 56);
FIELD(csx_regularizer, struct_size, 0, 8);
FIELD(csx_regularizer, name, 8, 8);
FIELD(csx_regularizer, gradient, 16, 8);
FIELD(csx_regularizer, user_data, 24, 8);
FIELD(csx_regularizer, release, 32, 8);
FIELD(csx_regularizer, history, 40, 8);
FIELD(csx_regularizer, flags, 48, 4);
FIELD(csx_regularizer, reserved, 52, 4);
IS(CSX_SUM_OVER_TOKENS, 1);

IS(CSX_ADMIT_TRUSTED, 1);
IS(sizeof(csx_admission), 128);
FIELD(csx_admission, struct_size, 0, 8);
FIELD(csx_admission, config, 8, 8);
FIELD(csx_admission, dialect, 16, 8);
FIELD(csx_admission, settings, 24, 8);
FIELD(csx_admission, vocab, 32, 8);
FIELD(csx_admission, vocabulary, 40, 8);
FIELD(csx_admission, regularizers, 48, 8);
FIELD(csx_admission, regularizer_count, 56, 8);
FIELD(csx_admission, end_tokens, 64, 8);
FIELD(csx_admission, end_token_count, 72, 8);
FIELD(csx_admission, host_keys, 80, 8);
FIELD(csx_admission, host_key_count, 88, 8);
FIELD(csx_admission, max_work, 96, 8);
FIELD(csx_admission, max_text_bytes, 104, 8);
FIELD(csx_admission, max_history, 112, 8);
FIELD(csx_admission, flags, 120, 4);
FIELD(csx_admission, reserved, 124, 4);

IS(sizeof(csx_vocabulary), 48);
FIELD(csx_vocabulary, struct_size, 0, 8);
FIELD(csx_vocabulary, pieces, 8, 8);
FIELD(csx_vocabulary, piece_lengths, 16, 8);
FIELD(csx_vocabulary, count, 24, 8);
FIELD(csx_vocabulary, tokenize, 32, 8);
FIELD(csx_vocabulary, user_data, 40, 8);

IS(sizeof(csx_draft), 40);
FIELD(csx_draft, struct_size, 0, 8);
FIELD(csx_draft, tokens, 8, 8);
FIELD(csx_draft, count, 16, 8);
FIELD(csx_draft, distributions, 24, 8);
FIELD(csx_draft, form, 32, 4);
FIELD(csx_draft, reserved, 36, 4);

IS(sizeof(csx_gpu_options), 72);
FIELD(csx_gpu_options, struct_size, 0, 8);
FIELD(csx_gpu_options, rows, 8, 8);
FIELD(csx_gpu_options, vocab, 16, 8);
FIELD(csx_gpu_options, width, 24, 8);
FIELD(csx_gpu_options, stride, 32, 8);
FIELD(csx_gpu_options, mask_stride, 40, 8);
FIELD(csx_gpu_options, history, 48, 8);
FIELD(csx_gpu_options, candidates, 56, 8);
FIELD(csx_gpu_options, dtype, 64, 4);
FIELD(csx_gpu_options, flags, 68, 4);

IS(sizeof(csx_gpu_buffer), 32);
FIELD(csx_gpu_buffer, size, 0, 8);
FIELD(csx_gpu_buffer, contents, 8, 8);
FIELD(csx_gpu_buffer, binding, 16, 4);
FIELD(csx_gpu_buffer, role, 20, 4);
FIELD(csx_gpu_buffer, is_read_only, 24, 4);
FIELD(csx_gpu_buffer, reserved, 28, 4);

IS(sizeof(csx_gpu_dispatch), 16);
FIELD(csx_gpu_dispatch, entry_point, 0, 8);
FIELD(csx_gpu_dispatch, groups, 8, 4);
FIELD(csx_gpu_dispatch, workgroup_size, 12, 4);

IS(sizeof(csx_gpu_description), 64);
FIELD(csx_gpu_description, struct_size, 0, 8);
FIELD(csx_gpu_description, buffers, 8, 8);
FIELD(csx_gpu_description, buffer_count, 16, 8);
FIELD(csx_gpu_description, dispatches, 24, 8);
FIELD(csx_gpu_description, dispatch_count, 32, 8);
FIELD(csx_gpu_description, rows, 40, 8);
FIELD(csx_gpu_description, result_size, 48, 8);
FIELD(csx_gpu_description, candidates, 56, 8);

IS(sizeof(csx_gpu_step), 40);
FIELD(csx_gpu_step, struct_size, 0, 8);
FIELD(csx_gpu_step, rows, 8, 8);
FIELD(csx_gpu_step, settings, 16, 8);
FIELD(csx_gpu_step, logits_offset, 24, 8);
FIELD(csx_gpu_step, mask_offset, 32, 8);

IS(sizeof(csx_gpu_result), 32);
FIELD(csx_gpu_result, status, 0, 4);
FIELD(csx_gpu_result, token, 4, 4);
FIELD(csx_gpu_result, log_prob, 8, 4);
FIELD(csx_gpu_result, raw_log_prob, 12, 4);
FIELD(csx_gpu_result, support_size, 16, 4);
FIELD(csx_gpu_result, iterations, 20, 4);
FIELD(csx_gpu_result, fraction, 24, 4);
FIELD(csx_gpu_result, stamp, 28, 4);

IS(sizeof(csx_gpu_candidates), 16);
FIELD(csx_gpu_candidates, status, 0, 4);
FIELD(csx_gpu_candidates, count, 4, 4);
FIELD(csx_gpu_candidates, raw_log_total, 8, 4);
FIELD(csx_gpu_candidates, log_total, 12, 4);
