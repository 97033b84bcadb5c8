// Clocks and durations. Everything is scheduled by the steady clock; the wall clock only labels what is stored.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace podcost {

using namespace std::chrono_literals;

using Clock = std::chrono::steady_clock;
using Instant = Clock::time_point;
using Duration = std::chrono::nanoseconds;
using WallTime = std::chrono::sys_seconds;

// Before any real instant, yet safe to subtract from one.
inline constexpr Instant kLongAgo{-24h * 365 * 20};

inline WallTime wall_now() { return std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now()); }

// One point in time on both clocks, for code that schedules by one and stores the other.
struct Moment {
  Instant now;
  WallTime wall;
};
inline Moment this_moment() { return {Clock::now(), wall_now()}; }

inline double to_seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }
inline int64_t to_millis(Duration duration) { return duration / 1ms; }
inline int64_t to_unix(WallTime time) { return time.time_since_epoch().count(); }
inline WallTime from_unix(int64_t seconds) { return WallTime(std::chrono::seconds(seconds)); }
inline Duration from_seconds(double seconds) { return Duration(static_cast<int64_t>(seconds * 1e9)); }

// Go's notation, as in "500ms" and "1h30m", and "d" for days. At most ten years.
std::optional<Duration> parse_duration(std::string_view text);
std::string format_duration(Duration duration);

// RFC 3339, between the years 1970 and 2200. Fractions of a second are dropped.
std::optional<WallTime> parse_time(std::string_view text);
std::string format_time(WallTime time);

// A random duration between half and one and a half times `mean`.
Duration jittered(Duration mean);

}  // namespace podcost
