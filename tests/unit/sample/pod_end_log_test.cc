#include "agent/sample/pod_end_log.h"

#include "tests/unit/samples.h"
#include "tests/unit/support.h"

namespace podcost::sample {
namespace {

model::PodEnd ended(int number, model::PodEnd::State state) {
  return {.time = kNoon + number * 1s,
          .ns = "shop",
          .pod = std::string(63, 'p'),
          .uid = fmt::format("{:036}", number),
          .kind = "Deployment",
          .workload = "web",
          .cause = model::PodEnd::Cause::preemption,
          .reason = "PreemptionByScheduler",
          .cost = INT32_MIN,
          .published = INT32_MIN,
          .ready = false,
          .marked = true,
          .held = 8760h,
          .state = state,
          .lost = INT32_MAX};
}

TEST(PodEndLog, WhenFullKeepsWhatWasLostAndSaysSoThroughARestartForADay) {
  PodEndLog end_log, successor;
  end_log.add(ended(0, model::PodEnd::State::busy));
  for (int i = 1; i < 1000; ++i) end_log.add(ended(i, model::PodEnd::State::unknown));
  const std::string text = kube::encode_report({.ends = end_log.ends(), .ends_dropped_at = end_log.dropped_at()});
  EXPECT_LT(text.size(), PodEndLog::kMaxBytes + 1024);

  successor.add(ended(999, model::PodEnd::State::unknown));
  successor.adopt(kube::decode_report(parse_json(text)));
  EXPECT_EQ(kube::encode_report({.ends = successor.ends(), .ends_dropped_at = successor.dropped_at()}), text);
  EXPECT_EQ(successor.ends().front().time, kNoon);
  EXPECT_GT(successor.dropped_at(), kNoon);
  successor.expire(kNoon + kDay + 999s);
  EXPECT_EQ(successor.ends().size(), 1U);
  EXPECT_EQ(successor.dropped_at(), WallTime{});
}

}  // namespace
}  // namespace podcost::sample
