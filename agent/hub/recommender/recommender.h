// The VPA recommender: turns the nodes' usage reports into a recommendation for each VerticalPodAutoscaler that names
// podcost, and writes its status.
#pragma once

#include "agent/base/exposition.h"
#include "agent/hub/recommender/history_store.h"
#include "agent/hub/recommender/leader.h"
#include "agent/hub/targets.h"
#include "agent/kube/policies.h"
#include "agent/kube/vpa_status_codec.h"
#include "agent/recommend/adviser.h"
#include "agent/recommend/sliced_pass.h"

namespace podcost::hub {

class Recommender {
 public:
  Recommender(kube::Api& api, const Options& options, const PodCache& pods, const kube::Policies& policies,
              Targets& targets);

  void expose(Exposition& page) const;

 private:
  struct Autoscaler {
    explicit Autoscaler(const recommend::Adviser::Rules& rules) : adviser(rules) {}
    recommend::Adviser adviser;
    // These are what the leader has read in `term`.
    std::unique_ptr<HistoryStore> history;
    std::unique_ptr<Target> target;
    uint64_t term = 0;
  };

  void autoscaler_changed(const std::string& uid, kube::VpaWithStatus seen);
  void autoscaler_deleted(const std::string& uid);
  bool has_work() const;
  void watch_reports();
  void tick();
  void run_slice();
  void update(Autoscaler& autoscaler, Instant now);
  recommend::Adviser::Resized resized_in(const std::vector<const model::Pod*>& pods) const;
  void record_event(const model::Vpa& vpa, const model::Event& event);
  void look_up_target(const model::Vpa& vpa);
  void write(const recommend::Adviser& adviser, const recommend::VpaStatus& status);

  kube::Api& api_;
  const Options& options_;
  const PodCache& pods_;
  const kube::Policies& policies_;
  Targets& targets_;
  const recommend::Adviser::Rules rules_;
  std::map<std::string, Autoscaler> autoscalers_;  // by UID
  recommend::Reports reports_;
  recommend::SlicedPass pass_;
  kube::Informer<kube::VpaWithStatus> autoscaler_informer_;
  std::optional<kube::Informer<sample::Report>> report_informer_;
  Leader leader_;
  Instant swept_at_ = kLongAgo;
  net::Timer timer_, slice_timer_;
  int64_t written_ = 0;
  net::Lifetime lifetime_;
};

}  // namespace podcost::hub
