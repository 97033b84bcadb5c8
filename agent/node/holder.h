// Feeds each pod's Hold with the hub's orders and the pod's probes, and carries out what it asks.
#pragma once

#include "agent/node/annotator.h"
#include "agent/node/prober.h"

namespace podcost::node {

class Holder {
 public:
  using OnResult = std::function<void(protocol::HoldResult)>;

  Holder(net::Loop& loop, const Options& options, const Roster& roster, Prober& prober, Annotator& annotator,
         Events& events);

  void pod_changed(const Member& member);
  void pod_deleted(const Member& member);
  void probed(const Member& member, const Prober::Probed& probed);
  void tick();

  // Answers once what the order changed is on the pod. A verdict waits for a probe until `deadline`.
  void carry_out(const protocol::Order& order, const std::string& uid, Instant deadline, const OnResult& done);

  // Null for a pod that has never asked to be held.
  const scaledown::Hold* find(const std::string& uid) const;
  std::optional<protocol::HoldView> view(const Member& member) const;
  void expose(Exposition& page) const;

 private:
  struct Held {
    scaledown::Hold hold;
    net::Call call;
    std::vector<net::Task> after_call;
    std::unique_ptr<net::Timer> wake;
    int questions = 0;                   // that wait for their verdicts
    std::optional<cost::Cost> at_stake;  // its cost as this hold began; 0 once the hub has been told
  };
  struct Question {
    std::string uid;
    std::optional<cost::Cost> mark;
    Instant asked, deadline;
    OnResult done;
  };

  void act(const Member& member);
  void begin_call(const Member& member, Held& held);
  void called(const std::string& uid, scaledown::Hold::Call call, const probes::Trouble& trouble);
  void tell_of(const Member& member, const scaledown::Hold::Ended& ended);
  void probe_for(const Question& question);
  void answer(const Question& question);
  void reply_once_stored(const Member& member, std::optional<cost::Cost> mark, protocol::HoldResult result,
                         const OnResult& done);
  std::string work_of(const Member& member) const;

  net::Loop& loop_;
  const Options& options_;
  const Roster& roster_;
  Prober& prober_;
  Annotator& annotator_;
  Events& events_;
  std::map<std::string, Held> pods_;
  std::array<int64_t, scaledown::kEndingNames.size()> endings_{};
  Histogram durations_{Histogram::BucketBoundaries{1, 5, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 86400}};
  net::Lifetime lifetime_;
};

}  // namespace podcost::node
