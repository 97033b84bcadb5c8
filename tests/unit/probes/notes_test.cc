// Nothing is accepted and then ignored: what a poll says of an expression that may not mean what it seems to.
#include "tests/unit/probes/support.h"

namespace podcost::probes {
namespace {

constexpr std::string_view kSecretJson = R"({"jobs": [{"state": "secret", "age": 4, "by": {}}], "idle": []})";
constexpr std::string_view kSecretSeries = "# TYPE idle gauge\nopen{proxy=\"secret\"} 3\nopen 1\n";

void expect_note(std::string_view reply, std::string_view expression, const std::string& part) {
  EXPECT_THAT(poll_of(reply, expression).notes, testing::ElementsAre(testing::AllOf(Says(part), Not(Says("secret")))))
      << expression;
}

TEST(Notes, NameALabelOrMemberThatNothingHas) {
  EXPECT_EQ(poll_of(kSecretSeries, R"(open{frontend="a"})").values[0], 0);
  expect_note(kSecretSeries, R"(open{frontend="a"})", "no series has the label frontend");
  expect_note(kSecretSeries, R"(open{proxy="a",frontend!~"a"})", "no series has the label frontend");
  expect_note(kSecretJson, R"(jobs[*]{status="a"}.age)", "no object has the member status");
  expect_note(kSecretJson, R"(jobs[*].age{status!="a"})", "no object has the member status");
  expect_note("busy: 3", R"(busy{pool="a"})", "the label pool");
  expect_note("3", R"(cost{pool!="a"})", "the label pool");
}

TEST(Notes, SayWhenOrZeroIsAllThatGivesAValue) {
  expect_note(kSecretJson, "jbos or 0", "only `or 0` gives a value to jbos or 0: the reply has no reading jbos");
  expect_note(kSecretJson, "2 * (jobs.age or 0)", "needs [*]");
  expect_note(kSecretJson, "jobs[*].state or 0", "it is text");
  expect_note(kSecretJson, "jobs or 0", "count()");
  expect_note("# TYPE wait summary\nwait_sum 3\n", "wait or 0", "suffixes");
}

TEST(Notes, SayWhenAFunctionOrFilterCannotDoWhatItSeemsTo) {
  expect_note(kSecretJson, "count(jobs)", "add [*]");
  expect_note(kSecretJson, "max(jobs[*].age / 60)", "put only the reading inside");
  expect_note(kSecretJson, R"(jobs[*]{by="me"}.age)", "is an object or an array");
}

TEST(Notes, ASoundExpressionHasNone) {
  for (const char* expression :
       {R"(jobs[*]{state="done"}.age or 0)", R"(idle[*]{state="a"}.age)", "absent or jobs[0].age"}) {
    EXPECT_THAT(poll_of(kSecretJson, expression).notes, testing::ElementsAre()) << expression;
  }
  for (const char* expression : {R"(open{proxy="a"})", R"(idle{proxy="a"} or 0)", "max(open)"}) {
    EXPECT_THAT(poll_of(kSecretSeries, expression).notes, testing::ElementsAre()) << expression;
  }
}

}  // namespace
}  // namespace podcost::probes
