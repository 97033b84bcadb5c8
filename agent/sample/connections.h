// Counts one pod's TCP connections by port.
//
// The kernel's total is cheap to read, but its socket table is expensive. podcost scans the table only as often as the
// node can afford. Between scans, each port's count follows the total.
#pragma once

#include <optional>
#include <vector>

#include "agent/base/time.h"
#include "cgroups/sockets.h"

namespace podcost::sample {

// How long each pod goes between routine scans, given the CPU time of one scan of each.
Duration scan_interval(Duration whole_round);

class Connections {
 public:
  // `is_probed` says that the total may or may not include a probe's connection, as it closes.
  void observe(const cgroups::TcpCounters& counters, bool is_probed);
  // With an interval of 0, the counts that follow are exact.
  bool wants_scan(const std::vector<uint16_t>& ports, Duration interval, Instant now) const;
  // Takes the result of a scan that began at the last observation. After an incomplete scan, every port gets the total.
  void scanned(cgroups::PortCounts counts, bool cut_short, Instant now);

  int64_t total() const { return counters_.established; }
  // Nothing for a port that has not been scanned for.
  std::optional<int64_t> on(uint16_t port) const;

 private:
  cgroups::TcpCounters counters_;
  cgroups::TcpCounters counters_at_scan_;
  cgroups::PortCounts counts_;
  Instant scanned_at_;
  int64_t noise_ = 0;  // a change of the total up to this size is ignored
};

}  // namespace podcost::sample
