#include "probes/poller.h"

#include "tests/unit/support.h"

namespace podcost::probes {
namespace {

TEST(Rate, HasNoValueBeforeTheSecondProbe) {
  Rate rate;
  rate.observe(1000, kStart);
  EXPECT_FALSE(rate.per_second());
  rate.observe(1050, kStart + 5s);
  EXPECT_EQ(rate.per_second(), 10);
}

TEST(Rate, AllowsForAReset) {
  Rate rate;
  rate.observe(1000, kStart);
  rate.observe(1050, kStart + 5s);
  rate.observe(50, kStart + 10s);
  EXPECT_EQ(rate.per_second(), 10);
}

TEST(Rate, LooksBackThirtySeconds) {
  Rate rate;
  rate.observe(0, kStart);
  for (auto time = 5s; time <= 30s; time += 5s) rate.observe(300, kStart + time);
  EXPECT_EQ(rate.per_second(), 10);
  rate.observe(300, kStart + 35s);
  EXPECT_EQ(rate.per_second(), 0);
}

TEST(Rate, AProbeOnDemandJustAfterASlowRoutineOneDoesNotMakeABusyPodIdle) {
  Rate rate;
  rate.observe(0, kStart);
  rate.observe(600, kStart + 60s);
  rate.observe(600, kStart + 60s + 50ms);
  EXPECT_NEAR(rate.per_second().value(), 10, 0.1);
  rate.observe(600, kStart + 120s);
  EXPECT_EQ(rate.per_second(), 0);
}

class Polling : public testing::Test {
 protected:
  struct Request {
    std::function<bool(std::string_view)> body;
    std::function<void(Trouble)> done;
    std::weak_ptr<void> held;
  };

  void plan(std::initializer_list<const char*> expressions, const std::string& url = "http://pod/cost") {
    Plan made{.url = url, .interval = 5s, .timeout = 2s};
    for (const char* text : expressions) made.expressions.push_back(Expression::parse(text).value());
    const Fetch fetch = [this](const Plan& /*plan*/, auto body, auto done) {
      auto handle = std::make_shared<int>();
      requests.push_back({std::move(body), std::move(done), handle});
      return handle;
    };
    poller.emplace(std::move(made), 12345,
                   Poller::Dependencies{.fetch = fetch,
                                        .cgroup = [](const Reading& /*reading*/) { return 250; },
                                        .now = [this] { return now; },
                                        .done = [this](const Poll& poll) { polls.push_back(poll); },
                                        .prepare =
                                            [this](const Plan& /*plan*/, auto then) {
                                              ready = std::move(then);
                                              return must_prepare ? std::make_shared<int>() : nullptr;
                                            }});
  }

  void pass(Duration time) {
    for (const Instant end = now + time; now < end;) poller->tick(now += 100ms);
  }

  void reply(std::string_view body, const Trouble& trouble = {}) {
    const Request request = requests.back();
    request.done(request.body(body) ? trouble : Failure{Outcome::unreachable, "stopped"});
  }

  using Values = std::vector<std::optional<double>>;
  Instant now = kStart;
  std::vector<Request> requests;
  std::vector<Poll> polls;
  bool must_prepare = false;
  std::function<void()> ready;
  std::optional<Poller> poller;
};

TEST_F(Polling, TheNodeIsReadAfterTheReplyAndThePollWaitsForIt) {
  plan({"a + cgroup.tcp_connections"});
  must_prepare = true;
  poller->poll_now();
  EXPECT_FALSE(ready);
  reply(R"({"a": 1})");
  pass(20s);
  EXPECT_TRUE(polls.empty());
  EXPECT_EQ(requests.size(), 1);
  std::exchange(ready, nullptr)();
  EXPECT_EQ(polls.at(0).values, (Values{251}));
}

TEST_F(Polling, APollAskedForWhileTheNodeIsReadComesAfterThatOne) {
  plan({"cgroup.tcp_connections"}, "");
  must_prepare = true;
  poller->poll_now();
  now += 1s;
  poller->poll_now();
  must_prepare = false;
  std::exchange(ready, nullptr)();
  ASSERT_EQ(polls.size(), 2);
  EXPECT_EQ(polls[0].began, kStart);
  EXPECT_EQ(polls[1].began, kStart + 1s);
}

TEST_F(Polling, OneRequestAnIntervalServesAllExpressions) {
  plan({"a + b", "a", "c"});
  for (size_t round = 1; round <= 3; ++round) {
    pass(5s);
    ASSERT_EQ(requests.size(), round);
    reply(R"({"a": 1, "b": 2})");
    EXPECT_EQ(polls.back().values, (Values{3, 1, {}}));
  }
}

TEST_F(Polling, AHangingPodIsNotAskedAgainNorCaughtUpOn) {
  plan({"cost"});
  pass(60s);
  EXPECT_EQ(requests.size(), 1U);
  reply("1");
  pass(100ms);
  reply("1");
  pass(1s);
  EXPECT_EQ(requests.size(), 2U);
}

TEST_F(Polling, AFailedProbeIsNeverZeroButCgroupReadingsGoOn) {
  plan({"jobs or 0", "cgroup.cpu_millicores"});
  poller->poll_now();
  reply("jobs 1\n", Failure{Outcome::timeout, "slow"});
  EXPECT_EQ(name_of(polls.back().trouble.value().outcome), "timeout");
  EXPECT_EQ(polls.back().values, (Values{{}, 250}));
}

TEST_F(Polling, ARefusedReplyIsBlamedOnItsContentAndNotOnTheConnection) {
  plan({"cost"});
  poller->poll_now();
  reply(repeated("[", 100));
  EXPECT_EQ(name_of(polls.back().trouble.value().outcome), "too_large");
}

TEST_F(Polling, CgroupReadingsAloneSendNoRequest) {
  plan({"cgroup.cpu_millicores / 10"});
  pass(5s);
  EXPECT_TRUE(requests.empty());
  EXPECT_EQ(polls.at(0).values, Values{25});
}

TEST_F(Polling, ARateThatIsUsedTwiceIsTheSameBothTimes) {
  plan({"rate(n)", "2 * rate(n)"});
  poller->poll_now();
  reply("n 100");
  EXPECT_EQ(polls.back().values, Values(2));
  now += 10s;
  poller->poll_now();
  reply("n 130");
  EXPECT_EQ(polls.back().values, (Values{3, 6}));
}

TEST_F(Polling, DemandsDuringARequestAreMetByOneMore) {
  plan({"cost"});
  for (int i = 0; i < 5; ++i) poller->poll_now();
  reply("1");
  EXPECT_TRUE(poller->busy());
  reply("2");
  EXPECT_FALSE(poller->busy());
  EXPECT_EQ(requests.size(), 2U);
  EXPECT_EQ(polls.back().values, Values{2});
}

TEST_F(Polling, DroppingThePollerCancelsItsRequest) {
  plan({"cost"});
  poller->poll_now();
  EXPECT_FALSE(requests.back().held.expired());
  poller.reset();
  EXPECT_TRUE(requests.back().held.expired());
}

TEST(PollTimes, ANodesPodsAreSpreadOverTheIntervalAndStartSoon) {
  std::array<int, 5> in_second{};
  for (int pod = 0; pod < 110; ++pod) {
    const uint64_t seed = stable_hash("uid-" + std::to_string(pod));
    const Instant next = next_poll(kStart, 5s, seed);
    ++in_second.at((next - kStart - 1ns) / 1s);
    EXPECT_EQ(next_poll(next, 5s, seed) - next, 5s);
    EXPECT_EQ(next.time_since_epoch() % kPollTick, 0ns);
    EXPECT_LE(first_poll(kStart, 1h, seed) - kStart, 5s);
  }
  EXPECT_LE(*std::max_element(in_second.begin(), in_second.end()), 44);
}

}  // namespace
}  // namespace podcost::probes
