// The routes by which the hub and the plugin make the agent probe, publish, hold or resize.
#pragma once

#include "agent/net/server.h"
#include "agent/node/snapshot.h"
#include "agent/protocol/callers.h"

namespace podcost::node {

class Orders {
 public:
  Orders(kube::Api& api, const Options& options, Prober& prober, Annotator& annotator, Holder& holder, Resizer& resizer,
         std::function<Snapshot()> snapshot);

  static bool is_route(const std::string& path);
  void serve(const net::Incoming& request, const net::Respond& respond);

 private:
  void carry_out(const protocol::ProbeOrder& order, Instant arrived, const net::Respond& respond);
  void carry_out(const protocol::PublishOrder& order, Instant arrived, const net::Respond& respond);
  void carry_out(const protocol::HoldOrders& orders, Instant arrived, const net::Respond& respond);
  void carry_out(const protocol::SizeOrder& order, Instant arrived, const net::Respond& respond);
  std::string views(const protocol::ProbeOrder& order, Instant arrived) const;

  net::Loop& loop_;
  Prober& prober_;
  Annotator& annotator_;
  Holder& holder_;
  Resizer& resizer_;
  std::function<Snapshot()> snapshot_;
  protocol::Callers callers_;
  net::Lifetime lifetime_;
};

}  // namespace podcost::node
