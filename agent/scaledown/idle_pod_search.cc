#include "agent/scaledown/idle_pod_search.h"

#include <algorithm>

namespace podcost::scaledown {

// The search always waits for one whole wave of probes, so that on a small node it finds every tie.
IdlePodSearch::IdlePodSearch(std::vector<Pod> pods, size_t enough, Instant now)
    : began_(now), enough_(pods.size() > kWave ? enough : 0) {
  std::stable_sort(pods.begin(), pods.end(),
                   [](const Pod& a, const Pod& b) { return a.last.value_or(0) < b.last.value_or(0); });
  if (!pods.empty() && pods.front().last.value_or(0) < 0) enough_ = 0;
  waiting_.assign(pods.begin(), pods.end());
}

std::vector<std::string> IdlePodSearch::next(Instant now) {
  std::vector<std::string> uids;
  size_t young =
      std::count_if(running_.begin(), running_.end(), [&](auto& probe) { return now - probe.second < kSlowProbe; });
  for (; young < kWave && !waiting_.empty() && !has_enough(); ++young) {
    uids.push_back(std::move(waiting_.front().uid));
    waiting_.pop_front();
    running_[uids.back()] = now;
  }
  return uids;
}

bool IdlePodSearch::answered(const std::string& uid, Instant began, std::optional<cost::Cost> cost) {
  if (began < began_ || running_.erase(uid) == 0) return false;
  if (cost == 0) ++idle_;
  if (cost.value_or(0) < 0) enough_ = 0;
  return true;
}

}  // namespace podcost::scaledown
