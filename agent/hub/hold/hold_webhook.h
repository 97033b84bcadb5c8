// The hold's webhook: answers 429 to the deletion of a busy pod that has asked for it.
//
//   read the room ──> find a place ──> (claim it) ──> ask the agent ──busy──> await the watch ──> refuse
//                          └──none──> refuse                 └──idle, or time is up──> admit
#pragma once

#include "agent/base/exposition.h"
#include "agent/hub/hold/upkeep.h"
#include "agent/hub/savings.h"
#include "agent/kube/admission.h"
#include "agent/kube/policies.h"

namespace podcost::hub {

class HoldWebhook {
 public:
  // An empty refusal admits.
  using Answer = std::function<void(const std::string& refusal)>;

  HoldWebhook(kube::Api& api, const Options& options, const PodCache& pods, const kube::Policies& policies,
              Agents& agents, Savings& savings);

  void review(const kube::Deletion& deletion, bool dry_run, const Answer& answer);
  void pod_changed(const model::Pod& pod);
  void expose(Exposition& page) const;

 private:
  struct Request {
    explicit Request(net::Loop& loop) : timer(loop) {}
    model::Pod pod;
    settings::Settings settings;
    bool evicted = false;
    std::function<void(std::string_view decision, const std::string& refusal)> answer;  // empty once it is over
    std::optional<WallTime> since;                                                      // once it has a place
    std::string refusal;                               // once the agent has found it busy
    std::function<void(const model::Pod&)> on_record;  // waits for the watch to show the hold
    net::Timer timer;
  };
  using Shared = std::shared_ptr<Request>;

  void place(const Shared& request, const Rooms::Found& found);
  void turn_away(const Shared& request, const Rooms::Found& found);
  void claim(const Shared& request, const Rooms::Found& found);
  void ask(const Shared& request);
  void answered(const Shared& request, const protocol::HoldResult& result);
  void undecided(Request& request);
  void order(const Shared& request, protocol::Order::Action action,
             const std::function<void(const protocol::HoldResult&)>& done);
  void finish(Request& request, std::string_view decision, const std::string& refusal = "");
  const model::Pod& newest(const model::Pod& pod) const;

  net::Loop& loop_;
  const Options& options_;
  const PodCache& pods_;
  const kube::Policies& policies_;
  Agents& agents_;
  Savings& savings_;
  scaledown::Grants grants_;
  Rooms rooms_;
  Upkeep upkeep_;
  std::multimap<std::string, Shared> open_;  // by the pod's UID
  std::map<std::string_view, int64_t> decisions_;
  Histogram delays_{latency_buckets()};
};

}  // namespace podcost::hub
