// Finds where the cgroup controllers are mounted.
#pragma once

#include <string>
#include <tl/expected.hpp>

namespace podcost::cgroups {

// On v2 the first three paths are the same. A hybrid host counts as v1.
struct Hierarchy {
  int version = 2;
  std::string memory;
  std::string cpu;
  std::string cpuacct;
  std::string pids;  // v1 only; empty if it is not mounted
};

// Asks libcgroup, which reads the mount table.
tl::expected<Hierarchy, std::string> find_hierarchy();

// For cgroups mounted somewhere else, since libcgroup cannot be given a root.
tl::expected<Hierarchy, std::string> hierarchy_under(const std::string& root);

}  // namespace podcost::cgroups
