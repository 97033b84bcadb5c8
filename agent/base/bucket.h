// A token bucket.
#pragma once

#include <algorithm>

#include "agent/base/time.h"

namespace podcost {

struct Allowance {
  Duration interval;  // between tokens
  int burst;
};

class Bucket {
 public:
  Bucket(Allowance allowance, double tokens, Instant now)
      : allowance_(allowance), tokens_(std::min<double>(tokens, allowance.burst)), at_(now) {}
  Bucket(Allowance allowance, Instant now) : Bucket(allowance, allowance.burst, now) {}

  double tokens(Instant now) const {
    return std::min<double>(allowance_.burst, tokens_ + to_seconds(now - at_) / to_seconds(allowance_.interval));
  }

  bool take(Instant now) {
    const double held = tokens(now);
    if (held < 1) return false;
    tokens_ = held - 1;
    at_ = now;
    return true;
  }

  // Leaves no more than comes in during that time.
  void limit_to(Duration time, Instant now) {
    tokens_ = std::min(tokens(now), to_seconds(time) / to_seconds(allowance_.interval));
    at_ = now;
  }

  // For a request that failed.
  void give_back() { tokens_ += 1; }

  Duration time_until(double wanted, Instant now) const {
    return from_seconds(std::max(0.0, wanted - tokens(now)) * to_seconds(allowance_.interval));
  }

  int burst() const { return allowance_.burst; }

 private:
  Allowance allowance_;
  double tokens_;
  Instant at_;
};

}  // namespace podcost
