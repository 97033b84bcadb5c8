// A container's demand over time, second by second: made up, or read from a CSV file.
#pragma once

#include <array>
#include <map>
#include <vector>

#include "agent/base/quantity.h"
#include "agent/base/result.h"

namespace podcost::bench {

// With no memory, the container is not running.
struct Demand {
  float millicores = 0;
  float bytes = 0;
};
using Trace = std::vector<Demand>;

inline constexpr std::array kMadeUp = {"steady", "daily cycle", "five-second spikes", "short jobs", "rare bursts"};
// One of those, for ten days.
Trace make_trace(std::string_view kind, int seed);

// Rows of time, CPU and memory, each holding until the next. Times are seconds or RFC 3339; CPU is in cores and memory
// in bytes, or either is a Kubernetes quantity. A header may name the columns, in any order.
Result<Trace> parse_trace(std::string_view csv);
// The rows themselves, by second; at least two.
Result<std::map<int64_t, Demand>> parse_rows(std::string_view csv);

}  // namespace podcost::bench
