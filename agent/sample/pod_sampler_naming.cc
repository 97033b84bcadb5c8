// The half of the PodSampler that joins cgroups with what pod status says of them.
#include <algorithm>
#include <utility>

#include "agent/sample/pod_sampler.h"
#include "agent/sample/usage_accumulator.h"

namespace podcost::sample {
namespace {

// Status and the agent's start are both in whole seconds, so a kill at the very start may be from before it.
constexpr auto kStartUncertainty = 2s;
// A peak this near a limit was cut off by that limit.
constexpr double kAtTheLimit = 0.9;

const model::Container* container_with_id(const model::Pod& pod, const std::string& id) {
  const auto found = std::find_if(pod.containers.begin(), pod.containers.end(), [&](const model::Container& container) {
    return container.id == id || std::any_of(container.terminations.begin(), container.terminations.end(),
                                             [&](const model::Termination& ended) { return ended.container_id == id; });
  });
  return id.empty() || found == pod.containers.end() ? nullptr : &*found;
}

// For a kill that nothing names: a container that has been killed before, else one that is not running, else the first.
const model::Container& likeliest_victim(const model::Pod& pod) {
  const auto suspicion = [](const model::Container& c) {
    return std::pair(std::any_of(c.terminations.begin(), c.terminations.end(), [](auto& t) { return t.out_of_memory; }),
                     !c.running && c.role != model::Container::Role::init);
  };
  return *std::max_element(pod.containers.begin(), pod.containers.end(),
                           [&](auto& a, auto& b) { return suspicion(a) < suspicion(b); });
}

// The limit and the use at the time of the kill, from the best source available. `cgroup` may be null.
Kill measure_kill(const FoundKill& found, const model::Container& container, const ContainerCgroup* cgroup,
                  std::optional<Bytes> pod_limit) {
  Kill kill{.time = found.time, .id = found.id, .limit = container.applied.value_or(container.sizes).memory.limit};
  const cgroups::Usage* latest = cgroup != nullptr && cgroup->window.latest() ? &*cgroup->window.latest() : nullptr;
  if (latest != nullptr && found.seen_in_cgroup && cgroup->limit_at_kill > 0) {
    kill.limit = cgroup->limit_at_kill;
  } else {
    if (latest != nullptr && latest->limit) kill.limit = Bytes(*latest->limit);
    kill.limit = std::min(kill.limit, pod_limit.value_or(Bytes::max()));
  }
  if (latest != nullptr && (found.seen_in_cgroup || kill.limit == 0))
    kill.used = Bytes(latest->peak.value_or(kill.limit == 0 ? latest->current : 0));
  // The kubelet can put a stale pod limit right between the kill and the reading. The peak then shows which one killed.
  const Bytes outer = cgroup != nullptr ? cgroup->first_pod_limit.value_or(Bytes{}) : Bytes{};
  if (outer > 0 && outer < kill.limit && kill.used > scaled(outer, kAtTheLimit) && kill.used <= outer + kMiB)
    kill.limit = outer;
  // The peak of a container that has since been made smaller says nothing of this kill.
  if (kill.limit > 0) kill.used = std::min(kill.used, kill.limit);
  return kill;
}

}  // namespace

std::vector<NamedSample> PodSampler::name_cgroups(const model::Pod& pod) {
  std::vector<NamedSample> waited;
  if (find("") != nullptr) return waited;  // the pod's cgroup stands in
  for (ContainerCgroup& cgroup : cgroups_) {
    const model::Container* container = cgroup.name ? nullptr : container_with_id(pod, cgroup.id);
    if (container == nullptr) continue;
    cgroup.name = container->name;
    for (const Sample& sample : std::exchange(cgroup.backlog, {})) waited.push_back({container->name, sample});
    // A container that started and ended between two samples still gets an entry in the report.
    if (cgroup.gone && !cgroup.window.millicores())
      waited.push_back({container->name, {.peak_need = cgroup.window.peak_need()}});
  }
  return waited;
}

void PodSampler::note_terminations(const model::Pod& pod, const WasReported& was_reported, const Moment& at) {
  const WallTime start = at.start_time();
  awaits_stored_report_ = false;
  for (const model::Container& container : pod.containers) {
    for (const model::Termination& ended : container.terminations) {
      if (!ended.out_of_memory) continue;
      const bool earlier = ended.time <= start + kStartUncertainty && find(ended.container_id) == nullptr;
      // For an older kill, the stored report no longer shows whether it was counted.
      if (earlier && start - ended.time < kRetention) {
        const auto reported = was_reported(kill_id(ended.container_id, 1));
        awaits_stored_report_ = awaits_stored_report_ || !reported;
        if (reported == false) kills_.termination(ended, true, at.now);
      } else if (!earlier || pod.created >= start) {
        kills_.termination(ended, false, at.now);
      }
    }
  }
}

std::vector<NamedKill> PodSampler::take_kills(const model::Pod& pod, std::optional<Bytes> pod_limit, bool last_call,
                                              const Moment& at) {
  std::vector<NamedKill> taken;
  if (pod.containers.empty()) return taken;
  // In a pod of one container a kill needs no name: nothing else in it grows.
  const auto is_named = [&](const std::string& id) {
    return pod.containers.size() == 1 || container_with_id(pod, id) != nullptr;
  };
  for (const FoundKill& found : kills_.take(is_named, last_call, at.wall, at.now)) {
    const ContainerCgroup* cgroup = found.container_id.empty() ? nullptr : find(found.container_id);
    const model::Container* container =
        cgroup != nullptr && cgroup->name ? pod.container(*cgroup->name) : container_with_id(pod, found.container_id);
    if (container == nullptr) container = &likeliest_victim(pod);
    Kill kill = measure_kill(found, *container, cgroup, pod_limit);
    kill.pod = pod.name;
    taken.push_back({container->name, std::move(kill), found.time < at.start_time()});
  }
  return taken;
}

}  // namespace podcost::sample
