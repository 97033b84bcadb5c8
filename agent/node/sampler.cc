#include "agent/node/sampler.h"

#include <algorithm>

#include "agent/base/log.h"

namespace podcost::node {
namespace {

// Memory that grows fast leaves only a few tenths of a second for a rescue.
constexpr auto kGlanceInterval = 100ms;
// A container whose page cache presses on its limit signals a hundred times a second.
constexpr auto kNotificationPause = 50ms;

}  // namespace

Sampler::Sampler(net::Loop& loop, const Options& options, const LocalPods& local_pods, Listener listener)
    : options_(options),
      local_pods_(local_pods),
      listener_(std::move(listener)),
      sample_timer_(loop),
      near_limit_timer_(loop),
      notification_pause_(loop),
      passes_(options.sample_interval, started_) {
  sample_timer_.every(options.sample_interval, [this] { sample_all(); });
  auto hierarchy =
      options.cgroup_root.empty() ? cgroups::find_hierarchy() : cgroups::hierarchy_under(options.cgroup_root);
  if (!hierarchy) {
    log::warn("found no cgroups, so there is no usage and no resizing, but probing goes on: {}", hierarchy.error());
    return;
  }
  tree_.emplace(std::move(*hierarchy));
  apply(tree_->scan(), true);
  if (pods_.empty())
    log::warn("found no cgroups of pods; mount the node's /sys/fs/cgroup over the container's. Probing goes on");
  if (tree_->descriptor() < 0) return;
  notifications_.emplace(loop, tree_->descriptor());
  await_notifications();
}

void Sampler::pod_changed(const LocalPod& local) {
  PodCgroups& pod = pods_[local.pod.cgroup_uid];
  pod.pod_uid = local.pod.uid;
  name_cgroups(pod, local);
  pod.sampler.note_terminations(local.pod, listener_.was_reported, moment(Clock::now()));
  report_kills(pod, local, false);
}

void Sampler::pod_deleted(const LocalPod& local) {
  PodCgroups* pod = find_in(pods_, local.pod.cgroup_uid);
  if (pod == nullptr || pod->pod_uid != local.pod.uid) return;  // a static pod's new mirror has it
  report_kills(*pod, local, true);
  pod->pod_uid.clear();
  pod->sampler.pod_deleted();
  if (pod->sampler.has_no_cgroups()) pods_.erase(local.pod.cgroup_uid);
}

void Sampler::await_notifications() {
  notifications_->wait([this] {
    apply(tree_->drain(), false);
    notification_pause_.after(kNotificationPause, [this] { await_notifications(); });
  });
}

void Sampler::apply(const cgroups::Changes& changes, bool at_start) {
  const Instant now = Clock::now();
  for (const cgroups::Location& location : changes.added) appeared(location, at_start, now);
  for (const cgroups::Location& location : changes.signalled) signalled(location, now);
  for (const cgroups::Location& location : changes.removed) removed(location, now);
}

void Sampler::appeared(const cgroups::Location& location, bool at_start, Instant now) {
  PodCgroups& pod = pods_[location.pod_uid];
  if (location.container_id.empty()) {
    pod.sampler.pod_cgroup_appeared(location.path, now);
    return read_pod_counter(pod, at_start, now);
  }
  const LocalPod* local = local_pods_.find(pod.pod_uid);
  const sample::ContainerCgroup& cgroup =
      pod.sampler.container_appeared(location.container_id, location.path, at_start, read_pod_limit(pod), now);
  read_cgroup(pod, local, cgroup, at_start ? Purpose::sample : Purpose::check_memory, now);
  if (!at_start && tree_->fully_watched()) pod.sampler.seen_at_creation(cgroup);
  close_unwanted(pod);
  if (local == nullptr) return;
  name_cgroups(pod, *local);
  listener_.watcher.container_started(*local);
  if (!local->settings.resize.empty()) listener_.watcher.decide(*local);
}

void Sampler::signalled(const cgroups::Location& location, Instant now) {
  PodCgroups& pod = pods_[location.pod_uid];
  const LocalPod* local = local_pods_.find(pod.pod_uid);
  if (location.container_id.empty()) {
    read_pod_counter(pod, false, now);
  } else if (const sample::ContainerCgroup* cgroup = pod.sampler.find(location.container_id)) {
    const auto kills = cgroups::read_kills(tree_->hierarchy(), location.path);
    if (!kills || !cgroup->shows_kill(*kills)) return;
    read_pod_counter(pod, false, now);
    read_cgroup(pod, local, *cgroup, Purpose::check_memory, now);
    pod.sampler.container_counter(*cgroup, *kills, moment(now));  // it may have gone before that reading
  }
  if (local != nullptr) report_kills(pod, *local, false);
}

void Sampler::removed(const cgroups::Location& location, Instant now) {
  PodCgroups& pod = pods_[location.pod_uid];
  const std::string* container = pod.sampler.removed(location.container_id, now);
  close_unwanted(pod);
  const LocalPod* local = local_pods_.find(pod.pod_uid);
  if (container != nullptr && local != nullptr && local->settings.resize.contains(*container))
    listener_.watcher.container_ended(*local, *container);
}

void Sampler::sample_all() {
  const Instant now = Clock::now();
  const bool scans = passes_.begin(tree_ && tree_->fully_watched() && !pods_.empty(), now);
  if (scans && tree_) apply(tree_->scan(), false);
  bool any_resizable = false;
  for (auto& [cgroup_uid, pod] : pods_) {
    const LocalPod* local = local_pods_.find(pod.pod_uid);
    sample_pod(pod, local, now);
    if (local == nullptr || local->settings.resize.empty()) continue;
    any_resizable = true;
    listener_.watcher.decide(*local);
  }
  std::erase_if(
      pods_, [&](const auto& entry) { return entry.second.pod_uid.empty() && entry.second.sampler.is_abandoned(now); });
  passes_.finish();
  if (options_.resize && any_resizable && !near_limit_timer_.pending())
    near_limit_timer_.after(kGlanceInterval, [this] { read_containers_near_limit(); });
}

void Sampler::sample_pod(PodCgroups& pod, const LocalPod* local, Instant now) {
  for (const sample::ContainerCgroup* cgroup : pod.sampler.begin_pass(local != nullptr ? &local->pod : nullptr, now)) {
    read_cgroup(pod, local, *cgroup, Purpose::sample, Clock::now());
    if (cgroup->name && cgroup->readable) passes_.add(cgroup->window);
  }
  close_unwanted(pod);
  if (local == nullptr) return;
  if (tree_ && !tree_->fully_watched()) read_pod_counter(pod, false, now);
  if (pod.sampler.awaits_stored_report())
    pod.sampler.note_terminations(local->pod, listener_.was_reported, moment(Clock::now()));
  report_kills(pod, *local, false);
}

void Sampler::read_containers_near_limit() {
  bool any_endangered = false;
  for (auto& [cgroup_uid, pod] : pods_) {
    const LocalPod* local = local_pods_.find(pod.pod_uid);
    if (local == nullptr || local->settings.resize.empty()) continue;
    bool endangered = false;
    for (const sample::ContainerCgroup* cgroup : pod.sampler.running()) {
      if (!pod.sampler.is_current(*cgroup) || !listener_.watcher.is_near_limit(*local, *cgroup->name)) continue;
      read_cgroup(pod, local, *cgroup, Purpose::check_memory, Clock::now());
      endangered = any_endangered = true;
    }
    if (!endangered) continue;
    report_kills(pod, *local, false);
    listener_.watcher.decide(*local);
  }
  if (any_endangered) near_limit_timer_.after(kGlanceInterval, [this] { read_containers_near_limit(); });
}

cgroups::Cgroup* Sampler::open(PodCgroups& pod, const sample::ContainerCgroup& cgroup, Instant now) {
  if (const auto known = pod.files.find(cgroup.serial); known != pod.files.end()) return &known->second;
  auto opened = cgroups::Cgroup::open(tree_->hierarchy(), cgroup.path);
  if (opened) return &pod.files.emplace(cgroup.serial, std::move(*opened)).first->second;
  if (cgroup.should_be_readable(now)) log::complain("cgroup", opened.error());
  return nullptr;
}

void Sampler::close_unwanted(PodCgroups& pod) {
  std::erase_if(pod.files, [&](const auto& entry) { return !pod.sampler.is_readable(entry.first); });
}

void Sampler::read_cgroup(PodCgroups& pod, const LocalPod* local, const sample::ContainerCgroup& cgroup,
                          Purpose purpose, Instant now) {
  cgroups::Cgroup* files = open(pod, cgroup, now);
  if (files == nullptr) return;
  const bool is_watched = local != nullptr && cgroup.name && local->settings.resize.contains(*cgroup.name) &&
                          pod.sampler.is_current(cgroup);
  const bool skims = purpose == Purpose::sample && !is_watched && cgroup.may_read_cheaply(passes_.count());
  const auto usage = skims ? files->read_since(*cgroup.window.latest()) : files->read();
  if (!usage) {
    pod.sampler.unreadable(cgroup);
    return close_unwanted(pod);
  }
  const bool shows_kill = cgroup.shows_kill(usage->kills);
  if (shows_kill) read_pod_counter(pod, false, now);
  const auto limit = shows_kill ? read_pod_limit(pod) : std::nullopt;
  const auto sample = pod.sampler.read(cgroup, *usage, limit, purpose, moment(now));
  if (is_watched) listener_.watcher.container_read(*local, *cgroup.name, *usage, sample, now);
  if (sample && local != nullptr) listener_.sample(*local, *cgroup.name, *sample);
}

void Sampler::read_pod_counter(PodCgroups& pod, bool baseline, Instant now) {
  if (version() != 2 || pod.sampler.path().empty()) return;
  if (const auto kills = cgroups::read_kills(tree_->hierarchy(), pod.sampler.path()))
    pod.sampler.pod_counter(*kills, baseline, now);
}

std::optional<Bytes> Sampler::read_pod_limit(const PodCgroups& pod) const {
  if (pod.sampler.path().empty()) return std::nullopt;
  return as_amount<Bytes>(cgroups::read_limit(tree_->hierarchy(), pod.sampler.path()));
}

void Sampler::name_cgroups(PodCgroups& pod, const LocalPod& local) const {
  for (const sample::NamedSample& waited : pod.sampler.name_cgroups(local.pod))
    listener_.sample(local, waited.container, waited.sample);
}

void Sampler::report_kills(PodCgroups& pod, const LocalPod& local, bool last_call) {
  if (!local.resolved || !pod.sampler.has_kills()) return;
  for (const auto& kill : pod.sampler.take_kills(local.pod, read_pod_limit(pod), last_call, moment(Clock::now())))
    listener_.kill(local, kill);
}

void Sampler::each_window(const LocalPod& local,
                          const std::function<void(const std::string&, const sample::Window&)>& visit) const {
  for (const sample::ContainerCgroup* cgroup : running(local)) visit(*cgroup->name, cgroup->window);
}

std::vector<const sample::ContainerCgroup*> Sampler::running(const LocalPod& local) const {
  const PodCgroups* pod = find_in(pods_, local.pod.cgroup_uid);
  if (pod == nullptr) return {};
  return pod->sampler.running();
}

std::optional<Bytes> Sampler::pod_limit(const LocalPod& local) const {
  const PodCgroups* pod = find_in(pods_, local.pod.cgroup_uid);
  return pod == nullptr ? std::nullopt : read_pod_limit(*pod);
}

bool Sampler::has_vanished(const LocalPod& local) const {
  const PodCgroups* pod = find_in(pods_, local.pod.cgroup_uid);
  return pod != nullptr && pod->sampler.has_vanished();
}

}  // namespace podcost::node
