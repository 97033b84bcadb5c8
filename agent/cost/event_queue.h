// Events that wait for the node's budget. Each is told once.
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
  // Forgetting one costs at most a request, which the API server refuses as a repeat.
  static constexpr size_t kRememberedPerPod = 64;
  static constexpr size_t kMaxWaiting = 200;

  struct Waiting {
    model::Subject subject;
    model::Event event;
    WallTime time;
    Claim claim;
    int64_t others = 0;  // the Events of lost work that this one stands for too

    model::Event whole_event() const;
  };

  // False if it has been told before. A condition that stands is told again and again, which keeps it remembered.
  bool is_new(const model::Subject& subject, const model::Event& event);
  void forget(const std::string& uid) { seen_.erase(uid); }

  void add(model::Subject subject, model::Event event, WallTime wall, Instant now);
  // For one that could not be sent. When the queue is full, the namespace with the most in it loses its oldest. An
  // Event of lost work is never dropped: it is counted in another of the same reason and namespace, or else kept.
  void add(Waiting waiting);
  // By a number that rises with each.
  const std::map<uint64_t, Waiting>& waiting() const { return waiting_; }
  Waiting take(uint64_t number) { return std::move(waiting_.extract(number).mapped()); }

  void count_as_dropped() { ++dropped_; }
  int64_t dropped() const { return dropped_; }

 private:
  void merge_losses();

  std::map<std::string, std::vector<uint64_t>> seen_;  // by UID; the one last told comes last
  std::map<uint64_t, Waiting> waiting_;
  uint64_t last_number_ = 0;
  int64_t dropped_ = 0;
};

}  // namespace podcost::cost
