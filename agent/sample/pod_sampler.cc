#include "agent/sample/pod_sampler.h"

#include <algorithm>
#include <utility>

namespace podcost::sample {
namespace {

// How long a cgroup waits for pod status to name it. After that it is taken for the sandbox, and no longer read.
constexpr auto kNamingPatience = 60s;
// A container that is older than the agent is in its pod's status already.
constexpr auto kPatienceWithOldCgroups = 5s;
// Status names nearly every container within a few seconds; this bounds what a sandbox holds.
constexpr size_t kMaxBacklog = 30;
// An idle container's limit and page cache can change without a change in the two counters that the cheap read checks.
constexpr uint64_t kPassesPerFullReading = 15;
// On v1 the controllers' directories appear and go one by one.
constexpr auto kAppearingTime = 5s;
// A cgroup that has used more CPU was found late. It used that CPU over an unknown time, which must not look like a
// spike.
constexpr auto kMostCpuAtCreation = 100ms;
// By then a runtime that makes cgroups for containers has made them.
constexpr auto kStandInDelay = 15s;
// The watch may show a pod only after its cgroups have gone.
constexpr auto kWatchPatience = 10s;

}  // namespace

// The id spreads the full readings of a node over the passes.
bool ContainerCgroup::may_read_cheaply(uint64_t pass) const {
  return window.latest() && (pass + stable_hash(id)) % kPassesPerFullReading != 0;
}

bool ContainerCgroup::should_be_readable(Instant now) const {
  return name && !window.latest() && now - appeared > kAppearingTime;
}

void PodSampler::pod_cgroup_appeared(const std::string& path, Instant now) {
  touched_ = now;
  path_ = path;
  vanished_ = false;
}

const ContainerCgroup& PodSampler::container_appeared(const std::string& id, const std::string& path, bool at_start,
                                                      std::optional<Bytes> pod_limit, Instant now) {
  touched_ = now;
  // The pod's cgroup may have stood in for a container that was slow to start.
  std::erase_if(cgroups_, [&](const ContainerCgroup& other) { return other.id.empty() || other.id == id; });
  cgroups_.reserve(cgroups_.size() + 1);  // each is large, so none is kept spare
  return cgroups_.emplace_back(ContainerCgroup{.id = id,
                                               .path = path,
                                               .appeared = now,
                                               .first_pod_limit = pod_limit,
                                               .serial = ++serials_,
                                               .older_than_agent = at_start});
}

void PodSampler::seen_at_creation(const ContainerCgroup& cgroup) {
  const auto& first = cgroup.window.latest();
  if (!first || first->cpu < kMostCpuAtCreation) own(cgroup).window.begin_at_creation(cgroup.appeared);
}

const std::string* PodSampler::removed(const std::string& id, Instant now) {
  touched_ = now;
  vanished_ = vanished_ || id.empty();
  const ContainerCgroup* cgroup = find(id);
  if (cgroup == nullptr) return nullptr;
  own(*cgroup).gone = now;
  own(*cgroup).readable = false;
  return is_current(*cgroup) ? &*cgroup->name : nullptr;
}

std::vector<const ContainerCgroup*> PodSampler::begin_pass(const model::Pod* pod, Instant now) {
  if (pod != nullptr) stand_in_pod_cgroup(*pod, now);
  if (std::erase_if(cgroups_, [&](const ContainerCgroup& c) { return c.gone && now - *c.gone > kNamingPatience; }) > 0)
    cgroups_.shrink_to_fit();
  std::vector<const ContainerCgroup*> due;
  due.reserve(cgroups_.size());
  for (ContainerCgroup& cgroup : cgroups_) {
    const auto patience = cgroup.older_than_agent && pod != nullptr ? kPatienceWithOldCgroups : kNamingPatience;
    if (cgroup.gone) continue;
    if (cgroup.name || now - cgroup.appeared <= patience) {
      due.push_back(&cgroup);
    } else {
      cgroup.readable = false;
      cgroup.backlog = std::vector<Sample>();
    }
  }
  return due;
}

// Under gVisor and Kata the containers' cgroups are empty or missing, and the pod's has the totals.
void PodSampler::stand_in_pod_cgroup(const model::Pod& pod, Instant now) {
  const auto is_alive = [](const ContainerCgroup& c) {
    return !c.id.empty() && !c.gone && c.name && c.window.latest() && c.window.latest()->current > 0;
  };
  has_container_cgroups_ = has_container_cgroups_ || std::any_of(cgroups_.begin(), cgroups_.end(), is_alive);
  if (has_container_cgroups_ || path_.empty() || vanished_ || find("") != nullptr || now - touched_ <= kStandInDelay)
    return;
  if (std::none_of(pod.containers.begin(), pod.containers.end(), [](auto& c) { return c.running; })) return;
  for (ContainerCgroup& cgroup : cgroups_) cgroup.name.reset();
  cgroups_.push_back({.path = path_,
                      .name = pod.containers.size() == 1 ? pod.containers.front().name : "",
                      .appeared = now,
                      .serial = ++serials_,
                      .older_than_agent = true});
}

std::optional<Sample> PodSampler::read(const ContainerCgroup& cgroup, const cgroups::Usage& usage,
                                       std::optional<Bytes> pod_limit, Purpose purpose, const Moment& at) {
  ContainerCgroup& it = own(cgroup);
  it.readable = true;
  if (it.shows_kill(usage.kills)) {
    // The pod's limit is the lower one where the kubelet has failed to raise it.
    const std::optional<Bytes> limit = as_amount<Bytes>(usage.limit);
    it.limit_at_kill = limit ? std::min(*limit, pod_limit.value_or(*limit)) : pod_limit.value_or(Bytes{});
  }
  if (!it.id.empty())
    kills_.container_counter(it.id, usage.kills, it.older_than_agent && !it.window.latest(), at.wall, at.now);
  if (purpose == Purpose::check_memory) {
    it.window.check_memory(usage);
    return std::nullopt;
  }
  std::optional<Sample> sample = it.window.observe(usage, at.now);
  if (!sample || it.name) return sample;
  if (it.backlog.size() < kMaxBacklog && !it.older_than_agent) it.backlog.push_back(*sample);
  return std::nullopt;
}

void PodSampler::container_counter(const ContainerCgroup& cgroup, const cgroups::Kills& kills, const Moment& at) {
  kills_.container_counter(cgroup.id, kills, false, at.wall, at.now);
}

void PodSampler::pod_deleted() {
  std::erase_if(cgroups_, [](const ContainerCgroup& cgroup) { return cgroup.gone.has_value(); });
}

const ContainerCgroup* PodSampler::find(std::string_view id) const {
  const auto found = std::find_if(cgroups_.begin(), cgroups_.end(), [&](auto& cgroup) { return cgroup.id == id; });
  return found == cgroups_.end() ? nullptr : &*found;
}

bool PodSampler::is_current(const ContainerCgroup& cgroup) const {
  return cgroup.name && std::none_of(cgroups_.begin(), cgroups_.end(), [&](const ContainerCgroup& other) {
           return other.appeared > cgroup.appeared && other.name == cgroup.name;
         });
}

std::vector<const ContainerCgroup*> PodSampler::running() const {
  std::vector<const ContainerCgroup*> found;
  for (const ContainerCgroup& cgroup : cgroups_) {
    if (cgroup.name && cgroup.readable) found.push_back(&cgroup);
  }
  std::sort(found.begin(), found.end(),
            [](auto* a, auto* b) { return std::tie(a->name, b->appeared) < std::tie(b->name, a->appeared); });
  found.erase(std::unique(found.begin(), found.end(), [](auto* a, auto* b) { return a->name == b->name; }),
              found.end());
  return found;
}

bool PodSampler::is_readable(uint32_t serial) const {
  return std::any_of(cgroups_.begin(), cgroups_.end(), [&](auto& c) { return c.serial == serial && c.readable; });
}

bool PodSampler::is_abandoned(Instant now) const { return has_no_cgroups() && now - touched_ > kWatchPatience; }

}  // namespace podcost::sample
