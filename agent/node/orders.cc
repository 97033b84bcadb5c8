#include "agent/node/orders.h"

namespace podcost::node {
namespace {

// Takes `count` results, one by one, and then responds with them all.
template <typename Result>
std::function<void(Result)> collect(size_t count, const net::Respond& respond) {
  const auto results = std::make_shared<std::vector<Result>>();
  if (count == 0) respond(net::json_reply(protocol::encode(*results)));
  return [results, count, respond](Result result) {
    results->push_back(std::move(result));
    if (results->size() == count) respond(net::json_reply(protocol::encode(*results)));
  };
}

}  // namespace

Orders::Orders(kube::Api& api, const Options& options, Prober& prober, Annotator& annotator, Holder& holder,
               Resizer& resizer, std::function<Snapshot()> snapshot)
    : loop_(api.loop()),
      prober_(prober),
      annotator_(annotator),
      holder_(holder),
      resizer_(resizer),
      snapshot_(std::move(snapshot)),
      callers_(api, options.callers) {}

bool Orders::is_route(const std::string& path) { return std::ranges::count(protocol::kOrderRoutes, path) > 0; }

void Orders::serve(const net::Incoming& request, const net::Respond& respond) {
  const Instant arrived = Clock::now();
  auto decoded = protocol::decode_order(request.path, request.body);
  if (!decoded) return respond({400, decoded.error() + "\n"});
  const auto order = std::make_shared<protocol::Order>(std::move(decoded->order));
  const auto awaits_review = std::make_shared<bool>(true);
  callers_.check(decoded->token, request.peer,
                 [this, respond, order, arrived, awaits_review](int status, const std::string& reason) {
                   if (!std::exchange(*awaits_review, false)) return;
                   if (status != 200) return respond({status, reason + "\n"});
                   std::visit([&, this](const auto& each) { this->carry_out(each, arrived, respond); }, *order);
                 });
  const auto* probe = std::get_if<protocol::ProbeOrder>(order.get());
  if (!*awaits_review || probe == nullptr || !probe->wait) return;
  // The last values are open to all, so a slow review need not keep them from a caller who cannot wait.
  loop_.after(lifetime_, *probe->wait, [this, respond, asked = *probe, arrived, awaits_review] {
    if (std::exchange(*awaits_review, false)) respond(net::json_reply(views(asked, arrived), 202));
  });
}

std::string Orders::views(const protocol::ProbeOrder& order, Instant arrived) const {
  const Snapshot now = snapshot_();
  return protocol::encode(now.options.node_name, now.view(order.uids, arrived));
}

void Orders::carry_out(const protocol::ProbeOrder& order, Instant arrived, const net::Respond& respond) {
  const auto pause_routine_writes = [this, order] {
    for (const std::string& uid : order.uids) annotator_.pause_routine_writes(uid);
  };
  pause_routine_writes();
  prober_.refresh(order.uids, order.enough, arrived + order.wait.value_or(protocol::kDefaultWait),
                  [this, order, arrived, respond, pause_routine_writes] {
                    pause_routine_writes();
                    respond(net::json_reply(views(order, arrived)));
                  });
}

void Orders::carry_out(const protocol::PublishOrder& order, Instant /*arrived*/, const net::Respond& respond) {
  const auto done = collect<protocol::Publication>(order.victims.size() + order.uids.size(), respond);
  const Snapshot now = snapshot_();
  for (const bool as_mark : {true, false}) {
    for (const std::string& uid : as_mark ? order.victims : order.uids) {
      const LocalPod* local = now.local_pods.find(uid);
      const auto cost = local == nullptr || !annotator_.may_write(*local) ? std::nullopt
                        : as_mark                                         ? order.mark
                                                                          : now.offer(*local);
      cost ? annotator_.publish(*local, *cost, as_mark, done)
           : done({.uid = uid, .error = "this agent does not hold that pod's cost"});
    }
  }
}

void Orders::carry_out(const protocol::HoldOrders& orders, Instant /*arrived*/, const net::Respond& respond) {
  const auto done = collect<protocol::HoldResult>(orders.uids.size(), respond);
  for (const std::string& uid : orders.uids) holder_.carry_out(orders.order, uid, done);
}

void Orders::carry_out(const protocol::SizeOrder& order, Instant /*arrived*/, const net::Respond& respond) {
  const auto done = collect<protocol::HoldResult>(order.uids.size(), respond);
  for (const std::string& uid : order.uids)
    done({uid, {.error = resizer_.set_known_needs(uid, order.needs) ? "" : "this agent does not know that pod"}});
}

}  // namespace podcost::node
