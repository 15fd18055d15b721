// Writes the JSON of a Config. Nothing here is public.
#pragma once

#include <cmath>
#include <cstdint>
#include <locale>
#include <map>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

namespace composimplex::detail {

inline std::string json_string(std::string_view text) {
    constexpr char HEX[] = "0123456789abcdef";
    std::string json = "\"";
    for (char letter : text) {
        auto code = static_cast<unsigned char>(letter);
        if (code < 0x20 || letter == '"' || letter == '\\') {
            json += {'\\', 'u', '0', '0', HEX[code / 16], HEX[code % 16]};
        } else {
            json += letter;
        }
    }
    return json + '"';
}

// Keeps every bit, whatever the locale. The library decides where an infinity is allowed.
inline std::string json_number(double number) {
    if (std::isnan(number)) return json_string("nan");
    if (std::isinf(number)) return json_string(number < 0 ? "-inf" : "inf");
    std::ostringstream json;
    json.imbue(std::locale::classic());
    json.precision(17);
    json << number;
    return json.str();
}

// Each value is JSON already.
using Fields = std::map<std::string, std::string>;

inline std::string json_object(const Fields &fields) {
    std::string json;
    for (const auto &[key, value] : fields) json += (json.empty() ? "" : ", ") + json_string(key) + ": " + value;
    return "{" + json + "}";
}

// `write` gives an item's JSON.
template <class Item, class Write>
std::string json_list(const std::vector<Item> &items, Write write) {
    std::string json;
    for (const Item &item : items) json += (json.empty() ? "" : ", ") + write(item);
    return "[" + json + "]";
}

inline std::string json_tokens(const std::vector<int32_t> &tokens) {
    return json_list(tokens, [](int32_t token) { return std::to_string(token); });
}

// `names` follows the order of the enum. The library refuses a value beyond it.
template <class Enum>
std::string json_choice(Enum value, std::initializer_list<const char *> names) {
    auto index = static_cast<size_t>(value);
    return index < names.size() ? json_string(names.begin()[index]) : std::to_string(index);
}

// The base of each builder. Setting a key again replaces its value.
template <class Self>
class Builder {
public:
    std::string json() const { return json_object(fields_); }

protected:
    Self &set(const char *key, std::string json) {
        fields_[key] = std::move(json);
        return static_cast<Self &>(*this);
    }
    Self &number(const char *key, double value) { return set(key, json_number(value)); }
    Self &text(const char *key, std::string_view value) { return set(key, json_string(value)); }

    template <class Item>
    Self &list(const char *key, const std::vector<Item> &items) {
        return set(key, json_list(items, [](const Item &item) { return item.json(); }));
    }

    template <class Enum>
    Self &choice(const char *key, Enum value, std::initializer_list<const char *> names) {
        return set(key, json_choice(value, names));
    }

private:
    Fields fields_;
};

}  // namespace composimplex::detail
