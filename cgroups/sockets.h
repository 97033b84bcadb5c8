// Defines the TCP counters that podcost reads from a pod's network namespace.
#pragma once

#include <cstdint>
#include <map>

namespace podcost::cgroups {

// Totals for IPv4 and IPv6. If no counter has changed, then no connection has changed.
struct TcpCounters {
  int64_t established = 0;  // with those that only the peer has closed, on kernels since mid-2024
  int64_t opened = 0;
  int64_t segments_received = 0;
  bool operator==(const TcpCounters&) const = default;
};

// Established connections, by their local port.
using PortCounts = std::map<uint16_t, int64_t>;
inline constexpr uint16_t kAnyPort = 0;

}  // namespace podcost::cgroups
