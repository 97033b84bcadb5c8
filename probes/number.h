// Parses numbers and times as programs and shell scripts print them.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace podcost::probes {

// Takes "42", "+4.2e1", ".5", "Inf" and "NaN", with blanks around them.
std::optional<double> parse_number(std::string_view text);

// As parse_number, and "true" and "false" in any case.
std::optional<double> parse_scalar(std::string_view text);

struct Timestamp {
  std::chrono::sys_seconds whole_seconds;
  double fraction = 0;  // kept apart, because adding .999999999 to a double would round up to the next second
};

// Parses an RFC 3339 time such as "2026-01-05T10:00:00.5Z". A time without a zone is refused.
std::optional<Timestamp> parse_timestamp(std::string_view text);

// As parse_timestamp, in Unix seconds.
std::optional<double> parse_rfc3339(std::string_view text);

std::string_view without_blanks(std::string_view text);

inline bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; }
inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
inline bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
inline bool is_control(char c) { return static_cast<unsigned char>(c) < 0x20 || c == 0x7F; }
inline bool starts_name(char c) { return is_letter(c) || c == '_' || c == ':'; }
inline bool continues_name(char c) { return starts_name(c) || is_digit(c); }

}  // namespace podcost::probes
