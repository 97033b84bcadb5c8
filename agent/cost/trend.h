// Follows one pod's cost over time, and decides when the published value is wrong enough to be worth a write.
//
// A pod with enough tokens publishes every clear step at once, and a slow drift after it has lasted long enough. Drift
// is compared with the size of the cost, which matters when the workload's pods differ widely, and with the cost's
// usual jitter, which matters when they are all alike. If a cost changes faster than the pod's budget can follow,
// publishing each change in turn would do worse than a timer. Such a pod publishes only the errors that are large
// compared with its own usual error.
#pragma once

#include <array>

#include "agent/cost/cost.h"

namespace podcost::cost {

// Only an urgent write may use the pod's last token. It is reserved for the pod turning busy, because deleting a busy
// pod that looks idle is the most expensive mistake.
enum class Need { none, routine, urgent };

// From 0 for equal costs to 1 for costs of different signs, or one of them idle.
double relative_error(double a, double b);

// A mean in which each observation counts for less as it ages.
class FadingMean {
 public:
  void add(double value, double elapsed_seconds, double memory_seconds);
  double value() const { return mean_; }

 private:
  double mean_ = 0;
  double weight_ = 0;
};

class Trend {
 public:
  // `published` is the value in the pod's annotation. `fullness` is the share of the pod's tokens that is left.
  void observe(Cost cost, Cost published, double fullness, Instant now);
  // To be called when the annotation has changed.
  void published();

  // The cost with its noise smoothed out. Nothing before the first observation.
  std::optional<Cost> estimate() const;
  // Whether the estimate is worth a write. The caller checks that a token is available.
  Need need(Cost published, double fullness, Instant now) const;

 private:
  double noise() const;
  void smooth(Cost cost, double elapsed);
  void update_averages(Cost cost, bool was_idle, double fullness, double elapsed);
  void accumulate_drift(Cost published, double elapsed, Instant now);
  double regret(Cost published) const;
  bool is_among_the_worst(Cost published, double fullness, Instant now) const;
  bool has_settled_elsewhere(Cost published, Instant now) const;

  static constexpr size_t kRemembered = 16;
  std::array<double, kRemembered> recent_{};  // the latest first
  size_t count_ = 0;
  double level_ = 0;
  double weight_ = 0;  // of the observations in the level
  bool noisy_ = false;
  Instant first_at_, last_at_, unchanged_since_;

  // Moving averages of the pod's behaviour.
  FadingMean size_;
  FadingMean last_minute_, jitter_;      // jitter_ is the variance around last_minute_
  FadingMean idle_share_, idle_starts_;  // idle_starts_ is per second
  // Regret is the work that a scale-down would lose through the error. busy_regret_ counts it only while neither the
  // cost nor the published value is idle.
  FadingMean regret_, busy_regret_;
  double usual_fullness_ = 1;

  // Since the last write.
  bool stepped_ = false;
  double size_drift_ = 0;
  double jitter_drift_ = 0;
};

// How many tokens a bucket of size `burst` must contain before a write with this need may go.
double tokens_needed(Need need, int burst);

}  // namespace podcost::cost
