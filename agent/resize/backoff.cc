#include "agent/resize/backoff.h"

#include <algorithm>

namespace podcost::resize {
namespace {

// The routine pause doubles with each refusal, up to about five hours.
constexpr int kMostRoutineDoublings = 5;
// An urgent resize is tried again much sooner, because any pod that ends frees quota and memory on the node.
constexpr Duration kFirstUrgentPause = 15s;
constexpr int kMostUrgentDoublings = 4;
// After a temporary failure, an urgent resize is retried at once. Routine ones give the API server time to recover.
constexpr Duration kUrgentRetry = 1s;
constexpr Duration kRoutineRetry = 30s;

Duration urgent_pause(int attempts) { return kFirstUrgentPause * (1 << std::min(attempts, kMostUrgentDoublings)); }

}  // namespace

void ResizeBackoff::failed_temporarily(const sample::Answer& answer, sample::Jitter jitter, Instant now) {
  urgent_not_before_ = now + std::max(answer.retry_after, jitter(kUrgentRetry));
  routine_not_before_ = now + kRoutineRetry;
}

void ResizeBackoff::refused(const sample::Answer& answer, bool pauses_urgent, Instant now) {
  routine_not_before_ = now + kPauseAfterRefusal * (1 << std::min(refusals_, kMostRoutineDoublings));
  if (pauses_urgent)
    urgent_not_before_ =
        answer.kind == sample::Answer::Kind::missing ? routine_not_before_ : now + urgent_pause(refusals_);
  ++refusals_;
}

bool ResizeBackoff::any_raise_waits(Instant now) const {
  return std::any_of(raises_.begin(), raises_.end(), [&](const auto& entry) { return now < entry.second.retry_at; });
}

void ResizeBackoff::raise_refused(const std::string& container, model::Size<Bytes> size, Instant now) {
  RaiseBackoff& backoff = raises_[container];
  backoff.refused = size;
  backoff.refused_at = now;
}

void ResizeBackoff::raise_impossible(const std::string& container, Instant now) {
  RaiseBackoff& backoff = raises_[container];
  backoff = {.retry_at = now + urgent_pause(backoff.attempts), .attempts = backoff.attempts + 1};
}

void ResizeBackoff::retry_raise_now(const std::string& container) {
  if (RaiseBackoff* backoff = find_in(raises_, container)) backoff->retry_at = kLongAgo;
}

}  // namespace podcost::resize
