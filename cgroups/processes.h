// Counts and finds the processes in a cgroup and its children, and reads when the cgroup was created.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

#include "cgroups/hierarchy.h"

namespace podcost::cgroups {

// These keep one count to a few milliseconds. What lies beyond them is left out.
inline constexpr int64_t kMaxProcesses = 10'000;
inline constexpr int kMaxSubgroups = 64;

// Nothing if the cgroup has no process. v1 hides processes outside the reader's PID namespace. If all are hidden, this
// returns the number of threads, from the pids controller.
std::optional<int64_t> count_processes(const Hierarchy& hierarchy, const std::string& path);

// The oldest process that the reader can see. A younger process may have left the container's namespaces.
std::optional<int> oldest_process(const Hierarchy& hierarchy, const std::string& path,
                                  const std::string& proc = "/proc");

// When the cgroup was made.
std::optional<std::chrono::system_clock::time_point> read_creation_time(const Hierarchy& hierarchy,
                                                                        const std::string& path);

}  // namespace podcost::cgroups
