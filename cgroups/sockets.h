// What a network namespace says of its TCP sockets.
#pragma once

#include <cstdint>
#include <map>

namespace podcost::cgroups {

// Of IPv4 and IPv6 together. While they stay the same, so does every connection.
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
