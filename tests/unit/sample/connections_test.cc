#include "agent/sample/connections.h"

#include "tests/unit/support.h"

namespace podcost::sample {
namespace {

// A pod with 10 connections, of which 4 are on its port.
class CountedConnections : public testing::Test {
 protected:
  CountedConnections() {
    change_to(10);
    connections.scanned({{8080, 4}}, false, kStart);
  }
  void change_to(int64_t total) { connections.observe({.established = total, .opened = ++opened}, is_probed); }
  bool wants_scan(Duration interval, Duration since) const {
    return connections.wants_scan({8080}, interval, kStart + since);
  }

  Connections connections;
  int64_t opened = 0;
  bool is_probed = false;
};

TEST_F(CountedConnections, WhileNothingStirsTheLastScanIsExact) {
  EXPECT_FALSE(wants_scan(0s, 1h));
  EXPECT_EQ(connections.on(8080), 4);
}

TEST_F(CountedConnections, APortThatWasNotScannedForHasNoCount) {
  EXPECT_FALSE(connections.on(443));
  EXPECT_TRUE(connections.wants_scan({8080, 443}, 1min, kStart));
}

TEST_F(CountedConnections, DuringTheRestAPortFollowsTheTotal) {
  change_to(15);
  EXPECT_FALSE(wants_scan(1min, 59s));
  EXPECT_EQ(connections.on(8080), 9);
  EXPECT_TRUE(wants_scan(1min, 1min));
}

TEST_F(CountedConnections, AProbesConnectionThatIsStillClosingMovesNoEstimate) {
  is_probed = true;
  for (const int64_t total : {9, 10, 11}) {
    change_to(total);
    EXPECT_EQ(connections.on(8080), 4);
  }
  change_to(15);
  EXPECT_EQ(connections.on(8080), 8);
}

TEST_F(CountedConnections, AnExactCountIsScannedForThoughTheTotalIsTheSame) {
  change_to(10);
  EXPECT_TRUE(wants_scan(0s, 0s));
}

TEST_F(CountedConnections, NoEstimateMakesABusyPodIdle) {
  change_to(6);
  EXPECT_TRUE(wants_scan(1min, 1s));
  connections.scanned({{8080, 0}}, false, kStart + 1s);
  change_to(5);
  EXPECT_FALSE(wants_scan(1min, 2s));
  EXPECT_EQ(connections.on(8080), 0);
}

TEST_F(CountedConnections, APodWithNoneNeedsNoScan) {
  change_to(0);
  EXPECT_FALSE(connections.wants_scan({443}, 0s, kStart));
  EXPECT_EQ(connections.on(443), 0);
}

TEST_F(CountedConnections, AScanThatWasCutShortErrsTowardsBusy) {
  connections.scanned({{8080, 0}}, true, kStart);
  EXPECT_EQ(connections.on(8080), 10);
}

TEST(ScanRest, AFewPodsAreScannedAtEveryPollAndManyWithinFiveMinutes) {
  EXPECT_LT(scan_interval(10 * 2ms), 5s);
  EXPECT_EQ(scan_interval(300ms), 1min);
  EXPECT_EQ(scan_interval(10s), 5min);
}

}  // namespace
}  // namespace podcost::sample
