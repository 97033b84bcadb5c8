// From a probe's value to a pod's cost.
#pragma once

#include <cstdint>
#include <optional>

#include "agent/base/time.h"

namespace podcost::cost {

using Cost = int32_t;

// Rounded away from zero, so that a pod with any work at all is not idle, and clamped to int32.
Cost to_cost(double value, double multiplier);

// Bridges failed probes, since a busy pod is the likeliest to miss one.
class LastValue {
 public:
  void succeed(double value);
  void fail(Instant now);
  // Takes a value that an earlier agent published as the last one.
  void inherit(double value) { last_ = value; }

  // While probes fail: the greater of the last value and the default for `span`, and then the default.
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
