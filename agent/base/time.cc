#include "agent/base/time.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <ctime>
#include <random>

#include "agent/base/text.h"
#include "probes/number.h"

namespace podcost {

std::optional<Duration> parse_duration(std::string_view text) {
  static constexpr std::array<std::pair<std::string_view, double>, 5> kUnits = {
      {{"ms", 1e-3}, {"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86400}}};
  text = trim(text);
  if (text == "0") return Duration{};
  if (text.empty()) return std::nullopt;
  double seconds = 0;
  while (!text.empty()) {
    double amount = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), amount, std::chars_format::fixed);
    if (error != std::errc() || !(amount >= 0)) return std::nullopt;
    text = trim(text.substr(end - text.data()));
    const auto* unit = std::find_if(kUnits.begin(), kUnits.end(), [&](auto& u) { return text.starts_with(u.first); });
    if (unit == kUnits.end()) return std::nullopt;
    seconds += amount * unit->second;
    text = trim(text.substr(unit->first.size()));
  }
  if (seconds > 10 * 365 * 86400.0) return std::nullopt;
  return std::chrono::microseconds(std::llround(seconds * 1e6));
}

std::string format_duration(Duration duration) {
  if (duration < 1s) return duration <= 0s ? "0s" : fmt::format("{}ms", to_millis(duration));
  std::string text;
  if (duration >= 1h) text += fmt::format("{}h", duration / 1h);
  if (duration % 1h >= 1min) text += fmt::format("{}m", duration % 1h / 1min);
  if (duration % 1min >= 1ms) text += fmt::format("{}s", static_cast<double>(to_millis(duration % 1min)) / 1000);
  return text;
}

std::optional<WallTime> parse_time(std::string_view text) {
  const auto parsed = probes::parse_timestamp(text);
  if (!parsed) return std::nullopt;
  const WallTime time = parsed->whole_seconds;
  if (time < WallTime{} || time >= std::chrono::sys_days(2201y / 1 / 1)) return std::nullopt;
  return time;
}

std::string format_time(WallTime time) {
  const std::time_t seconds = to_unix(time);
  std::tm fields{};
  gmtime_r(&seconds, &fields);
  std::array<char, 40> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%Y-%m-%dT%H:%M:%SZ", &fields)};
}

Duration jittered(Duration mean) {
  static std::minstd_rand engine{std::random_device{}()};
  return from_seconds(to_seconds(mean) * std::uniform_real_distribution(0.5, 1.5)(engine));
}

}  // namespace podcost
