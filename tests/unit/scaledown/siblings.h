// The pods of one owner.
#pragma once

#include <fmt/format.h>

#include "tests/unit/support.h"

namespace podcost::scaledown {

inline const std::string kCostKey = model::kDeletionCostKey;

// Their names and UIDs are "0", "1" and so on.
inline std::vector<model::Pod> siblings(size_t count, size_t nodes = 1) {
  std::vector<model::Pod> pods(count, running_pod());
  for (size_t i = 0; i < count; ++i) {
    pods[i].uid = pods[i].name = std::to_string(i);
    pods[i].node = fmt::format("node-{}", i % nodes);
  }
  return pods;
}

inline std::vector<const model::Pod*> pointers_to(const std::vector<model::Pod>& pods) {
  std::vector<const model::Pod*> pointers;
  pointers.reserve(pods.size());
  for (const model::Pod& pod : pods) pointers.push_back(&pod);
  return pointers;
}

inline void set_cost(model::Pod& pod, int64_t cost) {
  pod.annotations[kCostKey] = {std::to_string(cost), model::Annotation::Writer::podcost};
}

}  // namespace podcost::scaledown
