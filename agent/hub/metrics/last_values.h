// Each pod's metrics as its agent last gave them, so that a sum does not fall while a pod or an agent is silent.
#pragma once

#include <unordered_map>

#include "agent/protocol/messages.h"

namespace podcost::hub {

class LastValues {
 public:
  struct Value {
    double value = 0;
    Instant measured;
    Instant fresh_until = kLongAgo;
    Instant kept_until = kLongAgo;  // for as long as the pod's cost would be
  };
  struct Pod {
    std::map<std::string, Value> metrics;
    std::string error;                 // of its last probe
    Instant answers_until = kLongAgo;  // till then, a metric without a value is one that its reply lacks
    Instant heard;
  };

  void heard(const protocol::PodView& view, Instant asked);
  void forget_old(Instant now);
  // Null if it has not been heard of.
  const Pod* find(const std::string& uid) const;

 private:
  std::unordered_map<std::string, Pod> pods_;
};

}  // namespace podcost::hub
