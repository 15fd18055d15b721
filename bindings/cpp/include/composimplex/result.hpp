// How a call reports failure, with or without exceptions.
#pragma once

#include <composimplex.h>

#include <cstdio>
#include <cstdlib>
#include <exception>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

#if defined(__cpp_exceptions) || defined(_CPPUNWIND)
#define COMPOSIMPLEX_DETAIL_EXCEPTIONS 1
#else
#define COMPOSIMPLEX_DETAIL_EXCEPTIONS 0
#endif

namespace composimplex {

// A failure. what() is its message.
class Error : public std::runtime_error {
public:
    Error(csx_status status, const std::string &message) : std::runtime_error(message), status_(status) {}
    csx_status status() const noexcept { return status_; }

private:
    csx_status status_;
};

template <class T>
class Result;

// Success, or an Error.
template <>
class [[nodiscard]] Result<void> {
public:
    Result() = default;
    Result(Error error) : error_(std::move(error)) {}

    explicit operator bool() const noexcept { return !error_; }
    csx_status status() const noexcept { return error_ ? error_->status() : CSX_OK; }
    // For a failure only.
    const Error &error() const { return error_.value(); }

    // Throws a failure's Error. Without exceptions, prints it and aborts.
    void value() const {
        if (!error_) return;
#if COMPOSIMPLEX_DETAIL_EXCEPTIONS
        throw *error_;
#else
        std::fprintf(stderr, "composimplex: %s\n", error_->what());
        std::abort();
#endif
    }

private:
    std::optional<Error> error_;
};

// A value, or an Error. Asking a failure for its value throws, or aborts, as above.
template <class T>
class [[nodiscard]] Result : private Result<void> {
public:
    Result(T value) : value_(std::move(value)) {}
    Result(Error error) : Result<void>(std::move(error)) {}

    using Result<void>::operator bool;
    using Result<void>::status;
    using Result<void>::error;

    T &value() & {
        Result<void>::value();
        return *value_;
    }
    const T &value() const & {
        Result<void>::value();
        return *value_;
    }
    T value() && { return std::move(value()); }
    T *operator->() { return &value(); }
    const T *operator->() const { return &value(); }

private:
    std::optional<T> value_;
};

namespace detail {

// Calls a C function whose last argument is the error.
template <class Function, class... Arguments>
Result<void> call(Function function, Arguments... arguments) {
    csx_error error;
    csx_status status = function(arguments..., &error);
    if (status != CSX_OK) return Error(status, error.message);
    return {};
}

// Calls a C function that ends in (buffer, capacity, size, error): once for the size, and once to fill.
template <class Buffer, class Function, class... Arguments>
Result<Buffer> filled(Function function, Arguments... arguments) {
    size_t size;
    if (auto measured = call(function, arguments..., nullptr, size_t{0}, &size); !measured) return measured.error();
    Buffer buffer(size, {});
    if (auto written = call(function, arguments..., buffer.data(), size, &size); !written) return written.error();
    return buffer;
}

// Calls a C function that ends in (a growable struct to fill in, error).
template <class Struct, class Function, class... Arguments>
Result<Struct> filled_struct(Function function, Arguments... arguments) {
    Struct found{};
    found.struct_size = sizeof found;
    if (auto asked = call(function, arguments..., &found); !asked) return asked.error();
    return found;
}

// The same as filled(), for a text, whose size counts its NUL.
template <class Function, class... Arguments>
Result<std::string> filled_text(Function function, Arguments... arguments) {
    auto text = filled<std::string>(function, arguments...);
    if (text) text->pop_back();
    return text;
}

// Keeps an exception of a callback's out of the library, until the call has returned.
class ExceptionBarrier {
public:
    // What `body` returns, or -1 if it throws.
    template <class Body>
    int32_t run(Body body) noexcept {
#if COMPOSIMPLEX_DETAIL_EXCEPTIONS
        try {
            return body();
        } catch (...) {
            thrown_ = std::current_exception();
            return -1;
        }
#else
        return body();
#endif
    }

    void rethrow() const {
        if (thrown_) std::rethrow_exception(thrown_);
    }

private:
    std::exception_ptr thrown_;
};

// C would read such a text only as far as that byte.
inline bool holds_nul(const std::string &text) { return text.find('\0') != std::string::npos; }

inline Error bad_argument(const std::string &message) { return {CSX_INVALID_ARGUMENT, message}; }

template <auto free_handle>
struct Free {
    template <class Handle>
    void operator()(Handle *handle) const noexcept {
        free_handle(handle);
    }
};

}  // namespace detail
}  // namespace composimplex
