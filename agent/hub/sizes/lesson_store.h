// Stores the memory sizes learnt for each workload in a ConfigMap, so that they outlast the nodes that learnt them.
//
// Every hub reads the ConfigMap, merges in what it knows, and writes it back if that adds anything. No leader is
// needed.
#pragma once

#include "agent/kube/api.h"
#include "agent/sample/learnt_needs.h"

namespace podcost::hub {

class LessonStore {
 public:
  // Writes are at least `interval` apart.
  LessonStore(kube::Api& api, Duration interval);

  void merge(const sample::NeedsByWorkload& reported);
  const sample::LearntNeeds& lessons() const { return lessons_; }

 private:
  void synchronise();
  void loaded(const kube::Reply& reply);
  void retry(const kube::Reply& reply);

  kube::Api& api_;
  Duration interval_;
  sample::LearntNeeds lessons_;
  bool has_news_ = true;
  Instant not_before_ = kLongAgo;
  kube::Backoff backoff_{1s, 5min};
  net::Timer timer_;
  net::Lifetime lifetime_;
};

}  // namespace podcost::hub
