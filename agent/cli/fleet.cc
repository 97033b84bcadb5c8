#include "agent/cli/fleet.h"

#include "agent/base/json.h"
#include "agent/kube/requests.h"

namespace podcost::cli {
namespace {

// A person can wait longer than a webhook.
constexpr Duration kProbeWait = 2s;
constexpr Duration kAgentTimeout = 6s;

std::map<std::string, std::vector<const model::Pod*>> by_node(const std::vector<model::Pod>& pods) {
  std::map<std::string, std::vector<const model::Pod*>> nodes;
  for (const model::Pod& pod : pods) {
    if (!pod.node.empty()) nodes[pod.node].push_back(&pod);
  }
  return nodes;
}

// An agent speaks only for the pods on its own node.
Views views_in(const StringMap& replies, const std::vector<model::Pod>& pods) {
  StringMap node_of;
  for (const model::Pod& pod : pods) node_of[pod.uid] = pod.node;
  Views views;
  for (const auto& [node, body] : replies) {
    for (const protocol::PodView& view : protocol::decode_views(body)) {
      if (value_of(node_of, view.uid) == node) views[view.uid] = view;
    }
  }
  return views;
}

}  // namespace

Fleet::Fleet(kube::Api& api) : api_(api) {
  auto pods = kube::list_active_pods(api, api.own_namespace(), "app.kubernetes.io/name=podcost", "");
  known_ = pods.has_value();
  if (!pods) {
    fall_short(forbidden(pods.error()));
    return;
  }
  for (model::Pod& pod : *pods) {
    const std::string component = value_of(pod.labels, "app.kubernetes.io/component");
    has_gate_ = has_gate_ || (component == "hub" && pod.ready);
    if (component == "agent" && !agents_[pod.node].ready) agents_[pod.node] = pod;
  }
  if (agents_.empty())
    fall_short(
        fmt::format("there is no agent in namespace {}; name another with --podcost-namespace", api.own_namespace()));
}

std::string Fleet::forbidden(const std::string& error) const {
  return fmt::format(
      "you may not reach the agents; an admin can bind you to the Role podcost-team in namespace {0}, "
      "as the chart's rbac.teams does (podcost-view there allows it too): {1}",
      api_.own_namespace(), error);
}

StringMap Fleet::get_from_all(const std::string& path) {
  std::map<std::string, kube::Query> queries;
  for (const auto& [node, agent] : agents_) {
    if (!node.empty()) queries[node] = {.verb = "get", .path = path};
  }
  return ask(queries);
}

void Fleet::fall_short(std::string why) {
  if (shortfall_.empty()) shortfall_ = std::move(why);
}

const model::Pod* Fleet::agent_on(const std::string& node) const {
  const auto found = agents_.find(node);
  return found == agents_.end() || node.empty() ? nullptr : &found->second;
}

StringMap Fleet::ask(const std::map<std::string, kube::Query>& queries) {
  std::vector<std::string> nodes;
  std::vector<kube::Query> proxied;
  for (const auto& [node, query] : queries) {
    const model::Pod* agent = agent_on(node);
    // One that runs and is not ready can still say why.
    if (agent == nullptr || !(agent->ready || (query.path == protocol::kStatusRoute && !agent->ip.empty()))) {
      fall_short(fmt::format("node {} has no agent that is ready", node));
      continue;
    }
    nodes.push_back(node);
    proxied.push_back({.verb = query.verb,
                       .resource = "pods/proxy",
                       .path = fmt::format("{}:{}/proxy{}", kube::kPods.path(agent->ns, agent->name),
                                           protocol::agent_port(*agent), query.path),
                       .body = query.body,
                       .timeout = kAgentTimeout});
  }
  const auto replies = kube::call_all(api_, std::move(proxied));
  StringMap bodies;
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (replies[i].ok()) {
      bodies[nodes[i]] = replies[i].body;
      continue;
    }
    if (agent_on(nodes[i])->ready)
      silent_[nodes[i]] = replies[i].status == 403 ? forbidden(replies[i].error) : replies[i].error;
    fall_short(replies[i].status == 403
                   ? forbidden(replies[i].error)
                   : fmt::format("the agent on node {} did not answer: {}", nodes[i], replies[i].error));
  }
  return bodies;
}

Views Fleet::read(const std::vector<model::Pod>& pods, bool detailed) {
  std::map<std::string, kube::Query> queries;
  for (const auto& [node, its_pods] : by_node(pods)) {
    const model::Pod& first = *its_pods.front();
    const bool one_namespace =
        std::all_of(its_pods.begin(), its_pods.end(), [&](auto* pod) { return pod->ns == first.ns; });
    queries[node] = {.verb = "get",
                     .path = fmt::format("{}?namespace={}&uid={}&detail={:d}", protocol::kPodsRoute,
                                         one_namespace ? url_escape(first.ns) : "",
                                         its_pods.size() == 1 ? url_escape(first.uid) : "", detailed)};
  }
  return views_in(ask(queries), pods);
}

template <typename Order>
StringMap Fleet::send(const std::map<std::string, Order>& orders) {
  std::map<std::string, kube::Query> queries;
  for (const auto& [node, order] : orders) {
    const protocol::SignedOrder request{token_, order};
    queries[node] = {.verb = "create", .path = protocol::route_of(request.order), .body = protocol::encode(request)};
  }
  return ask(queries);
}

Result<Views> Fleet::refresh(const std::vector<model::Pod>& pods) {
  if (agents_.empty()) return tl::make_unexpected(shortfall_);
  Json request = {{"apiVersion", "authentication.k8s.io/v1"}, {"kind", "TokenRequest"}};
  request["spec"] = {{"audiences", Json::array({protocol::kAudience})}, {"expirationSeconds", 600}};
  const std::string path =
      kube::Kind{"/api/v1", "serviceaccounts"}.path(api_.own_namespace(), "podcost-refresh") + "/token";
  const kube::Reply reply = api_.call({"create", "serviceaccounts/token", path, dump(request)});
  if (!reply.ok()) return fail("you may not ask the agents to (the role podcost-refresh allows it): {}", reply.error);
  token_ = text_at(parse_json(reply.body), "status.token");
  std::map<std::string, protocol::ProbeOrder> orders;
  for (const auto& [node, its_pods] : by_node(pods)) {
    orders[node].wait = kProbeWait;
    for (const model::Pod* pod : its_pods) orders[node].uids.push_back(pod->uid);
  }
  const StringMap replies = send(orders);
  for (const auto& [node, body] : replies) nodes_[node] = protocol::decode_node_view(body);
  return views_in(replies, pods);
}

std::map<std::string, std::vector<protocol::Publication>> Fleet::publish(
    const std::map<std::string, protocol::PublishOrder>& orders) {
  std::map<std::string, std::vector<protocol::Publication>> results;
  for (const auto& [node, body] : send(orders)) {
    results[node] = protocol::decode_publications(body);
    for (const protocol::Publication& result : results[node]) {
      if (!result.error.empty()) fall_short("a cost could not be published: " + result.error);
    }
  }
  return results;
}

}  // namespace podcost::cli
