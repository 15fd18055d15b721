// A stand-in for C++20's std::span.
#pragma once

#include <cstddef>
#include <iterator>
#include <type_traits>
#include <utility>

namespace composimplex {

namespace detail {
template <class Container>
using Element = std::remove_pointer_t<decltype(std::data(std::declval<Container &>()))>;
}

// A view of any contiguous container, which must outlive it.
template <class T>
class Span {
public:
    Span() = default;
    // A template, so that the braced list {0, 1} is not taken for a null pointer and a size.
    template <class U, class = std::enable_if_t<std::is_convertible_v<U (*)[], T (*)[]>>>
    Span(U *data, size_t size) : data_(data), size_(size) {}
    template <class Container,
              class = std::enable_if_t<std::is_convertible_v<detail::Element<Container> (*)[], T (*)[]>>>
    Span(Container &&container) : Span(std::data(container), std::size(container)) {}

    T *data() const noexcept { return data_; }
    size_t size() const noexcept { return size_; }
    bool empty() const noexcept { return size_ == 0; }
    T *begin() const noexcept { return data_; }
    T *end() const noexcept { return data_ + size_; }
    T &operator[](size_t index) const noexcept { return data_[index]; }

private:
    T *data_ = nullptr;
    size_t size_ = 0;
};

template <class T>
Span(T *, size_t) -> Span<T>;

}  // namespace composimplex
