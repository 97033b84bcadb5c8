#include "agent/resize/container_monitor.h"

#include <algorithm>

namespace podcost::resize {
namespace {

using model::Resource;

// A kubelet takes up to 2 s to apply a resize; twice that leaves a margin.
constexpr double kLookAheadSeconds = 4;
// Growth is measured over a second. Over less than half of one, a single allocation would look like a flood.
constexpr auto kGrowthSpan = 1s;
constexpr double kLeastGrowthSeconds = 0.5;
// Most programs grow fast as they start, and then level off. For so long, only growth that has gone on in each of the
// last few seconds counts, and with little more margin than the kubelet needs.
constexpr auto kStartUp = 12s;
constexpr int kSteadySpans = 5;
// A container that has hardly grown for a few seconds has finished starting up early.
constexpr int kLevelSpans = 3;
constexpr double kLevelShare = 0.02;
constexpr double kStartUpLookAheadSeconds = 2.6;
// A need that its workload is known to have differs by a little from run to run.
constexpr double kUsualTolerance = 1.05;
// Close watching starts well before a rescue could, so that the growth is known by then.
constexpr double kNearShare = 0.3;
// With this much of the limit needed, one burst can take the rest before any resize is applied.
constexpr double kDangerShare = 0.84;
// One large allocation looks like fast growth. That is no danger while more than half of the limit is free.
constexpr double kLeastShareInDanger = 0.4;

// Waiting a quarter of the time is more than bursts explain.
constexpr double kStarvedShare = 0.25;
// Starving is judged over 50 periods of the CPU limit, so that a few do not decide.
constexpr auto kStarvingSpan = 5s;
constexpr double kPeriodsPerSecond = 10;
// For so long after a resize, the old limit may still be in force.
constexpr auto kCpuResizeTime = 5s;
// A program that compiles or warms its caches takes all the CPU that it gets, which says nothing of its later need.
constexpr auto kWarmUp = 2min;

}  // namespace

bool calls_for_more(Bytes need, Bytes limit) { return need >= scaled(limit, kDangerShare); }

void ContainerMonitor::check_memory(const cgroups::Usage& usage, Instant now) {
  if (!latest_) {
    began_ = now;
    is_starting_ = true;
  }
  latest_ = usage;
  needs_.emplace_back(now, Bytes(usage.need));
  while (needs_.size() > 2 && now - needs_[1].first >= kSteadySpans * kGrowthSpan) needs_.pop_front();
  if (!is_starting_ || now - began_ < kLevelSpans * kGrowthSpan) return;
  double grown = 0;
  for (int spans = 0; spans < kLevelSpans; ++spans) grown += growth(spans);
  is_starting_ = now - began_ < kStartUp && grown > kLevelShare * static_cast<double>(usage.need);
}

void ContainerMonitor::stop() {
  latest_.reset();
  needs_.clear();
  throttled_ = stalled_ = false;
}

double ContainerMonitor::growth(int spans_ago) const {
  if (needs_.size() < 2) return 0;
  // The last reading at or before that time, or else the first.
  const auto reading = [&](int spans) {
    const Instant time = needs_.back().first - spans * kGrowthSpan;
    return *std::prev(
        std::partition_point(needs_.begin() + 1, needs_.end(), [&](auto& each) { return each.first <= time; }));
  };
  const auto [end, after] = reading(spans_ago);
  const auto [start, before] = reading(spans_ago + 1);
  return std::max(0.0, to_double(after - before) / std::max(kLeastGrowthSeconds, to_seconds(end - start)));
}

Bytes ContainerMonitor::expected_need() const {
  return latest_ ? Bytes(latest_->need) + Bytes::truncated(growth() * kLookAheadSeconds) : Bytes{};
}

bool ContainerMonitor::is_near_limit() const {
  return latest_ && latest_->limit &&
         (expected_need() >= scaled(Bytes(*latest_->limit), kNearShare) || needs_.size() < 2);
}

bool ContainerMonitor::is_in_danger(Bytes limit, Bytes usual) const {
  if (!latest_) return false;
  const Bytes need(latest_->need);
  if (calls_for_more(need, limit)) return true;
  if (need < scaled(limit, kLeastShareInDanger) || need <= scaled(usual, kUsualTolerance)) return false;
  if (!is_starting_) return expected_need() >= limit;
  double steady = growth();
  for (int spans = 1; spans < kSteadySpans; ++spans) steady = std::min(steady, growth(spans));
  return need + Bytes::truncated(steady * kStartUpLookAheadSeconds) >= limit;
}

void ContainerMonitor::add(const sample::Sample& sample, Duration settle, Instant now) {
  const double seconds = to_seconds(sample.span);
  for (const Resource resource : {Resource::cpu, Resource::memory}) {
    const double amount = resource == Resource::cpu ? sample.millicores : to_double(sample.peak_need);
    Track& track = tracks_[resource];
    track.current = {track.current.seconds + seconds, track.current.sum + amount * seconds,
                     std::max(track.current.peak, amount)};
    if (track.current.seconds >= to_seconds(settle)) track.whole = std::exchange(track.current, {});
  }

  if (now - cpu_resized_ < kCpuResizeTime) return;
  recent_.span += sample.span;
  recent_.millicores += sample.millicores * seconds;
  recent_.periods += sample.periods;
  recent_.throttled_periods += sample.throttled_periods;
  recent_.cpu_stall += sample.cpu_stall;
  if (recent_.span < kStarvingSpan) return;
  // Periods pass only while a container has work, so a few throttled ones can be all that there were.
  const double periods = std::max(static_cast<double>(recent_.periods), to_seconds(recent_.span) * kPeriodsPerSecond);
  throttled_ = static_cast<double>(recent_.throttled_periods) >= kStarvedShare * periods;
  stalled_ = to_seconds(recent_.cpu_stall) >= kStarvedShare * to_seconds(recent_.span);
  millicores_ = recent_.millicores / to_seconds(recent_.span);
  if (throttled_) tracks_.cpu.last_short = now;
  if (throttled_ && now - began_ >= kWarmUp) {
    // As if all the work had been done in the throttled periods, each of which used the whole limit.
    starved_at_ = std::max(
        starved_at_, Millicores::truncated(millicores_ * periods / static_cast<double>(recent_.throttled_periods)));
  }
  recent_ = {};
}

void ContainerMonitor::resized(Resource resource, bool was_short, Instant now) {
  tracks_[resource] = {.last_short = was_short ? now : tracks_[resource].last_short};
  if (resource != Resource::cpu) return;
  cpu_resized_ = now;
  recent_ = {};
  throttled_ = stalled_ = false;
}

std::optional<ContainerMonitor::Lasting> ContainerMonitor::lasting(Resource resource) const {
  const Track& track = tracks_[resource];
  if (!track.whole) return std::nullopt;
  return Lasting{(track.whole->sum + track.current.sum) / (track.whole->seconds + track.current.seconds),
                 std::max(track.whole->peak, track.current.peak)};
}

}  // namespace podcost::resize
