// Queues Kubernetes Events until the node's write budget allows them, and filters out repeats.
#pragma once

#include <map>

#include "agent/cost/budget.h"
#include "agent/model/objects.h"

namespace podcost::cost {

inline bool reports_lost_work(const model::Event& event) {
  return event.reason == "HoldExpired" || event.reason == "DeletedWhileBusy";
}

class EventQueue {
 public:
  // Forgetting an Event costs at most one request, which the API server refuses as a duplicate.
  static constexpr size_t kRememberedPerPod = 64;
  static constexpr size_t kMaxWaiting = 200;

  struct Waiting {
    model::Subject subject;
    model::Event event;
    WallTime time;
    Claim claim;
    int64_t others = 0;  // how many other Events about lost work were merged into this one

    model::Event whole_event() const;
  };

  // Returns false for an Event that was seen before. Each repeat keeps the Event among the remembered ones.
  bool is_new(const model::Subject& subject, const model::Event& event);
  void forget(const std::string& uid) { seen_.erase(uid); }

  void add(model::Subject subject, model::Event event, WallTime wall, Instant now);
  // Also puts back an Event that could not be sent. When the queue is full, the namespace with the most Events loses
  // its oldest. An Event about lost work is never dropped: it is merged into another with the same reason and
  // namespace, or else it stays.
  void add(Waiting waiting);
  // The key is a sequence number, so the oldest Event comes first.
  const std::map<uint64_t, Waiting>& waiting() const { return waiting_; }
  Waiting take(uint64_t number) { return std::move(waiting_.extract(number).mapped()); }

  void count_as_dropped() { ++dropped_; }
  int64_t dropped() const { return dropped_; }

 private:
  void merge_losses();

  std::map<std::string, std::vector<uint64_t>> seen_;  // hashes of Event names by UID, the newest last
  std::map<uint64_t, Waiting> waiting_;
  uint64_t last_number_ = 0;
  int64_t dropped_ = 0;
};

}  // namespace podcost::cost
