#include "probes/reply.h"

#include <zlib.h>

#include "probes/expression.h"
#include "tests/unit/property.h"
#include "tests/unit/support.h"

namespace podcost::probes {
namespace {

struct Answer {
  std::optional<double> value;
  std::string outcome = "ok";
  std::string message;
  bool operator==(const Answer&) const = default;
};

Answer answer_in_pieces(const std::vector<std::string_view>& pieces, std::string_view reading) {
  const std::vector<Reading> wanted = Expression::parse(reading).value().readings();
  ReplyReader reader(wanted);
  for (const std::string_view piece : pieces) reader.feed(piece);
  if (const Trouble trouble = reader.finish()) return {{}, std::string(name_of(trouble->outcome)), trouble->message};
  return {reader.value(0)};
}

Answer answer(std::string_view reply, std::string_view reading = "cost") { return answer_in_pieces({reply}, reading); }

struct ReplyCase {
  std::string_view reply;
  std::string_view reading;
  std::optional<double> value;
};

void expect_values(std::initializer_list<ReplyCase> cases) {
  for (const ReplyCase& c : cases) {
    const Answer found = answer(c.reply, c.reading);
    EXPECT_EQ(found.message, "") << c.reply;
    EXPECT_EQ(found.value, c.value) << c.reading << " of " << c.reply;
  }
}

std::string compressed(std::string text, int window_bits = MAX_WBITS + 16) {
  z_stream stream{};
  deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, window_bits, 8, Z_DEFAULT_STRATEGY);
  std::string bytes(deflateBound(&stream, text.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(text.data());
  stream.avail_in = text.size();
  stream.next_out = reinterpret_cast<Bytef*>(bytes.data());
  stream.avail_out = bytes.size();
  deflate(&stream, Z_FINISH);
  bytes.resize(stream.total_out);
  deflateEnd(&stream);
  return bytes;
}

template <typename Unit>
std::string in_units(std::basic_string_view<Unit> text, bool big_endian) {
  std::string bytes;
  for (const Unit unit : text) {
    for (size_t i = 0; i < sizeof unit; ++i) {
      bytes += static_cast<char>(unit >> 8 * (big_endian ? sizeof unit - 1 - i : i));
    }
  }
  return bytes;
}

constexpr std::string_view kStatusPage = R"({"cost": 42, "queue": {"active": 3, "name": "a\"}b"}, "leader": true,
  "text": "4.5", "none": null, "idle": [], "odd key": 7, "\u00e9\ud83d\ude00": 8, "nan": NaN, "cgroup": {"n": 6},
  "workers": [{"busy": 1, "jobs": [2, 3]}, {"busy": false, "jobs": []}, {"busy": 2.0, "jobs": [1e1]}]})";

constexpr std::string_view kMetricsPage = R"(# HELP jobs Jobs, by "state".
# TYPE jobs gauge
jobs{state="running",queue="a"} 3
jobs{state="running",queue="b,}\"\\"} 4 1700000000000
jobs{ state = "waiting", } 1e1
jobs_limit 100
# TYPE requests counter
requests_total 17 1700000000.123 # {trace_id="abc"} 1.0 1700000000.1
errors_total 2 # {trace_id="abc"} 1.0
# TYPE unused gauge
# TYPE retries counter
ratio NaN
{"dotted.name",kind="x","dotted.label"="y"} 5
# EOF
)";

TEST(Reply, ABareNumberIsTheCostHoweverAScriptPrintsIt) {
  for (const char* reply : {"42", "42\n", "  42\r\n", "+42", "42.0", "4.2e1", "4.2E+01", "042", "\"42\"", "42."}) {
    EXPECT_EQ(answer(reply).value, 42) << reply;
  }
  expect_values({{"0", "cost", 0},
                 {"-7", "cost", -7},
                 {".5", "cost", 0.5},
                 {"1e3", "cost", 1000},
                 {"True\n", "cost", 1},
                 {"false", "cost", 0},
                 {"1e999", "cost", INFINITY},
                 {"null", "cost", {}},
                 {"NaN", "cost", {}},
                 {"42", "jobs", {}}});
}

TEST(Reply, JsonIsReadByPath) {
  expect_values({{kStatusPage, "cost", 42},
                 {kStatusPage, "queue.active", 3},
                 {kStatusPage, "leader", 1},
                 {kStatusPage, "text", 4.5},
                 {kStatusPage, R"(["odd key"])", 7},
                 {kStatusPage, R"(["é😀"])", 8},
                 {kStatusPage, R"(queue["active"])", 3},
                 {kStatusPage, "workers[2].busy", 2},
                 {kStatusPage, "workers[*].busy", 3},
                 {kStatusPage, "workers[*].jobs[*]", 15},
                 {R"([{"n": 1}, {"n": 2}])", "[*].n", 3}});
}

TEST(Reply, InJsonOnlyAnEmptyArrayMakesNothingZero) {
  expect_values({{kStatusPage, "idle[*].busy", 0},
                 {kStatusPage, "absent[*]", {}},
                 {kStatusPage, "active", {}},
                 {kStatusPage, "none", {}},
                 {kStatusPage, "nan", {}},
                 {kStatusPage, "queue", {}},
                 {kStatusPage, "queue.name", {}},
                 {kStatusPage, "workers[3].busy", {}},
                 {"{}", "cost", {}}});
}

TEST(Reply, PrometheusSeriesAreFilteredAndSummed) {
  expect_values({{kMetricsPage, "jobs", 17},
                 {kMetricsPage, R"(jobs{state="running"})", 7},
                 {kMetricsPage, R"(jobs{state!="running"})", 10},
                 {kMetricsPage, R"(jobs{state="running",queue!="a"})", 4},
                 {kMetricsPage, R"(jobs{queue="b,}\"\\"})", 4},
                 {kMetricsPage, R"(jobs{queue=""})", 10},
                 {kMetricsPage, "requests_total", 17},
                 {kMetricsPage, "errors_total", 2},
                 {kMetricsPage, R"(["dotted.name"]{kind="x"})", 5},
                 {"up 1\r\ncost 42\r\n", "cost", 42},
                 {"# by status\n200 7\n", "cost", {}},
                 {"cost\t+Inf", "cost", INFINITY}});
}

TEST(Reply, AMetricThatIsThereWithoutAMatchingSeriesIsZeroAndAnAbsentOneHasNoValue) {
  expect_values({{kMetricsPage, R"(jobs{state="failed"})", 0},
                 {kMetricsPage, "unused", 0},
                 {kMetricsPage, "retries_total", 0},
                 {kMetricsPage, "job", {}},
                 {kMetricsPage, "ratio", {}}});
}

TEST(Reply, AFlawedLineFailsOnlyThoseWhoAskForIt) {
  const std::string reply = "up 1\nbroken{a=} 1\ncost 3\n";
  EXPECT_EQ(answer(reply).value, 3);
  EXPECT_THAT(answer(reply, "broken").message, Says("line 2"));
}

TEST(Reply, WhatIsInNoFormIsABadReplyAndIsNeverQuoted) {
  for (const char* reply : {"", " \n", "secret", "<html>secret</html>", R"({"cost": 4)", R"({"cost": secret})", "4 2",
                            R"({"cost": 1} secret)", R"({"cost" 1})", R"({"cost": 1,})", "[1 2]", "[1}", "1,5",
                            R"("secret")", R"({"a": "\x"})", "# secret\n", "cost secret\n", "0x10"}) {
    const Answer found = answer(reply);
    EXPECT_EQ(found.outcome, "bad_reply") << reply;
    EXPECT_EQ(found.message.find("secret"), std::string::npos) << found.message;
  }
  EXPECT_THAT(answer("<!DOCTYPE html>\n<html>").message, Says("HTML"));
}

TEST(Reply, AMinifiedPageIsCalledHtmlToo) {
  EXPECT_THAT(answer("<html>" + repeated("<p>hello</p>", 2000)).message, Says("HTML"));
}

TEST(Reply, EveryEncodingWithAByteOrderMarkIsRead) {
  EXPECT_EQ(answer("\xef\xbb\xbf{\"cost\": 42}").value, 42);
  for (const bool big_endian : {false, true}) {
    EXPECT_EQ(answer(in_units<char16_t>(u"\ufeff7", big_endian)).value, 7);
    EXPECT_EQ(answer(in_units<char16_t>(u"42\r\n", big_endian)).value, 42);
    EXPECT_EQ(answer(in_units<char16_t>(u"\ufeff{\"é€😀\": 42}\r\n", big_endian), R"(["é€😀"])").value, 42);
    EXPECT_EQ(answer(in_units<char32_t>(U"\ufeffjobs{a=\"😀\"} 42", big_endian), R"(jobs{a="😀"})").value, 42);
  }
  EXPECT_EQ(answer(in_units<char16_t>(u"\ufeff42", false).substr(0, 5)).outcome, "bad_reply");
}

TEST(Reply, HalfASurrogatePairHarmsNothingAroundIt) {
  EXPECT_EQ(answer(R"({"a": "\ud83d", "b": "\ude00", "cost": 42})").value, 42);
  EXPECT_EQ(answer(in_units<char16_t>(u"\ufeff{\"a\": \"\xd83d\", \"cost\": 42}", false)).value, 42);
}

TEST(Reply, CompressionIsUndoneWithoutAHeader) {
  EXPECT_EQ(answer(compressed("42")).value, 42);
  EXPECT_EQ(answer(compressed("42", MAX_WBITS)).value, 42);
  EXPECT_EQ(answer(compressed("cost 40\n") + compressed("cost 2\n")).value, 42);
  EXPECT_EQ(answer(compressed(in_units<char16_t>(u"\ufeff42", false))).value, 42);
}

TEST(Reply, DamagedCompressionIsABadReply) {
  std::string bytes = compressed("4200");
  EXPECT_EQ(answer(bytes.substr(0, bytes.size() - 1)).outcome, "bad_reply");
  bytes[bytes.size() - 5] ^= 1;
  EXPECT_EQ(answer(bytes).outcome, "bad_reply");
}

TEST(Reply, JsonMayBe256KiBAnd64Deep) {
  const auto of_size = [](size_t size) { return R"({"cost":1,"x":")" + std::string(size - 17, 'x') + "\"}"; };
  EXPECT_EQ(answer(of_size(256 << 10)).value, 1);
  EXPECT_THAT(answer(of_size((256 << 10) + 1)).message, Says("256 KiB"));
  EXPECT_EQ(answer(repeated("[", 64) + repeated("]", 64)).outcome, "ok");
  EXPECT_THAT(answer(repeated("[", 65) + repeated("]", 65)).message, Says("deeper than 64"));
}

TEST(Reply, TextMayBe8MiBOnceDecompressed) {
  std::string page = "cost 1\n# ";
  page.resize(8 << 20, 'x');
  EXPECT_EQ(answer(page).value, 1);
  EXPECT_THAT(answer(page + "x").message, Says("8 MiB"));
  EXPECT_EQ(answer(compressed(page + "x")).outcome, "too_large");
}

TEST(Reply, OnlyALineThatIsAskedForCanBeTooLong) {
  const std::string page = "long{a=\"" + std::string(kMaxLineBytes, 'x') + "\"} 1\ncost 2\n";
  EXPECT_EQ(answer(page).value, 2);
  EXPECT_EQ(answer(page, "long").outcome, "too_large");
}

TEST(Reply, ABadReplyIsRefusedBeforeItEnds) {
  ReplyReader reader({});
  EXPECT_FALSE(reader.feed("{" + repeated("nonsense", 10)));
}

TEST(Reply, EveryReadingThatIsListedSelectsItsNumber) {
  for (const std::string_view page : {kStatusPage, kMetricsPage}) {
    std::map<std::string, double> listed;
    ReplyReader reader({}, [&](const std::string& reading, double value) { listed[reading] = value; });
    reader.feed(page);
    ASSERT_FALSE(reader.finish());
    EXPECT_GE(listed.size(), 7U);
    for (const auto& [reading, value] : listed) EXPECT_EQ(answer(page, reading).value, value) << reading;
  }
}

RC_GTEST_PROP(Reply, AnySplitIntoPiecesGivesTheSameAnswer, ()) {
  const auto sample = pick_from<ReplyCase>({{" 42.5\r\n", "cost"},
                                            {kStatusPage, "workers[*].jobs[*]"},
                                            {kStatusPage, R"(["é😀"])"},
                                            {kMetricsPage, R"(jobs{state="running"})"}});
  std::string reply(sample.reply);
  if (pick(0, 2) == 2) reply[pick(0, std::ssize(reply) - 1)] = pick_from({'"', '{', '\\', '\n', '#', '1'});
  if (pick(0, 2) == 2) reply = in_units<char16_t>(u"\ufeff" + std::u16string(reply.begin(), reply.end()), false);
  if (pick(0, 2) == 2) reply = compressed(reply);
  RC_ASSERT(answer_in_pieces(pick_pieces(reply), sample.reading) == answer(reply, sample.reading));
}

}  // namespace
}  // namespace podcost::probes
