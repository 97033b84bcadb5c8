// Replays recorded runs of tasks through the shipped resizer, under limits above and below each run's own peak.
//
// A trace is as for bench-recommender, and a row with no memory ends a run. Memory is taken to move evenly between two
// rows, and from nothing in the two seconds before the first.
// Each run is the first of its workload, so nothing has been learnt.
//
// usage: bench-rescue TRACE.csv...
#include <fmt/core.h>

#include <cmath>

#include "agent/base/files.h"
#include "agent/resize/pod_resizer.h"
#include "tests/bench/traces.h"

namespace podcost::bench {
namespace {

constexpr Duration kTick = 100ms;
constexpr Duration kStartUp = 15s;

using Run = std::vector<std::pair<Duration, double>>;  // bytes, by the time since its start

std::vector<Run> runs_in(const std::map<int64_t, Demand>& rows) {
  std::vector<Run> runs;
  std::optional<int64_t> start;
  for (const auto& [second, demand] : rows) {
    if (demand.bytes == 0) {
      start.reset();
      continue;
    }
    if (!start) {
      start = second - 2;
      runs.push_back({{0s, 0}});
    }
    runs.back().emplace_back((second - *start) * 1s, demand.bytes);
  }
  return runs;
}

struct Fate {
  std::optional<Duration> raised, crossed;  // when first
  bool killed = false;
  Bytes limit;  // in the end
};

Fate replay(const Run& run, Bytes limit, Duration kubelet_delay) {
  const Instant start = Instant() + 24h;
  model::Pod pod{.containers = {{.name = "app", .sizes = {.memory = {kMiB, limit}}}},
                 .qos = model::Pod::Qos::burstable};
  settings::Settings settings;
  settings.resize["app"].memory = {.upper = 1000 * limit};
  const model::Autoscalers none;
  resize::PodResizer resizer({.settle = 1000h}, {});
  resize::ResizeBudget budget({2s, 20}, start);
  std::map<Duration, Bytes> limits{{0s, limit}};  // by when they are in force
  Fate fate;
  auto next = run.begin() + 1;
  for (Duration time{}; time <= run.back().first && !fate.killed; time += kTick) {
    while (next->first < time) ++next;
    const auto& [from, before] = *std::prev(next);
    const Bytes need =
        Bytes::truncated(std::lerp(before, next->second, to_seconds(time - from) / to_seconds(next->first - from)));
    const Bytes in_force = std::prev(limits.upper_bound(time))->second;
    if (need > limit && !fate.crossed) fate.crossed = time;
    fate.killed = need > in_force;
    if (time % 1s != 0s && !resizer.is_near_limit(settings, "app")) continue;
    resizer.container_read("app", {.need = need.count(), .limit = in_force.count()}, std::nullopt, start + time);
    const auto plan =
        resizer.decide({.pod = pod, .settings = settings, .autoscalers = &none, .now = start + time}, budget).send;
    if (!plan) continue;
    pod.containers[0].sizes = plan->sizes(pod).at("app");
    resizer.accepted(0, {}, start + time);
    limits[time + kubelet_delay] = pod.containers[0].sizes.memory.limit;
    fate.raised = fate.raised.value_or(time);
  }
  fate.limit = limits.rbegin()->second;
  return fate;
}

struct Tally {
  int below = 0, raised = 0, raised_early = 0;  // runs that never reach their limit
  int crossings = 0, survived = 0;              // after start-up
  int early_crossings = 0, early_survived = 0;
  double most = 0;  // of a needless raise's limit over the peak

  void add(const Fate& fate, double peak) {
    if (!fate.crossed) {
      ++below;
      raised += fate.raised ? 1 : 0;
      raised_early += fate.raised && *fate.raised <= kStartUp ? 1 : 0;
      if (fate.raised) most = std::max(most, to_double(fate.limit) / peak);
    } else {
      ++(*fate.crossed > kStartUp ? crossings : early_crossings);
      (*fate.crossed > kStartUp ? survived : early_survived) += fate.killed ? 0 : 1;
    }
  }

  void print(const std::string& title) const {
    const auto share = [](int part, int whole) {
      return fmt::format("{:5.1f}% of {}", 100.0 * part / std::max(1, whole), whole);
    };
    if (below > 0) {
      fmt::print("{:22}raised needlessly: {}, {} in start-up, to at most {:.1f} times the peak\n", title,
                 share(raised, below), raised_early, most);
    } else {
      fmt::print("{:22}crossings survived after start-up: {}; during it: {}\n", title, share(survived, crossings),
                 share(early_survived, early_crossings));
    }
  }
};

void compare(const std::vector<Run>& runs, std::initializer_list<double> factors, Duration kubelet_delay) {
  fmt::print("With a resize in force after {}\n", format_duration(kubelet_delay));
  Tally all;
  for (const double factor : factors) {
    Tally one;
    for (const Run& run : runs) {
      const double peak =
          std::max_element(run.begin(), run.end(), [](auto& a, auto& b) { return a.second < b.second; })->second;
      const Fate fate = replay(run, Bytes::truncated(factor * peak), kubelet_delay);
      one.add(fate, peak);
      all.add(fate, peak);
    }
    one.print(fmt::format("limit {} x peak", factor));
  }
  all.print("together");
}

}  // namespace
}  // namespace podcost::bench

int main(int argc, char** argv) {
  using namespace podcost;
  std::vector<bench::Run> runs;
  for (const std::string& file : std::vector<std::string>(argv + 1, argv + argc)) {
    const auto rows = read_file(file).and_then(bench::parse_rows);
    if (!rows) {
      fmt::print(stderr, "error: {}: {}\n", printable(file), rows.error());
      return 1;
    }
    for (bench::Run& run : bench::runs_in(*rows)) runs.push_back(std::move(run));
  }
  if (runs.empty()) {
    fmt::print(stderr, "usage: bench-rescue TRACE.csv...\n");
    return 2;
  }
  bench::compare(runs, {1.25, 1.5, 2}, 1s);
  for (const Duration delay : {1s, 2s}) bench::compare(runs, {0.5, 0.7, 0.8, 0.9}, delay);
}
