// Decides how long a pod waits before its next resize, after a refusal or a failure.
#pragma once

#include "agent/resize/resize.h"
#include "agent/sample/answer.h"

namespace podcost::resize {

// A quota or a LimitRange stays until someone changes it, so an early retry would be refused too.
inline constexpr Duration kPauseAfterRefusal = 10min;

// Urgent resizes, which prevent an OOM kill, wait separately from routine ones, and for less time.
class ResizeBackoff {
 public:
  bool allows_urgent(Instant now) const { return now >= urgent_not_before_; }
  bool allows_routine(Instant now) const { return now >= routine_not_before_; }
  void pause_routine_until(Instant time) { routine_not_before_ = time; }
  void pause_all_until(Instant time) { urgent_not_before_ = routine_not_before_ = time; }

  // The API server's answers to a resize.
  void accepted() { refusals_ = 0; }
  void failed_temporarily(const sample::Answer& answer, sample::Jitter jitter, Instant now);
  void refused(const sample::Answer& answer, bool pauses_urgent, Instant now);

  // The containers whose memory could not be raised as planned.
  const std::map<std::string, RaiseBackoff>& raises() const { return raises_; }
  bool any_raise_waits(Instant now) const;
  // Has the ceilings looked up before the container's next raise. Returns false if that was so already.
  bool require_ceilings(const std::string& container) { return raises_.try_emplace(container).second; }
  void raise_refused(const std::string& container, model::Size<Bytes> size, Instant now);
  // The ceilings allow no raise at all.
  void raise_impossible(const std::string& container, Instant now);
  void retry_raise_now(const std::string& container);

 private:
  std::map<std::string, RaiseBackoff> raises_;  // by container
  Instant urgent_not_before_ = kLongAgo;
  Instant routine_not_before_ = kLongAgo;
  int refusals_ = 0;  // in a row
};

}  // namespace podcost::resize
