#include "agent/cost/trend.h"

#include <algorithm>
#include <cmath>

namespace podcost::cost {
namespace {

// Constants with no stated reason were fitted on workloads like those of bench-write-policy. None is critical.
constexpr double kSmoothingSeconds = 150;  // for noise as large as the cost itself; less for less
constexpr double kStepInDeviations = 5;    // a change this far outside the noise is real
constexpr double kJumpError = 2.0 / 3;     // a factor of three
constexpr double kPlateauError = 0.1;
constexpr double kSmallCountError = 0.3;  // small counts move by one or two all the time
constexpr auto kExactAfter = 30min;
constexpr double kAverageSeconds = 7200;  // several long jobs

// Drift is accumulated twice, relative to the cost's size and to its jitter. Either sum can make a write due.
constexpr double kSizeDriftSeconds = 7.8;    // with a full bucket, a wholly wrong value stays about this long
constexpr double kJitterDriftSeconds = 600;  // an error of four times the jitter stays about a minute
constexpr double kScarcityExponent = 6.5;    // with one token of four spent, six times the drift is needed
constexpr double kJitterSeconds = 60;
constexpr double kChanceInJitters = 2;  // noise alone seldom stays further off than this
constexpr double kLeastJitter = 0.003;  // of the cost, or a smooth ramp would be written as often as it could be
constexpr double kRoundingError = 0.5;
constexpr auto kJitterKnownAfter = 5min;

// A pod is short of writes if its bucket has been less full than this, over the time that a burst takes to come back.
constexpr double kShortFullness = 0.85;
constexpr double kFullnessSeconds = 900;
// Such a pod writes when its regret exceeds a multiple of its usual regret. The multiple is small with a full bucket,
// and eight with a half-full one.
constexpr double kWorstWhenFull = 1.25;
constexpr double kWorstSteepness = 3.75;
constexpr double kRegretSeconds = 1800;
constexpr double kNegligibleShare = 0.12;  // of the usual cost: below it, one cost is much like another
// Publishing an idle period takes two writes, one at each end. That pays only if the period is likely to last, and if
// pods are idle often enough for a scale-down to find all its victims among them.
constexpr double kIdleDiscount = 1.0 / 3;
constexpr double kWorthwhileIdleSeconds = 50;
constexpr double kCommonIdleShare = 0.15;

}  // namespace

void FadingMean::add(double value, double elapsed_seconds, double memory_seconds) {
  weight_ = 1 + weight_ * std::exp(-elapsed_seconds / memory_seconds);
  mean_ += (value - mean_) / weight_;
}

double relative_error(double a, double b) {
  return a == b ? 0 : std::min(1.0, std::abs(a - b) / std::max(std::abs(a), std::abs(b)));
}

double tokens_needed(Need need, int burst) { return need == Need::urgent || burst < 2 ? 1 : 2; }

// The standard deviation of the noise, from the median second difference: ramps and rare steps add nothing to it.
double Trend::noise() const {
  constexpr size_t kEnough = 8;
  if (count_ < kEnough) return 0;
  std::array<double, kRemembered - 2> bends{};
  const size_t count = count_ - 2;
  for (size_t i = 0; i < count; ++i) bends.at(i) = std::abs(recent_.at(i) - 2 * recent_.at(i + 1) + recent_.at(i + 2));
  std::nth_element(bends.begin(), bends.begin() + (count - 1) / 2, bends.begin() + count);
  constexpr double kMedianBendOfUnitNoise = 1.652;  // 0.6745 × √6
  return bends.at((count - 1) / 2) / kMedianBendOfUnitNoise;
}

void Trend::observe(Cost cost, Cost published, double fullness, Instant now) {
  const bool first = count_ == 0;
  const double elapsed = first ? 0 : to_seconds(now - last_at_);
  const double before = first ? published : level_;
  const bool was_idle = !first && recent_[0] == 0;
  if (first) first_at_ = now;
  if (first || cost != recent_[0]) unchanged_since_ = now;
  last_at_ = now;

  smooth(cost, elapsed);
  update_averages(cost, was_idle, fullness, elapsed);
  regret_.add(regret(published), elapsed, kRegretSeconds);
  busy_regret_.add(cost != 0 && published != 0 ? regret(published) : 0, elapsed, kRegretSeconds);
  stepped_ = relative_error(*estimate(), published) >= kJumpError &&
             (stepped_ || relative_error(level_, before) >= kJumpError);
  accumulate_drift(published, elapsed, now);
}

void Trend::smooth(Cost cost, double elapsed) {
  std::copy_backward(recent_.begin(), recent_.end() - 1, recent_.end());
  recent_[0] = cost;
  count_ = std::min(count_ + 1, kRemembered);

  const double deviation = noise();
  noisy_ = deviation > 0;
  const bool real_change = std::abs(cost - level_) > kStepInDeviations * deviation;
  // A cost that has stopped changing is used as it is, without smoothing.
  const bool at_rest = count_ >= 4 && std::count(recent_.begin(), recent_.begin() + 4, recent_[0]) == 4;
  const double smoothing_seconds = kSmoothingSeconds * std::min(1.0, deviation / std::max(1.0, std::abs(level_)));
  weight_ = !noisy_ || real_change || at_rest ? 1 : 1 + weight_ * std::exp(-elapsed / smoothing_seconds);
  level_ = weight_ == 1 ? cost : level_ + (cost - level_) / weight_;
  // A pod that has just turned busy is never published as idle for the sake of smoothing.
  if (cost > 0 && level_ <= 0) level_ = cost;
}

void Trend::update_averages(Cost cost, bool was_idle, double fullness, double elapsed) {
  size_.add(std::abs(level_), elapsed, kAverageSeconds);
  last_minute_.add(cost, elapsed, kJitterSeconds);
  jitter_.add(std::pow(cost - last_minute_.value(), 2), elapsed, kAverageSeconds);
  idle_share_.add(cost == 0 ? 1 : 0, elapsed, kAverageSeconds);
  idle_starts_.add(cost == 0 && !was_idle ? 1 / std::max(1.0, elapsed) : 0, elapsed, kAverageSeconds);
  usual_fullness_ = std::lerp(fullness, usual_fullness_, std::exp(-elapsed / kFullnessSeconds));
}

void Trend::accumulate_drift(Cost published, double elapsed, Instant now) {
  const double error = relative_error(*estimate(), published);
  if (error == 0) {
    size_drift_ = jitter_drift_ = 0;
    return;
  }
  // Scale-downs take cheap pods, so an error matters most while the pod is, or looks, cheaper than it usually is.
  const double smaller = std::min(std::abs(level_), std::abs(static_cast<double>(published)));
  const double cheapness = std::clamp(size_.value() / std::max(1.0, smaller), 0.5, 2.0);
  // The number of pods that an error misorders grows with the error, and so does the loss for each. Using the third
  // power saves the budget for large errors.
  size_drift_ += std::pow(error, 3) * std::pow(cheapness, 2) * elapsed;

  // Noise changes sign, so it cancels out in this sum. A real change of level does not.
  if (now - first_at_ < kJitterKnownAfter || jitter_.value() == 0) return;
  const double variance = jitter_.value() + std::pow(std::max(kRoundingError, kLeastJitter * std::abs(level_)), 2);
  const double excess = std::pow(level_ - published, 2) / variance - std::pow(kChanceInJitters, 2);
  jitter_drift_ = std::max(0.0, jitter_drift_ + excess * elapsed);
}

void Trend::published() {
  size_drift_ = jitter_drift_ = 0;
  stepped_ = false;
}

std::optional<Cost> Trend::estimate() const {
  if (count_ == 0) return std::nullopt;
  const auto rounded = static_cast<Cost>(std::llround(level_));
  return rounded == 0 && recent_[0] > 0 ? 1 : rounded;
}

// The work that a scale-down loses through the error, assuming that the cost which separates victims from survivors is
// more often low than high. A pod that looks too cheap loses all its work. A pod that looks too expensive loses only
// the work of the cheap pod that is deleted instead.
double Trend::regret(Cost published) const {
  const double wanted = *estimate();
  const double origin =
      std::min<double>({0, wanted, 1.0 * published}) - kNegligibleShare * std::max(1.0, size_.value());
  const double ratio = (wanted - origin) / (published - origin);
  return ratio - 1 - std::log(ratio);
}

bool Trend::is_among_the_worst(Cost published, double fullness, Instant now) const {
  double badness = regret_.value() > 0 ? regret(published) / regret_.value() : 0;
  if (estimate() == 0 && idle_starts_.value() > 0) {
    const double usual_seconds = idle_share_.value() / idle_starts_.value();
    const double likely_seconds = usual_seconds + kIdleDiscount * to_seconds(now - unchanged_since_);
    const double commonness = std::min(1.0, idle_share_.value() / kCommonIdleShare);
    badness = kIdleDiscount * badness + commonness * likely_seconds / kWorthwhileIdleSeconds;
  }
  return badness >= kWorstWhenFull * std::exp(kWorstSteepness * (1 - fullness));
}

bool Trend::has_settled_elsewhere(Cost published, Instant now) const {
  if (count_ < 2 || recent_[0] != recent_[1] || (noisy_ && weight_ != 1)) return false;
  const double wanted = *estimate();
  const double clear_error = std::abs(wanted - published) <= 2 ? kSmallCountError : kPlateauError;
  return relative_error(wanted, published) >= clear_error || now - unchanged_since_ >= kExactAfter;
}

Need Trend::need(Cost published, double fullness, Instant now) const {
  const Cost wanted = estimate().value_or(published);
  if (wanted == published) return Need::none;
  if (wanted > 0 && published <= 0) return Need::urgent;
  // A pod that reports only busy or idle has no larger change to save its tokens for.
  if (usual_fullness_ < kShortFullness && busy_regret_.value() > 0) {
    if (is_among_the_worst(published, fullness, now)) return Need::routine;
    if (fullness < 1) return Need::none;  // a full bucket gains nothing by waiting
  }
  if (stepped_ && wanted > published && wanted > 0) return Need::urgent;
  const double debt = std::max(size_drift_ / kSizeDriftSeconds, jitter_drift_ / kJitterDriftSeconds);
  const bool due = stepped_ || published == 0 || has_settled_elsewhere(published, now) ||
                   debt * std::pow(fullness, kScarcityExponent) >= 1;
  return due ? Need::routine : Need::none;
}

}  // namespace podcost::cost
