// The CPU of one sampling pass over this machine's container cgroups, beside a bare pread loop over the same files.
// It only reads. Run it on a node that has pods.
#include <fmt/core.h>

#include "agent/base/process.h"
#include "agent/kube/usage_codec.h"
#include "agent/sample/pod_sampler.h"
#include "agent/sample/usage_accumulator.h"
#include "cgroups/cgroup.h"
#include "cgroups/tree.h"
#include "tests/bench/cpu_ratio.h"

namespace podcost::bench {
namespace {

constexpr size_t kContainers = 220;  // the cgroups that there are get opened again and again to reach this
constexpr int kPasses = 5;

struct Container {
  cgroups::Cgroup cgroup;
  sample::Workload workload;
  sample::PodSampler pod;  // of this one container
};

std::vector<std::string> files_of(const cgroups::Hierarchy& hierarchy, const std::string& path) {
  const std::string memory = hierarchy.memory + path + "/memory.";
  const std::string cpu = hierarchy.cpu + path + "/cpu.";
  if (hierarchy.version == 2) {
    return {cpu + "stat",   cpu + "pressure", memory + "current", memory + "stat",
            memory + "max", memory + "peak",  memory + "events",  memory + "pressure"};
  }
  return {cpu + "stat",
          hierarchy.cpuacct + path + "/cpuacct.usage",
          memory + "usage_in_bytes",
          memory + "stat",
          memory + "limit_in_bytes",
          memory + "max_usage_in_bytes",
          memory + "oom_control"};
}

int measure(const cgroups::Hierarchy& hierarchy) {
  std::vector<cgroups::Location> found = cgroups::Tree(hierarchy).scan().added;
  std::erase_if(found, [](const cgroups::Location& location) { return location.container_id.empty(); });
  std::vector<Container> containers;
  std::vector<cgroups::File> files;
  for (size_t i = 0; i < kContainers && !found.empty(); ++i) {
    const std::string& path = found[i % found.size()].path;
    auto cgroup = cgroups::Cgroup::open(hierarchy, path);
    if (!cgroup) continue;
    containers.push_back(
        {std::move(*cgroup),
         {"default", "ReplicaSet", fmt::format("workload-{}", i / 2), fmt::format("container-{}", i % 2)}});
    const std::string& id = found[i % found.size()].container_id;
    containers.back().pod.container_appeared(id, path, true, std::nullopt, Clock::now());
    containers.back().pod.name_cgroups({.containers = {{.name = containers.back().workload.container, .id = id}}});
    for (const std::string& name : files_of(hierarchy, path)) files.push_back(cgroups::File::open(name));
  }
  if (containers.empty()) {
    fmt::print(stderr, "error: this machine has no container cgroups; run this on a node\n");
    return 1;
  }

  sample::UsageAccumulator ledger("epoch", kube::encoded_size);
  Instant now = Clock::now();
  const auto bare = [&] {
    cgroups::Buffer buffer;
    for (size_t i = 0; i < kPasses * files.size(); ++i) files[i % files.size()].read(buffer);
  };
  fmt::print("cgroup v{}, {} containers over {} cgroups\n", hierarchy.version, containers.size(), found.size());
  for (const bool all_busy : {true, false}) {
    const auto ours = [&] {
      for (size_t i = 0; i < kPasses * containers.size(); ++i) {
        Container& container = containers[i % containers.size()];
        if (i % containers.size() == 0) now += 1s;
        for (const sample::ContainerCgroup* due : container.pod.begin_pass(nullptr, now)) {
          const auto& last = due->window.latest();
          const auto usage = all_busy || !last ? container.cgroup.read() : container.cgroup.read_since(*last);
          if (!usage) continue;
          const sample::Moment at{now, wall_now()};
          if (const auto sample =
                  container.pod.read(*due, *usage, std::nullopt, sample::PodSampler::Purpose::sample, at))
            ledger.add(container.workload, *sample, at.wall);
        }
      }
    };
    const Ratio result = compare_cpu(21, ours, bare);
    fmt::print("{:34}{:.2f} ms a pass, beside {:.2f} ms: {:.2f}x\n",
               all_busy ? "every file of every container" : "idle containers passed over", 1000 * result.ours / kPasses,
               1000 * result.bare / kPasses, result.ratio);
  }
  return 0;
}

}  // namespace
}  // namespace podcost::bench

int main() {
  podcost::raise_descriptor_limit();
  const auto hierarchy = podcost::cgroups::find_hierarchy();
  if (hierarchy) return podcost::bench::measure(*hierarchy);
  fmt::print(stderr, "error: {}\n", hierarchy.error());
  return 1;
}
