// Defines the buckets of every CPU histogram. Bucket n starts at 5 × (1.1^n − 1) / 0.1 millicores.
#pragma once

#include <span>

namespace podcost::sample {

inline constexpr size_t kCpuBuckets = 100;  // the last starts at 626 cores

size_t cpu_bucket(double millicores);
double bucket_start(size_t bucket);

// The millicores below which `share` of the weight lies, taking each bucket's weight as evenly spread. `weights` begins
// at bucket `first`.
double cpu_percentile(std::span<const double> weights, size_t first, double share);

}  // namespace podcost::sample
