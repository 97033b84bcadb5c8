#include "agent/node/annotator.h"

#include "agent/base/log.h"
#include "agent/kube/writes.h"

namespace podcost::node {
namespace {

Allowance pressing_allowance(const Options& options) {
  return {from_seconds(1 / options.gate_writes_per_second), options.gate_write_burst};
}

using WriteOutcome = cost::Publication::Outcome;

WriteOutcome outcome_of(const kube::Reply& reply) {
  if (reply.ok()) return WriteOutcome::stored;
  return reply.maybe_applied ? WriteOutcome::unclear : reply.transient() ? WriteOutcome::failed : WriteOutcome::refused;
}

}  // namespace

Annotator::Annotator(kube::Api& api, const Options& options, const Roster& roster, Events& events, Listener listener)
    : api_(api),
      roster_(roster),
      events_(events),
      listener_(std::move(listener)),
      terms_{options.cost_annotation,
             {from_seconds(3600 / options.pod_writes_per_hour), options.pod_write_burst},
             options.dry_run},
      gate_budget_(pressing_allowance(options), Clock::now()),
      hold_budget_(pressing_allowance(options), Clock::now()) {}

Annotator::Annotated& Annotator::entry_for(const Member& member) {
  if (Annotated* known = find_in(pods_, member.pod.uid)) return *known;
  return pods_.emplace(member.pod.uid, Annotated{cost::Publication(terms_, member.pod, wall_now(), Clock::now())})
      .first->second;
}

const cost::Publication* Annotator::find(const std::string& uid) const {
  const Annotated* entry = find_in(pods_, uid);
  return entry != nullptr ? &entry->publication : nullptr;
}

void Annotator::review(const Member& member) {
  if (!member.resolved) return;
  const model::Pod& pod = member.pod;
  Annotated& entry = entry_for(member);
  cost::Publication::Duties duties = listener_.duties(member);
  const bool for_a_hold = duties.state.hold != pod.state.hold || duties.state.claim != pod.state.claim;
  entry.publication.review(pod, std::move(duties), Clock::now());
  if (entry.publication.is_foreign() && member.settings.costed && pod.active()) {
    events_.tell(pod, *settings::event_for(settings::foreign_cost(pod, terms_.cost_key)));
  }
  press(member, entry, for_a_hold);
}

// The gate's writes are paid for as they are ordered, a mark's taking back included.
void Annotator::press(const Member& member, Annotated& entry, bool for_a_hold) {
  const Instant now = Clock::now();
  if (entry.publication.is_settled()) return settle(entry, entry.last);
  if (!entry.publication.is_pressing(now)) return;
  if (for_a_hold && !hold_budget_.take(now)) {
    ++held_by_hold_;
    return;
  }
  write(member, Lane::pressing);
}

void Annotator::settle(Annotated& entry, const Settled& how) {
  for (const OnSettled& done : std::exchange(entry.waiting, {})) done(how);
}

void Annotator::measured(const Member& member, cost::Cost cost) {
  entry_for(member).publication.measured(cost, member.pod, Clock::now());
}

void Annotator::pod_deleted(const std::string& uid) {
  auto gone = pods_.extract(uid);
  if (gone.empty()) return;
  held_of_departed_ += gone.mapped().publication.times_held();
  settle(gone.mapped(), {.error = "the pod has gone"});
}

void Annotator::tick() {
  for (const auto& [uid, entry] : pods_) {
    if (!entry.publication.is_at_rest()) review(*roster_.find(uid));
  }
}

void Annotator::add_writes(std::vector<cost::Write>& writes, Instant now) {
  for (const auto& [uid, entry] : pods_) {
    if (!entry.publication.is_due()) continue;
    const Member* member = roster_.find(uid);
    if (auto claim = entry.publication.claim(member->pod, now))
      writes.push_back({std::move(*claim), [this, member] { write(*member, Lane::routine); }});
  }
}

void Annotator::write(const Member& member, Lane lane) {
  const model::Pod& pod = member.pod;
  const model::PodPatch patch = pods_.at(pod.uid).publication.write(lane, pod, Clock::now());
  if (patch.empty()) return;
  if (terms_.dry_run) {
    for (const auto& [key, value] : kube::annotations_in(patch))
      log::info("{}: dry run: would {}", pod.key(), value ? fmt::format("set {} to {}", key, *value) : "remove " + key);
    return;
  }
  kube::Query query = kube::annotate(pod, patch);
  query.bulk_urgent = lane == Lane::pressing;
  api_.send(lifetime_, std::move(query),
            [this, uid = pod.uid, lane, hands_over = patch.hand_over.has_value()](const kube::Reply& reply) {
              written(uid, lane, hands_over, reply);
            });
}

void Annotator::written(const std::string& uid, Lane lane, bool hands_over, const kube::Reply& reply) {
  const Member* member = roster_.find(uid);
  if (member == nullptr) return;
  Annotated& entry = pods_.at(uid);
  WriteOutcome outcome = outcome_of(reply);
  if (reply.ok()) {
    listener_.annotated(kube::decode_annotated(reply, terms_.cost_key));
  } else if (outcome == WriteOutcome::refused && hands_over && !kube::says_pod_is_gone(reply)) {
    outcome = WriteOutcome::hand_over_refused;
  } else if (!kube::says_pod_is_gone(reply)) {
    log::complain(fmt::format("patch {}", reply.status),
                  fmt::format("cannot annotate {}: {}", member->pod.key(), reply.error));
    if (outcome == WriteOutcome::refused) events_.tell_unlogged(member->pod, {"WriteRefused", reply.error});
  }
  entry.publication.finished(lane, outcome, Clock::now());
  if (lane == Lane::pressing) {
    entry.last = {reply.ok(), reply.error};
    if (!reply.ok()) settle(entry, entry.last);
  }
  listener_.written(*member, outcome == WriteOutcome::hand_over_refused, reply.error);
  review(*member);
}

bool Annotator::may_write(const Member& member) const {
  const cost::Publication* publication = find(member.pod.uid);
  return publication != nullptr && !publication->is_foreign() && member.settings.costed && member.pod.active() &&
         !member.pod.is_handed_over() && !terms_.dry_run;
}

void Annotator::keep_quiet(const std::string& uid) {
  if (Annotated* entry = find_in(pods_, uid)) entry->publication.keep_quiet(Clock::now());
}

void Annotator::publish(const Member& member, cost::Cost cost, bool as_mark,
                        const std::function<void(protocol::Publication)>& done) {
  const Instant now = Clock::now();
  const model::Pod& pod = member.pod;
  cost::Publication& publication = pods_.at(pod.uid).publication;
  as_mark ? publication.mark(cost, pod, wall_now(), now) : publication.correct(cost);
  publication.review(pod, listener_.duties(member), now);
  if (publication.is_pressing(now) && !gate_budget_.take(now)) {
    ++held_by_gate_;
    publication.give_up();
    review(member);
    return done({pod.uid, cost, false, "the gate's write budget is spent"});
  }
  await_pressing(member, [this, uid = pod.uid, cost, done](const Settled& how) {
    const Member* same = roster_.find(uid);
    const bool stands = same != nullptr && same->pod.cost(terms_.cost_key) == cost;
    done({uid, cost, how.written, !how.error.empty() || stands ? how.error : "another write has replaced it"});
  });
}

void Annotator::mark_as_first(const Member& member) {
  if (may_write(member) && member.pod.cost(terms_.cost_key) != INT32_MIN)
    pods_.at(member.pod.uid).publication.mark(INT32_MIN, member.pod, wall_now(), Clock::now());
}

void Annotator::await_pressing(const Member& member, OnSettled done) {
  Annotated& entry = entry_for(member);
  review(member);
  if (entry.publication.is_settled()) return done({});
  if (entry.publication.is_pausing(Clock::now())) return done(entry.last);
  entry.waiting.push_back(std::move(done));
}

size_t Annotator::waiting() const {
  return std::count_if(pods_.begin(), pods_.end(), [](auto& entry) { return entry.second.publication.is_due(); });
}

size_t Annotator::refused() const {
  return std::count_if(pods_.begin(), pods_.end(), [](auto& entry) { return entry.second.publication.is_refused(); });
}

int64_t Annotator::held_by_pod_budget() const {
  int64_t held = held_of_departed_;
  for (const auto& [uid, entry] : pods_) held += entry.publication.times_held();
  return held;
}

}  // namespace podcost::node
