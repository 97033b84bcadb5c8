// Filters, patterns and the functions of one reading, on JSON and on Prometheus text.
#include "probes/reply.h"
#include "tests/unit/probes/support.h"

namespace podcost::probes {
namespace {

constexpr std::string_view kTasks = R"({"tasks": [
  {"kind": "render", "age": 300, "tries": 2, "owner": {"team": "film"}, "parts": [1, 2]},
  {"age": 40, "kind": "index", "urgent": true, "owner": null, "parts": [4]},
  {"kind": "index", "age": 7, "parts": []}], "done": [], "mode": "live"})";

TEST(JsonFilter, TestsTheObjectWhereItStandsOrTheOneThatHoldsANumber) {
  expect_of(kTasks, {{R"(tasks[*]{kind="index"}.age)", 47},
                     {R"(tasks[*].age{kind="render"} or 0)", 300},
                     {R"(tasks[*].age{kind!="render"})", 47},
                     {R"(tasks[*]{kind="index",age!="7"}.age)", 40},
                     {R"(tasks[*]{kind="index"}.age{urgent="true"})", 40},
                     {R"(tasks[*]{kind="index"}.parts[*])", 4},
                     {R"(tasks[*].parts[*]{kind="render"})", 3},
                     {R"(tasks{mode="live"}[0].age)", 300}});
}

TEST(JsonFilter, PicksFromListsOfNamesAndValues) {
  expect_of(R"({"stats": [{"value": 9, "name": "server.live"}, {"value": 31, "name": "http.edge.active"}]})",
            {{R"(stats[*].value{name="http.edge.active"})", 31}});
  expect_of(
      R"({"measurements": [{"statistic": "DURATION", "value": 8.25}, {"statistic": "ACTIVE_TASKS", "value": 6.0}]})",
      {{R"(measurements[*]{statistic="ACTIVE_TASKS"}.value)", 6}});
  expect_of(
      R"({"processes": [{"state": "Idle", "request duration": 5e7}, {"state": "Running", "request duration": 2e6}]})",
      {{R"(processes[*]["request duration"]{state="Running"} / 1e6 or 0)", 2},
       {R"(processes[*]["request duration"]{state!="Idle"} / 1e6)", 2}});
}

TEST(JsonFilter, AnAbsentOrNullMemberIsEmptyAndADeeperOneIsNotSeen) {
  expect_of(kTasks, {{R"(tasks[*]{urgent=""}.age)", 307},
                     {R"(tasks[*]{owner=""}.age)", 47},
                     {R"(tasks[*]{owner!=""}.age)", 300},
                     {R"(tasks[*]{team="film"}.age)", 0}});
}

TEST(JsonFilter, MatchingNothingIsZeroButAMisspeltNameHasNoValue) {
  expect_of(kTasks, {{R"(tasks[*]{kind="mail"}.age)", 0},
                     {R"(done[*]{kind="mail"}.age)", 0},
                     {R"(tasks[*]{kind="index"}.aeg)", {}},
                     {R"(tasks[*].aeg{kind="index"})", {}},
                     {R"(taks[*]{kind="index"}.age)", {}}});
}

TEST(Count, CountsWhateverIsMatchedButNull) {
  expect_of(kTasks, {{"count(tasks[*])", 3},
                     {"count(tasks[*].kind)", 3},
                     {"count(tasks[*].owner)", 1},
                     {"count(tasks[1].owner)", 0},
                     {"count(done[*])", 0},
                     {R"(count(mode{mode="live"}))", 1},
                     {"count(absent[*])", {}},
                     {"count(tasks[*]) + tasks[*].age", 350}});
  expect_of(R"({"status": {"busyStatus": "IDLE", "health": {"busyStatus": "BUSY"}}})",
            {{R"(count(status{busyStatus="IDLE"}))", 1}, {R"(count(status{busyStatus="BUSY"}))", 0}});
  expect_of(R"({"node": {"slots": [{"session": null}, {"session": {"id": "x", "session": {}}}, {"session": null}]}})",
            {{"count(node.slots[*].session)", 1}});
  expect_of(R"([{"execution_state": "busy"}, {"execution_state": "starting"}, {"execution_state": "busy"}])",
            {{R"(count([*]{execution_state="busy"}))", 2}, {"count([*])", 3}});
  expect_of("# TYPE idle gauge\nrun{id=\"a\"} 0\nrun{id=\"b\"} 8\n",
            {{"count(run)", 2}, {R"(count(run{id="c"}))", 0}, {"count(idle)", 0}, {"count(absent)", {}}});
}

TEST(Extremes, OneReadingAloneGivesItsLeastOrGreatestMatch) {
  expect_of(kTasks, {{"max(tasks[*].age)", 300},
                     {"min(tasks[*].age)", 7},
                     {R"(max(tasks[*]{kind="index"}.age))", 40},
                     {"max(0, tasks[*].age)", 347},
                     {"max(tasks[*].age) - min(tasks[*].age) + tasks[*].age", 640},
                     {"max(done[*].age)", 0},
                     {"max(absent[*])", {}}});
  expect_of("began{id=\"a\"} 1700049590\nbegan{id=\"b\"} 1700049500\nbegan{id=\"c\"} NaN\n",
            {{"min(began) - 1700049000", 500}, {"time() - max(began)", 10}});
}

TEST(Times, Rfc3339ReadsAsUnixSecondsAndNothingElseIsGuessedAt) {
  const auto reply = [](const std::string& time) { return R"({"seen": ")" + time + "\"}"; };
  expect_of(reply("2023-11-15T12:00:00.25Z"), {{"seen - 1700049600", 0.25}});
  for (const char* time : {"2023-11-15T11:59:00Z", "2023-11-15t11:59:00.000000000z", "2023-11-15 17:29:00+05:30",
                           "2023-11-14T23:59:00-12:00", "2023-11-15T12:59:00+0100"}) {
    expect_of(reply(time), {{"time() - seen", 60}});
  }
  for (const char* time : {"2023-11-15T11:59:00", "2023-11-15", "2023-02-29T00:00:00Z", "2023-11-15T24:00:00Z"}) {
    expect_of(reply(time), {{"seen", {}}});
  }
}

TEST(Times, ATimeDoesNotSwampASumAndNoJobIsNotAJobSince1970) {
  expect_of(R"({"queues": {"a": 2, "updated": "2023-11-15T11:59:00Z"}, "jobs": []})",
            {{"queues[*]", 2}, {"time() - min(jobs[*].began)", {}}, {"time() - min(jobs[*].began) or 0", 0}});
}

TEST(Patterns, AreAnchoredAsInPromQl) {
  expect_of("open{proxy=\"shop-eu\"} 6\nopen{proxy=\"shop-2\"} 3\nopen{proxy=\"myshop\"} 20\nopen 100\n",
            {{R"(open{proxy=~"shop.*"})", 9},
             {R"(open{proxy=~"shop"})", 0},
             {R"(open{proxy=~"shop|myshop"})", 20},
             {R"(open{proxy!~"shop.*"})", 120},
             {R"(open{proxy=~".+"})", 29},
             {R"(open{proxy=~"(?i)SHOP-\\d"})", 3},
             {R"(open{proxy=~"shop-\d"})", 3}});
  expect_of(kTasks, {{R"(tasks[*]{kind=~"ren.*|mail"}.age)", 300}, {R"(tasks[*].age{age!~"..."})", 47}});
}

TEST(Patterns, TheirWorkIsLinearAndLimited) {
  const std::string line = "open{id=\"" + repeated("a", 10'000) + "\"} 1\n";
  EXPECT_EQ(poll_of(line, R"(open{id=~"(a*)*b"})").values[0], 0);
  EXPECT_THAT(refusal_of(repeated(line, 100), R"(open{id=~"b{100}"})"), Says("50 million steps"));
  const std::string json = R"({"n": 1, "id": ")" + repeated("a", kMaxJsonStringBytes + 1) + "\"}";
  EXPECT_THAT(refusal_of(json, R"(n{id=~"a*"})"), Says("16 KiB"));
  EXPECT_EQ(poll_of(json, R"(n{id!="a"})").values[0], 1);
}

TEST(Series, OneWithItsHistoryCountsOnceByItsNewestPoint) {
  expect_of("# TYPE open gauge\nopen 8 1000\nopen 6 1010\nopen 3 1020\n# EOF\n", {{"open", 3}, {"max(open)", 3}});
  expect_of("open{a=\"1\",b=\"2\"} 4 20\nopen{a=\"2\"} 10 10\nopen{b=\"2\",a=\"1\"} 9 10\nopen{a=\"2\"} 30 20\n",
            {{"open", 34}, {"count(open)", 2}});
}

TEST(Series, PastTheLimitEachStillCountsAndANoteSaysSo) {
  std::string page;
  for (size_t i = 0; i < kMaxTimedSeries + 5; ++i) {
    for (const char* point : {"\"} 7 1\n", "\"} 1 2\n"}) page += "open{id=\"" + std::to_string(i) + point;
  }
  const Poll poll = poll_of(page, "open");
  EXPECT_EQ(poll.values[0], kMaxTimedSeries + 5);
  EXPECT_THAT(poll.notes, testing::ElementsAre(Says("10000 series")));
}

TEST(Series, ABackslashThatEscapesNothingIsText) {
  expect_of(R"(open{dir="D:\spool"} 6)", {{R"(open{dir="D:\\spool"})", 6},
                                          {R"(open{dir="D:\spool"})", 6},
                                          {R"(open{dir=~"D:\\\\.*"})", 6},
                                          {R"(open{dir="D:spool"})", 0}});
  expect_of(R"(open{path="\/api"} 6)",
            {{R"(open{path="/api"})", 6}, {R"(open{path="\\/api"})", 6}, {R"(open{path!="/api"})", 0}});
}

TEST(Series, ACounterIsFoundWithItsSuffixLeftOffOrDoubled) {
  expect_of("# TYPE sent counter\nsent{to=\"a\"} 17\n",
            {{"sent_total", 17}, {"sent", 17}, {R"(sent_total{to="b"})", 0}});
  expect_of("# TYPE sent_total counter\nsent 17\n", {{"sent_total", 17}});
  expect_of("# TYPE sent_total counter\nsent_total_total 17\n", {{"sent_total", 17}, {"sent_total_total", 17}});
  expect_of("# TYPE sent counter\nsent 5\nsent_total 17\n", {{"sent_total", 17}});
  expect_of("# TYPE sent gauge\nsent 5\n# TYPE sent_total counter\n", {{"sent_total", 0}});
  expect_of("# TYPE sent_total counter\n# TYPE sent gauge\nsent 5\n", {{"sent_total", 0}});
}

TEST(Series, StrayCommasAmongLabelsArePassedOver) {
  expect_of("open{,} 6\nopen{,a=\"1\",,b=\"2\"} 3\n", {{"open", 9}, {R"(open{b="2"})", 3}});
}

}  // namespace
}  // namespace podcost::probes
