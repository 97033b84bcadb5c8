#include "agent/sample/pod_sampler.h"

#include "agent/sample/passes.h"
#include "tests/unit/support.h"

namespace podcost::sample {
namespace {

class SamplingAPod : public testing::Test {
 protected:
  SamplingAPod() {
    sampler.pod_cgroup_appeared("/pod", now);
    app().sizes.memory.limit = 64 * kMiB;
  }

  model::Container& app() { return pod.containers[0]; }
  Moment moment() const { return {now, kNoon + std::chrono::floor<std::chrono::seconds>(now - kStart), started}; }
  void appear(const std::string& id, std::optional<Bytes> pod_limit = {}) {
    sampler.container_appeared(id, "/pod/" + id, false, pod_limit, now);
  }
  std::vector<NamedSample> status_shows(const std::string& id) {
    app().id = id;
    return sampler.name_cgroups(pod);
  }
  // Returns the paths that the last pass read.
  std::string run(std::chrono::seconds time) {
    std::string paths;
    for (; time > 0s; time -= 1s) {
      now += 1s;
      usage.cpu += 250ms;
      paths.clear();
      for (const ContainerCgroup* cgroup : sampler.begin_pass(&pod, now)) {
        paths += cgroup->path + " ";
        if (const auto sample = sampler.read(*cgroup, usage, pod_limit, PodSampler::Purpose::sample, moment()))
          samples.push_back(*sample);
      }
    }
    return paths;
  }
  std::vector<NamedKill> kills() {
    sampler.note_terminations(
        pod, [&](const std::string& /*id*/) { return was_reported; }, moment());
    return sampler.take_kills(pod, pod_limit, false, moment());
  }

  PodSampler sampler;
  model::Pod pod = running_pod();
  cgroups::Usage usage{.current = 1 << 20, .need = 1 << 20};
  std::optional<Bytes> pod_limit;
  std::optional<bool> was_reported;
  Instant started = kStart;
  Instant now = kStart;
  std::vector<Sample> samples;
};

TEST_F(SamplingAPod, SamplesWaitForALateWatchAndAreHandedOutOnce) {
  appear("a");
  run(6s);
  EXPECT_TRUE(samples.empty());
  const auto waited = status_shows("a");
  ASSERT_EQ(waited.size(), 5U);
  EXPECT_EQ(waited[0].container, "app");
  EXPECT_DOUBLE_EQ(waited[0].sample.millicores, 250);
  EXPECT_TRUE(status_shows("a").empty());
  run(1s);
  EXPECT_EQ(samples.size(), 1U);
}

TEST_F(SamplingAPod, TheSandboxIsReadOnlyUntilNobodyWillNameIt) {
  appear("sandbox");
  appear("a");
  status_shows("a");
  EXPECT_EQ(run(60s), "/pod/sandbox /pod/a ");
  EXPECT_EQ(run(1s), "/pod/a ");
  EXPECT_FALSE(sampler.is_readable(sampler.find("sandbox")->serial));
}

TEST_F(SamplingAPod, AContainerThatCameAndWentBetweenTwoSamplesKeepsItsPeak) {
  appear("a");
  sampler.read(*sampler.find("a"), usage, {}, PodSampler::Purpose::check_memory, moment());
  sampler.removed("a", now);
  run(5s);
  const auto waited = status_shows("a");
  ASSERT_EQ(waited.size(), 1U);
  EXPECT_EQ(waited[0].sample.peak_need, kMiB);
}

TEST_F(SamplingAPod, ACgroupThatOutlastsItsSuccessorsStartDoesNotSpeakForTheContainer) {
  appear("a");
  status_shows("a");
  run(2s);
  appear("b");
  status_shows("b");
  run(1s);
  ASSERT_EQ(sampler.running().size(), 1U);
  EXPECT_EQ(sampler.running()[0]->id, "b");
  EXPECT_EQ(sampler.removed("a", now), nullptr);
  EXPECT_THAT(sampler.removed("b", now), testing::Pointee(std::string("app")));
}

TEST_F(SamplingAPod, ThePodsCgroupStandsInUntilAContainersAppears) {
  EXPECT_EQ(run(15s), "");
  EXPECT_EQ(run(2s), "/pod ");
  EXPECT_EQ(sampler.running().at(0)->name, "app");
  appear("a");
  EXPECT_EQ(run(1s), "/pod/a ");
}

TEST_F(SamplingAPod, AKillIsChargedToThePodsLimitWhereTheKubeletLeftThatLower) {
  appear("a");
  status_shows("a");
  usage.limit = (64 * kMiB).count();
  usage.kills = {3, 1};
  pod_limit = 32 * kMiB;
  run(1s);
  pod_limit = 64 * kMiB;
  const auto found = kills();
  ASSERT_EQ(found.size(), 1U);
  EXPECT_EQ(found[0].kill.limit, 32 * kMiB);
  EXPECT_FALSE(found[0].earlier);
}

TEST_F(SamplingAPod, AKillFromBeforeARestartWaitsForTheStoredReportAndCountsOnlyIfThatLacksIt) {
  app().terminations = {{"a", true, kNoon - 1min}};
  EXPECT_TRUE(kills().empty());
  EXPECT_TRUE(sampler.awaits_stored_report());
  was_reported = true;
  EXPECT_TRUE(kills().empty());
  EXPECT_FALSE(sampler.awaits_stored_report());

  was_reported = false;
  const auto found = kills();
  ASSERT_EQ(found.size(), 1U);
  EXPECT_TRUE(found[0].earlier);
  EXPECT_EQ(found[0].kill.limit, 64 * kMiB);
  EXPECT_TRUE(kills().empty());
}

TEST_F(SamplingAPod, AKillOlderThanTheStoredReportsMemoryIsNotCounted) {
  app().terminations = {{"a", true, kNoon - 2h}};
  was_reported = false;
  EXPECT_TRUE(kills().empty());
}

TEST_F(SamplingAPod, IsAbandonedOnlyOnceItsCgroupsHaveGoneAndTheWatchHasHadItsTime) {
  appear("a");
  sampler.removed("a", now);
  sampler.removed("", now);
  EXPECT_TRUE(sampler.has_vanished());
  run(30s);
  EXPECT_FALSE(sampler.is_abandoned(now));
  run(31s);
  EXPECT_TRUE(sampler.is_abandoned(now));
}

TEST(Passes, TheTreeIsWalkedOftenOnlyWithoutNotifications) {
  const auto walks_in_two_minutes = [](bool notified) {
    Passes passes(1s, kStart);
    int walks = 0;
    for (Instant now = kStart + 1s; now <= kStart + 2min; now += 1s) walks += passes.begin(notified, now) ? 1 : 0;
    return walks;
  };
  EXPECT_EQ(walks_in_two_minutes(true), 2);
  EXPECT_EQ(walks_in_two_minutes(false), 60);
}

}  // namespace
}  // namespace podcost::sample
