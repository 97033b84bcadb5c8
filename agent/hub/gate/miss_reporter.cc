#include "agent/hub/gate/miss_reporter.h"

#include "agent/base/log.h"
#include "agent/kube/writes.h"

namespace podcost::hub {
namespace {

// A workload gets one Event for each cause in such a period, from all hubs together.
constexpr std::chrono::seconds kPeriod = 10min;
// A struggling API server makes every scale-down miss, and needs no flood of Events on top.
constexpr Allowance kEvents{1s, 50};

constexpr std::array<std::pair<std::string_view, std::string_view>, 4> kCauses = {{
    {"deadline", "the agents or the API server did not finish within the gate's deadline"},
    {"unknown_costs", "some pods' costs were not known, since they or their agents did not answer"},
    {"write_failed", "some pods' costs could not be written"},
    {"rate_limited", "it has been scaled down more often than --gate-calls-per-second allows"},
}};

}  // namespace

MissReporter::MissReporter(kube::Api& api) : api_(api), budget_(kEvents, Clock::now()) {}

void MissReporter::report_if_missed(const model::Subject& workload, std::string_view decision) {
  const auto* cause =
      std::find_if(kCauses.begin(), kCauses.end(), [&](auto& known) { return known.first == decision; });
  if (cause == kCauses.end()) return;
  const WallTime wall = wall_now();
  const int64_t period = wall.time_since_epoch() / kPeriod;
  if (std::exchange(period_, period) != period) reported_.clear();
  const model::Event event{"ScaleDownUnordered",
                           fmt::format("a scale-down may have taken busy pods ({}): {}", decision, cause->second),
                           fmt::format("{} {}", decision, period)};
  const std::string name = model::event_name(workload, event);
  if (reported_.contains(name) || !budget_.take(Clock::now())) return;
  reported_.insert(name);
  log::info("{} {}/{}: {}", printable(workload.kind, 100), printable(workload.ns, 100), printable(workload.name, 253),
            event.message);
  api_.send(lifetime_, kube::record(workload, event, "", wall), [this, name](const kube::Reply& reply) {
    if (kube::is_recorded(reply)) return;
    reported_.erase(name);
    log::complain("event", "cannot create an Event: " + reply.error);
  });
}

}  // namespace podcost::hub
