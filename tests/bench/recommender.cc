// Replays a container's demand through the shipped recommender, and through stock VPA's method.
//
// For the first hour the container has no limit. From then on, each minute, its request and its memory limit are set to
// the target. Demand above the limit is a kill, and the container is back ten seconds later. An episode is a run
// of kills with no ten quiet minutes in it. Over several traces, counts are summed and shares are averaged.
//
// usage: bench-recommender [--json] [TRACE.csv]...
#include <array>
#include <cmath>
#include <numeric>

#include "agent/base/files.h"
#include "agent/base/json.h"
#include "agent/kube/usage_codec.h"
#include "agent/recommend/recommend.h"
#include "agent/sample/usage_accumulator.h"
#include "tests/bench/traces.h"

namespace podcost::bench {
namespace {

const WallTime kStart = from_unix(1'700'006'400);  // a midnight
constexpr int64_t kSecondsPerDay = 86400;
constexpr int64_t kQuietSeconds = 600;

struct Request {
  double millicores = 0;
  double bytes = 0;
};

// Samples every second, a report every five minutes or after a kill, and the hub's history.
class Podcost {
 public:
  void use(int64_t second, const Demand& demand) {
    ledger_.add(kWorkload, {.span = 1s, .millicores = demand.millicores, .peak_need = Bytes::truncated(demand.bytes)},
                kStart + second * 1s);
  }

  void killed(int64_t second, double limit) {
    use(second, {0, static_cast<float>(limit)});
    ledger_.add(kWorkload,
                sample::Kill{kStart + second * 1s, "pod", "id", Bytes::truncated(limit), Bytes::truncated(limit)},
                kStart + second * 1s);
    report_due_ = true;
  }

  Request target(int64_t second, const Request& present) {
    const WallTime now = kStart + second * 1s;
    if (!std::exchange(report_due_, false) && second % 300 != 0) return request_;
    const sample::Report report = kube::decode_report(parse_json(kube::encode_report(ledger_.report({}, now))));
    ledger_.stored(now);
    for (const sample::WorkloadUsage& entry : report.workloads) history_.merge(report.epoch, entry, now);
    history_.expire(now);
    if (history_.containers().empty()) return request_;
    const auto fresh =
        recommend::recommend(history_.containers().begin()->second,
                             {.requests = {Millicores::truncated(present.millicores), Bytes::truncated(present.bytes)}},
                             now)
            .advice;
    if (recommend::is_material(published_, fresh)) published_ = fresh;
    return request_ = {published_.cpu ? to_double(published_.cpu->target) : 0,
                       published_.memory ? to_double(published_.memory->target) : 0};
  }

 private:
  inline static const sample::Workload kWorkload{"default", "ReplicaSet", "app", "app"};
  sample::UsageAccumulator ledger_{"epoch", kube::encoded_size};
  recommend::History history_;
  recommend::ContainerAdvice published_;
  Request request_;
  bool report_due_ = false;
};

// Bucket n starts at first × (1.05^n − 1) / 0.05. Weights double every day, which is the same as older ones halving.
class StockHistogram {
 public:
  explicit StockHistogram(double first) : first_(first) {}

  void add(double value, int64_t second, double sign = 1) {
    const auto bucket = static_cast<size_t>(std::log1p(value * 0.05 / first_) / std::log(1.05));
    weights_.at(std::min(bucket, weights_.size() - 1)) +=
        sign * std::exp2(static_cast<double>(second) / kSecondsPerDay);
  }

  // The end of the bucket at the 90th percentile, plus 15%.
  double target() const {
    double left = 0.9 * std::accumulate(weights_.begin(), weights_.end(), 0.0);
    if (left <= 0) return 0;
    size_t end = 0;
    while (left > 0 && end < weights_.size()) left -= weights_.at(end++);
    return 1.15 * first_ * (std::pow(1.05, end) - 1) / 0.05;
  }

 private:
  double first_;
  std::array<double, 200> weights_{};
};

// One sample a minute, and one memory peak a day. The CPU sample is the mean of the last 15 s, as metrics-server gives
// it. The floors are podcost's, as its flags allow.
class Stock {
 public:
  void use(int64_t second, const Demand& demand) {
    if (second % 60 >= 45) recent_.push_back(demand.millicores);
    if (second % 60 == 0) recent_.clear();
    if (second % 60 != 59) return;
    cpu_.add(std::accumulate(recent_.begin(), recent_.end(), 0.0) / static_cast<double>(recent_.size()), second);
    recent_.clear();
    add_memory(second, demand.bytes);
    used_peak_ = std::max<double>(used_peak_, demand.bytes);
  }

  void killed(int64_t second, double limit) {
    const double used = std::max(limit, second / kSecondsPerDay == day_ ? used_peak_ : 0);
    add_memory(second, std::max(1.2 * used, used + to_double(100 * kMiB)));
  }

  Request target(int64_t /*second*/, const Request& /*present*/) const {
    if (memory_.target() == 0) return {};
    return {std::max(to_double(recommend::kLeastCpu), cpu_.target()),
            std::max(to_double(recommend::kLeastMemory), memory_.target())};
  }

 private:
  void add_memory(int64_t second, double bytes) {
    if (std::exchange(day_, second / kSecondsPerDay) != second / kSecondsPerDay) peak_ = used_peak_ = 0;
    if (bytes <= peak_) return;
    if (peak_ > 0) memory_.add(peak_, day_ * kSecondsPerDay, -1);
    memory_.add(peak_ = bytes, day_ * kSecondsPerDay);
  }

  StockHistogram cpu_{10}, memory_{1e7};
  std::vector<double> recent_;
  int64_t day_ = 0;
  double peak_ = 0, used_peak_ = 0;
};

// Summed over traces. The shares are in percent.
struct Outcome {
  int traces = 0, kills = 0, episodes = 0;
  double memory_slack = 0, cpu_slack = 0, cpu_short = 0;

  std::string text() const {
    return fmt::format("{:7}{:10}{:13.1f}%{:10.1f}%{:13.1f}%", kills, episodes, memory_slack / traces,
                       cpu_slack / traces, cpu_short / traces);
  }
  Json json() const {
    return {{"kills", kills},
            {"episodes", episodes},
            {"memorySlack", memory_slack / traces},
            {"cpuSlack", cpu_slack / traces},
            {"cpuShort", cpu_short / traces}};
  }
};

template <typename Method>
void replay(const Trace& trace, Outcome& outcome) {
  const int64_t unlimited = std::min<int64_t>(3600, std::ssize(trace) / 10);
  Method method;
  Request request, asked, used;
  double seconds = 0, short_of_cpu = 0;
  for (int64_t second = 0, back_at = 0, killed_at = -kQuietSeconds; second < std::ssize(trace); ++second) {
    if (second % 60 == 0) {
      const Request target = method.target(second, request);
      if (second >= unlimited) request = target;
    }
    const Demand& demand = trace[second];
    if (demand.bytes == 0 || second < back_at) continue;
    if (request.bytes > 0 && demand.bytes > request.bytes) {
      ++outcome.kills;
      outcome.episodes += second - std::exchange(killed_at, second) >= kQuietSeconds ? 1 : 0;
      method.killed(second, request.bytes);
      back_at = second + 10;
      continue;
    }
    method.use(second, demand);
    if (request.bytes == 0) continue;
    ++seconds;
    short_of_cpu += demand.millicores > request.millicores ? 1 : 0;
    asked = {asked.millicores + request.millicores, asked.bytes + request.bytes};
    used = {used.millicores + std::min<double>(demand.millicores, request.millicores), used.bytes + demand.bytes};
  }
  const auto slack = [](double whole, double part) { return whole > 0 ? 100 * (1 - part / whole) : 0; };
  ++outcome.traces;
  outcome.memory_slack += slack(asked.bytes, used.bytes);
  outcome.cpu_slack += slack(asked.millicores, used.millicores);
  outcome.cpu_short += 100 * short_of_cpu / std::max(1.0, seconds);
}

struct Comparison {
  Outcome ours, stock;
  int worse = 0;

  void add(const Trace& trace) {
    const int lead = stock.episodes - ours.episodes;
    replay<Podcost>(trace, ours);
    replay<Stock>(trace, stock);
    worse += stock.episodes - ours.episodes < lead ? 1 : 0;
  }

  void print(std::string_view name) const {
    fmt::print("{:20}podcost{}   more episodes in {} of {}\n{:20}stock  {}\n", name, ours.text(), worse, ours.traces,
               "", stock.text());
  }
};

Result<> run(std::vector<std::string> files) {
  const bool as_json = std::erase(files, "--json") > 0;
  if (as_json && files.empty()) return fail("--json needs a trace");
  Comparison recorded;
  for (const std::string& file : files) {
    const auto trace = read_file(file).and_then(parse_trace);
    if (!trace) return fail("{}: {}", printable(file), trace.error());
    recorded.add(*trace);
  }
  if (as_json) {
    fmt::print("{}\n", dump({{"podcost", recorded.ours.json()}, {"stock", recorded.stock.json()}}));
    return {};
  }
  fmt::print("{:27}{:>7}{:>10}{:>14}{:>11}{:>14}\n", files.empty() ? "ten runs of ten days" : "", "kills", "episodes",
             "memory slack", "CPU slack", "short of CPU");
  if (!files.empty()) {
    recorded.print("recorded");
    return {};
  }
  for (const char* kind : kMadeUp) {
    Comparison made_up;
    for (int seed = 1; seed <= 10; ++seed) made_up.add(make_trace(kind, seed));
    made_up.print(kind);
  }
  return {};
}

}  // namespace
}  // namespace podcost::bench

int main(int argc, char** argv) {
  const auto done = podcost::bench::run({argv + 1, argv + argc});
  if (!done) fmt::print(stderr, "error: {}\n", done.error());
  return done ? 0 : 1;
}
