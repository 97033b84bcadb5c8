#include "agent/sample/passes.h"

#include <cmath>

namespace podcost::sample {
namespace {

// With inotify, a walk is needed only to find a new cgroup layout. Without inotify, a walk must find each container
// before the container ends.
constexpr auto kScanIntervalWhenNotified = 60s;
constexpr auto kScanInterval = 2s;
constexpr auto kSmoothingTime = 1min;
// Until the windows' rates have filled, the total is taken as it is; or it would creep up from zero for minutes.
constexpr uint64_t kUnsmoothedPasses = 5;

}  // namespace

bool Passes::begin(bool notified, Instant now) {
  ++count_;
  total_ = {};
  if (now - scanned_at_ < (notified ? kScanIntervalWhenNotified : kScanInterval)) return false;
  scanned_at_ = now;
  return true;
}

void Passes::add(const Window& window) {
  total_.cpu += window.millicores().value_or(0);
  if (window.latest()) total_.memory += to_double(Bytes(window.latest()->working_set));
}

void Passes::finish() {
  const double weight =
      count_ <= kUnsmoothedPasses ? 1 : 1 - std::exp(-to_seconds(interval_) / to_seconds(kSmoothingTime));
  smoothed_ = {std::lerp(smoothed_.cpu, total_.cpu, weight), std::lerp(smoothed_.memory, total_.memory, weight)};
}

}  // namespace podcost::sample
