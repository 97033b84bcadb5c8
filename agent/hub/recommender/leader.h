// Runs the leader election that decides which hub replica writes the recommendations.
#pragma once

#include "agent/hub/options.h"
#include "agent/recommend/election.h"

namespace podcost::hub {

class Leader {
 public:
  // The hub takes the Lease only while `wanted` returns true, so that a hub with no VPAs to serve writes nothing.
  Leader(kube::Api& api, const Options& options, std::function<bool()> wanted);

  bool leads() const { return election_.leads(Clock::now()); }
  uint64_t term() const { return election_.term(); }

 private:
  void tick();
  void claim(const kube::Reply& read);

  kube::Api& api_;
  const Options& options_;
  std::function<bool()> wanted_;
  recommend::Election election_;
  net::Timer timer_;
  net::Lifetime lifetime_;
};

}  // namespace podcost::hub
