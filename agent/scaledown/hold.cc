#include "agent/scaledown/hold.h"

#include <algorithm>

namespace podcost::scaledown {
namespace {

// A controller whose asking renews the hold is woken three times a lease, so that one lost try ends nothing.
constexpr Duration kRenewalWake = kHoldLease / 3;
// A wake that no deletion follows is repeated after this long, and then ever more seldom.
constexpr Duration kFirstRewake = 5s;
constexpr int kMostRewakeDoublings = 6;
// A DaemonSet's controller picks any of its old pods, so it takes about as many tries as there are of those.
constexpr Duration kQuickWake = 100ms;
constexpr int kQuickWakes = 50;
constexpr Duration kCallPause = 1s;
// A program that takes no POST for this many tries is not resumed by more.
constexpr int kMostResumeTries = 60;

}  // namespace

bool can_be_held(const model::Pod& pod, const settings::Settings& settings) {
  const bool runs =
      std::any_of(pod.containers.begin(), pod.containers.end(), [](auto& container) { return container.running; });
  return settings.hold_for > 0s && pod.active() && pod.phase == model::Pod::Phase::running && runs;
}

Hold::Hold(const model::Pod& pod, Duration patience, WallTime wall, Instant now) : patience_(patience) {
  if (!pod.state.hold) return;
  const model::Hold& record = *pod.state.hold;
  begin(record.evicted, record.since, wall, now);
  stretch_->record = record;
  stretch_->stored = true;
  stretch_->draining = record.draining;
  deleted_ = !pod.active();  // the earlier agent has counted its end
}

void Hold::configure(const model::Pod& pod, const settings::Settings& settings, Instant now) {
  longest_ = settings.hold_for;
  obeys_header_ = settings.drain;
  has_drain_path_ = !settings.drain_path.empty();
  has_resume_path_ = !settings.resume_path.empty();
  controller_ = model::is_gated(pod.owner.kind) ? Controller::watched
                : pod.owner.kind == "DaemonSet" ? Controller::wavering
                                                : Controller::steady;
  if (!pod.active() && !std::exchange(deleted_, true)) {
    resume_owed_.reset();
    if (!stretch_ || !stretch_->stored) return;
    const Verdict last = stretch_->admitted.value_or(verdict(stretch_->began, now));
    const bool was_busy = last != Verdict::idle && (!work_ || work_->value > 0 || work_->failing_since);
    const Ending ending = !was_busy                     ? Ending::idle
                          : last == Verdict::expired    ? Ending::expired
                          : last == Verdict::unanswered ? Ending::unanswered
                                                        : Ending::overridden;
    ended_ = {ending, now - stretch_->began, work_ ? work_->value : 0};
  }
  if (!deleted_ && longest_ <= 0s) call_off(now);
  if (deleted_ && pod.phase == model::Pod::Phase::finished) stretch_.reset();
}

void Hold::begin(bool evicted, WallTime since, WallTime wall, Instant now) {
  if (!stretch_) {
    // Both times are whole seconds. The doubt is given to the pod.
    const Duration age = std::clamp<std::chrono::seconds>(wall - since - 1s, 0s, 24h * 3650);
    stretch_ = {.record = {.since = std::min(since, wall), .evicted = evicted}, .began = now - age, .woken = now};
  }
  stretch_->record.evicted = stretch_->record.evicted && evicted;
  stretch_->renewed = now;
}

void Hold::claim(bool evicted, WallTime since, WallTime wall, Instant now) {
  begin(evicted, since, wall, now);
  stretch_->stored = true;
}

void Hold::ask(bool evicted, WallTime since, WallTime wall, Instant now) {
  begin(evicted, since, wall, now);
  if (!(obeys_header_ || has_drain_path_) || now - stretch_->began >= longest_) return;
  stretch_->draining = true;
  resume_owed_.reset();
  // A program that is told through its own route does not resume by itself, so the next agent must know.
  if (has_drain_path_) stretch_->stored = true;
}

Hold::Verdict Hold::verdict(Instant asked, Instant now) const {
  if (now - stretch_->began >= longest_) return Verdict::expired;
  if (!work_) return Verdict::busy;
  if (work_->failing_since) {
    if (now - *work_->failing_since >= patience_ || (work_->nothing_listens && !stretch_->stored))
      return Verdict::unanswered;
    // A hold that is recorded was for work, even if this agent has never heard of it.
    const bool may_work = obeys_header_ || has_drain_path_ || work_->value > 0 || work_->nothing_listens;
    return may_work ? Verdict::busy : Verdict::idle;
  }
  if (work_->value > 0) return Verdict::busy;
  // An idle pod can take a job the next moment, unless it has been told not to.
  const bool told_by_call = stretch_->drained_at && work_->began >= *stretch_->drained_at;
  const bool stays_idle = (!obeys_header_ || work_->with_header) && (!has_drain_path_ || told_by_call) &&
                          (stretch_->draining || !(obeys_header_ || has_drain_path_));
  const bool is_current = work_->began >= (stretch_->draining ? stretch_->began : asked);
  return stays_idle && is_current ? Verdict::idle : Verdict::busy;
}

Hold::Verdict Hold::answer(Instant asked, Instant now) {
  if (!stretch_) return Verdict::busy;  // it was called off meanwhile, and the hub that did so will be asked again
  const Verdict result = verdict(asked, now);
  stretch_->woken = now;
  if (result == Verdict::busy) {
    stretch_->stored = true;
    stretch_->admitted.reset();
    stretch_->wakes_unheeded = 0;
  } else {
    stretch_->admitted = result;
    stretch_->wakes_unheeded = std::max(1, stretch_->wakes_unheeded);
    stretch_->stored = stretch_->stored || result == Verdict::expired;  // its end is a loss, which must be told
  }
  return result;
}

Instant Hold::wake_time(Instant now) const {
  const Stretch& stretch = *stretch_;
  const Instant renewal = controller_ == Controller::watched ? Instant::max() : stretch.woken + kRenewalWake;
  if (verdict(stretch.began, now) == Verdict::busy) return renewal;
  if (stretch.wakes_unheeded == 0) return now;
  if (controller_ == Controller::wavering && !stretch.admitted)
    return stretch.woken + (stretch.wakes_unheeded < kQuickWakes ? kQuickWake : Duration(1s));
  return std::min(renewal,
                  stretch.woken + kFirstRewake * (1 << std::min(stretch.wakes_unheeded - 1, kMostRewakeDoublings)));
}

std::optional<Instant> Hold::next_wake(Instant now) const {
  if (!is_held() || stretch_->record.evicted || wake_time(now) - now >= 1s) return std::nullopt;
  return wake_time(now);
}

void Hold::advance(Instant now) {
  if (!stretch_ || deleted_) return;
  Stretch& stretch = *stretch_;
  if (now - stretch.renewed >= kHoldLease) return end(Ending::lapsed, now);
  // A deletion that somebody else refuses must not keep the pod from its work for ever.
  if (stretch.draining && now - stretch.began >= longest_ + kHoldLease) stop_draining(now);
  if (!stretch.stored || stretch.record.evicted || now < wake_time(now)) return;
  stretch.record.wakes = stretch.record.wakes % 1'000'000 + 1;
  stretch.woken = now;
  if (verdict(stretch.began, now) != Verdict::busy) ++stretch.wakes_unheeded;
}

void Hold::stop_draining(Instant now) {
  if (stretch_->draining && has_resume_path_) resume_owed_ = {stored(), now};
  stretch_->draining = false;
  stretch_->drained_at.reset();
  // What it said with the header does not stand for the next drain.
  if (work_) work_->with_header = false;
}

void Hold::end(Ending ending, Instant now) {
  if (!stretch_ || deleted_) return;
  if (stretch_->stored) ended_ = {ending, now - stretch_->began};
  stop_draining(now);
  stretch_.reset();
}

Hold::Call Hold::begin_call(Instant now) {
  if (calling_) return Call::none;
  const bool drain = is_draining() && has_drain_path_ && !stretch_->drained_at && now >= stretch_->call_not_before;
  const bool resume = resume_owed_ && now >= resume_owed_->not_before;
  calling_ = drain || resume;
  return drain ? Call::drain : resume ? Call::resume : Call::none;
}

void Hold::called(Call call, bool succeeded, Instant now) {
  calling_ = false;
  if (call == Call::drain && is_draining()) {
    if (succeeded) stretch_->drained_at = now;
    stretch_->failed_calls += succeeded ? 0 : 1;
    stretch_->call_not_before = now + kCallPause;
  } else if (call == Call::resume && resume_owed_) {
    resume_owed_->not_before = now + kCallPause;
    if (succeeded || ++resume_owed_->tries >= kMostResumeTries) resume_owed_.reset();
  }
}

// Until the program has been resumed, the record stays for the next agent to find.
std::optional<model::Hold> Hold::stored() const {
  if (!stretch_ || !stretch_->stored) return resume_owed_ ? resume_owed_->record : std::nullopt;
  model::Hold record = stretch_->record;
  record.draining = stretch_->draining;
  return record;
}

}  // namespace podcost::scaledown
