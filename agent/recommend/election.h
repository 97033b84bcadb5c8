// Leader election through a Lease. Only the local steady clock is trusted.
//
// idle ──a round begins──> reading ──it is free, ours or has lapsed──> claiming ──> idle
#pragma once

#include "agent/sample/answer.h"

namespace podcost::recommend {

struct Lease {
  std::string version;
  std::string holder;
  Duration duration{};
};

class Election {
 public:
  Election(std::string identity, Duration duration) : identity_(std::move(identity)), duration_(duration) {}

  // So that a leader can miss two renewals and still lead.
  Duration round_interval() const { return duration_ / 4; }
  // Returns whether to read the Lease.
  bool begin_round();
  // Returns whether to claim it, on condition that it is still as it was read.
  bool lease_read(const sample::Answer& answer, const Lease& lease, Instant now);
  // Returns whether a term has begun.
  bool lease_written(const sample::Answer& answer);

  bool leads(Instant now) const { return now < leads_until_; }
  // Changes whenever another hub may have been the leader in between.
  uint64_t term() const { return term_; }

 private:
  std::string identity_;
  Duration duration_;
  bool in_round_ = false;
  bool takes_over_ = true;  // until a claim is known to have succeeded
  std::string seen_version_;
  Instant seen_since_;
  Instant claimed_at_;
  Instant leads_until_ = kLongAgo;
  uint64_t term_ = 0;
};

}  // namespace podcost::recommend
