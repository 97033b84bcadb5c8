#include "cgroups/hierarchy.h"

#include <fmt/core.h>
#include <libcgroup.h>
#include <unistd.h>

#include <cstdlib>

namespace podcost::cgroups {
namespace {

bool path_exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

std::string mount_point(const char* controller) {
  char* found = nullptr;
  if (cgroup_get_subsys_mount_point(controller, &found) != 0 || found == nullptr) return {};
  std::string path = found;
  std::free(found);
  return path;
}

}  // namespace

tl::expected<Hierarchy, std::string> find_hierarchy() {
  if (const int error = cgroup_init(); error != 0) {
    return tl::make_unexpected(fmt::format("libcgroup finds no hierarchy: {}", cgroup_strerror(error)));
  }
  const std::string memory = mount_point("memory");
  if (memory.empty()) return tl::make_unexpected("the memory controller is not mounted");
  if (path_exists(memory + "/cgroup.controllers")) return Hierarchy{2, memory, memory, memory};
  Hierarchy found{1, memory, mount_point("cpu"), mount_point("cpuacct"), mount_point("pids")};
  if (found.cpuacct.empty()) return tl::make_unexpected("the cpuacct controller is not mounted");
  return found;
}

tl::expected<Hierarchy, std::string> hierarchy_under(const std::string& root) {
  if (path_exists(root + "/cgroup.controllers")) return Hierarchy{2, root, root, root};
  const auto controller = [&](const char* name) {
    return path_exists(root + "/" + name) ? root + "/" + name : root + "/cpu,cpuacct";
  };
  Hierarchy found{1, root + "/memory", controller("cpu"), controller("cpuacct"), root + "/pids"};
  if (path_exists(found.memory) && path_exists(found.cpuacct)) return found;
  return tl::make_unexpected(fmt::format("{} holds no cgroup hierarchy", root));
}

}  // namespace podcost::cgroups
