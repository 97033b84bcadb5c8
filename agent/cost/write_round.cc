#include "agent/cost/write_round.h"

#include <utility>

namespace podcost::cost {

void WriteRound::add_pod(Publication& publication, const model::Pod& pod,
                         std::function<void(const model::PodPatch&)> send) {
  std::optional<Claim> claim = publication.claim(pod, now_);
  if (!claim) return;
  add({std::move(*claim), [&publication, &pod, now = now_, send = std::move(send)] {
         const model::PodPatch patch = publication.write(Publication::WriteKind::routine, pod, now);
         if (!patch.empty()) send(patch);
       }});
}

void WriteRound::add_events(EventQueue& queue, const std::function<void(EventQueue::Waiting)>& send) {
  for (const auto& entry : queue.waiting()) {
    add({entry.second.claim, [&queue, number = entry.first, send] {
           if (queue.waiting().contains(number)) send(queue.take(number));
         }});
  }
}

void WriteRound::spend(NodeBudget& budget, double spare) { budget.spend(std::exchange(writes_, {}), spare, now_); }

}  // namespace podcost::cost
