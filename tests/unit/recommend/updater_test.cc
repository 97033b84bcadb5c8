// The advice, as VPA's updater and admission controller would apply it.
#include "agent/recommend/adviser.h"
#include "tests/unit/samples.h"
#include "tests/unit/support.h"

namespace podcost::recommend {
namespace {

class BesideVpa : public testing::Test {
 protected:
  BesideVpa() {
    sizes() = {{Millicores(2000), {}}, {2048 * kMiB, 2048 * kMiB}};
    pod.created = now;
    edit();
  }

  model::Sizes& sizes() { return pod.containers[0].sizes; }
  void edit() {
    ++vpa.generation;
    adviser.autoscaler_changed(vpa, adviser.published());
  }
  void run(std::chrono::minutes time, double millicores, int64_t mib) {
    for (const WallTime end = now + time; now < end; update()) {
      const auto span = std::min<std::chrono::seconds>(end - now, 20min);
      accumulator.add(sample::kWeb, sample::sample_of(millicores, mib, span), now += span,
                      {sizes().cpu.request, sizes().memory.request});
      advise();
    }
  }
  void kill() {
    const Bytes limit = sizes().memory.limit;
    accumulator.add(sample::kWeb, sample::Kill{.time = now, .limit = limit, .used = limit}, now);
  }
  void advise() {
    reports.put("node", sample::stored_report(accumulator, now));
    const auto owns = [](const Owner& /*owner*/) { return true; };
    const auto decision =
        adviser.advise(history, {pods, owns, reports.in_namespace("shop"), false, now, kStart, resized});
    if (decision.write) adviser.written(decision.write);
    if (decision.event) events.push_back(*decision.event);
  }

  // A pod is updated when a request is outside the bounds, or, once it is 12 hours old, a tenth off the target.
  void update() {
    const ContainerAdvice* advice = find_in(adviser.published().containers, "app");
    if (advice == nullptr) return;
    bool is_due = false;
    model::for_each_resource([&](auto resource) {
      const auto& of = (*advice)[resource];
      const auto request = sizes()[resource].request;
      is_due = is_due || (of && (request < of->lower || request > of->upper ||
                                 (now - pod.created >= 12h && difference(request, of->target) >= request / 10)));
    });
    if (is_due) admit();
  }
  // A new pod always gets the target. The limit keeps its ratio, or with RequestsOnly caps the request.
  void admit() {
    model::for_each_resource([&](auto resource) {
      const auto& of = adviser.published().containers.at("app")[resource];
      if (!of) return;
      auto& [request, limit] = sizes()[resource];
      if (!vpa.policy_for("app").requests_only) limit = scaled(of->target, ratio(limit, request));
      request = limit > 0 ? std::min(of->target, limit) : of->target;
    });
  }
  const Condition* condition(const std::string& type) const { return find_in(adviser.published().conditions, type); }

  Adviser::Rules rules{.jitter = sample::no_jitter};
  Adviser adviser{rules};
  model::Vpa vpa{.ns = "shop", .target = {"apps/v1", "Deployment", "web"}, .recommenders = {"podcost"}};
  model::Pod pod = running_pod();
  std::vector<const model::Pod*> pods{&pod};
  Adviser::Resized resized;
  sample::UsageAccumulator accumulator = sample::new_accumulator();
  Reports reports;
  History history;
  std::vector<model::Event> events;
  WallTime now = kNoon;
};

TEST_F(BesideVpa, NothingShrinksInTheFirstDayAndThenItDoes) {
  const model::Sizes before = sizes();
  for (const auto time : {3min, 1420min}) {
    run(time, 20, 100);
    admit();
    EXPECT_EQ(sizes(), before);
    EXPECT_EQ(condition("LowConfidence")->reason, "DecreasesWithheld");
  }
  run(1h, 20, 100);
  EXPECT_TRUE(sizes().cpu.request < Millicores(50) && sizes().memory.request < 150 * kMiB);
}

TEST_F(BesideVpa, AnIncreaseGoesAtOnceAndTakesNoDecreaseWithIt) {
  run(40min, 4000, 100);
  EXPECT_GT(sizes().cpu.request, Millicores(4000));
  EXPECT_EQ(sizes().memory.request, 2048 * kMiB);
}

TEST_F(BesideVpa, AJobWhosePodsWereNeverSeenIsNotShrunkEither) {
  pods.clear();
  run(3min, 20, 100);
  admit();
  EXPECT_EQ(sizes().memory.request, 2048 * kMiB);
}

TEST_F(BesideVpa, WhereItSetsLimitsARescueIsNeitherMultipliedNorUndoneAndAnEventNamesTheFix) {
  resized["app"].memory = true;
  sizes().memory = {128 * kMiB, 2048 * kMiB};
  run(48h, 500, 1000);
  EXPECT_EQ(sizes().memory, (model::Size<Bytes>{128 * kMiB, 2048 * kMiB}));
  EXPECT_LT(sizes().cpu.request, Millicores(1000));
  ASSERT_EQ(events.size(), 1U);
  EXPECT_THAT(events[0].message, Says("controlledValues: RequestsOnly"));

  vpa.policies["*"].requests_only = true;
  edit();
  run(1min, 500, 1000);
  EXPECT_TRUE(sizes().memory.request > 1000 * kMiB && sizes().memory.limit == 2048 * kMiB);
  EXPECT_EQ(condition(kResizeConflict), nullptr);
}

TEST_F(BesideVpa, WithRequestsOnlyAKillThatNothingCanMendIsACondition) {
  vpa.policies["*"].requests_only = true;
  edit();
  kill();
  run(1min, 500, 2048);
  ASSERT_NE(condition("LimitTooLow"), nullptr);
  EXPECT_THAT(condition("LimitTooLow")->message, Says("resize-memory"));
  resized["app"].memory = true;
  advise();
  EXPECT_EQ(condition("LimitTooLow"), nullptr);
}

TEST_F(BesideVpa, EveryEditIsAcknowledged) {
  run(1min, 500, 100);
  edit();
  advise();
  EXPECT_EQ(adviser.published().observed_generation, 2);
}

}  // namespace
}  // namespace podcost::recommend
