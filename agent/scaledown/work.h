// What a pod's probes say about its work, as far as a hold needs to know. A failed probe never counts as idle.
#pragma once

#include "agent/model/objects.h"
#include "probes/failure.h"

namespace podcost::scaledown {

class Work {
 public:
  struct Probe {
    probes::Outcome outcome = probes::Outcome::ok;
    double value = 0;  // if it is ok
    int32_t cost = 0;
    Instant began;
    bool with_header = false;
  };

  void probed(const Probe& probe, Instant now);

  // The last probe, if it ended at `time` or later.
  const Probe* probe_since(Instant time) const { return last_ && ended_ >= time ? &*last_ : nullptr; }
  bool is_idle() const { return last_ && !failing_since_ && last_->value <= 0; }
  bool is_failing() const { return failing_since_.has_value(); }
  bool is_unreachable() const { return last_ && last_->outcome == probes::Outcome::unreachable; }
  // Of the last probe that succeeded.
  std::optional<double> last_value() const { return last_value_; }

  // For how long its probes have failed. A program that is too busy to answer may be at work, so time-outs count only
  // from `held_since` on.
  Duration silent_for(Instant held_since, Instant now) const;
  // It has refused every connection so far.
  bool has_never_listened() const { return last_ && !has_listened_; }

 private:
  std::optional<Probe> last_;
  Instant ended_;
  std::optional<Instant> failing_since_;
  std::optional<double> last_value_;
  bool has_listened_ = false;
};

}  // namespace podcost::scaledown
