#include "agent/sample/connections.h"

#include <algorithm>

namespace podcost::sample {
namespace {

// Scans may use 5 millicores, which is half of the agent's CPU request.
constexpr int kRestPerScanTime = 200;
// With a longer interval the counts would be too stale, so podcost exceeds its CPU allowance instead.
constexpr Duration kLongestScanRest = 5min;
// A single connection may be podcost's own probe.
constexpr int64_t kMostWhileIdle = 1;

}  // namespace

Duration scan_interval(Duration whole_round) { return std::min(whole_round * kRestPerScanTime, kLongestScanRest); }

void Connections::observe(const cgroups::TcpCounters& counters, bool is_probed) {
  counters_ = counters;
  noise_ = is_probed ? 1 : 0;
}

bool Connections::wants_scan(const std::vector<uint16_t>& ports, Duration interval, Instant now) const {
  if (total() == 0) return false;
  return std::any_of(ports.begin(), ports.end(), [&](uint16_t port) {
    const auto count = on(port);
    if (!count) return true;
    if (counters_ == counters_at_scan_) return false;
    // The connections that closed may have been on another port. A scan confirms that, so that a busy pod does not look
    // idle.
    const bool falls_idle = *count <= kMostWhileIdle && *count < counts_.at(port);
    return falls_idle || now - scanned_at_ >= interval;
  });
}

void Connections::scanned(cgroups::PortCounts counts, bool cut_short, Instant now) {
  counts_ = std::move(counts);
  counters_at_scan_ = counters_;
  scanned_at_ = now;
  if (!cut_short) return;
  for (auto& [port, count] : counts_) count = total();
}

std::optional<int64_t> Connections::on(uint16_t port) const {
  if (total() == 0) return 0;
  const auto found = counts_.find(port);
  if (found == counts_.end()) return std::nullopt;
  const int64_t change = total() - counters_at_scan_.established;
  return std::max<int64_t>(0, found->second + change - std::clamp(change, -noise_, noise_));
}

}  // namespace podcost::sample
