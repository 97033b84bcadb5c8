#include "agent/recommend/history_keeper.h"

#include "agent/kube/history_codec.h"
#include "tests/unit/property.h"
#include "tests/unit/samples.h"
#include "tests/unit/support.h"

namespace podcost::recommend {
namespace {

// A hub's keeper, a node that reports, and an API server that holds the ConfigMap.
class KeepingAHistory : public testing::Test {
 protected:
  static constexpr auto kInterval = 10min;

  void use(Duration time) { accumulator.add(sample::kWeb, sample::sample_of(100, 50, time), kNoon); }
  void put(std::string fresh) {
    text = std::move(fresh);
    version = std::to_string(++versions);
  }
  void remove() { version.clear(); }
  void pass(Duration after, bool advice_changed = false) {
    now += after;
    if (keeper.begin_read(now)) read();
    if (keeper.history() == nullptr) return;
    for (const auto& entry : accumulator.report({}, kNoon).workloads) keeper.history()->merge("epoch", entry, kNoon);
    if (keeper.write_is_due(advice_changed, now)) write(kube::encode_history(*keeper.history()));
  }
  void read() {
    ++reads;
    StoredHistory found{version};
    if (!version.empty()) found.history.emplace(kube::decode_history(text));
    const auto answer = replies_lost ? sample::kLostReply : version.empty() ? sample::kMissing : sample::Answer{};
    if (keeper.read(answer, answer.ok() ? found : StoredHistory{}, now)) ++warnings;
  }
  void write(const std::string& fresh) {
    if (!keeper.begin_write(stable_hash(fresh), now)) return;
    if (keeper.version() != version) return keeper.written(version.empty() ? sample::kMissing : sample::kConflict, "");
    put(fresh);
    replies_lost ? keeper.written(sample::kLostReply, "") : keeper.written({}, version);
  }
  double stored_seconds() const {
    return version.empty() ? 0 : kube::decode_history(text).value().containers().at("app").seconds;
  }

  HistoryKeeper keeper{kInterval};
  sample::UsageAccumulator accumulator = sample::new_accumulator();
  std::string text, version;
  bool replies_lost = false;
  int versions = 0, reads = 0, warnings = 0;
  Instant now = kStart;
};

TEST_F(KeepingAHistory, ItIsStoredOnceAnIntervalSoonerAfterNewAdviceAndNeverUnchanged) {
  use(60s);
  pass(0s);
  use(60s);
  pass(1min);
  EXPECT_EQ(stored_seconds(), 60);
  pass(0s, true);
  EXPECT_EQ(stored_seconds(), 120);
  pass(1h, true);
  EXPECT_EQ(versions, 2);
  EXPECT_EQ(reads, 1);
}

TEST_F(KeepingAHistory, ACorruptOneIsLeftAloneAndOnceItIsDeletedWhatWasGatheredIsStored) {
  put("damaged");
  use(60s);
  for (int i = 0; i < 60; ++i) pass(10s, true);
  EXPECT_EQ(text, "damaged");
  EXPECT_EQ(warnings, 1);
  EXPECT_EQ(reads, 10);

  accumulator = sample::new_accumulator();  // only the hub's memory has those 60 s now
  remove();
  pass(1min);
  EXPECT_EQ(stored_seconds(), 60);
}

TEST_F(KeepingAHistory, AFailedReadingIsNotTakenForTheDeletionOfACorruptOne) {
  put("damaged");
  use(60s);
  pass(0s);
  replies_lost = true;
  pass(1h);
  EXPECT_FALSE(keeper.write_is_due(true, now));
}

RC_GTEST_FIXTURE_PROP(KeepingAHistory, LostRepliesDeletionsAndRestartsLoseAndDoubleNothing, ()) {
  const int64_t minutes = pick(1, 10);
  for (int64_t minute = 0; minute < minutes; ++minute) {
    replies_lost = pick(0, 2) == 2;
    if (pick(0, 4) == 4) keeper = HistoryKeeper(kInterval);
    if (pick(0, 6) == 6) remove();
    use(60s);
    pass(pick_from<Duration>({10s, kInterval}), pick(0, 1) == 1);
  }
  replies_lost = false;
  use(60s);
  for (int i = 0; i < 3; ++i) pass(kInterval);
  RC_ASSERT(stored_seconds() == 60.0 * static_cast<double>(minutes + 1));
}

}  // namespace
}  // namespace podcost::recommend
