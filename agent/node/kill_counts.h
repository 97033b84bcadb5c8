// Counts OOM kills by pod and container, and keeps a deleted pod's counts for a last scrape.
#pragma once

#include "agent/node/local_pods.h"

namespace podcost::node {

class KillCounts {
 public:
  using ByContainer = std::map<std::string, int64_t>;
  struct Departed {
    std::string ns;
    std::string name;
    ByContainer kills;
    Instant until;
  };

  void add(const std::string& uid, const std::string& container) { ++pods_[uid][container]; }
  void pod_deleted(const model::Pod& pod, std::optional<Instant> keep_until) {
    constexpr size_t kMaxDeparted = 1000;
    auto gone = pods_.extract(pod.uid);
    if (keep_until && !gone.empty() && departed_.size() < kMaxDeparted)
      departed_.push_back({pod.ns, pod.name, std::move(gone.mapped()), *keep_until});
  }
  void forget_old(Instant now) {
    std::erase_if(departed_, [&](const Departed& departed) { return now >= departed.until; });
  }

  ByContainer of(const std::string& uid) const { return pods_.contains(uid) ? pods_.at(uid) : ByContainer{}; }
  const std::vector<Departed>& departed() const { return departed_; }

 private:
  std::map<std::string, ByContainer> pods_;
  std::vector<Departed> departed_;
};

}  // namespace podcost::node
