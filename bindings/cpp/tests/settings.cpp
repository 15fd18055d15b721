// Other tools' settings, and DRY's breakers from text.

#include "check.hpp"

using namespace test;

namespace {

const std::vector<std::string> PIECES{"a", "\n", "b:\n", "x#", "#", "##", std::string("\0\n", 2)};

std::string config_with(const Dry &dry) { return Decoder::create(Config().dry(Dry(dry).multiplier(1)))->config().value(); }

}  // namespace

TEST(each_dialect_gives_its_tools_answer) {
    Decoder vllm = Decoder::from_settings("vllm", R"({"presence_penalty": 1.5})").value();
    CHECK(all_close(q_of(vllm, {0, 0}, {0}, 1), {0.5, 0.5}));

    Decoder transformers = Decoder::from_settings("transformers", R"({"do_sample": true, "repetition_penalty": 2})").value();
    std::vector<int32_t> history(65, 2);
    history[0] = 0;
    CHECK(all_close(q_of(transformers, {2, 1, -INFINITY}, history), {0.5, 0.5, 0}));

    // Its min-p of 0.05 drops the last token, and its temperature is 0.8.
    Decoder llama = Decoder::from_settings("llama.cpp", R"({"top_p": 1})").value();
    CHECK(all_close(q_of(llama, {0.8f * std::log(3.0f), 0, -3}), {0.75, 0.25, 0}));
}

TEST(overrides_are_text_or_a_typed_config) {
    const char *settings = R"({"temperature": 0.7, "top_k": 20})";
    std::string typed = Decoder::from_settings("vllm", settings, Config().lambda(2))->config().value();
    CHECK(typed == Decoder::from_settings("vllm", settings, "lambda: 2")->config().value());
    CHECK(typed != Decoder::from_settings("vllm", settings)->config().value());
    CHECK(typed == decoder_of(typed).config().value());
    CHECK_FAILS(Decoder::from_settings("vllm", std::string("{}\0x", 4)), CSX_INVALID_CONFIG, "NUL");
    CHECK_FAILS(Decoder::from_settings("vllm", R"({"top_p": 2})"), CSX_INVALID_CONFIG, "top_p");
}

TEST(breakers_come_from_the_pieces_and_the_tokenizer) {
    CHECK(config_with(Dry().breakers(Vocabulary(PIECES).dry_breakers({"\n"}).value())) ==
          config_with(Dry().breakers({{1}, {2}, {6}})));
    auto by_letter = [](std::string_view text) { return std::vector<int32_t>(text.size(), 4); };
    CHECK(config_with(Dry().breakers(Vocabulary(PIECES, by_letter).dry_breakers({"a##"}).value())) ==
          config_with(Dry().breakers({{0, 4, 4}})));
    CHECK(config_with(Dry().breakers(Vocabulary(PIECES).dry_breakers({"a##"}).value())) ==
          config_with(Dry().breakers({{0, 5}})));
    CHECK_REFUSED(Vocabulary(PIECES).dry_breakers({PIECES.back()}), "NUL");
}

TEST(text_breakers_in_a_request_need_the_vocabulary) {
    const char *request = R"({"dry_multiplier": 1, "dry_sequence_breakers": ["a##"]})";
    CHECK_FAILS(Decoder::from_settings("llama.cpp", request), CSX_INVALID_CONFIG, "dry_sequence_breakers");
    Vocabulary plain(PIECES), throwing(PIECES, [](std::string_view) -> std::vector<int32_t> { throw 42; });
    CHECK(Decoder::from_settings("llama.cpp", request, "", &plain)->config().value() ==
          Decoder::from_settings("llama.cpp", R"({"dry_multiplier": 1, "dry_sequence_breakers": []})",
                                 "dry: {breakers: [[0, 5]]}")->config().value());
    try {
        static_cast<void>(Decoder::from_settings("llama.cpp", request, "", &throwing));
        CHECK(false);
    } catch (int thrown) {
        CHECK(thrown == 42);
    }
}
