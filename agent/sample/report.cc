#include "agent/sample/report.h"

namespace podcost::sample {

void WorkloadUsage::add_cpu(size_t bucket, double seconds) {
  if (cpu_seconds.empty()) cpu_from = bucket;
  if (bucket < cpu_from) {
    cpu_seconds.insert(cpu_seconds.begin(), cpu_from - bucket, 0);
    cpu_from = bucket;
  }
  if (bucket - cpu_from >= cpu_seconds.size()) cpu_seconds.resize(bucket - cpu_from + 1);
  cpu_seconds[bucket - cpu_from] += seconds;
}

}  // namespace podcost::sample
