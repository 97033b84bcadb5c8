// Plain status pages, in the shapes that servers give them.
#include "probes/reply.h"
#include "tests/unit/probes/support.h"

namespace podcost::probes {
namespace {

TEST(StatusPage, NginxHasSeveralPairsOnALineAndATableThatIsPassedOver) {
  expect_of(
      "Active connections: 12 \nserver accepts handled requests\n 900 900 2150 \nReading: 1 Writing: 8 Waiting: 3 \n",
      {{R"(["Active connections"] - 1)", 11},
       {"Reading", 1},
       {"Writing", 8},
       {"Waiting", 3},
       {"requests", {}},
       {"writing", {}}});
}

TEST(StatusPage, ApacheBeginsWithItsHostWhichMayLookLikeJson) {
  for (const std::string host : {"172.16.4.20", "web-0", "[fd00::5]", "fd00::5", "7-eleven.example", "404", "null"}) {
    expect_of(host +
                  "\nServerVersion: Apache/2.4.62 (Debian)\nCurrentTime: Monday, 05-Jan-2026 10:00:00 UTC\n"
                  "ServerUptime: 2 hours 5 minutes\nTotal kBytes: 512\nReqPerSec: .5\nBusyWorkers: 9\n"
                  "Scoreboard: WWK__...\n",
              {{"BusyWorkers - 1", 8}, {R"(["Total kBytes"])", 512}, {"ReqPerSec", 0.5}, {"Scoreboard", {}}});
  }
}

TEST(StatusPage, PhpFpmPadsItsValuesAndRepeatsNamesForEachProcess) {
  expect_of(
      "pool:                 blog\nstart time:           05/Jan/2026:10:00:00 +0000\nactive processes:     7\n"
      "max active processes: 20\n\n************************\npid:                  31\nrequest duration:     400\n"
      "request URI:          /a.php?pid=5&x=1\n\n************************\npid:                  32\n"
      "request duration:     100\n",
      {{R"(["active processes"] - 1)", 6},
       {R"(["max active processes"])", 20},
       {R"(["request duration"])", 500},
       {R"(max(["request duration"]))", 400},
       {"count(pid)", 2},
       {"pool", {}}});
}

TEST(StatusPage, EnvoysNamesHaveDotsColonsAndBrackets) {
  expect_of(
      "http.edge.downstream_cx_active: 31\nlistener.0.0.0.0_8443.downstream_cx_active: 5\n"
      "listener.[::]_80.downstream_cx_active: 2\nhttp.edge.downstream_rq_time: P0(nan,1) P25(nan,2.05)\n"
      "http.edge.downstream_cx_length_ms: No recorded values\n",
      {{R"(["http.edge.downstream_cx_active"])", 31},
       {"http.edge.downstream_cx_active", 31},
       {R"(["listener.0.0.0.0_8443.downstream_cx_active"])", 5},
       {R"(["listener.[::]_80.downstream_cx_active"])", 2},
       {"http.edge.downstream_rq_time", {}}});
}

TEST(StatusPage, ColonsEqualsSignsAndBlanksAllPartANameFromItsValue) {
  for (const char* page : {"busy: 3",
                           "busy:3",
                           "busy : 3",
                           "busy=3",
                           "busy = 3",
                           "busy\t3",
                           "  busy:\t3\r\n",
                           "busy=\"3\"",
                           "idle=1 busy=3",
                           "idle=1,busy=3",
                           "idle: 1; busy: 3;",
                           "idle: 1, busy: 3",
                           "idle: 1 | busy: 3",
                           "state: up  busy: 3",
                           "Workers: busy=3 idle=1",
                           "- busy: 3",
                           "busy: 3 jobs",
                           "busy: 3 (of 8)",
                           "[pool]\nbusy=3",
                           "Pool status\n===========\n\nbusy 3",
                           "# Clients\r\nbusy:3\r\n"}) {
    expect_of(page, {{"busy", 3}});
  }
}

TEST(StatusPage, OtherServersPagesAreRead) {
  expect_of("# Clients\r\nconnected_clients:14\r\nversion:7.0.15\r\n# Keyspace\r\ndb0:keys=6,expires=2\r\n",
            {{"connected_clients", 14}, {"db0:keys", 6}, {"db0:expires", 2}});
  expect_of("STAT version 1.6.18\r\nSTAT curr_connections 10\r\nSTAT items:1:number 5\r\nEND\r\n",
            {{R"(["STAT curr_connections"])", 10}, {R"(["STAT items:1:number"])", 5}});
  expect_of("zk_version\t3.8.0-abc, built on 2022-02-25 08:49 UTC\nzk_outstanding_requests\t4\n",
            {{"zk_outstanding_requests", 4}});
  expect_of("calling: 2\n0.0.0.0:8080 active: 5\n/tmp/app.sock queued: 1\n",
            {{"calling", 2}, {R"(["0.0.0.0:8080 active"])", 5}, {R"(["/tmp/app.sock queued"])", 1}});
  expect_of("Requests in queue: 2\n  * PID: 71   Sessions: 1   Uptime: 4m 2s\n  * PID: 72   Sessions: 3   Uptime: 9s\n",
            {{R"(["Requests in queue"])", 2}, {"Sessions", 4}});
}

TEST(StatusPage, ANameMayBeACodeOrAQuestionAndTextCanBeCounted) {
  expect_of(
      "404: 2\nworker's jobs: 3\nBusy?: true\npool: a\npool: b\n10:30\n",
      {{R"(["404"])", 2}, {R"(["worker's jobs"])", 3}, {R"(["Busy?"])", 1}, {"count(pool)", 2}, {R"(["10"])", {}}});
}

TEST(StatusPage, ItsLinesCountUnderATypeLineUnlessThereAreSamplesToo) {
  expect_of("# TYPE busy gauge\nbusy: 4\n", {{"busy", 4}, {"busy:", 4}});
  expect_of("# TYPE busy gauge\nbusy:4\nbusy:sum 9\n", {{"busy", 4}});
  expect_of("# TYPE busy gauge\nbusy: 4\nbusy 1\n", {{"busy", 1}});
}

TEST(StatusPage, UnitsAreDroppedAndTimesAndTruthsAreNumbers) {
  expect_of("load: 75%\nwait: 20 ms\nleader: true\nsince: 2023-11-15T11:59:00Z\n",
            {{"load", 75}, {"wait", 20}, {"leader", 1}, {"time() - since", 60}});
}

TEST(StatusPage, ANumberThatWouldBeWrongOnItsOwnFailsOnlyThoseWhoAskForIt) {
  for (const std::string value :
       {"1,234", "1 234", "1.5M", "1.5 k", "3/8", "1h 5m", "2 hours 5 minutes", "10:30", "0x1f"}) {
    const std::string page = "up: 1\nbusy: " + value + "\n";
    EXPECT_THAT(refusal_of(page, "busy or 0"), Says("line 2 has no plain number")) << value;
    expect_of(page, {{"up", 1}});
  }
}

TEST(StatusPage, APageWithNoReadingIsABadReplyEvenWithOrZero) {
  for (const char* page : {"OK", "status: up\n", "Service Unavailable\n", "1 2 3\n", "<p>busy: 3</p>", "busy: NaN?"}) {
    EXPECT_THAT(refusal_of(page, "busy or 0"), Says("status page")) << page;
  }
}

TEST(StatusPage, ItsPreambleAndItsWantedLinesAreLimited) {
  EXPECT_EQ(poll_of(repeated("text\n", kMaxLinesBeforeAReading) + "busy: 3", "busy").values[0], 3);
  EXPECT_THAT(refusal_of(repeated("text\n", kMaxLinesBeforeAReading + 1) + "busy: 3", "busy"), Says("1000 lines"));
  const std::string page = "Scoreboard: " + repeated("_", kMaxLineBytes) + "\nbusy: 3\n";
  EXPECT_EQ(poll_of(page, "busy").values[0], 3);
  EXPECT_THAT(refusal_of(page, "Scoreboard"), Says("16 KiB"));
}

TEST(StatusPage, ItIsNamedAndEveryReadingThatIsListedSelectsItsNumber) {
  const std::string page = "Open files: 7\nReading: 1 Writing: 8\nqueue.depth=4\n";
  std::map<std::string, double> listed;
  ReplyReader reader({}, [&](const std::string& reading, double value) { listed[reading] = value; });
  reader.feed(page);
  ASSERT_FALSE(reader.finish());
  EXPECT_EQ(reader.format(), "status");
  EXPECT_EQ(listed.size(), 4U);
  for (const auto& [reading, value] : listed) expect_of(page, {{reading, value}});
}

}  // namespace
}  // namespace podcost::probes
