#include "agent/kube/informer.h"

#include "agent/base/json.h"
#include "tests/unit/kube/fake_api_server.h"

namespace podcost::kube {
namespace {

// An object is decoded to "UID@VERSION".
class Informing : public FakeApiServer {
 protected:
  static constexpr Duration kFirstRetry = 4ms;

  void start(ListWatch::Options options = {}) {
    options.kind = kPods;
    options.first_retry = kFirstRetry;
    informer = std::make_unique<Informer<std::string>>(
        api, options,
        [](const Json& json) {
          return text_at(json, "metadata.uid") + "@" + text_at(json, "metadata.resourceVersion");
        },
        Informer<std::string>::Listener{
            .changed = [this](const std::string& /*uid*/, const std::string& object) { told += object + " "; },
            .deleted = [this](const std::string& uid,
                              const std::optional<std::string>& last) { told += "-" + last.value_or(uid) + " "; },
            .listed = [this] { told += "listed "; }});
  }

  static std::string object(const std::string& uid, int version) {
    return fmt::format(R"({{"metadata": {{"uid": "{}", "resourceVersion": "{}"}}}})", uid, version);
  }

  static std::string event(const std::string& type, const std::string& uid, int version) {
    return fmt::format("{{\"type\": \"{}\", \"object\": {}}}\n", type, object(uid, version));
  }

  Exchange& next_list() {
    Exchange& exchange = next_request();
    EXPECT_THAT(exchange.target(), testing::Not(Says("watch=1")));
    return exchange;
  }

  // Returns what the list had asked for.
  std::string answer_list(std::vector<std::string> uids, int version, const std::string& next_page = "") {
    for (std::string& uid : uids) uid = object(uid, version);
    Exchange& exchange = next_list();
    exchange.reply(200, fmt::format(R"({{"metadata": {{"resourceVersion": "{}", "continue": "{}"}}, "items": [{}]}})",
                                    version, next_page, join(uids, ",")));
    return exchange.target();
  }

  Exchange& accept_watch(int version) {
    Exchange& exchange = next_request();
    EXPECT_THAT(exchange.target(), Says(fmt::format("watch=1&allowWatchBookmarks=true&resourceVersion={}&", version)));
    EXPECT_TRUE(informer->in_sync());
    exchange.begin();
    return exchange;
  }

  Exchange& next_trial(int version) {
    Exchange& exchange = next_request();
    EXPECT_THAT(exchange.target(), testing::EndsWith(fmt::format("resourceVersion={}&timeoutSeconds=5", version)));
    EXPECT_FALSE(informer->in_sync());
    return exchange;
  }

  // It has listed the object "a", at version 10.
  Exchange& start_watching(ListWatch::Options options = {}) {
    start(std::move(options));
    answer_list({"a"}, 10);
    Exchange& watch = accept_watch(10);
    expect_told("a@10 listed ");
    return watch;
  }

  void expect_told(const std::string& news) {
    wait_for([&] { return told.size() >= news.size(); });
    EXPECT_EQ(std::exchange(told, {}), news);
  }

  std::string told;
  std::unique_ptr<Informer<std::string>> informer;
};

TEST_F(Informing, ItListsAndThenFollowsTheWatch) {
  start({.ns = "shop", .field_selector = "spec.nodeName=n"});
  EXPECT_FALSE(informer->has_listed() || informer->in_sync());
  EXPECT_EQ(answer_list({"a", "b"}, 10),
            "/api/v1/namespaces/shop/pods?fieldSelector=spec.nodeName%3Dn&resourceVersion=0");
  Exchange& watch = accept_watch(10);
  EXPECT_TRUE(informer->has_listed());
  const std::string deletion = event("DELETED", "b", 13);
  watch.emit(event("ADDED", "c", 11) + event("MODIFIED", "a", 12) + deletion.substr(0, 30));
  expect_told("a@10 b@10 listed c@11 a@12 ");
  watch.emit(deletion.substr(30));
  expect_told("-b@13 ");
}

TEST_F(Informing, APagedListCountsOnlyWhenWholeAndStartsOverIfItExpires) {
  start({.paged = true});
  answer_list({"a"}, 10, "page+2");
  Exchange& second = next_list();
  EXPECT_THAT(second.target(), testing::EndsWith("&limit=500&continue=page%2B2"));
  EXPECT_FALSE(informer->has_listed());
  second.reply(410);
  EXPECT_THAT(answer_list({"b"}, 20, "more"), testing::EndsWith("&continue="));
  answer_list({"c"}, 20);
  accept_watch(20);
  expect_told("a@10 b@20 c@20 -a listed ");
}

TEST_F(Informing, AWatchThatEndsCleanlyIsRenewedFromTheLastVersionHoweverSoon) {
  start_watching().end();
  Exchange& second = accept_watch(10);
  second.emit(event("MODIFIED", "a", 11) + event("BOOKMARK", "", 15));
  second.end();
  accept_watch(15);
  expect_told("a@11 ");
}

TEST_F(Informing, WatchesThatKeepEndingAtOnceAreRenewedEverMoreSlowlyAndStillInSync) {
  Exchange* watch = &start_watching();
  for (const int least_pause : {0, 0, 1, 2, 4, 8, 16}) {
    const Instant ended = Clock::now();
    watch->end();
    watch = &accept_watch(10);
    EXPECT_GE(Clock::now() - ended, least_pause * kFirstRetry / 2);
  }
  EXPECT_EQ(told, "");
}

// As after a restore of etcd. Both informers wait out the same second, the shortest that a watch can last.
TEST_F(Informing, SilenceForAsLongAsAWatchShouldLastLeadsToAListEvenIfItSpansRenewals) {
  Exchange& silent_to_its_end = start_watching({.watch_timeout = 1ms});
  EXPECT_THAT(silent_to_its_end.target(), testing::EndsWith("timeoutSeconds=1"));
  const auto first_informer = std::move(informer);
  Exchange& ended_early = start_watching({.watch_timeout = 1ms});
  const Instant began = Clock::now();
  wait_for([&] { return Clock::now() > began + 150ms; });
  ended_early.end();
  Exchange& renewed = accept_watch(10);
  wait_for([&] { return Clock::now() > began + 1s; });

  silent_to_its_end.end();
  next_list();
  EXPECT_FALSE(first_informer->in_sync());
  renewed.end();
  next_list().reply(504, R"({"message": "Timeout: Too large resource version: 10, current: 5"})");
  EXPECT_THAT(answer_list({"b"}, 5), testing::Not(Says("resourceVersion")));
  accept_watch(5);
  expect_told("b@5 -a listed ");
}

TEST_F(Informing, AfterA410InsideTheWatchAFreshListShowsWhatWasMissed) {
  start_watching().emit(event("ADDED", "b", 11) + R"({"type": "ERROR", "object": {"code": 410}})");
  wait_for([&] { return !informer->in_sync(); });
  EXPECT_TRUE(informer->has_listed());
  EXPECT_THAT(answer_list({"a", "c"}, 30), testing::EndsWith("resourceVersion=11")) << "0 could turn time back";
  accept_watch(30);
  expect_told("b@11 a@30 c@30 -b listed ");
}

TEST_F(Informing, AfterABreakItWatchesOnWithoutAListAndIsInSyncOnceItHearsAnything) {
  Exchange& first = start_watching();
  first.emit(event("MODIFIED", "a", 11));
  expect_told("a@11 ");
  first.hang_up();
  next_trial(11).hang_up();
  next_trial(11).reply(429);
  Exchange& trial = next_trial(11);
  EXPECT_THAT(informer->trouble(), Says("cannot watch pods: HTTP 429"));
  trial.begin();
  trial.emit(event("BOOKMARK", "", 15));
  trial.end();
  EXPECT_THAT(accept_watch(15).target(), testing::Not(testing::EndsWith("timeoutSeconds=5")));
  EXPECT_EQ(informer->trouble() + told, "");
}

TEST_F(Informing, AWatchThatIsMalformedOrCutBeforeItIsHeardFromLeadsToAList) {
  start_watching().hang_up();
  Exchange& trial = next_trial(10);
  trial.begin();
  trial.hang_up();
  for (const char* text : {R"({"type": "ADDED", "obj)", "}"}) {
    answer_list({"a"}, 20);
    Exchange& watch = accept_watch(20);
    watch.emit(text);
    watch.end();
  }
  next_list();
  EXPECT_FALSE(informer->in_sync());
}

TEST_F(Informing, AListThatFailsDeletesNothing) {
  start_watching().emit("}");
  next_list().reply(500);
  next_list().reply(504);
  next_list().reply(404);
  next_list().reply(200, R"({"items": [)");
  EXPECT_THAT(answer_list({"a"}, 20), testing::EndsWith("resourceVersion=10"));
  expect_told("a@20 listed ");
}

TEST_F(Informing, AKindWithoutItsCrdIsEmptyUntilItIsInstalledAndOnceItIsRemoved) {
  start({.may_be_missing = true, .watch_timeout = 5ms});
  next_list().reply(404);
  expect_told("listed ");
  EXPECT_TRUE(informer->has_listed() && informer->in_sync());
  answer_list({"a"}, 10);
  accept_watch(10).end();
  next_request().reply(404);
  next_list().reply(404);
  expect_told("a@10 listed -a listed ");
}

TEST_F(Informing, ListingAgainGivesUpTheWatch) {
  Exchange& stuck = start_watching();
  informer->list_again();
  EXPECT_FALSE(informer->in_sync());
  answer_list({"b"}, 20);
  accept_watch(20);
  expect_told("b@20 -a listed ");
  wait_for([&] { return stuck.client_has_left(); });
}

TEST_F(Informing, AnInformerThatIsGoneClosesItsWatchAndTellsNothing) {
  Exchange& watch = start_watching();
  watch.emit(event("ADDED", "b", 11));
  informer.reset();
  wait_for([&] { return watch.client_has_left(); });
  EXPECT_TRUE(nothing_more_was_sent());
  EXPECT_EQ(told, "");
}

}  // namespace
}  // namespace podcost::kube
