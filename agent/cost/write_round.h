// Collects the writes that are due on a node at one instant, and makes those that the node's budget allows.
#pragma once

#include "agent/cost/event_queue.h"
#include "agent/cost/publication.h"

namespace podcost::cost {

// The caller sends the requests. Every pod, Publication and EventQueue that is added must live until spend() returns.
class WriteRound {
 public:
  explicit WriteRound(Instant now) : now_(now) {}

  // Adds the pod's routine write, if one is due. `send` never gets an empty patch. Unless this is a dry run, the caller
  // must report the result to Publication::finished().
  void add_pod(Publication& publication, const model::Pod& pod, std::function<void(const model::PodPatch&)> send);
  // Adds every waiting Event. An Event leaves the queue just before it is passed to `send`.
  void add_events(EventQueue& queue, const std::function<void(EventQueue::Waiting)>& send);
  // Adds any other write, such as the node's usage report.
  void add(Write write) { writes_.push_back(std::move(write)); }

  // Makes as many of the writes as the budget allows, and leaves `spare` tokens unspent. The other writes stay due, so
  // the next round collects them again.
  void spend(NodeBudget& budget, double spare);

 private:
  Instant now_;
  std::vector<Write> writes_;
};

}  // namespace podcost::cost
