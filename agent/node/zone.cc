#include "agent/node/zone.h"

#include "agent/base/log.h"
#include "agent/kube/decode.h"

namespace podcost::node {

void Zone::want() {
  // A cloud's controller labels a node within moments of its joining, and after that the zone stays.
  static constexpr Duration kRereadUnknown = 1min, kRereadKnown = 24h;
  if (Clock::now() < next_read_) return;
  next_read_ = Clock::now() + kRereadUnknown;
  auto query = kube::Query::get(kube::kNodes, "", node_);
  query.metadata_only = true;
  api_.send(lifetime_, std::move(query), [this](const kube::Reply& reply) {
    if (!reply.ok()) return log::complain("zone", "cannot read the node's zone: " + reply.error);
    name_ = kube::decode_zone(reply.body);
    if (!name_.empty()) next_read_ = Clock::now() + kRereadKnown;
  });
}

}  // namespace podcost::node
