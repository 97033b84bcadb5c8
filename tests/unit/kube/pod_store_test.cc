#include "agent/kube/pod_store.h"

#include "tests/unit/property.h"
#include "tests/unit/support.h"

namespace podcost::kube {
namespace {

// Its cost and its memory limit both tell its version.
model::Pod pod_at(uint64_t version) {
  model::Pod pod = running_pod();
  pod.version = version;
  pod.annotations["cost"] = {std::to_string(version)};
  pod.containers[0].sizes.memory.limit = Bytes(static_cast<int64_t>(version));
  return pod;
}

RC_GTEST_PROP(PodStore, InAnyOrderOfRepliesAndWatchEventsItShowsTheNewestOfEach, ()) {
  PodStore store;
  const model::Pod& pod = store.watched(pod_at(1), kStart);
  int64_t watched = 1, annotated = 1, resized = 1;
  for (int64_t events = pick(1, 20); events > 0; --events) {
    const int64_t kind = pick(0, 2), version = pick(1, 20);
    if (kind == 0) store.watched(pod_at(watched += pick(1, 3)), kStart);
    if (kind == 1) store.annotated(pod_at(version), kStart);
    if (kind == 2) store.resized(pod_at(version), kStart);
    annotated = std::max({annotated, watched, kind == 1 ? version : 0});
    resized = std::max({resized, watched, kind == 2 ? version : 0});
    RC_ASSERT(pod.cost("cost") == annotated);
    RC_ASSERT(pod.containers[0].sizes.memory.limit.count() == resized);
  }
}

TEST(PodStore, ALateWatchStillBringsWhatTheAgentDoesNotWrite) {
  PodStore store;
  store.watched(pod_at(1), kStart);
  store.annotated(pod_at(3), kStart);
  model::Pod unready = pod_at(2);
  unready.ready = false;
  const model::Pod& pod = store.watched(unready, kStart + 1s);
  EXPECT_FALSE(pod.ready);
  EXPECT_EQ(pod.cost("cost"), 3);
}

TEST(PodStore, AWatchThatNeverShowsOurWriteIsFoundStuckOnceAndThenTheListIsBelieved) {
  PodStore store;
  store.watched(pod_at(1), kStart);
  store.annotated(pod_at(5), kStart);
  const Instant late = kStart + PodStore::kLongestLag;
  EXPECT_FALSE(store.finds_watch_stuck(late - 1s));
  EXPECT_TRUE(store.finds_watch_stuck(late));
  EXPECT_FALSE(store.finds_watch_stuck(late + 1s));
  EXPECT_EQ(store.watched(pod_at(2), late + 1s).cost("cost"), 2);
}

TEST(PodStore, AWatchThatCatchesUpIsNotStuckNorDoesALateReplyBringBackAPod) {
  PodStore store;
  store.watched(pod_at(1), kStart);
  store.annotated(pod_at(2), kStart);
  store.watched(pod_at(2), kStart);
  EXPECT_FALSE(store.finds_watch_stuck(kStart + 1h));
  store.erase(running_pod().uid);
  store.annotated(pod_at(3), kStart + 1h);
  store.resized(pod_at(4), kStart + 1h);
  EXPECT_FALSE(store.finds_watch_stuck(kStart + 2h));
}

}  // namespace
}  // namespace podcost::kube
