// Converts a probe's value into a pod's deletion cost, and caches the last value while probes fail.
#pragma once

#include <cstdint>
#include <optional>

#include "agent/base/time.h"

namespace podcost::cost {

using Cost = int32_t;

// Rounded away from zero, so that a pod with any work at all is not idle, and clamped to int32.
Cost to_cost(double value, double multiplier);

// Caches the last probed value while probes fail, because a busy pod is the most likely to miss a probe.
class LastValue {
 public:
  void succeed(double value);
  void fail(Instant now);
  // Starts from a value that an earlier agent published.
  void inherit(double value) { last_ = value; }

  // While probes fail, returns the greater of the cached value and the default. After `span`, returns the default.
  double value(double default_value, Duration span, Instant now) const;
  bool is_cached(Duration span, Instant now) const { return failing_since_ && last_ && now - *failing_since_ < span; }
  std::optional<Instant> failing_since() const { return failing_since_; }
  bool has_any() const { return last_.has_value(); }
  bool ever_succeeded() const { return succeeded_; }

 private:
  std::optional<double> last_;
  std::optional<Instant> failing_since_;
  bool succeeded_ = false;
};

}  // namespace podcost::cost
