#include "agent/scaledown/hold.h"

#include <algorithm>
#include <numeric>

#include "agent/scaledown/hold_clock.h"

namespace podcost::scaledown {
namespace {

using Action = HoldOrder::Action;
using Deletes = model::OwnerTraits::Deletes;
using std::chrono::ceil;
using std::chrono::seconds;

// The kubelet's deadline comes this long after the hold's end, so that a live agent deletes the pod first.
constexpr seconds kDeadlineMargin = 10s;
// A controller that shows only by asking that it still wants the pod is woken three times a lease.
constexpr Duration kWakeInterval = 20s;
// A write that takes longer shows that the API server is away, and then nobody can ask for the pod.
constexpr Duration kSlowWrite = 5s;
// An answer waits no longer for its write, since the hub must answer the API server.
constexpr Duration kLongestAnswer = 3s;
// After a later answer the hub has given up, and the ReplicaSet has queued another DELETE: up to 500, at 20 a second.
// No webhook sees the DELETE of a terminating pod, and its success would stop the ReplicaSet for five minutes.
constexpr Duration kTimelyAnswer = 2s, kControllerQueue = 30s;
// A deletion that was admitted shows within this time, unless the API server is slow.
constexpr Duration kDeletionTime = 800ms;
// A pod that still takes work can be busy again at any moment. Probes come every second.
constexpr Duration kFreshProbe = 1500ms;
// A program obeys the drain header for a minute, so a 0 in reply to it holds for at least this long.
constexpr Duration kLastingProbe = 30s;
// For an agent that may not delete. A DaemonSet's controller takes about as many tries as it has old pods.
constexpr Duration kRewake = 5s, kQuickRewake = 100ms;
constexpr int kQuickRewakes = 50;
constexpr Duration kRetryPause = 1s, kPauseAfterRefusal = 1min;
// A program that takes no call of resume-path for this many tries is not resumed by more.
constexpr int kMostResumeTries = 60;

int restarts_of(const model::Pod& pod) {
  return std::accumulate(pod.containers.begin(), pod.containers.end(), 0,
                         [](int sum, auto& container) { return sum + container.restarts; });
}

}  // namespace

Hold::Hold(const Terms& terms, const Circumstances& now)
    : terms_(terms),
      paused_(now.pod.state.paused),
      claim_(now.pod.state.claim),
      claim_ends_(now.at.now + kClaimLifetime),
      is_over_(now.pod.deleting),  // the earlier agent has counted its end
      restarts_(restarts_of(now.pod)) {
  if (now.pod.state.hold) adopt(*now.pod.state.hold, now);
}

void Hold::adopt(const model::Hold& record, const Circumstances& now) {
  const auto [instant, wall] = now.at;
  const auto hold_for = ceil<seconds>(now.settings.hold_for);
  active_ = {.record = record,
             .began = instant - std::clamp<seconds>(wall - record.since, 0s, 24h * 3650),
             .hold_for = now.settings.hold_for,
             .asked_at = instant,
             .renewed_at = instant,
             .woken_at = instant,
             .is_recorded = true};
  model::Hold& own = active_->record;
  if (!own.until) {
    own.until = record.since + hold_for;
    own.drain = now.settings.way_to_drain();
    own.settings = settings::needed_by_hold(now.settings, false);
  }
  if (!now.pod.is_handed_over()) own.handed_over_from.clear();
  if (hold_for > 0s) own.until = std::min(*own.until, wall + hold_for);
  // Both times are whole seconds. The doubt is given to the pod.
  active_->ends = instant + std::clamp<seconds>(*own.until - wall + 1s, 0s, settings::kLongestSpan / 1s * 1s);
  active_->may_have_been_called = own.draining && own.drain.call;
  paused_.reset();
}

void Hold::ordered(uint64_t number, const HoldOrder& order, const Circumstances& now) {
  const Instant instant = now.at.now;
  const bool begins = order.action == Action::ask || order.action == Action::claim;
  if (begins && !is_held() && !can_be_held(now.pod, now.settings.hold_for))
    return answers_.push_back({number, answer_for_unheld(now.pod, order)});
  if (order.action == Action::ask && !is_held() && (order.continues || (!order.claim.empty() && order.claim != claim_)))
    return answers_.push_back({number, {.error = "the pod's turn has ended"}});

  if (order.action == Action::ask) {
    ask(order, now);
  } else if (order.action == Action::claim && !is_held()) {
    claim_ = order.claim;
    claim_ends_ = instant + kClaimLifetime;
  } else if (order.action == Action::renew && active_) {
    active_->renewed_at = instant;
  } else if (order.action == Action::release && order.claim.empty()) {
    call_off(Ending::called_off, instant);
  } else if (order.action == Action::release && order.claim == claim_ && !active_) {
    claim_.clear();
  }
  replies_.push_back({number, order.action, instant, instant + order.wait});
}

void Hold::begin(const HoldOrder& order, const Circumstances& now) {
  const auto [instant, wall] = now.at;
  const HoldClock clock = start_clock(paused_, now.settings.hold_for, order.evicted, wall);
  active_ = {.record = {.since = clock.since,
                        .evicted = order.evicted,
                        .until = clock.until,
                        .drain = now.settings.way_to_drain(),
                        .evictor_pace = clock.evictor_pace},
             .began = instant,
             .ends = instant + std::min<Duration>(now.settings.hold_for, clock.until - wall),
             .hold_for = now.settings.hold_for,
             .asked_at = instant};
}

void Hold::ask(const HoldOrder& order, const Circumstances& now) {
  const Instant instant = now.at.now;
  if (!active_) begin(order, now);
  ActiveHold& hold = *active_;
  model::Hold& record = hold.record;
  if (is_leaving_replica_set()) return;
  claim_ends_ = instant + kClaimLifetime;
  // An evictor does not keep up a hold that a controller began, which ends with no look at the disruption budget.
  if (!order.evicted || record.evicted || hold.resuming) {
    record.evicted = order.evicted;
    record.watched = order.watched;
    hold.renewed_at = instant;
    hold.longest_gap = std::max(hold.longest_gap, instant - std::exchange(hold.asked_at, instant));
  }
  hold.resuming.reset();
  record.draining = record.drain.is_possible() && (record.draining || instant < hold.ends);
  // It was let go and is still here, so somebody else refuses its eviction. Handing it over would get round that.
  const bool is_refused_by_others = order.evicted && hold.let_go && record.draining;
  hold.stays_in_place = hold.stays_in_place || is_refused_by_others;
  if (hold.stays_in_place) hold.deployment.reset();
  // An evictor may give up, so a pod that keeps taking work stays where it is.
  const bool may_leave = !terms_.in_place_only && !hold.stays_in_place && (!order.evicted || record.draining);
  if (may_leave && order.deployment) hold.deployment = order.deployment;
  // A program that is drained through its own route does not resume by itself, so the next agent must know first.
  if (hold.is_recorded || is_refused_by_others || (record.draining && record.drain.call)) record_hold(now);
  wants_probe_ = !now.pod.state.hold || (record.evicted && !record.draining);
}

void Hold::record_hold(const Circumstances& now) {
  ActiveHold& hold = *active_;
  const bool leaves = hold.deployment && !is_leaving_replica_set();
  if (leaves) hold.record.handed_over_from = now.pod.owner.uid;
  if (leaves && !hold.record.evicted) hold.controller_may_retry_until = now.at.now + kControllerQueue;
  if (leaves || !hold.is_recorded) hold.record.settings = settings::needed_by_hold(now.settings, leaves);
  hold.is_recorded = true;
  claim_.clear();
  paused_.reset();
}

void Hold::hand_over_was_refused() {
  if (!active_) return;
  active_->stays_in_place = true;
  active_->deployment.reset();
  active_->record.handed_over_from.clear();
}

void Hold::probed(const Work::Probe& probe, Instant now) {
  work_.probed(probe, now);
  if (paused_ && work_.is_idle()) paused_->was_idle = true;
  if (!active_) return;
  active_->was_idle = active_->was_idle || work_.is_idle();
  if (active_->let_go == Verdict::idle && !work_.is_idle() && !work_.is_failing()) active_->let_go.reset();
  if (active_->at_stake == 0 && !work_.is_failing()) active_->at_stake = std::max(0, probe.cost);
  // The program may have restarted, which the pod's status shows only seconds later.
  if (probe.outcome == probes::Outcome::unreachable) active_->called_at.reset();
}

void Hold::called(Call call, bool succeeded, Instant now) {
  calling_ = false;
  const bool counts = !std::exchange(call_is_outdated_, false) && succeeded;
  call_not_before_ = succeeded ? now : now + kRetryPause;
  if (!active_) return;
  if (call == Call::drain && counts) active_->called_at = now;
  if (call == Call::drain) wants_probe_ = true;
  if (call == Call::resume && succeeded) active_->may_have_been_called = false;
  if (call == Call::resume && !succeeded && active_->resuming) ++active_->resuming->failed_calls;
}

void Hold::deleted(Outcome outcome, Instant now) {
  deleting_ = outcome == Outcome::done;
  deletion_refused_ = outcome == Outcome::refused;
  delete_not_before_ = now + (deletion_refused_ ? kPauseAfterRefusal : kRetryPause);
}

Hold::Steps Hold::advance(const Circumstances& now) {
  Steps steps;
  follow_pod(now);
  if (active_ && !is_over_) follow_settings(now);
  give_answers(now, steps);
  if (active_ && !is_over_) record_if_not_deleted(now, steps);
  if (active_ && !is_over_) keep_or_lapse(now);
  if (active_ && active_->resuming && !is_over_) finish_resuming(now);
  if (active_) get_pod_deleted(now, steps);
  if (active_) steps.call = next_call(now);
  if (now.at.now >= claim_ends_ && !active_) claim_.clear();
  if (paused_ && now.at.wall - paused_->last_evicted.value_or(paused_->at) > kLongestPause + 1min) paused_.reset();
  steps.probe = std::exchange(wants_probe_, false);
  steps.ended = std::exchange(ended_, std::nullopt);
  return steps;
}

void Hold::follow_pod(const Circumstances& now) {
  // A hand-over that seemed to have failed may have landed, and a pod is never handed back.
  if (now.pod.is_handed_over() && !(active_ && is_leaving_replica_set())) {
    adopt(*now.pod.state.hold, now);
    active_->controller_may_retry_until = now.at.now + kControllerQueue;
  }
  if (std::exchange(restarts_, restarts_of(now.pod)) != restarts_ && active_) {
    active_->called_at.reset();
    call_is_outdated_ = calling_;
  }
  if (!now.pod.active() && !std::exchange(is_over_, true) && active_) conclude(now);
}

void Hold::conclude(const Circumstances& now) {
  const ActiveHold& hold = *active_;
  const Verdict last = hold.let_go.value_or(verdict(kLongAgo, now));
  const Ending ending = last == Verdict::idle || work_.is_idle() ? Ending::idle
                        : last == Verdict::not_running           ? Ending::not_running
                        : now.at.now >= hold.ends                ? Ending::expired
                        : last == Verdict::unanswered            ? Ending::unanswered
                                                                 : Ending::overridden;
  if (hold.is_recorded || ending == Ending::expired || ending == Ending::unanswered)
    ended_ = {ending, now.at.now - hold.began, ending == Ending::idle ? hold.at_stake : 0};
}

void Hold::follow_settings(const Circumstances& now) {
  ActiveHold& hold = *active_;
  const Duration hold_for = now.settings.hold_for;
  if (hold_for <= 0s && !is_leaving_replica_set()) return call_off(Ending::called_off, now.at.now);
  // The kubelet's deadline cannot be raised.
  if (hold_for == hold.hold_for || (hold_for > hold.hold_for && is_leaving_replica_set())) return;
  const Duration change = hold_for - std::exchange(hold.hold_for, hold_for);
  hold.ends += change;
  *hold.record.until += ceil<seconds>(change);
}

bool Hold::stays_idle(Instant probed_since) const {
  const Work::Probe* probe = work_.probe_since(probed_since);
  if (probe == nullptr || !work_.is_idle()) return false;
  // An idle pod can take a job the next moment, unless it has been told not to.
  const model::Drain& drain = active_->record.drain;
  const bool heard_header = !drain.header || (probe->with_header && probe->began >= active_->began);
  const bool heard_call = !drain.call || (active_->called_at && probe->began >= *active_->called_at);
  return heard_header && heard_call;
}

Verdict Hold::verdict(Instant probed_since, const Circumstances& now) const {
  const Instant instant = now.at.now;
  if (stays_idle(is_draining() ? std::min(probed_since, instant - kLastingProbe) : probed_since)) return Verdict::idle;
  if (work_.is_failing() && model::stopped_worker(now.pod, now.settings.port, work_.is_unreachable()) != nullptr)
    return Verdict::not_running;
  if (instant >= active_->ends) return Verdict::expired;
  if (work_.is_failing() && work_.silent_for(active_->began, instant) >= terms_.cache_on_failure)
    return Verdict::unanswered;
  // Only an agent that has known the pod from its start can tell that it never served its port.
  if (work_.has_never_listened() && work_.probe_since(probed_since) != nullptr &&
      now.pod.started > terms_.agent_started)
    return now.pod.ready ? Verdict::unanswered : Verdict::not_running;
  return Verdict::busy;
}

void Hold::give_answers(const Circumstances& now, Steps& steps) {
  steps.answers = std::exchange(answers_, {});
  std::erase_if(replies_, [&](const Reply& reply) {
    std::optional<HoldAnswer> answer = HoldAnswer{.hold = view()};
    if (reply.action == Action::ask) {
      answer = answer_ask(reply, now);
    } else if (reply.action == Action::claim && now.pod.active()) {
      const bool is_written = is_held() || now.pod.state.claim == claim_;
      answer->verdict = Verdict::busy;
      if (!is_written && now.writes_are_refused) answer->error = "the API server refuses the agent's writes to the pod";
      if (!is_written && answer->error.empty() && now.at.now < reply.asked + kLongestAnswer) answer.reset();
    }
    if (answer) {
      steps.answers.emplace_back(reply.number, std::move(*answer));
    } else if (now.at.now < reply.probe_by) {
      steps.look_again_at(reply.probe_by);
    }
    return answer.has_value();
  });
}

// Nothing while it is too early to say.
std::optional<HoldAnswer> Hold::answer_ask(const Reply& reply, const Circumstances& now) {
  if (is_over_) return HoldAnswer{};
  if (!active_) return HoldAnswer{.error = "the hold has just been called off"};
  ActiveHold& hold = *active_;
  const Instant instant = now.at.now;
  if (now.pod.is_handed_over()) {
    if (instant - reply.asked < kTimelyAnswer) hold.controller_may_retry_until = kLongAgo;
    return HoldAnswer{Verdict::handed_over, view()};
  }
  if (const Verdict result = verdict(reply.asked, now); result != Verdict::busy && !is_leaving_replica_set()) {
    hold.let_go = result;
    hold.let_go_at = instant;
    return HoldAnswer{result, view()};
  }
  // A 0 that does not count yet is followed by one that does, as soon as the program has been told to drain.
  const bool is_found_busy = work_.probe_since(reply.asked) != nullptr && !work_.is_idle();
  const bool needs_no_probe =
      is_leaving_replica_set() || (now.pod.state.hold && !work_.is_idle() && (is_draining() || !hold.record.evicted));
  if (!is_found_busy && !needs_no_probe && instant < reply.probe_by) return std::nullopt;

  hold.let_go.reset();
  record_hold(now);
  if (now.pod.state.hold && !is_leaving_replica_set()) return HoldAnswer{Verdict::busy, view()};
  // A hold that can never be recorded would lose its clock, and could never end by itself.
  if (now.writes_are_refused && !now.pod.state.hold)
    return HoldAnswer{Verdict::busy, view(), "the API server refuses the agent's writes to the pod"};
  if (instant < reply.asked + kLongestAnswer) return std::nullopt;
  if (now.pod.state.hold || !now.pod.state.claim.empty()) return HoldAnswer{Verdict::busy, view()};
  // No other hub knows of this turn, and one may give it to another pod when the controller asks again.
  active_.reset();
  return HoldAnswer{.error = "the hold could not be recorded in time"};
}

// The answer may have been lost. Other hubs must know that the pod has stopped working before they give its turn away.
void Hold::record_if_not_deleted(const Circumstances& now, Steps& steps) {
  ActiveHold& hold = *active_;
  if (hold.is_recorded || !hold.let_go || hold.record.evicted || !is_draining()) return;
  const Instant due = hold.let_go_at + kDeletionTime;
  if (now.at.now < due) return steps.look_again_at(due);
  hold.deployment.reset();  // the pod is about to go, so it need not leave its ReplicaSet
  record_hold(now);
}

Duration Hold::lease() const {
  if (!active_->is_recorded) return kClaimLifetime;
  if (!active_->record.evicted) return kHoldLease;
  // Twice its pace, so that one lost try ends nothing.
  return std::clamp(2 * std::max(active_->longest_gap, active_->record.evictor_pace) + 5s, kHoldLease,
                    kLongestPause + 1min);
}

void Hold::wake_controller(Instant now) {
  active_->record.wakes = active_->record.wakes % 1'000'000 + 1;
  active_->woken_at = now;
}

void Hold::keep_or_lapse(const Circumstances& now) {
  ActiveHold& hold = *active_;
  const model::Hold& record = hold.record;
  const Instant instant = now.at.now;
  if (is_leaving_replica_set() || record.finishing || hold.resuming) return;
  if (hold.is_recorded) {
    const bool is_unwritten = now.pod.state.hold != record && !now.writes_are_refused;
    hold.unwritten_since = is_unwritten ? std::optional(hold.unwritten_since.value_or(instant)) : std::nullopt;
    const bool owner_waits = !record.evicted && !now.pod.ready && now.pod.owner.traits().deletes == Deletes::by_ordinal;
    const bool nobody_can_ask = now.api_is_away || instant - hold.unwritten_since.value_or(instant) >= kSlowWrite;
    if (owner_waits || nobody_can_ask) hold.renewed_at = instant;
    // Before any hold lapses, a write shows whether the API server is there.
    const bool must_be_woken = !record.evicted && !is_watched_by_hub(record, now.pod.owner);
    const Duration quiet = instant - std::max(hold.renewed_at, hold.woken_at);
    if (!is_unwritten && quiet >= (must_be_woken ? kWakeInterval : lease() - kWakeInterval)) wake_controller(instant);
  }
  // A deletion that somebody else goes on refusing must not keep the pod from its work for ever.
  const Instant done =
      record.evicted && !(record.watched && record.draining) ? hold.ends : hold.done_since.value_or(instant);
  if (instant - hold.renewed_at >= lease() || (hold.is_recorded && instant - done >= lease()))
    call_off(Ending::lapsed, instant);
}

void Hold::call_off(Ending ending, Instant now) {
  if (!active_ || is_over_ || is_leaving_replica_set() || active_->resuming || active_->record.finishing) return;
  active_->done_since.reset();
  if (active_->may_have_been_called && !active_->record.drain.can_be_undone() && !terms_.in_place_only) {
    active_->record.finishing = true;
    return;
  }
  active_->resuming = {ending, now};
  wants_probe_ = active_->record.draining;
}

// The hold stays on record until the program works again: for the next agent, and for the disruption budget.
void Hold::finish_resuming(const Circumstances& now) {
  ActiveHold& hold = *active_;
  const model::Hold& record = hold.record;
  const Resuming resuming = *hold.resuming;
  const bool gives_up = resuming.failed_calls >= kMostResumeTries;
  if (gives_up && !terms_.in_place_only) {
    hold.record.finishing = true;
    return hold.resuming.reset();
  }
  const bool owes_call = hold.may_have_been_called && record.drain.resume && !gives_up;
  const Work::Probe* probe = work_.probe_since(resuming.began);
  const bool owes_probe = record.draining && record.drain.header && (probe == nullptr || probe->with_header) &&
                          now.at.now - resuming.began < kLastingProbe;
  if (owes_call || owes_probe || calling_) return;
  if (hold.is_recorded) {
    ended_ = {resuming.ending, now.at.now - hold.began};
    paused_ = {record.since, *record.until, now.at.wall, std::nullopt, hold.was_idle};
    if (record.evicted && resuming.ending == Ending::lapsed)
      paused_->last_evicted = now.at.wall - ceil<seconds>(now.at.now - hold.asked_at);
  }
  active_.reset();
}

void Hold::get_pod_deleted(const Circumstances& now, Steps& steps) {
  ActiveHold& hold = *active_;
  const Instant instant = now.at.now;
  const bool is_on_record = is_leaving_replica_set() ? now.pod.is_handed_over() : now.pod.state.hold.has_value();
  const bool is_up_to_agent = is_leaving_replica_set() || hold.record.finishing || !hold.record.evicted;
  if (!is_on_record || !is_up_to_agent || hold.resuming || now.pod.deleting) return;
  if (now.pod.is_handed_over() && instant < std::min(hold.controller_may_retry_until, hold.ends)) return;
  // No controller removes a handed-over pod that the kubelet has stopped.
  const Verdict result = is_over_ ? Verdict::not_running : verdict(std::max(instant - kFreshProbe, hold.began), now);
  if (result == Verdict::busy || (is_over_ && !now.pod.is_handed_over())) {
    if (result == Verdict::busy && !work_.is_idle()) hold.done_since.reset();
    return;
  }
  if (!terms_.in_place_only && !deleting_ && instant >= delete_not_before_) {
    hold.let_go = result;
    steps.delete_pod = deleting_ = true;
  }
  if ((!terms_.in_place_only && !deletion_refused_) || is_leaving_replica_set() || hold.record.evicted) return;

  if (!hold.done_since) hold.wakes_while_done = 0;
  hold.done_since = hold.done_since.value_or(instant);
  const bool picks_at_random = now.pod.owner.traits().deletes == Deletes::by_node;
  const Duration pause = !picks_at_random ? kRewake : hold.wakes_while_done < kQuickRewakes ? kQuickRewake : 1s;
  if (hold.wakes_while_done == 0 || (instant - hold.woken_at >= pause && now.pod.state.hold == hold.record)) {
    wake_controller(instant);
    ++hold.wakes_while_done;
  }
  if (pause < 1s) steps.look_again_at(instant + pause);
}

Hold::Call Hold::next_call(const Circumstances& now) {
  ActiveHold& hold = *active_;
  if (calling_ || now.at.now < call_not_before_ || now.pod.phase == model::Pod::Phase::finished) return Call::none;
  if (is_draining() && hold.record.drain.call && !hold.called_at && now.pod.state.hold) {
    calling_ = hold.may_have_been_called = true;
    return Call::drain;
  }
  if (!hold.resuming || !hold.may_have_been_called || !hold.record.drain.resume || is_over_) return Call::none;
  calling_ = true;
  hold.called_at.reset();
  return Call::resume;
}

Hold::Record Hold::record() const {
  Record record{.paused = paused_, .claim = claim_};
  if (!active_ || !active_->is_recorded) return record;
  record.hold = active_->record;
  if (is_leaving_replica_set() && active_->deployment)
    record.hand_over = {*active_->deployment, *active_->record.until + kDeadlineMargin};
  return record;
}

std::optional<HoldView> Hold::view() const {
  if (!active_) return std::nullopt;
  return HoldView{active_->record.since, *active_->record.until, is_draining()};
}

}  // namespace podcost::scaledown
