// Counters by workload. They exist from its first pod on, so that their first rise shows, and for a while after its
// last.
#pragma once

#include <map>

#include "agent/model/objects.h"

namespace podcost::cost {

template <typename Counts>
class WorkloadCounters {
 public:
  using Key = std::array<std::string, 3>;  // namespace, kind and name
  struct Entry {
    Counts counts{};
    int members = 0;
    Instant until;  // once it has none
  };
  static constexpr size_t kMaxLingering = 200;

  explicit WorkloadCounters(Duration linger) : linger_(linger) {}

  // `id` stands for the pod, or for its owner. Joining again changes nothing.
  Counts& join(const std::string& id, const model::Pod& pod) {
    auto member = members_.find(id);
    if (member == members_.end()) {
      member = members_.emplace(id, Key{pod.ns, model::workload_kind(pod), model::workload_name(pod)}).first;
      ++entries_[member->second].members;
    }
    return entries_.at(member->second).counts;
  }

  // `is_present` takes an id.
  template <typename IsPresent>
  void sweep(const IsPresent& is_present, Instant now) {
    std::erase_if(members_, [&](const auto& member) {
      if (is_present(member.first)) return false;
      Entry& entry = entries_.at(member.second);
      --entry.members;
      entry.until = now + linger_;
      return true;
    });
    // Those that never rose have nothing to show to a last scrape.
    size_t lingering = 0;
    std::erase_if(entries_, [&](const auto& each) {
      const Entry& entry = each.second;
      return entry.members == 0 && (now >= entry.until || entry.counts == Counts{} || ++lingering > kMaxLingering);
    });
  }

  const std::map<Key, Entry>& entries() const { return entries_; }

 private:
  Duration linger_;
  std::map<std::string, Key> members_;
  std::map<Key, Entry> entries_;
};

}  // namespace podcost::cost
