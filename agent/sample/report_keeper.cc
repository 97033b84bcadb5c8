#include "agent/sample/report_keeper.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace podcost::sample {
namespace {

// A refusal lasts until someone acts, so the pauses double until they are rare in the audit log.
constexpr Duration kFirstPause = 2s;
constexpr Duration kLongestPause = 2min;
// After an outage, a kill that waits must still be reported within 30 s.
constexpr Duration kLongestPauseInOutage = 15s;
// A new node shows up soon, but with some samples.
constexpr Duration kFirstReportDelay = 10s;
// A need that has grown by less can wait for the next report: a learnt limit has more room than that.
constexpr double kNewsworthyGrowth = 1.1;

// Drops what does not fit in `room`, and returns the most that the rest can take when it is stored.
template <typename Entry>
size_t trim_to(size_t room, std::map<Workload, Entry>& entries, size_t (*days_of)(const Entry&)) {
  constexpr size_t kBytesOfKeys = 170, kBytesOfDay = 28;
  size_t taken = 0;
  std::erase_if(entries, [&](const auto& entry) {
    const auto& [ns, kind, name, container] = entry.first;
    const size_t size =
        kBytesOfKeys + ns.size() + kind.size() + name.size() + container.size() + kBytesOfDay * days_of(entry.second);
    if (taken + size > room) return true;
    taken += size;
    return false;
  });
  return taken;
}

}  // namespace

ReportKeeper::ReportKeeper(const Rules& rules, Ledger ledger)
    : rules_(rules), ledger_(std::move(ledger)), adopted_(!rules.enabled) {}

ReportKeeper::Next ReportKeeper::start() const {
  return {rules_.enabled ? Next::Step::read_report : Next::Step::nothing};
}

ReportKeeper::Next ReportKeeper::report_read(const Answer& answer, std::string version, const Report& stored,
                                             Instant now) {
  if (answer.kind == Answer::Kind::transient) return retry(answer, "read the NodeUsage");
  version_ = std::move(version);
  if (!std::exchange(adopted_, true)) {
    ledger_.adopt(stored);
    daybook_.adopt(stored.daily);
    journal_.adopt(stored);
    lessons_.merge(stored.lessons, stored.time);
    // Anywhere in the interval, so that agents that are upgraded together do not write together.
    due_ = now + (answer.ok() ? rules_.jitter(rules_.interval) - rules_.interval / 2
                              : rules_.jitter(std::min(rules_.interval, kFirstReportDelay)));
  }
  if (!answer.ok() && answer.kind != Answer::Kind::missing) return retry(answer, "read the NodeUsage");
  return {Next::Step::read_node};
}

ReportKeeper::Next ReportKeeper::node_read(const Answer& answer, std::string uid) {
  if (!answer.ok()) return retry(answer, "read the Node that --node-name names");
  node_uid_ = std::move(uid);
  ready_ = true;
  return {};
}

void ReportKeeper::add(const model::Pod& pod, const std::string& container, const Sample& sample, WallTime wall) {
  const model::Container* spec = pod.container(container);
  ledger_.add({pod.ns, pod.owner.kind, pod.owner.name, container}, sample, wall,
              spec != nullptr ? model::Amounts{spec->sizes.cpu.request, spec->sizes.memory.request} : model::Amounts{});
  if (pod.owner.kind != "Pod") daybook_.add(lasting_workload(pod, container), sample, wall);
}

void ReportKeeper::add(const Workload& workload, const Need& need, WallTime wall) {
  (need.is_reported ? lessons_ : unreported_lessons_).add(workload, need.amount, wall);
  if (!need.is_reported || !need.was_short || need.amount == 0 || need.amount + kMiB <= need_of(workload)) return;
  Bytes& hurried = last_hurried_[workload];
  if (need.amount < scaled(hurried, kNewsworthyGrowth)) return;
  hurried = need.amount;
  unreported_lesson_ = true;
}

Bytes ReportKeeper::need_of(const Workload& workload) const {
  return std::max(lessons_.need_of(workload), unreported_lessons_.need_of(workload));
}

void ReportKeeper::add(const Workload& workload, const Kill& kill, WallTime wall) {
  ledger_.add(workload, kill, wall);
  unreported_kill_ = true;
}

void ReportKeeper::add(model::PodEnd end) {
  journal_.add(std::move(end));
  unreported_end_ = true;
}

Report ReportKeeper::peek(const std::string& ns, bool with_samples, WallTime wall) {
  Report report = with_samples ? ledger_.peek(ns, wall) : Report{.time = wall};
  if (with_samples) report.daily = daybook_.report(wall);
  std::erase_if(report.daily, [&](const auto& entry) { return !ns.empty() && entry.first.ns != ns; });
  journal_.expire(wall);
  std::copy_if(journal_.ends().begin(), journal_.ends().end(), std::back_inserter(report.ends),
               [&](const model::PodEnd& end) { return ns.empty() || end.ns == ns; });
  report.ends_dropped_at = journal_.dropped_at();
  return report;
}

std::optional<ReportKeeper::Due> ReportKeeper::due(Instant now) const {
  if (!may_write()) return std::nullopt;
  if (unreported_kill_ && now - last_kill_report_ >= rules_.kill_interval) return Due{true, now};
  if (unreported_lesson_ && now - last_lesson_report_ >= rules_.kill_interval) return Due{true, now};
  if (now >= due_) return Due{false, due_};
  return std::nullopt;
}

ReportKeeper::Write ReportKeeper::write(const NodeTotals& totals, WallTime wall, Instant now) {
  ready_ = false;
  sent_ = {wall, now, std::exchange(unreported_kill_, false), std::exchange(unreported_lesson_, false),
           std::exchange(unreported_end_, false)};
  journal_.expire(wall);
  lessons_.expire(wall);
  unreported_lessons_.expire(wall);
  std::erase_if(last_hurried_, [&](const auto& entry) { return entry.second > lessons_.need_of(entry.first); });

  LessonsByWorkload lessons = lessons_.all();
  std::map<Workload, DailyUsage> daily = daybook_.report(wall);
  const size_t taken =
      journal_.bytes() +
      trim_to<Lesson>(kMaxReportBytes / 8, lessons, [](const Lesson& lesson) { return lesson.needs.size(); }) +
      trim_to<DailyUsage>(kMaxReportBytes / 4, daily, [](const DailyUsage& usage) { return usage.days.size(); });
  Report report = ledger_.report(totals, wall, kMaxReportBytes - taken);
  report.daily = std::move(daily);
  report.lessons = std::move(lessons);
  report.ends = journal_.ends();
  report.ends_dropped_at = journal_.dropped_at();
  return {std::move(report), version_, node_uid_};
}

ReportKeeper::Next ReportKeeper::written(const Answer& answer, std::string version, Instant now) {
  if (sent_.had_kill && (answer.ok() || answer.maybe_applied)) last_kill_report_ = sent_.at;
  if (sent_.had_lesson && (answer.ok() || answer.maybe_applied)) last_lesson_report_ = sent_.at;
  if (answer.ok()) {
    version_ = std::move(version);
    ledger_.stored(sent_.wall);
    failures_ = 0;
    due_ = now + rules_.interval;
    ready_ = true;
    return {};
  }
  unreported_kill_ = unreported_kill_ || sent_.had_kill;
  unreported_lesson_ = unreported_lesson_ || sent_.had_lesson;
  unreported_end_ = unreported_end_ || sent_.had_end;
  if (answer.kind == Answer::Kind::missing && version_.empty()) {
    return {Next::Step::read_report, rules_.interval, "nodeusage crd",
            "the NodeUsage CRD is not installed, so no samples are stored; install it, or pass --samples off"};
  }
  if (answer.kind == Answer::Kind::missing || answer.kind == Answer::Kind::conflict)
    return {Next::Step::read_report, next_pause()};
  return retry(answer, "write the NodeUsage");
}

std::optional<bool> ReportKeeper::was_reported(const std::string& kill_id) const {
  return adopted_ ? std::optional(ledger_.has_kill(kill_id)) : std::nullopt;
}

Duration ReportKeeper::next_pause() {
  const Duration pause = std::min(kFirstPause * (1 << failures_), kLongestPause);
  if (pause < kLongestPause) ++failures_;
  return rules_.jitter(pause);
}

ReportKeeper::Next ReportKeeper::retry(const Answer& answer, std::string_view what) {
  Duration pause = next_pause();
  if (answer.kind == Answer::Kind::transient) pause = std::min(pause, rules_.jitter(kLongestPauseInOutage));
  return {Next::Step::read_report, answer.retry_after + pause, fmt::format("nodeusage {}", answer.status),
          fmt::format("cannot {}: {}", what, answer.error)};
}

}  // namespace podcost::sample
