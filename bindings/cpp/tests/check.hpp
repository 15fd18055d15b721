// The tests' assertions. They need no exceptions, and the first failure ends the program.
#pragma once

#include <composimplex.hpp>

namespace test {

using namespace composimplex;

// What is being tried, for a check that runs in a loop.
inline std::string context;

inline void check(bool holds, const std::string &text, const char *file, int line) {
    if (holds) return;
    std::fprintf(stderr, "%s:%d: failed: %s [%s]\n", file, line, text.c_str(), context.c_str());
    std::_Exit(1);
}

template <class T>
void check_fails(const Result<T> &result, csx_status status, const std::string &cause, const char *file, int line) {
    check(!result, "the call should fail", file, line);
    std::string message = result.error().what();
    check(result.status() == status && message.find(cause) != std::string::npos,
          std::string(csx_status_name(result.status())) + ": " + message, file, line);
}

inline bool near(double found, double expected) {
    return found == expected || std::abs(found - expected) / std::max(1.0, std::abs(expected)) <= 1e-4;
}

inline bool all_close(const std::vector<float> &found, const std::vector<double> &expected) {
    return std::equal(found.begin(), found.end(), expected.begin(), expected.end(), near);
}

inline Decoder decoder_of(const std::string &config) { return Decoder::create(config).value(); }

// q for one row.
inline std::vector<float> q_of(const Decoder &decoder, std::vector<float> row, const std::vector<int32_t> &history = {},
                               std::optional<size_t> prompt_length = {}) {
    Batch().add(decoder, 0, 0, history, prompt_length).run(row, Outputs().overwrite(Form::prob)).value();
    return row;
}

inline std::vector<std::pair<const char *, void (*)()>> registered;

inline void run_all() {
    check(!registered.empty(), "there are tests", __FILE__, __LINE__);
    for (auto [name, body] : registered) {
        context = name;
        body();
        std::printf("ok: %s\n", name);
    }
}

}  // namespace test

#define CHECK(...) test::check(static_cast<bool>(__VA_ARGS__), #__VA_ARGS__, __FILE__, __LINE__)
#define CHECK_FAILS(result, status, cause) test::check_fails(result, status, cause, __FILE__, __LINE__)
#define CHECK_REFUSED(result, cause) CHECK_FAILS(result, CSX_INVALID_ARGUMENT, cause)
#define TEST(name)                                                                           \
    static void name();                                                                      \
    static const bool name##_registered = (test::registered.push_back({#name, name}), true); \
    static void name()
