// The places that this hub has given or taken, until its watch shows them on the pods.
#pragma once

#include "agent/scaledown/places.h"

namespace podcost::scaledown {

class Grants {
 public:
  // Longer than the pause between an evictor's tries, so that its clock runs on while no agent can record it.
  static constexpr Duration kLifetime = 15s;
  // By then the agent is back, or has been gone for so long that the pod is not held.
  static constexpr Duration kLongestDebt = 3 * kHoldLease;

  void grant(const model::Pod& pod, WallTime since, Instant now);
  void revoke(const model::Pod& pod, Instant now);
  // A controller was refused, and no agent knows. Left alone, it would try again ever more seldom.
  void owe(const std::string& uid, Instant now);
  void settle(const std::string& uid, Instant now);

  // For each change that the watch shows.
  void seen(const model::Pod& pod);
  void forget_old(Instant now);

  std::optional<WallTime> held_since(const model::Pod& pod) const;
  std::vector<Peer> peers(std::span<const model::Pod* const> pods) const;
  // Each pod's first refusal, by UID.
  std::map<std::string, WallTime> debts() const;

 private:
  struct Grant {
    std::optional<WallTime> since;  // nothing if it was revoked
    uint64_t version = 0;           // of the pod, as it was then
    Instant until;
    bool was_held = false;  // at that version
    bool owed = false;
  };
  std::map<std::string, Grant> grants_;
};

}  // namespace podcost::scaledown
