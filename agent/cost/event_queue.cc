#include "agent/cost/event_queue.h"

#include <fmt/core.h>

#include <algorithm>

namespace podcost::cost {

bool EventQueue::is_new(const model::Subject& subject, const model::Event& event) {
  const uint64_t key = stable_hash(model::event_name(subject, event));
  std::vector<uint64_t>& seen = seen_[subject.uid];
  const bool known = std::erase(seen, key) > 0;
  if (seen.size() >= kRememberedPerPod) seen.erase(seen.begin());
  seen.push_back(key);
  return !known;
}

void EventQueue::add(model::Subject subject, model::Event event, WallTime wall, Instant now) {
  const bool reports_a_loss = event.reason == "OOMKilled" || reports_lost_work(event);
  Claim claim{subject.ns, reports_a_loss ? Claim::Rank::urgent : Claim::Rank::event, kUnmeasuredError, now};
  add({std::move(subject), std::move(event), wall, std::move(claim)});
}

void EventQueue::add(Waiting waiting) {
  waiting_.emplace(++last_number_, std::move(waiting));
  if (waiting_.size() <= kMaxWaiting) return;
  std::map<std::string, int> counts;
  for (const auto& [number, queued] : waiting_) {
    if (!reports_lost_work(queued.event)) ++counts[queued.claim.ns];
  }
  if (counts.empty()) return merge_losses();
  const auto most =
      std::max_element(counts.begin(), counts.end(), [](auto& a, auto& b) { return a.second < b.second; });
  waiting_.erase(std::find_if(waiting_.begin(), waiting_.end(), [&](auto& queued) {
    return queued.second.claim.ns == most->first && !reports_lost_work(queued.second.event);
  }));
  ++dropped_;
}

void EventQueue::merge_losses() {
  const auto newest = std::prev(waiting_.end());
  const auto is_alike = [&](const auto& entry) {
    return entry.second.event.reason == newest->second.event.reason &&
           entry.second.subject.ns == newest->second.subject.ns;
  };
  const auto has_same_subject = [&](const auto& entry) {
    return is_alike(entry) && entry.second.subject.uid == newest->second.subject.uid;
  };
  auto into = std::find_if(waiting_.begin(), newest, has_same_subject);
  if (into == newest) into = std::find_if(waiting_.begin(), newest, is_alike);
  if (into == newest) return;
  into->second.others += 1 + newest->second.others;
  waiting_.erase(newest);
}

model::Event EventQueue::Waiting::whole_event() const {
  model::Event whole = event;
  if (others > 0)
    whole.message += fmt::format(". So did {} more pods in this namespace; see kubectl podcost history", others);
  return whole;
}

}  // namespace podcost::cost
