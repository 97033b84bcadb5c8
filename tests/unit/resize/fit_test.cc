#include "agent/resize/fit.h"

#include "tests/unit/support.h"

namespace podcost::resize {
namespace {

// A container of 256Mi and 512Mi that wants 1Gi, beside one of 100Mi.
class Fitting : public testing::Test {
 protected:
  Fitting() {
    pod.containers[0].sizes.memory = mib(256, 512);
    pod.containers.push_back({.name = "proxy", .sizes = {.memory = mib(100, 100)}});
    pod.containers.push_back({.name = "setup", .role = model::Container::Role::init, .sizes = {.memory = mib(50, 50)}});
  }
  Fitted fitted(const model::Ceilings& ceilings, bool may_raise_request = true) const {
    std::map<std::string, model::Sizes> planned;
    for (const model::Container& container : pod.containers) planned[container.name] = container.sizes;
    return fit("app", mib(is_fixed(pod) ? 1024 : 256, 1024), {pod, planned, ceilings, 3000 * kMiB, may_raise_request});
  }

  model::Pod pod = running_pod();
};

TEST_F(Fitting, ALimitRangesMostHoldsForTheContainerOrForThePod) {
  EXPECT_EQ(fitted({.ranges = {{"r", false, 900 * kMiB}}}).size, mib(256, 900));
  EXPECT_EQ(fitted({.ranges = {{"r", true, 900 * kMiB}}}).size, mib(256, 800));
  EXPECT_EQ(fitted({.ranges = {{"r", true, 900 * kMiB}}}).cause, "LimitRange r");
  EXPECT_EQ(fitted({.ranges = {{"r", false, 2000 * kMiB}}}).cause, "");
}

TEST_F(Fitting, UnderARatioTheRequestRisesTooAsFarAsItMay) {
  EXPECT_EQ(fitted({.ranges = {{"r", false, {}, 3}}}).size, mib(342, 1024));
  EXPECT_EQ(fitted({.ranges = {{"r", false, {}, 3}}}, false).size, mib(256, 768));
  EXPECT_EQ(fitted({.ranges = {{"r", true, {}, 3}}}, false).size, mib(256, 968));
  EXPECT_EQ(fitted({.ranges = {{"r", false, {}, 3}}, .quotas = {{"q", 44 * kMiB}}}).size, mib(300, 900));
}

TEST_F(Fitting, OnlyAGuaranteedPodNeedsRoomForItsRequest) {
  const model::Ceilings full{.quotas = {{"q", 300 * kMiB, 400 * kMiB}}, .allocatable = 3800 * kMiB};
  EXPECT_EQ(fitted(full).size, mib(256, 912));
  pod.qos = model::Pod::Qos::guaranteed;
  pod.containers[0].sizes.memory = mib(512, 512);
  EXPECT_EQ(fitted(full).size, mib(700, 700));
  EXPECT_EQ(fitted(full).cause, "the room on its node");
}

TEST_F(Fitting, APodCountsAgainstItsNodeWithWhatTheKubeletHasAdmitted) {
  pod.overhead = 10 * kMiB;
  pod.containers[0].applied = {.memory = mib(200, 512)};
  EXPECT_EQ(memory_requested(pod), 366 * kMiB);
  pod.resize_obstacle = "Deferred";
  EXPECT_EQ(memory_requested(pod), 310 * kMiB);
  pod.shared = {.memory = mib(1000, 0)};
  EXPECT_EQ(memory_requested(pod), 1010 * kMiB);
}

}  // namespace
}  // namespace podcost::resize
