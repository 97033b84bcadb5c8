// The write policy: follows one pod's cost, and says when the published value is worth replacing.
//
// A pod with writes to spare publishes each clear step, and drift once it has stood long enough. Drift is measured
// against the cost's size, for siblings that differ widely, and against its own jitter, for siblings that are all
// alike. A pod whose cost changes faster than its budget can follow would spend it on whichever change came next, and
// do worse than a timer. It publishes only the errors that are worst by its own standards.
#pragma once

#include <array>

#include "agent/cost/cost.h"

namespace podcost::cost {

// The pod's last token is kept for turning busy: deleting a busy pod that looks idle is the costliest mistake.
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
  // `published` is what the pod's annotation says now, and `fullness` the share of the pod's burst that is in hand.
  void observe(Cost cost, Cost published, double fullness, Instant now);
  // To be called when the annotation has changed.
  void published();

  // The cost with its noise smoothed out. Nothing before the first observation.
  std::optional<Cost> estimate() const;
  // Whether the estimate is worth a write, whatever the tokens.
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

  // The pod's habits.
  FadingMean size_;
  FadingMean last_minute_, jitter_;      // the latter is the variance about the former
  FadingMean idle_share_, idle_starts_;  // the latter for each second
  FadingMean regret_, busy_regret_;      // the latter is the part with neither side idle
  double usual_fullness_ = 1;

  // Since the last write.
  bool stepped_ = false;
  double size_drift_ = 0;
  double jitter_drift_ = 0;
};

// The tokens that must be in hand for a write of this need, in a bucket of this size.
double tokens_needed(Need need, int burst);

}  // namespace podcost::cost
