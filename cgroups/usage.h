// Defines one reading of a cgroup's CPU and memory use, in the same terms for cgroup v1 and v2.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

namespace podcost::cgroups {

using Bytes = int64_t;

struct Kills {
  int64_t processes = 0;
  int64_t groups = 0;  // kills of the whole cgroup; v2 since Linux 5.17
};

struct Usage {
  std::chrono::microseconds cpu{};
  std::chrono::microseconds throttled{};
  int64_t periods = 0;
  int64_t throttled_periods = 0;
  std::optional<std::chrono::microseconds> cpu_stall;  // pressure, "some"
  std::optional<std::chrono::microseconds> memory_stall;

  Bytes current = 0;
  Bytes working_set = 0;
  Bytes anonymous = 0;
  Bytes need = 0;  // what the kernel cannot drop: anonymous memory and tmpfs files, swapped too; its own structures
  std::optional<Bytes> limit;
  std::optional<Bytes> peak;  // over the cgroup's life, with page cache
  Kills kills;
};

}  // namespace podcost::cgroups
