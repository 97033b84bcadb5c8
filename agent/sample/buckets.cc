#include "agent/sample/buckets.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace podcost::sample {

size_t cpu_bucket(double millicores) {
  if (!(millicores >= 5)) return 0;
  return static_cast<size_t>(std::min<double>(kCpuBuckets - 1, std::log1p(millicores / 50) / std::log(1.1)));
}

double bucket_start(size_t bucket) { return 50 * (std::pow(1.1, bucket) - 1); }

double cpu_percentile(std::span<const double> weights, size_t first, double share) {
  double left = share * std::accumulate(weights.begin(), weights.end(), 0.0);
  double result = 0;
  for (size_t i = 0; i < weights.size() && left > 0; ++i) {
    if (weights[i] <= 0) continue;
    result = std::lerp(bucket_start(first + i), bucket_start(first + i + 1), std::min(1.0, left / weights[i]));
    left -= weights[i];
  }
  return result;
}

}  // namespace podcost::sample
