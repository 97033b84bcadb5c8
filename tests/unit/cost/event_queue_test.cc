#include "agent/cost/event_queue.h"

#include "tests/unit/support.h"

namespace podcost::cost {
namespace {

const model::Subject kTold = model::subject_of(running_pod());

model::Event numbered(size_t number) { return {"Resized", std::to_string(number)}; }

TEST(EventQueue, TheOldestIsForgottenFirst) {
  EventQueue queue;
  for (size_t i = 0; i <= EventQueue::kRememberedPerPod; ++i) EXPECT_TRUE(queue.is_new(kTold, numbered(i)));
  for (size_t i = 1; i <= EventQueue::kRememberedPerPod; ++i) EXPECT_FALSE(queue.is_new(kTold, numbered(i))) << i;
  EXPECT_TRUE(queue.is_new(kTold, numbered(0)));
}

TEST(EventQueue, TwoStandingConditionsAreToldOnceHoweverManyEventsComeBeforeAndBetween) {
  EventQueue queue;
  int seen = 0;
  for (size_t i = 0; i < 500; ++i) {
    EXPECT_TRUE(queue.is_new(kTold, numbered(i)));
    if (i < 100) continue;
    for (const char* reason : {"HubMissing", "InvalidAnnotation"})
      seen += queue.is_new(kTold, {reason, "still"}) ? 1 : 0;
  }
  EXPECT_EQ(seen, 2);
  queue.forget(kTold.uid);
  EXPECT_TRUE(queue.is_new(kTold, {"HubMissing", "still"}));
}

TEST(EventQueue, WhenItIsFullTheLoudestNamespaceLosesItsOldest) {
  EventQueue queue;
  queue.add({.ns = "quiet"}, numbered(0), kNoon, kStart);
  for (size_t i = 1; i <= EventQueue::kMaxWaiting; ++i) queue.add(kTold, numbered(i), kNoon, kStart);
  EXPECT_EQ(queue.dropped(), 1);
  EXPECT_EQ(queue.take(queue.waiting().begin()->first).subject.ns, "quiet");
  EXPECT_EQ(queue.waiting().begin()->second.event.message, "2");
}

TEST(EventQueue, NoEventOfLostWorkIsDroppedAndTheQueueStaysBounded) {
  EventQueue queue;
  for (size_t i = 0; i < 1000; ++i) {
    queue.add(kTold, {"DeletedWhileBusy", "lost"}, kNoon, kStart);
    queue.add(kTold, numbered(i), kNoon, kStart);
  }
  int64_t seen = 0;
  for (const auto& [number, waiting] : queue.waiting()) seen += 1 + waiting.others;
  EXPECT_EQ(seen, 1000);
  EXPECT_EQ(queue.waiting().size(), EventQueue::kMaxWaiting);
  EXPECT_THAT(queue.waiting().begin()->second.whole_event().message, Says("So did 800 more pods"));
}

TEST(EventQueue, OneThatCouldNotBeSentKeepsItsTimeAndItsClaim) {
  EventQueue queue;
  queue.add(kTold, {"OOMKilled", "a process was killed"}, kNoon, kStart);
  queue.add(queue.take(queue.waiting().begin()->first));
  ASSERT_EQ(queue.waiting().size(), 1U);
  const EventQueue::Waiting& again = queue.waiting().begin()->second;
  EXPECT_EQ(again.time, kNoon);
  EXPECT_EQ(again.claim.since, kStart);
  EXPECT_EQ(again.claim.rank, Claim::Rank::urgent);
}

}  // namespace
}  // namespace podcost::cost
