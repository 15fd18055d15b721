// A seed keeps its text from release to release, whichever of llama.cpp's habits the host has. The tokens below
// are those of release 1.1.

#include "fixtures.hpp"

using namespace test;

namespace {

constexpr const char *STATELESS = "{temperature: 2, frequency_penalty: 0.1, penalties_skip_prompt: [frequency]}";
constexpr const char *MIROSTAT = "{temperature: 2, mirostat: {version: 2, tau: 3, eta: 0.5}}";
constexpr const char *ADAPTIVE = "{temperature: 2, adaptive_p: {target: 0.1, decay: 0.5}}";

Row slope() {
    Row row;
    while (row.size() < 16) row.push_back(-0.25f * float(row.size() * 5 % 16));
    return row;
}

// Each letter of the script is something that a host does. The text has a letter for each token drawn.
std::string text_of(llama_sampler *made) {
    constexpr std::string_view SCRIPT = "ffdddrdddfdddoddrrdxddcrdoffdddddd0fddrddd";
    llama_sampler_ptr sampler(made);
    std::string text;
    for (char habit : SCRIPT) {
        auto draw = [&] {
            Candidates left = Candidates(slope()).apply(sampler);
            text += char('a' + left.token());
            return left;
        };
        if (habit == 'd') llama_sampler_accept(sampler.get(), draw().token());
        if (habit == 'r') draw();                                  // a grammar rejects the draw
        if (habit == 'f') llama_sampler_accept(sampler.get(), 3);  // a prompt, or forced text
        if (habit == 'o') {                                        // a verifier takes another token of the row
            Candidates left = draw();
            llama_sampler_accept(sampler.get(), left.data[left.selected == 0].id);
        }
        if (habit == 'x') CHECK(Candidates(Row(16, NAN)).apply(sampler).token() == LLAMA_TOKEN_NULL);
        if (habit == 'c') sampler.reset(llama_sampler_clone(sampler.get()));
        if (habit == '0') llama_sampler_reset(sampler.get());
    }
    return text;
}

void check_text(const std::string &found, const std::string &released) {
    context = found;
    CHECK(found == released);
}

llama_sampler *member(const char *config, size_t count) {
    return llama::sampler_init_spread(decoder_of(config), 16, 7, 2, count).value();
}

}  // namespace

TEST(a_seed_gives_the_released_text) {
    check_text(text_of(ours(STATELESS, 7, 16)), "lkikebonnbohabnnpeeoamkhmkplkikeb");
    check_text(text_of(ours(MIROSTAT, 7, 16)), "ikfbhanboneikannhnbeolkobkhkiklha");
    check_text(text_of(ours(ADAPTIVE, 7, 16)), "ikfciamdpnejkannhnceplkpekhkiklhb");
    check_text(text_of(member(STATELESS, 4)), "bceeihbheahbikjonfphoomakaibgckel");
    check_text(text_of(member(STATELESS, 4096)), "behlnhbheahbikjonfphoomakaibehnnl");
    check_text(text_of(member(MIROSTAT, 4096)), "behknhbheahaikkoneohonlakahbehnnl");
}

TEST(so_does_a_draw_from_what_a_later_filter_leaves) {
    float *row = llama_get_logits_ith(prompted, -1);
    const Row kept = logits(), start = slope();
    std::fill(std::copy(start.begin(), start.end(), row), row + VOCAB, -INFINITY);
    auto filtered = [](const char *config) {
        llama_sampler_ptr sampler = chain({ours(config, 7), llama_sampler_init_temp(2)});
        std::string text;
        while (text.size() < 16) text += char('a' + llama::sample(sampler.get(), prompted, -1).value());
        return text;
    };
    check_text(filtered(STATELESS), "jaoljloegdannmhg");
    check_text(filtered(MIROSTAT), "jaokinnehbannlhh");
    std::copy(kept.begin(), kept.end(), row);
}
