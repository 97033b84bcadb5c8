#include "agent/recommend/adviser.h"

#include "agent/recommend/sliced_pass.h"
#include "tests/unit/property.h"
#include "tests/unit/samples.h"
#include "tests/unit/support.h"

namespace podcost::recommend {
namespace {

class Advising : public testing::Test {
 protected:
  Advising() {
    adviser.autoscaler_changed(vpa, {});
    adviser.target_looked_up(std::nullopt);
  }

  void report(const std::string& node, const sample::Workload& workload, int64_t mib) {
    sample::UsageAccumulator accumulator = sample::new_accumulator(node);
    accumulator.add(workload, sample::sample_of(100, mib, 1h), kNoon);
    reports.put(node, accumulator.report({}, kNoon));
  }
  std::optional<VpaStatus> advise() {
    const auto owns = [](const Owner& /*owner*/) { return false; };
    return adviser.advise(history, {pods, owns, reports.in_namespace("shop"), api_is_backing_off, kNoon, kStart}).write;
  }
  static Bytes memory_in(const std::optional<VpaStatus>& status) {
    return status.value().containers.at("app").memory.value().target;
  }

  Adviser::Rules rules{.jitter = sample::no_jitter};
  Adviser adviser{rules};
  model::Vpa vpa{.ns = "shop", .target = {"apps/v1", "Deployment", "web"}, .recommenders = {"podcost"}};
  model::Pod pod = running_pod();
  std::vector<const model::Pod*> pods{&pod};
  Reports reports;
  History history;
  bool api_is_backing_off = false;
};

TEST_F(Advising, OnlyTheTargetsOwnersCountAlsoAfterTheirPodsHaveGone) {
  report("one", sample::kWeb, 100);
  report("two", {"shop", "ReplicaSet", "other", "app"}, 5000);
  report("three", {"bank", "ReplicaSet", "web-5d8f", "app"}, 5000);
  const auto first = advise();
  EXPECT_LT(memory_in(first), 150 * kMiB);
  adviser.written(first);
  pods.clear();
  report("one", sample::kWeb, 400);
  const auto second = advise();
  EXPECT_GT(memory_in(second), 400 * kMiB);
  EXPECT_TRUE(second.value().conditions.at("NoPodsMatched").holds);
}

TEST_F(Advising, OneWriteIsInFlightAFailedOneIsRepeatedAndAStoredOneIsNot) {
  report("one", sample::kWeb, 100);
  api_is_backing_off = true;
  EXPECT_FALSE(advise());
  api_is_backing_off = false;
  EXPECT_TRUE(advise());
  EXPECT_FALSE(advise());
  adviser.written(std::nullopt);
  const auto again = advise();
  ASSERT_TRUE(again);
  adviser.written(again);
  EXPECT_FALSE(advise());
}

TEST_F(Advising, AWriteWhoseReplyWasLostIsNotRepeatedOnceTheWatchShowsIt) {
  report("one", sample::kWeb, 100);
  const auto sent = advise();
  adviser.written(std::nullopt);
  EXPECT_FALSE(adviser.autoscaler_changed(vpa, sent.value()));
  EXPECT_FALSE(advise());
}

TEST_F(Advising, AKnownTargetIsLookedUpSeldomButAMissingOrNewOneSoon) {
  EXPECT_TRUE(adviser.begin_lookup(kStart));
  EXPECT_FALSE(adviser.begin_lookup(kStart + 299s));
  vpa.target.name = "api";
  EXPECT_TRUE(adviser.autoscaler_changed(vpa, {}));
  EXPECT_TRUE(adviser.begin_lookup(kStart));
  adviser.target_looked_up("no api");
  EXPECT_THAT(advise().value().conditions.at("ConfigUnsupported").message, Says("no api"));
  EXPECT_TRUE(adviser.begin_lookup(kStart + 30s));
}

TEST_F(Advising, ANodesReportReplacesItsLastAndGoesWithIt) {
  report("one", sample::kWeb, 100);
  report("two", sample::kWeb, 100);
  report("one", sample::kWeb, 200);
  EXPECT_EQ(reports.in_namespace("shop").at({"ReplicaSet", "web-5d8f"}).size(), 2U);
  reports.remove("one");
  reports.remove("two");
  EXPECT_TRUE(reports.in_namespace("shop").empty());
}

RC_GTEST_PROP(SlicedPass, YieldsEveryFewMillisecondsAndVisitsEachLastingEntryOnce, ()) {
  std::map<std::string, int> visits;
  for (int64_t key = pick(0, 200); key > 0; --key) visits[std::to_string(key)] = 0;
  const Duration each = pick_from<Duration>({360us, 1ms, 20ms});
  Instant now = kStart;
  SlicedPass pass;
  RC_ASSERT(pass.begin());
  while (pass.under_way()) {
    RC_ASSERT(!pass.begin());
    const Instant began = now;
    const auto visit = [&](int& count, Instant /*at*/) {
      ++count;
      now += each;
    };
    pass.run_slice(visits, visit, [&] { return now; });
    RC_ASSERT(now - began < 5ms + each);
    visits.erase(std::to_string(pick(1, 200)));
  }
  for (const auto& entry : visits) RC_ASSERT(entry.second == 1);
}

}  // namespace
}  // namespace podcost::recommend
