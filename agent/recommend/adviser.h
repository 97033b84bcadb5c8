// Computes the status of one VerticalPodAutoscaler from its target's samples, and decides when to write it.
#pragma once

#include <functional>

#include "agent/recommend/reports.h"
#include "agent/recommend/vpa_status.h"
#include "agent/sample/answer.h"

namespace podcost::recommend {

class Adviser {
 public:
  struct Rules {
    std::string recommender_name = "podcost";
    Duration interval = 10s;  // between passes
    double floor_cap = 8;
    Duration decrease_after = kDay;
    sample::Jitter jitter = jittered;
  };

  // By container: what podcost's agents resize of it.
  using Resized = std::map<std::string, model::PerResource<bool>>;

  struct Inputs {
    const std::vector<const model::Pod*>& pods;  // the target's
    // Whether pods with this controller are the target's, even if they and the controller have gone.
    std::function<bool(const Owner&)> owns;
    const Reports::ByOwner& reported;  // in the autoscaler's namespace
    bool api_is_backing_off = false;
    WallTime wall;
    Instant now;
    Resized resized;
  };

  struct Decision {
    bool advice_changed = false;
    std::optional<VpaStatus> write;  // and answer with written()
    std::optional<model::Event> event;
  };

  // `rules` must outlive it.
  explicit Adviser(const Rules& rules) : rules_(rules) {}

  // Returns whether the VPA now has a different target, so that its history no longer applies.
  bool autoscaler_changed(model::Vpa vpa, VpaStatus published);
  // Forgets what is known about the target. Call this when another hub may have been the leader meanwhile.
  void start_afresh() { learnt_ = {}; }

  // Returns whether to look the target up now.
  bool begin_lookup(Instant now);
  // `error` says why the target does not exist. Do not call this after a temporary failure.
  void target_looked_up(std::optional<std::string> error);

  // Merges the target's reports into `history`. Not before the target has been looked up.
  Decision advise(History& history, const Inputs& at);
  // With the status that the server now holds, or nothing after a failure.
  void written(std::optional<VpaStatus> published);

  const model::Vpa& vpa() const { return vpa_; }
  const VpaStatus& published() const { return published_; }
  bool is_ours() const;

 private:
  // Of one container, over the target's pods.
  struct Shape {
    model::Amounts requests;   // the largest
    model::Amounts limits;     // the smallest; 0 for none
    double request_share = 0;  // of the memory limit
    model::PerResource<bool> resized;
  };
  struct Learnt {
    bool looked_up = false;
    std::optional<std::string> target_error;
    Instant look_up_again = kLongAgo;
    std::map<Owner, Instant> owners;      // the controllers that its pods have had
    std::map<std::string, Shape> shapes;  // by container, as when it last had pods
    std::map<std::string, model::Amounts> reported_requests;
  };

  void merge(History& history, const Inputs& at);
  void note_shapes(const Inputs& at);
  Shape shape_of(const std::string& container) const;
  void check_limits(const std::string& container, const Shape& shape, ContainerAdvice& advice, VpaStatus& status) const;
  VpaStatus status_for(const History& history, const Inputs& at) const;

  const Rules& rules_;
  model::Vpa vpa_;
  VpaStatus published_;
  Learnt learnt_;
  bool writing_ = false;
};

}  // namespace podcost::recommend
