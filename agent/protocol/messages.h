// What the hub and the CLI say to an agent, and what it answers.
#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "agent/base/result.h"
#include "agent/cost/cost.h"
#include "agent/scaledown/hold_order.h"
#include "agent/scaledown/planner.h"
#include "agent/settings/settings.h"

namespace podcost::protocol {

inline constexpr const char* kAudience = "podcost";
inline constexpr const char* kAgentSelector = "app.kubernetes.io/name=podcost,app.kubernetes.io/component=agent";
inline constexpr const char* kPodsRoute = "/v1/pods";
inline constexpr const char* kUsageRoute = "/v1/usage";
inline constexpr const char* kStatusRoute = "/v1/status";
inline constexpr const char* kProbeRoute = "/v1/probe";
inline constexpr const char* kPublishRoute = "/v1/publish";
inline constexpr const char* kHoldRoute = "/v1/hold";
inline constexpr const char* kSizeRoute = "/v1/size";
inline constexpr size_t kMaxUids = 2000;

// What `explain` needs beyond the view.
struct Detail {
  std::vector<settings::Origin> origins;
  std::vector<model::Problem> problems;
  std::string url;  // with its query hidden
  std::map<std::string, std::optional<double>> readings;
  std::vector<std::string> notes;
  std::optional<double> value;  // before the multiplier
  double multiplier = 1;
  std::string value_source;          // "probe", "held" or "default"
  std::string publication;           // why the published cost is what it is
  Duration next_write{};             // until the budgets allow one
  std::vector<std::string> resizes;  // the last few, each with its time
  std::vector<std::string> resize_obstacles;
  settings::HoldTerms hold;
};

using scaledown::HoldView;

struct PodView {
  std::string uid;
  std::string ns;
  std::string name;
  std::optional<cost::Cost> measured;
  std::optional<cost::Cost> offered;  // what a request to publish would write; nothing if it would be refused
  cost::Cost published = 0;
  std::optional<Duration> age;  // of the last probe
  Duration stale_after{};
  std::string probe;  // its outcome
  std::string error;
  bool is_protected = false;
  bool foreign = false;  // another writer holds the cost
  std::optional<settings::Publishing> publishing;
  std::map<std::string, double> metrics;  // those that the last probe gave, `cost` among them
  std::optional<Millicores> cpu;
  std::optional<Bytes> memory;
  int64_t oom_kills = 0;
  std::optional<Detail> detail;

  bool unprobed = false;  // it was not probed in time for this request
  bool unknown = false;   // `measured` only stands in for a pod that does not answer
  bool markable = false;  // though nothing is offered
  bool marked = false;
  std::optional<cost::Cost> in_flight;         // what a write that is on its way will publish
  std::optional<double> value;                 // before the multiplier; only in the reply to a probe
  std::map<std::string, double> kept_metrics;  // from before its probes began to fail
  Duration kept_for{};                         // how long the agent keeps a value, once probes fail
  std::optional<HoldView> hold;
};

// The reply to a probe.
struct NodeView {
  std::string zone;
  int pods = 0;  // those that keep the node from being removed
  std::vector<PodView> views;
};

inline constexpr Duration kDefaultWait = 500ms;

// Probe these pods now.
struct ProbeOrder {
  std::vector<std::string> uids;
  std::optional<Duration> wait;  // counted from the request's arrival
  size_t enough = 0;             // so many idle pods end the search; 0 has all probed
};
// Write the true costs of `uids`, and `mark` as the cost of `victims`.
struct PublishOrder {
  std::vector<std::string> uids;
  std::vector<std::string> victims;
  std::optional<cost::Cost> mark;
};
// The same order for each of these pods' holds.
struct HoldOrders {
  std::vector<std::string> uids;
  scaledown::HoldOrder order;
};
// Note the memory that these pods' predecessors needed, by container. The reply has the form of a hold's.
struct SizeOrder {
  std::vector<std::string> uids;
  std::map<std::string, Bytes> needs;
};
using Order = std::variant<ProbeOrder, PublishOrder, HoldOrders, SizeOrder>;
inline constexpr std::array<std::string_view, 4> kOrderRoutes = {kProbeRoute, kPublishRoute, kHoldRoute, kSizeRoute};
inline std::string route_of(const Order& order) { return std::string(kOrderRoutes.at(order.index())); }

// The token travels in the body, since the API server's pod proxy strips the Authorization header.
struct SignedOrder {
  std::string token;
  Order order;
};

struct HoldResult {
  std::string uid;
  scaledown::HoldAnswer answer;
};

struct AgentStatus {
  std::string version;
  bool dry_run = false;
  bool in_sync = false;
  int64_t writes_waiting = 0;
  std::vector<std::string> problems;
};

struct Publication {
  std::string uid;
  cost::Cost cost = 0;
  bool written = false;
  std::string error;
};

std::string encode(const std::string& node, const std::vector<PodView>& views);
std::string encode(const std::string& node, const NodeView& view);
std::string encode(const std::vector<HoldResult>& results);
std::string encode(const SignedOrder& signed_order);
std::string encode(const AgentStatus& status);
AgentStatus decode_agent_status(std::string_view text);
std::string encode(const std::vector<Publication>& results);
std::vector<PodView> decode_views(std::string_view text);
NodeView decode_node_view(std::string_view text);
std::vector<HoldResult> decode_hold_results(std::string_view text);
Result<SignedOrder> decode_order(std::string_view route, std::string_view text);
std::vector<Publication> decode_publications(std::string_view text);

// For the gate and for `scale`.
void update_planner(scaledown::Planner& planner, const std::string& node, const NodeView& view, size_t enough = 0);
void update_planner(scaledown::Planner& planner, const PublishOrder& order, const std::vector<Publication>& results);

// The port that an agent's pod serves on.
int agent_port(const model::Pod& agent);

}  // namespace podcost::protocol
