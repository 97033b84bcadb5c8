#include "agent/scaledown/work.h"

#include <algorithm>

namespace podcost::scaledown {

void Work::probed(const Probe& probe, Instant now) {
  last_ = probe;
  ended_ = now;
  has_listened_ = has_listened_ || probe.outcome != probes::Outcome::unreachable;
  if (probe.outcome != probes::Outcome::ok) {
    failing_since_ = failing_since_.value_or(now);
    return;
  }
  failing_since_.reset();
  last_value_ = probe.value;
}

Duration Work::silent_for(Instant held_since, Instant now) const {
  if (!failing_since_) return 0s;
  return now - (last_->outcome == probes::Outcome::timeout ? std::max(*failing_since_, held_since) : *failing_since_);
}

}  // namespace podcost::scaledown
