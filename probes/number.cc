#include "probes/number.h"

#include <algorithm>
#include <charconv>
#include <chrono>
#include <cstdlib>

namespace podcost::probes {
namespace {

bool is_word(std::string_view text, std::string_view lower_case) {
  return std::equal(text.begin(), text.end(), lower_case.begin(), lower_case.end(),
                    [](char a, char b) { return (a | 0x20) == b; });
}

// In `shape` a 0 stands for any digit, and a T for whatever may part a date from its time.
bool has_shape(std::string_view text, std::string_view shape) {
  return std::equal(text.begin(), text.end(), shape.begin(), shape.end(), [](char c, char wanted) {
    return wanted == '0' ? is_digit(c) : c == wanted || (wanted == 'T' && (c == 't' || c == ' '));
  });
}

int two_digits(std::string_view text, size_t at) { return (text[at] - '0') * 10 + (text[at + 1] - '0'); }

// strftime's %z has no colon.
std::optional<std::chrono::minutes> zone_offset(std::string_view zone) {
  if (zone == "Z" || zone == "z") return std::chrono::minutes(0);
  if (!zone.starts_with('+') && !zone.starts_with('-')) return std::nullopt;
  if (!has_shape(zone.substr(1), "00:00") && !has_shape(zone.substr(1), "0000")) return std::nullopt;
  const int hours = two_digits(zone, 1);
  const int minutes = two_digits(zone, zone.size() - 2);
  if (hours > 23 || minutes > 59) return std::nullopt;
  return std::chrono::minutes((zone.front() == '-' ? -1 : 1) * (hours * 60 + minutes));
}

}  // namespace

std::string_view without_blanks(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

std::optional<double> parse_number(std::string_view text) {
  text = without_blanks(text);
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  if (text.empty()) return std::nullopt;
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (end != text.data() + text.size()) return std::nullopt;
  // from_chars does not say whether the number was too large or too small.
  if (error == std::errc::result_out_of_range) return std::strtod(std::string(text).c_str(), nullptr);
  return value;
}

std::optional<double> parse_scalar(std::string_view text) {
  text = without_blanks(text);
  if (is_word(text, "true")) return 1;
  if (is_word(text, "false")) return 0;
  return parse_number(text);
}

std::optional<Timestamp> parse_timestamp(std::string_view text) {
  namespace chrono = std::chrono;
  constexpr std::string_view kShape = "0000-00-00T00:00:00";
  text = without_blanks(text);
  if (!has_shape(text.substr(0, kShape.size()), kShape)) return std::nullopt;
  const std::string_view rest = text.substr(kShape.size());
  const std::string_view fraction = rest.substr(0, rest.starts_with('.') ? rest.find_first_not_of("0123456789", 1) : 0);
  const auto offset = zone_offset(rest.substr(fraction.size()));
  const auto date =
      chrono::year(two_digits(text, 0) * 100 + two_digits(text, 2)) / two_digits(text, 5) / two_digits(text, 8);
  const int hour = two_digits(text, 11);
  const int minute = two_digits(text, 14);
  const int second = two_digits(text, 17);  // 60 in a leap second
  if (!offset || fraction == "." || !date.ok() || hour > 23 || minute > 59 || second > 60) return std::nullopt;
  const chrono::sys_seconds time =
      chrono::sys_days(date) + chrono::hours(hour) + chrono::minutes(minute) + chrono::seconds(second) - *offset;
  return Timestamp{time, parse_number(fraction).value_or(0)};
}

std::optional<double> parse_rfc3339(std::string_view text) {
  const auto time = parse_timestamp(text);
  if (!time) return std::nullopt;
  return static_cast<double>(time->whole_seconds.time_since_epoch().count()) + time->fraction;
}

}  // namespace podcost::probes
