#include "agent/recommend/election.h"

#include <utility>

namespace podcost::recommend {

bool Election::begin_round() { return !std::exchange(in_round_, true); }

bool Election::lease_read(const sample::Answer& answer, const Lease& lease, Instant now) {
  bool claims = answer.kind == sample::Answer::Kind::missing;
  if (answer.ok()) {
    if (std::exchange(seen_version_, lease.version) != lease.version) seen_since_ = now;
    claims = lease.holder.empty() || lease.holder == identity_ || now - seen_since_ >= lease.duration;
    if (!claims) leads_until_ = kLongAgo;
  }
  in_round_ = claims;
  if (!claims) return false;
  takes_over_ = takes_over_ || lease.holder != identity_;
  claimed_at_ = now;
  return true;
}

bool Election::lease_written(const sample::Answer& answer) {
  in_round_ = false;
  if (!answer.ok()) return false;
  // The last fifth is left for writes under way, and for clocks that run at different rates.
  leads_until_ = claimed_at_ + duration_ * 4 / 5;
  if (takes_over_) ++term_;
  return std::exchange(takes_over_, false);
}

}  // namespace podcost::recommend
