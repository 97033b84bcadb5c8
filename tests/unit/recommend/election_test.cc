#include "agent/recommend/election.h"

#include "tests/unit/property.h"
#include "tests/unit/samples.h"
#include "tests/unit/support.h"

namespace podcost::recommend {
namespace {

// Replicas, and an API server that holds their Lease.
class Electing : public testing::Test {
 protected:
  static constexpr Duration kLease = 16s;
  struct Replica {
    std::string name;
    Election election{name, kLease};
    std::optional<std::string> claims;  // the version that it has read
  };

  // Each round takes two steps, between which others may act.
  void step(Replica& replica, bool reply_lost = false) {
    if (const auto read = std::exchange(replica.claims, std::nullopt)) {
      const bool applies = *read == lease.version;
      if (applies) lease = {std::to_string(++versions), replica.name, kLease};
      replica.election.lease_written(reply_lost ? sample::kLostReply : applies ? sample::Answer{} : sample::kConflict);
    } else if (replica.election.begin_round()) {
      const auto found = lease.version.empty() ? sample::kMissing : sample::Answer{};
      if (replica.election.lease_read(reply_lost ? sample::kLostReply : found, reply_lost ? Lease{} : lease, now))
        replica.claims = lease.version;
    }
  }
  void run(Replica& replica, Duration time) {
    for (const Instant end = now + time; now < end; now += 2s) step(replica);
  }

  std::array<Replica, 2> replicas{Replica{"a"}, Replica{"b"}};
  Lease lease;
  int versions = 0;
  Instant now = kStart;
};

TEST_F(Electing, RenewalsKeepTheTermAndASilentLeaderIsReplacedAfterItsLease) {
  auto& [a, b] = replicas;
  run(a, 1min);
  EXPECT_TRUE(a.election.leads(now));
  EXPECT_EQ(a.election.term(), 1U);
  run(b, kLease);
  EXPECT_FALSE(a.election.leads(now) || b.election.leads(now));
  run(b, 4s);
  EXPECT_TRUE(b.election.leads(now));
}

TEST_F(Electing, ATakeOverWhoseReplyWasLostStillBeginsATerm) {
  auto& [a, b] = replicas;
  run(a, 4s);
  run(b, kLease + 4s);
  run(a, kLease + 2s);
  step(a, true);
  EXPECT_EQ(lease.holder, "a");
  run(a, 4s);
  EXPECT_TRUE(a.election.leads(now));
  EXPECT_EQ(a.election.term(), 2U);
}

RC_GTEST_FIXTURE_PROP(Electing, TwoNeverLeadAtOnceThroughPausesLostRepliesAndRestarts, ()) {
  for (int64_t left = pick(1, 100); left > 0; --left) {
    Replica& replica = replicas.at(pick(0, 1));
    if (pick(0, 20) == 20) replica = {replica.name};
    step(replica, pick(0, 4) == 4);
    RC_ASSERT(!(replicas[0].election.leads(now) && replicas[1].election.leads(now)));
    now += pick_from({0s, 1s, 4s, 9s});
  }
  run(replicas[0], 2 * kLease);
  RC_ASSERT(replicas[0].election.leads(now));
}

}  // namespace
}  // namespace podcost::recommend
