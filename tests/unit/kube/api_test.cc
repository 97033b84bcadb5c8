#include "tests/unit/kube/fake_api_server.h"

namespace podcost::kube {
namespace {

class ApiClient : public FakeApiServer {
 protected:
  using Exchanges = std::vector<Exchange*>;

  // Sends /NAME0, /NAME1 and so on.
  void send(const std::string& name, int count, Query query = {}) {
    query.verb = "patch";
    query.timeout = 60s;
    for (int i = 0; i < count; ++i) {
      query.path = fmt::format("/{}{}", name, i);
      api.send(lifetime, query, [](const Reply& /*reply*/) {});
    }
  }

  // Exactly so many of that name have been started, and nothing else.
  Exchanges expect_started(const std::string& name, int count) {
    Exchanges started;
    for (int i = 0; i < count; ++i) {
      started.push_back(&next_request());
      EXPECT_THAT(started.back()->target(), testing::StartsWith("/" + name));
    }
    EXPECT_TRUE(nothing_more_was_sent()) << "after " << count << " of " << name;
    return started;
  }

  // Answers one request, and returns the one that takes its slot.
  Exchange* succeed(Exchange* running, const std::string& successor) {
    running->reply(200);
    Exchange& next = next_request();
    EXPECT_EQ(next.target(), successor);
    return &next;
  }

  Reply round_trip(const std::function<void(Exchange&)>& treat, const std::string& verb = "patch") {
    std::optional<Reply> reply;
    api.send(lifetime, {.verb = verb, .path = "/x", .timeout = 60s}, [&](const Reply& got) { reply = got; });
    treat(next_request());
    wait_for([&] { return reply.has_value(); });
    return reply.value();
  }

  static std::function<void(Exchange&)> with_status(int status, const std::string& headers = "") {
    return [=](Exchange& exchange) { exchange.reply(status, R"({"message": "because"})", headers); };
  }
};

TEST_F(ApiClient, RoutineRequestsRunAFewAtATimeInOrder) {
  send("routine", 5);
  Exchange* running = expect_started("routine", kConcurrency).front();
  for (const char* next : {"/routine2", "/routine3", "/routine4"}) running = succeed(running, next);
}

TEST_F(ApiClient, UrgentRequestsHaveSpareSlotsAndGoFirstInFirstOutAheadOfRoutineOnes) {
  send("routine", 3);
  Exchange* running = expect_started("routine", kConcurrency).front();
  send("urgent", 4, {.urgent = true});
  const Exchanges urgent = expect_started("urgent", 4);
  send("rescue", 1, {.urgent = true});
  send("later", 2, {.urgent = true});
  for (const char* next : {"/rescue0", "/later0", "/later1"}) running = succeed(running, next);
  for (Exchange* exchange : urgent) exchange->reply(200);
  succeed(running, "/routine2");
}

TEST_F(ApiClient, ABurstRunsEightAtATimeInOrderHoweverBusyTheOtherSlotsAre) {
  send("routine", 3);
  expect_started("routine", kConcurrency);
  send("urgent", 5, {.urgent = true});
  expect_started("urgent", 4);
  send("burst", 100, {.bulk_urgent = true});
  Exchange* running = expect_started("burst", 8).front();
  for (const char* next : {"/burst8", "/burst9", "/burst10"}) running = succeed(running, next);
}

TEST_F(ApiClient, ABurstMakesNothingElseWait) {
  send("burst", 100, {.bulk_urgent = true});
  expect_started("burst", 8);
  send("routine", kConcurrency);
  expect_started("routine", kConcurrency);
  send("rescue", 4, {.urgent = true});
  expect_started("rescue", 4);
}

TEST_F(ApiClient, TheTokenIsReadAgainAfterA401) {
  const auto expect_token = [&](const std::string& token, int status) {
    round_trip([&](Exchange& exchange) {
      EXPECT_THAT(exchange.request(), Says("Authorization: Bearer " + token + "\r\n"));
      exchange.reply(status);
    });
  };
  expect_token("first", 200);
  folder.write("/token", "second\n");
  expect_token("first", 401);
  folder.remove("/token");
  expect_token("first", 401);
  folder.write("/token", "second\n");
  expect_token("second", 200);
}

TEST_F(ApiClient, ItRestsAfterAFailureThatMayPassAndNotAfterARefusalOrAList) {
  for (const int status : {200, 403, 404, 409, 422}) EXPECT_FALSE(round_trip(with_status(status)).transient());
  const Instant before = Clock::now();
  EXPECT_TRUE(round_trip(with_status(503), "list").transient());
  EXPECT_FALSE(api.resting(before));
  EXPECT_EQ(round_trip(with_status(503)).error, "because");
  EXPECT_TRUE(api.resting(before + 499ms));
  EXPECT_FALSE(api.resting(Clock::now() + 1500ms));
}

TEST_F(ApiClient, ItRestsAsLongAsRetryAfterSaysEvenIfItWasRestingAlready) {
  round_trip(with_status(500));
  const Instant before = Clock::now();
  EXPECT_EQ(round_trip(with_status(429, "Retry-After: 120\r\n")).retry_after, 120s);
  round_trip(with_status(429, "Retry-After: 1\r\n"));
  round_trip(with_status(200));
  EXPECT_TRUE(api.resting(before + 119s));
  EXPECT_FALSE(api.resting(Clock::now() + 124s));
}

TEST_F(ApiClient, AFailedWriteMayHaveBeenAppliedUnlessItWasRefusedOrNeverSent) {
  for (const int status : {200, 401, 409, 429}) EXPECT_FALSE(round_trip(with_status(status)).maybe_applied) << status;
  EXPECT_TRUE(round_trip(with_status(500)).maybe_applied);
  EXPECT_TRUE(round_trip([](Exchange& exchange) { exchange.hang_up(); }).maybe_applied);
  const Reply half = round_trip([](Exchange& exchange) {
    exchange.begin(200);
    exchange.hang_up();
  });
  EXPECT_TRUE(half.maybe_applied && half.transient() && !half.ok());
  EXPECT_TRUE(api.call({.verb = "patch", .path = "/unanswered", .timeout = 20ms}).maybe_applied);

  const net::Socket closed;
  const Reply unsent = Api(loop, {.server = url_of(closed.bind())}, 1).call({.verb = "patch", .path = "/x"});
  EXPECT_TRUE(unsent.transient() && !unsent.maybe_applied) << unsent.error;
}

TEST_F(ApiClient, ACallerThatIsGoneHearsNothingAndItsSlotsAreFreed) {
  auto caller = std::make_unique<net::Lifetime>();
  for (int i = 0; i <= kConcurrency; ++i) {
    api.send(*caller, {.verb = "patch", .path = "/orphan"}, [](const Reply& /*reply*/) { ADD_FAILURE(); });
  }
  send("next", kConcurrency);
  const Exchanges running = expect_started("orphan", kConcurrency);
  caller.reset();
  succeed(succeed(running.front(), "/orphan"), "/next0");
  succeed(running.back(), "/next1");
}

TEST(ApiBackoff, DoublesUpToItsCeilingOnTopOfWhatTheServerAsks) {
  Backoff backoff(1s, 4s);
  for (const Duration mean : {1s, 2s, 4s, 4s}) {
    const Duration delay = backoff.next(1min) - 1min;
    EXPECT_TRUE(delay >= mean / 2 && delay <= mean * 3 / 2) << format_duration(delay);
  }
  backoff.reset();
  EXPECT_LE(backoff.next(), 1500ms);
}

}  // namespace
}  // namespace podcost::kube
