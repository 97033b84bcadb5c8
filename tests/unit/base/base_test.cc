#include "agent/base/bucket.h"
#include "agent/base/encoding.h"
#include "agent/base/files.h"
#include "agent/base/json.h"
#include "agent/base/log.h"
#include "tests/unit/property.h"
#include "tests/unit/support.h"

namespace podcost {
namespace {

using Amounts = std::map<std::string, int64_t>;

template <typename A, typename B>
constexpr bool kMix = std::is_convertible_v<B, A> || std::is_assignable_v<A&, B> || requires(A a, B b) {
  a + b;
}
|| requires(A a, B b) { a - b; }
|| requires(A a, B b) { a == b; }
|| requires(A a, B b) { a < b; };
template <typename A, typename B>
constexpr bool kMultiply = requires(A a, B b) {
  a* b;
}
|| requires(A a, B b) { a / b; };

static_assert(kMix<Bytes, Bytes> && kMix<Millicores, Millicores>);
static_assert(!kMix<Bytes, Millicores> && !kMix<Millicores, Bytes> && !kMultiply<Bytes, Millicores>);
static_assert(!std::is_constructible_v<Bytes, Millicores> && !std::is_constructible_v<Millicores, Bytes>);
static_assert(!kMix<Bytes, int64_t> && !kMix<int64_t, Bytes> && !kMix<Millicores, double> && !kMix<double, Millicores>);
static_assert(kMultiply<Bytes, int> && !kMultiply<Bytes, double>, "a fraction would be cut off unseen");
static_assert(!kMix<model::Size<Bytes>, model::Size<Millicores>>);
static_assert(sizeof(Bytes) == sizeof(int64_t) && std::is_trivially_copyable_v<Bytes>);
static_assert(kMiB > 0 && Bytes{} == 0 && round_up(Bytes(1), kMiB) == kMiB && scaled(4 * kMiB, 0.5) / kMiB == 2);

TEST(Quantity, EveryKubernetesNotationIsRead) {
  for (const auto& [text, bytes] : Amounts{{"128Mi", 128 << 20},
                                           {"1.5Gi", 1536 << 20},
                                           {"129M", 129'000'000},
                                           {"129e6", 129'000'000},
                                           {"1E3", 1000},
                                           {"+1k", 1000},
                                           {"1Pi", int64_t{1} << 50},
                                           {"1500m", 2},
                                           {"0", 0}}) {
    EXPECT_EQ(parse_bytes(text), Bytes(bytes)) << text;
  }
  for (const auto& [text, millicores] : Amounts{{"250m", 250}, {"2", 2000}, {"1.1", 1100}, {".5", 500}, {"100n", 1}}) {
    EXPECT_EQ(parse_millicores(text), Millicores(millicores)) << text;
  }
}

TEST(Quantity, OtherTextIsRefused) {
  for (const char* text : {"", "Mi", "1MB", "1mi", "1K", "-1", "1..2", "inf", "nan", "1e999", "8Ei", "0x10"}) {
    EXPECT_FALSE(parse_bytes(text)) << text;
  }
}

TEST(Quantity, IsWrittenAsKubernetesWouldWriteIt) {
  EXPECT_EQ(format_bytes(2048 * kMiB), "2Gi");
  EXPECT_EQ(format_bytes(1025 * kMiB), "1025Mi");
  EXPECT_EQ(format_millicores(Millicores(2000)), "2");
  EXPECT_EQ(format_quantity(-1.5), "-1500m");
  EXPECT_EQ(format_quantity(1e300), "9000000000000000");
}

RC_GTEST_PROP(Quantity, WhatIsWrittenReadsBackExactly, ()) {
  const int64_t amount = pick(0, 1 << 20) << pick(0, 28);
  RC_ASSERT(parse_bytes(format_bytes(Bytes(amount))).value() == Bytes(amount));
  RC_ASSERT(parse_millicores(format_millicores(Millicores(amount))).value() == Millicores(amount));
}

TEST(Durations, GosNotationIsRead) {
  for (const auto& [text, millis] :
       Amounts{{"500ms", 500}, {"5s", 5000}, {"1h30m", 5'400'000}, {"1.5m", 90'000}, {"1d", 86'400'000}, {"0", 0}}) {
    EXPECT_EQ(parse_duration(text), millis * 1ms) << text;
  }
  for (const char* text : {"", "5", "s", "-5s", "5sec", "1h-5m", "infs", "nans", "1e3s", "99999d"}) {
    EXPECT_FALSE(parse_duration(text)) << text;
  }
}

RC_GTEST_PROP(Durations, WhatIsWrittenReadsBackExactly, ()) {
  const Duration duration = pick(0, 80'000) * pick_from<Duration>({1ms, 1s, 1min, 1001ms});
  RC_ASSERT(parse_duration(format_duration(duration)) == duration);
}

TEST(Times, Rfc3339IsReadInAnyZone) {
  EXPECT_EQ(format_time(kNoon), "2023-11-15T12:00:00Z");
  for (const char* text : {"2023-11-15T12:00:00Z", "2023-11-15T12:00:00.999999999Z", "2023-11-15T17:30:00+05:30"}) {
    EXPECT_EQ(parse_time(text), kNoon) << text;
  }
  for (const char* text : {"", "2023-11-15", "2023-11-15T12:00:00", "9999-01-01T00:00:00Z", "2023-11-15T12:00:00Zx",
                           "1970-01-01T00:00:00+05:30", "2200-12-31T23:59:59-01:00"}) {
    EXPECT_FALSE(parse_time(text)) << text;
  }
}

TEST(Text, NothingPrintableCanSteerATerminalOrForgeALine) {
  EXPECT_EQ(printable("é€😀 ok"), "é€😀 ok");
  EXPECT_EQ(printable("a\nb\x1b[2J\x7f"), "a\\nb\\x1b[2J\\x7f");
  EXPECT_EQ(printable("\xc2\x9b"), "\\xc2\\x9b");
  EXPECT_EQ(printable("\xe2\x80\xae"), "\\xe2\\x80\\xae");
  EXPECT_EQ(printable("\xc0\x8a\xe2\x82"), "\\xc0\\x8a\\xe2\\x82");
  EXPECT_EQ(printable("\xed\xa0\x80\xf4\x90\x80\x80"), "\\xed\\xa0\\x80\\xf4\\x90\\x80\\x80");
  EXPECT_EQ(printable("\xe2(é\xc2\xa0"), "\\xe2(é\xc2\xa0");
  EXPECT_EQ(printable("ééé", 3), "éé...");
}

RC_GTEST_PROP(Text, EscapedTextStaysOnePartOfAUrl, ()) {
  std::string text(pick(0, 12), ' ');
  for (char& c : text) c = static_cast<char>(pick(0, 255));
  RC_ASSERT(url_escape(text).find_first_of("/?#&=+ \r\n") == std::string::npos);
  RC_ASSERT(url_unescape(url_escape(text)) == text);
  RC_ASSERT(from_base64(to_base64(text)) == text);
}

TEST(Text, APlusInAPathStaysAPlusAndAStrayPercentSignStaysToo) {
  EXPECT_EQ(url_unescape("c++%20jobs%2b%2A"), "c++ jobs+*");
  EXPECT_EQ(url_unescape("100%,%zz%41%4"), "100%,%zzA%4");
  EXPECT_EQ(url_unescape(std::string_view("a%41").substr(0, 3)), "a%4");
  EXPECT_EQ(url_unescape(std::string_view("a").substr(0, 0)), "");
}

TEST(Log, AMessageIsOneLineOfJsonWhateverItHolds) {
  const std::string message = "say \"é\" \\ %v\n\xff";
  log::configure(log::Level::info, true);
  testing::internal::CaptureStderr();
  log::write(log::Level::warn, message);
  const std::string line = testing::internal::GetCapturedStderr();
  log::configure(log::Level::info, false);
  EXPECT_EQ(text_at(parse_json(line), "message"), printable(message));
  EXPECT_EQ(line.find('\n'), line.size() - 1);
}

TEST(Text, Ipv6HostsGetBrackets) {
  EXPECT_EQ(host_port("fd00::1", 80), "[fd00::1]:80");
  EXPECT_EQ(host_port("[::1]", 80), "[::1]:80");
  EXPECT_EQ(host_port("10.0.0.1", 80), "10.0.0.1:80");
  EXPECT_TRUE(is_ip_address("fd00::1"));
  for (const char* text : {"", "example.test", "10.0.0.1/x", "10.0.0.1@x"}) EXPECT_FALSE(is_ip_address(text)) << text;
}

TEST(Text, TheHashThatNamesEventsIsFnv1a) { EXPECT_EQ(stable_hash("foobar"), 0x85944171f73967e8U); }

TEST(JsonAccess, WhatIsMissingOrOfAnotherTypeReadsAsEmpty) {
  const Json json = parse_json(R"({"a": {"n": 1e30, "s": "x"}, "list": [1]})");
  EXPECT_EQ(text_at(json, "a.s"), "x");
  EXPECT_EQ(text_at(json, "a.n"), "");
  EXPECT_EQ(integer_at(json, "a.s.deeper", 7), 7);
  EXPECT_EQ(integer_at(json, "a.n"), int64_t{1} << 56);
  EXPECT_TRUE(items_at(json, "a").empty() && members_at(json, "list").empty());
}

TEST(JsonAccess, BadOrDeepTextIsNullAndBadUtf8IsStillWritten) {
  EXPECT_TRUE(parse_json("{").is_null());
  EXPECT_TRUE(parse_json(repeated("[", 129) + repeated("]", 129)).is_null());
  EXPECT_TRUE(parse_json("[\"\\\"" + repeated("[", 200) + "\"]").is_array());
  EXPECT_EQ(dump("\xff"), R"("\ufffd")");
}

TEST(Files, AreReadWholeOrNamedInTheError) {
  const Folder folder;
  folder.write("/token", repeated("x", 10'000) + "\n");
  EXPECT_EQ(read_trimmed(folder.path() + "/token").value(), repeated("x", 10'000));
  EXPECT_THAT(error_of(read_file(folder.path() + "/absent")), Says("/absent: No such file"));
  EXPECT_THAT(error_of(read_file(folder.path())), Says("directory"));
}

TEST(TokenBucket, RefillsAtItsRateUpToItsBurst) {
  Bucket bucket({10s, 2}, kStart);
  EXPECT_TRUE(bucket.take(kStart) && bucket.take(kStart));
  EXPECT_FALSE(bucket.take(kStart + 9s));
  EXPECT_EQ(bucket.time_until(1, kStart + 5s), 5s);
  EXPECT_TRUE(bucket.take(kStart + 10s));
  bucket.give_back();
  EXPECT_EQ(bucket.tokens(kStart + 10s), 1);
  EXPECT_EQ(bucket.tokens(kStart + 1h), 2);
}

}  // namespace
}  // namespace podcost
