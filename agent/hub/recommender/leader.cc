#include "agent/hub/recommender/leader.h"

#include "agent/base/log.h"
#include "agent/kube/usage_requests.h"

namespace podcost::hub {

Leader::Leader(kube::Api& api, const Options& options, std::function<bool()> wanted)
    : api_(api),
      options_(options),
      wanted_(std::move(wanted)),
      election_(options.identity, options.lease_duration),
      timer_(api.loop()) {
  timer_.every(election_.round_interval(), [this] { tick(); });
}

void Leader::tick() {
  if (!wanted_() || !election_.begin_round()) return;
  api_.send(lifetime_, kube::read_lease(api_.own_namespace()), [this](const kube::Reply& reply) {
    if (!reply.ok() && reply.status != 404) log::complain("lease", "cannot read the Lease: " + reply.error);
    if (election_.lease_read(kube::answer_in(reply), kube::lease_in(reply), Clock::now())) claim(reply);
  });
}

void Leader::claim(const kube::Reply& read) {
  kube::Query query = kube::claim_lease(api_.own_namespace(), read, options_.identity, options_.lease_duration,
                                        std::chrono::system_clock::now());
  api_.send(lifetime_, std::move(query), [this](const kube::Reply& reply) {
    if (!reply.ok() && reply.status != 409) log::complain("lease", "cannot write the Lease: " + reply.error);
    if (election_.lease_written(kube::answer_in(reply)))
      log::info("{} now writes the recommendations", options_.identity);
  });
}

}  // namespace podcost::hub
