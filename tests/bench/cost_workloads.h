// Costs over time, one for every 5 s probe, as different kinds of pod would report them.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>
#include <vector>

#include "agent/cost/cost.h"

namespace podcost::bench {

using Costs = std::vector<cost::Cost>;
using Random = std::mt19937_64;

inline constexpr int kStepSeconds = 5;
inline constexpr int kHours = 6;
inline constexpr int kTicks = kHours * 3600 / kStepSeconds;

inline double gauss(Random& random, double mean, double deviation) {
  return std::normal_distribution(mean, deviation)(random);
}
inline double log_normal(Random& random, double median, double sigma) {
  return median * std::exp(gauss(random, 0, sigma));
}
inline double exponential(Random& random, double mean) { return std::exponential_distribution(1 / mean)(random); }
inline cost::Cost count_of(double value) { return static_cast<cost::Cost>(std::max(0L, std::lround(value))); }

// What a worker reports while it has a job: the seconds of work that it would lose, 1, or the job's size.
enum class Reports { age, busy, size };

// A queue worker. `sigma` is the spread of the logarithm of its jobs' lengths.
inline Costs jobs(Random& random, double median_seconds, double mean_idle_seconds, double sigma = 0.8,
                  Reports reports = Reports::age) {
  const size_t warm_up = 2000 + (sigma < 0.8 ? random() % 2000 : 0);  // or workers with even jobs would keep step
  Costs costs;
  while (costs.size() < warm_up + kTicks) {
    costs.resize(costs.size() + static_cast<size_t>(exponential(random, mean_idle_seconds) / kStepSeconds));
    const int ticks = std::max(1, static_cast<int>(log_normal(random, median_seconds, sigma) / kStepSeconds));
    for (int tick = 1; tick <= ticks; ++tick)
      costs.push_back(reports == Reports::busy ? 1 : (reports == Reports::age ? tick : ticks) * kStepSeconds);
  }
  costs.erase(costs.begin(), costs.begin() + static_cast<ptrdiff_t>(warm_up));
  costs.resize(kTicks);
  return costs;
}

// A worker that runs several jobs at a time, and reports the sum of their ages.
inline Costs slots(Random& random, int count, double median_seconds, double mean_idle_seconds) {
  Costs sum(kTicks);
  while (count-- > 0)
    std::ranges::transform(sum, jobs(random, median_seconds, mean_idle_seconds), sum.begin(), std::plus());
  return sum;
}

// Open connections: a level that wanders over half an hour, with counting noise.
inline Costs connections(Random& random) {
  const double memory = std::exp(-kStepSeconds / 1800.0);
  double level = gauss(random, 0, 1);
  Costs costs(kTicks);
  for (cost::Cost& cost : costs) {
    level = memory * level + std::sqrt(1 - memory * memory) * gauss(random, 0, 1);
    const double mean = 200 * std::exp(0.7 * level);
    cost = count_of(gauss(random, mean, std::sqrt(mean)));
  }
  return costs;
}

// Connections that a balancer spreads evenly. They arrive at random, on a daily wave that all pods share: `swing` is
// its height as a share of the mean, and `day` the share of it that has passed at the start.
inline Costs balanced(Random& random, double mean, double seconds_each, double swing, double day) {
  const double share = kStepSeconds / seconds_each;
  const auto level = [&](int tick) {
    return mean * (1 + swing * std::sin(2 * std::numbers::pi * (day + tick * kStepSeconds / 86400.0)));
  };
  int open = std::poisson_distribution(level(0))(random);
  Costs costs(kTicks);
  for (int tick = 0; tick < kTicks; ++tick) {
    open -= std::binomial_distribution(open, share)(random);
    costs[tick] = open += std::poisson_distribution(level(tick) * share)(random);
  }
  return costs;
}

// CPU use: each pod has its own level. Of its noise, the share `memory` carries over to the next probe.
inline Costs steady(Random& random, double noise = 0.1, double memory = 0) {
  const double mean = log_normal(random, 300, 0.6);
  double offset = 0;
  Costs costs(kTicks);
  for (cost::Cost& cost : costs) {
    offset = memory * offset + std::sqrt(1 - memory * memory) * gauss(random, 0, noise);
    cost = count_of(mean * (1 + offset));
  }
  return costs;
}

// A few sessions at a time, about six, that last a quarter of an hour each.
inline Costs sessions(Random& random) {
  int open = std::poisson_distribution(6.0)(random);
  constexpr double kShare = kStepSeconds / 900.0;
  Costs costs(kTicks);
  for (cost::Cost& cost : costs) {
    cost = open += std::poisson_distribution(6 * kShare)(random) - std::binomial_distribution(open, kShare)(random);
  }
  return costs;
}

// CPU use with 20% noise, whose level changes about every twenty minutes.
inline Costs shifting(Random& random) {
  Costs costs;
  while (costs.size() < kTicks) {
    const double mean = log_normal(random, 300, 1);
    for (int left = static_cast<int>(exponential(random, 1200) / kStepSeconds); left >= 0; --left) {
      costs.push_back(count_of(gauss(random, mean, 0.2 * mean)));
    }
  }
  costs.resize(kTicks);
  return costs;
}

// Requests in flight: each pod has its own level, of a few, and every probe sees another draw.
inline Costs requests(Random& random) {
  std::poisson_distribution in_flight(log_normal(random, 3, 0.8));
  Costs costs(kTicks);
  for (cost::Cost& cost : costs) cost = in_flight(random);
  return costs;
}

}  // namespace podcost::bench
