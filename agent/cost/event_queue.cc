#include "agent/cost/event_queue.h"

#include <algorithm>

namespace podcost::cost {

bool EventQueue::is_news(const model::Subject& subject, const model::Event& event) {
  const uint64_t key = stable_hash(model::event_name(subject, event));
  std::vector<uint64_t>& told = told_[subject.uid];
  const bool known = std::erase(told, key) > 0;
  if (told.size() >= kRememberedPerPod) told.erase(told.begin());
  told.push_back(key);
  return !known;
}

void EventQueue::add(model::Subject subject, model::Event event, WallTime wall, Instant now) {
  const bool tells_of_a_loss = event.reason == "OOMKilled" || event.reason == "HoldExpired";
  Claim claim{subject.ns, tells_of_a_loss ? Claim::Rank::urgent : Claim::Rank::event, kUnmeasuredError, now};
  add({std::move(subject), std::move(event), wall, std::move(claim)});
}

void EventQueue::add(Waiting waiting) {
  waiting_.emplace(++last_number_, std::move(waiting));
  if (waiting_.size() <= kMaxWaiting) return;
  std::map<std::string, int> counts;
  for (const auto& [number, queued] : waiting_) ++counts[queued.claim.lane];
  const auto most =
      std::max_element(counts.begin(), counts.end(), [](auto& a, auto& b) { return a.second < b.second; });
  waiting_.erase(std::find_if(waiting_.begin(), waiting_.end(),
                              [&](auto& queued) { return queued.second.claim.lane == most->first; }));
  ++dropped_;
}

}  // namespace podcost::cost
