// Small operations on UTF-8 text.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace freshet {

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
inline bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

std::string_view trim(std::string_view text);

// Lower-cases every script. Bytes that are not UTF-8 are kept.
std::string to_lower(std::string_view text);
// For keywords: ASCII only.
std::string to_upper(std::string_view text);
bool equals_ignoring_case(std::string_view a, std::string_view b);

std::string join(std::span<const std::string> parts, std::string_view separator);

// The longest start of `text` that has at most `bytes` bytes and splits no character.
std::string_view utf8_prefix(std::string_view text, size_t bytes);

// Valid UTF-8 for any bytes: those that are not UTF-8 become `\xNN`.
std::string escape_invalid_utf8(std::string_view bytes);

// ` Did you mean X?` for the candidate nearest to a misspelt name, or nothing when none is near.
std::string did_you_mean(std::string_view name, std::span<const std::string> candidates);

// `1,234,567`
std::string format_count(int64_t count);
// `1 file`, `2,000 files`
std::string count_of(int64_t count, std::string_view noun);
// `724.1 MB`
std::string format_bytes(int64_t bytes);
// `512MB`, `1.5GiB`. Nothing for other text, and below 16MB.
std::optional<int64_t> parse_memory_limit(const std::string& text);

}  // namespace freshet
