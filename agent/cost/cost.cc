#include "agent/cost/cost.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace podcost::cost {

Cost to_cost(double value, double multiplier) {
  const double product = value * multiplier;
  if (std::isnan(product)) return 0;  // infinity times zero
  // 1.1 × 100 is 110.00000000000001 in binary, which must not become 111.
  const double nearest = std::round(product);
  const double rounded = std::abs(product - nearest) <= std::abs(nearest) * 1e-13
                             ? nearest
                             : std::copysign(std::ceil(std::abs(product)), product);
  return static_cast<Cost>(
      std::clamp<double>(rounded, std::numeric_limits<Cost>::min(), std::numeric_limits<Cost>::max()));
}

void LastValue::succeed(double value) {
  last_ = value;
  failing_since_.reset();
  succeeded_ = true;
}

void LastValue::fail(Instant now) { failing_since_ = failing_since_.value_or(now); }

double LastValue::value(double default_value, Duration span, Instant now) const {
  if (!failing_since_) return last_.value_or(default_value);
  return is_cached(span, now) ? std::max(*last_, default_value) : default_value;
}

}  // namespace podcost::cost
