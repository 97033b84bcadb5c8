#include "agent/base/quantity.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "agent/base/text.h"

namespace podcost {
namespace {

std::optional<int64_t> parse_quantity(std::string_view text, double scale) {
  static constexpr std::array<std::pair<std::string_view, double>, 16> kSuffixes = {{{"", 1},
                                                                                     {"n", 1e-9},
                                                                                     {"u", 1e-6},
                                                                                     {"m", 1e-3},
                                                                                     {"k", 1e3},
                                                                                     {"M", 1e6},
                                                                                     {"G", 1e9},
                                                                                     {"T", 1e12},
                                                                                     {"P", 1e15},
                                                                                     {"E", 1e18},
                                                                                     {"Ki", 0x1p10},
                                                                                     {"Mi", 0x1p20},
                                                                                     {"Gi", 0x1p30},
                                                                                     {"Ti", 0x1p40},
                                                                                     {"Pi", 0x1p50},
                                                                                     {"Ei", 0x1p60}}};
  text = trim(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  double amount = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), amount);
  if (error != std::errc()) return std::nullopt;
  const std::string_view suffix = trim(text.substr(end - text.data()));
  const auto* unit = std::find_if(kSuffixes.begin(), kSuffixes.end(), [&](auto& s) { return s.first == suffix; });
  if (unit == kSuffixes.end()) return std::nullopt;
  amount *= unit->second * scale;
  if (!(amount >= 0 && amount <= 0x1p56)) return std::nullopt;
  // 1.1 cores are 1100.0000000000002 millicores in binary, which must not round up.
  const double nearest = std::round(amount);
  return static_cast<int64_t>(std::abs(amount - nearest) <= amount * 1e-15 ? nearest : std::ceil(amount));
}

std::string format_thousandths(int64_t count) {
  return count % 1000 == 0 ? std::to_string(count / 1000) : fmt::format("{}m", count);
}

}  // namespace

std::optional<Bytes> parse_bytes(std::string_view text) { return as_amount<Bytes>(parse_quantity(text, 1)); }
std::optional<Millicores> parse_millicores(std::string_view text) {
  return as_amount<Millicores>(parse_quantity(text, 1000));
}

std::string format_bytes(Bytes bytes) {
  int64_t count = bytes.count();
  static constexpr std::array<std::string_view, 5> kUnits = {"", "Ki", "Mi", "Gi", "Ti"};
  size_t unit = 0;
  for (; unit + 1 < kUnits.size() && count != 0 && count % 1024 == 0; ++unit) count /= 1024;
  return fmt::format("{}{}", count, kUnits.at(unit));
}

std::string format_millicores(Millicores millicores) { return format_thousandths(millicores.count()); }

// The HPA controller works in thousandths, in an int64.
std::string format_quantity(double value) {
  return format_thousandths(std::llround(std::clamp(value, -9e15, 9e15) * 1000));
}

}  // namespace podcost
