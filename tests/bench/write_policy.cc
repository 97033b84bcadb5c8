// How much of the avoidable loss the shipped write policy avoids, and for how many writes.
//
// 50 replicas are probed every 5 s for 6 hours. At many instants the fifth with the lowest published cost is deleted,
// and the loss is their true cost. Random victims save 0%, and perfect knowledge 100%.
//
// `bench-write-policy --json FLEET` scores one fleet from a file instead.
#include <fmt/core.h>

#include <functional>

#include "agent/scaledown/deletion_order.h"
#include "tests/bench/cost_workloads.h"
#include "tests/bench/fleet_file.h"
#include "tests/unit/cost/simulated_node.h"

namespace podcost::bench {
namespace {

using Workload = std::function<Costs(Random&)>;

constexpr int kSeeds = 10;
constexpr int kScoreEvery = 7;

size_t victims_of(const Fleet& fleet) { return std::max<size_t>(1, fleet.size() / 5); }

// Each pod publishes once in `seconds`, and the pods' turns are spread evenly over that time.
Fleet timer(const Fleet& truth, double seconds) {
  Fleet published = truth;
  const double period = seconds / kStepSeconds;
  for (size_t i = 0; i < truth.size(); ++i) {
    double next = period * (static_cast<double>(i) + 0.5) / static_cast<double>(truth.size());
    for (int tick = 1; tick < kTicks; ++tick) {
      if (tick < next) published[i][tick] = published[i][tick - 1];
      while (next <= tick) next += period;
    }
  }
  return published;
}

// All the pods are on one node, and start with nothing published.
Fleet shipped(const Fleet& truth, const cost::Limits& limits) {
  cost::SimulatedNode node(truth.size(), limits);
  Fleet published = truth;
  for (int tick = 0; tick < kTicks; ++tick) {
    node.run(kStepSeconds * 1s, [&](size_t pod) { return truth[pod][tick]; });
    for (size_t i = 0; i < truth.size(); ++i) published[i][tick] = node.pods[i].published();
  }
  return published;
}

// As if each pod had a node to itself.
Fleet shipped(const Fleet& truth) {
  Fleet published;
  for (const Costs& pod : truth) published.push_back(shipped({pod}, {}).front());
  return published;
}

// OnScaleDown: nothing is written but at the instants that are scored.
Fleet gated(const Fleet& truth) {
  Fleet published = truth;
  std::vector<scaledown::Replica> replicas(truth.size());
  for (int tick = 0; tick < kTicks; ++tick) {
    for (size_t i = 0; i < truth.size(); ++i) replicas[i].truth = truth[i][tick];
    if (tick % kScoreEvery == 0) {
      const std::vector<size_t> wrong = scaledown::corrections(replicas, victims_of(truth)).value();
      for (const size_t i : wrong) replicas[i].published = replicas[i].truth;
    }
    for (size_t i = 0; i < truth.size(); ++i) published[i][tick] = replicas[i].published;
  }
  return published;
}

// Per pod per hour. Only a change is a write, and the first value is free.
double writes_of(const Fleet& published) {
  double writes = 0;
  for (const Costs& pod : published) {
    for (int tick = 1; tick < kTicks; ++tick) writes += pod[tick] != pod[tick - 1] ? 1 : 0;
  }
  return writes / static_cast<double>(published.size()) / kHours;
}

// Of random victims among the pods that `order` cannot tell apart, the mean.
double loss_by(const Fleet& order, const Fleet& truth) {
  const size_t victims = victims_of(truth);
  double loss = 0;
  Costs costs(truth.size());
  for (int tick = 0; tick < kTicks; tick += kScoreEvery) {
    for (size_t i = 0; i < truth.size(); ++i) costs[i] = order[i][tick];
    std::ranges::nth_element(costs, costs.begin() + static_cast<ptrdiff_t>(victims) - 1);
    const cost::Cost cut = costs[victims - 1];
    double left = static_cast<double>(victims), tied = 0, tied_cost = 0;
    for (size_t i = 0; i < truth.size(); ++i) {
      if (order[i][tick] < cut) {
        loss += truth[i][tick];
        --left;
      } else if (order[i][tick] == cut) {
        tied_cost += truth[i][tick];
        ++tied;
      }
    }
    loss += tied_cost * left / tied;
  }
  return loss;
}

struct Score {
  double saved = 0;  // percent
  double writes = 0;
};

Score score(const Fleet& truth, const Fleet& published) {
  const double blind = loss_by(Fleet(truth.size(), Costs(kTicks)), truth);
  const double avoidable = blind - loss_by(truth, truth);
  // Where all pods always cost the same, any choice is perfect.
  return {avoidable > 0 ? 100 * (blind - loss_by(published, truth)) / avoidable : 100, writes_of(published)};
}

// The timer that makes `writes` writes. A turn that finds the cost unchanged is no write, so its period is searched
// for.
Fleet timer_that_writes(const Fleet& truth, double writes) {
  constexpr int kHalvings = 16;
  double too_short = kStepSeconds, too_long = 2.0 * kHours * 3600 * static_cast<double>(truth.size());
  for (int i = 0; i < kHalvings; ++i) {
    const double period = std::sqrt(too_short * too_long);
    (writes_of(timer(truth, period)) > writes ? too_short : too_long) = period;
  }
  return timer(truth, too_long);
}

// The mean over the seeds of each score that `scores` gives for a fleet.
std::vector<Score> mean_scores(const Workload& workload, size_t pods,
                               const std::function<std::vector<Score>(const Fleet&)>& scores) {
  std::vector<Score> means;
  for (int seed = 1; seed <= kSeeds; ++seed) {
    Random random(seed);
    Fleet truth(pods);
    for (Costs& pod : truth) pod = workload(random);
    const std::vector<Score> each = scores(truth);
    means.resize(each.size());
    for (size_t i = 0; i < each.size(); ++i)
      means[i] = {means[i].saved + each[i].saved / kSeeds, means[i].writes + each[i].writes / kSeeds};
  }
  return means;
}

std::vector<Score> podcost_and_its_timer(const Fleet& truth) {
  const Score ours = score(truth, shipped(truth));
  return {ours, score(truth, timer_that_writes(truth, ours.writes))};
}

std::string cell(const Score& s) { return fmt::format("{:5.1f}% for {:5.1f}", s.saved, s.writes); }

void report_workloads() {
  const std::vector<std::pair<const char*, Workload>> workloads = {
      {"long jobs", [](Random& random) { return jobs(random, 600, 300); }},
      {"connections", connections},
      {"balanced", [](Random& random) { return balanced(random, 300, 1800, 0.5, 0); }},
      {"steady", [](Random& random) { return steady(random); }},
      {"steady, slow noise", [](Random& random) { return steady(random, 0.1, 0.85); }},
      {"short jobs", [](Random& random) { return jobs(random, 20, 10); }},
      {"rarely idle jobs", [](Random& random) { return jobs(random, 1200, 60); }},
      {"four jobs at once", [](Random& random) { return slots(random, 4, 120, 40); }},
      {"sessions", sessions},
      {"shifting", shifting},
      {"requests", requests}};
  fmt::print("Loss saved, for writes per pod per hour; the mean of {} seeds\n", kSeeds);
  constexpr auto kRow = "{:20}{:19}{:19}{:19}{:19}{}\n";
  fmt::print(kRow, "", "podcost", "timer, as many", "every 60 s", "every probe", "110 pods on one node");
  for (const auto& [name, workload] : workloads) {
    const auto apart = mean_scores(workload, 50, [](const Fleet& truth) {
      std::vector<Score> scores = podcost_and_its_timer(truth);
      scores.insert(scores.end(), {score(truth, timer(truth, 60)), score(truth, truth)});
      return scores;
    });
    const auto together =
        mean_scores(workload, 110, [](const Fleet& truth) { return std::vector{score(truth, shipped(truth, {}))}; });
    fmt::print(kRow, name, cell(apart[0]), cell(apart[1]), cell(apart[2]), cell(apart[3]), cell(together[0]));
  }
  const Score gate = mean_scores([](Random& random) { return jobs(random, 20, 10); }, 50,
                                 [](const Fleet& truth) { return std::vector{score(truth, gated(truth))}; })[0];
  fmt::print(
      "short jobs with the gate: {:.1f}% for no routine write, and {:.1f} corrections for each scale-down of 10 in "
      "50\n",
      gate.saved, gate.writes * 50 * kStepSeconds * kScoreEvery / 3600);
}

void report_job_lengths() {
  fmt::print("\nJobs: podcost's share saved, and its lead over the timer that makes as many writes\n");
  fmt::print("{:20}{:16}{:16}{:16}{}\n", "reports, length", "idle 0.1 of it", "0.5", "2", "0.1, even jobs");
  for (const auto& [name, reports] : {std::pair("age", Reports::age), {"busy", Reports::busy}}) {
    for (const double length : {20, 45, 90, 180, 600, 1800}) {
      fmt::print("{:20}", fmt::format("{}, {} s", name, length));
      for (const auto& shape : {std::pair(0.1, 0.8), {0.5, 0.8}, {2, 0.8}, {0.1, 0.2}}) {
        const auto workload = [&, what = reports](Random& random) {
          return jobs(random, length, length * shape.first, shape.second, what);
        };
        const auto scores = mean_scores(workload, 50, podcost_and_its_timer);
        fmt::print("{:5.1f}% {:+5.1f}    ", scores[0].saved, scores[0].saved - scores[1].saved);
      }
      fmt::print("\n");
    }
  }
}

int report_file(const std::string& path) {
  const auto fleet = read_fleet(path);
  if (!fleet) {
    fmt::print(stderr, "bench-write-policy: {}\n", fleet.error());
    return 1;
  }
  const auto scores = podcost_and_its_timer(*fleet);
  fmt::print("{{\"saved\": {:.3f}, \"writes\": {:.3f}, \"timerSaved\": {:.3f}}}\n", scores[0].saved, scores[0].writes,
             scores[1].saved);
  return 0;
}

}  // namespace
}  // namespace podcost::bench

int main(int argc, char** argv) {
  if (argc == 3 && std::string_view(argv[1]) == "--json") return podcost::bench::report_file(argv[2]);
  if (argc != 1) {
    fmt::print(stderr,
               "usage: bench-write-policy [--json FLEET]\nFLEET has a line for each pod, of its costs at {} probes\n",
               podcost::bench::kTicks);
    return 2;
  }
  podcost::bench::report_workloads();
  podcost::bench::report_job_lengths();
}
