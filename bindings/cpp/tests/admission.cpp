// A server's terms for its clients' requests.

#include "check.hpp"

using namespace test;

#define CHECK_TURNED_AWAY(result, cause) CHECK_FAILS(result, CSX_INVALID_CONFIG, cause)

TEST(each_term_refuses_what_it_should) {
    const Admission terms(1000);
    CHECK(terms.create("top_k: 5  # tuned on the GPU box"));
    CHECK_TURNED_AWAY(terms.create("backend: gpu"), "backend");
    CHECK_TURNED_AWAY(terms.create("logit_bias: {1000: 1}"), "1000");
    CHECK_TURNED_AWAY(terms.create(std::string("top_k: 5\0", 9)), "NUL");
    CHECK_TURNED_AWAY(terms.from_settings("vllm", R"({"top_k": 5})", "threads: 2"), "threads");
    CHECK_TURNED_AWAY(Admission(terms).max_work(10).create("best_of_k"), "allows 10");
    CHECK_TURNED_AWAY(Admission(terms).max_text_bytes(4).create("best_of_k"), "bytes");
    CHECK(Admission().trusted().create("{backend: cpu, threads: 2}"));
    CHECK_REFUSED(Admission().create("{}"), "vocab");

    const char *whole_history = "dry: {multiplier: 1, window: -1}";
    CHECK(Admission(terms).max_history(100).create(whole_history));
    CHECK_TURNED_AWAY(Admission(terms).max_history(1000000000).create(whole_history), "work");
}

TEST(a_request_gets_the_hosts_end_tokens_and_hands_back_its_keys) {
    const char *request = R"({"min_tokens": 1, "response_format": {"type": "json_object"}})";
    Admission terms = Admission(2).end_tokens({1});
    CHECK_TURNED_AWAY(terms.from_settings("openai", request), "response_format");
    Decoder decoder = terms.host_keys({"response_format", "budget"}).from_settings("openai", request).value();
    CHECK(decoder.host_settings().value() == R"({"response_format":{"type": "json_object"}})");
    CHECK(all_close(q_of(decoder, {0, 0}, {}, 0), {1, 0}) && all_close(q_of(decoder, {0, 0}, {0}, 0), {0.5, 0.5}));
    CHECK(decoder_of("{}").host_settings().value() == "{}");
}

TEST(a_request_may_name_the_operators_regulariser_and_use_the_vocabulary) {
    auto held = std::make_shared<int>();
    const Vocabulary pieces({"a", "b", "\n"});
    {
        Regularizer avoid("avoid", [held](const csx_iterate &at, Span<float> gradient) {
            for (size_t index = 0; index < at.count; index++) gradient[index] = at.ids[index] == 0 ? 5 : 0;
        });
        const Admission terms = Admission().vocabulary(pieces).regularizers({avoid});
        const char *request = R"({"dry_multiplier": 0.8, "dry_sequence_breakers": ["\n"], "min_p": 0})";
        Decoder named = terms.from_settings("llama.cpp", request, "regularizers: [kl, {type: custom, name: avoid}]").value();
        CHECK(q_of(named, {0, 0, 0})[0] < 0.1 && named.config()->find("[2]") != std::string::npos);
        CHECK(terms.create("top_k: 2"));
        CHECK_TURNED_AWAY(terms.create("regularizers: [{type: custom, name: other}]"), "other");
    }
    CHECK(held.use_count() == 1);
}
