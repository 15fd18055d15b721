// A regulariser of your own, from a lambda.
#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <mutex>

#include "result.hpp"
#include "span.hpp"

namespace composimplex {

// A convex regulariser, as csx_regularizer describes it. Copies share the lambda, and a Decoder keeps one.
class Regularizer {
public:
    // `gradient(const csx_iterate &at, Span<float> out)` writes the derivative by q for each token.
    // It returns nothing, or a bool. Returning false or throwing fails the row with
    // CSX_REGULARIZER_FAILED. Several threads may call it at once.
    template <class Gradient>
    Regularizer(std::string name, Gradient gradient) : name_(std::move(name)) {
        using Returned = std::invoke_result_t<const Gradient &, const csx_iterate &, Span<float>>;
        static_assert(std::is_void_v<Returned> || std::is_same_v<Returned, bool>, "return void or bool");
        // Behind a pointer, so that a lambda that cannot be copied will do.
        auto shared = std::make_shared<const Gradient>(std::move(gradient));
        auto run = [shared](const csx_iterate &at, Span<float> out) {
            if constexpr (std::is_void_v<Returned>) {
                (*shared)(at, out);
                return true;
            } else {
                return (*shared)(at, out);
            }
        };
#if COMPOSIMPLEX_DETAIL_EXCEPTIONS
        // The handler is in the template, so it holds even where other files have no exceptions.
        gradient_ = [run, caught = caught_](const csx_iterate &at, Span<float> out) {
            try {
                return run(at, out);
            } catch (...) {
                std::lock_guard<std::mutex> lock(caught->mutex);
                caught->exception = std::current_exception();
                return false;
            }
        };
#else
        gradient_ = run;
#endif
    }

    // Declares that each token's gradient depends on no other token's q: see CSX_SUM_OVER_TOKENS.
    Regularizer &sum_over_tokens() {
        flags_ |= CSX_SUM_OVER_TOKENS;
        return *this;
    }

    // Declares how many of the latest tokens it reads; SIZE_MAX is all.
    Regularizer &history(size_t tokens) {
        history_ = tokens;
        return *this;
    }

    // The latest exception that the lambda threw, on any thread, or null.
    std::exception_ptr last_exception() const {
        std::lock_guard<std::mutex> lock(caught_->mutex);
        return caught_->exception;
    }

private:
    friend class Decoder;

    struct Caught {
        std::mutex mutex;
        std::exception_ptr exception;
    };

    // The table owns `this`, which must come from `new`.
    csx_regularizer to_c() {
        csx_regularizer table{};
        table.struct_size = sizeof table;
        table.name = name_.c_str();
        table.gradient = evaluate;
        table.user_data = this;
        table.release = release;
        table.history = history_;
        table.flags = flags_;
        return table;
    }

    static int32_t evaluate(void *self, const csx_iterate *at, float *out) noexcept {
        return static_cast<Regularizer *>(self)->gradient_(*at, {out, at->count}) ? 0 : 1;
    }

    static void release(void *self) noexcept { delete static_cast<Regularizer *>(self); }

    std::string name_;
    size_t history_ = 0;
    uint32_t flags_ = 0;
    std::shared_ptr<Caught> caught_ = std::make_shared<Caught>();
    std::function<bool(const csx_iterate &, Span<float>)> gradient_;
};

}  // namespace composimplex
