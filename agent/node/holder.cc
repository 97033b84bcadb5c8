#include "agent/node/holder.h"

#include "agent/base/log.h"

namespace podcost::node {

using scaledown::Hold;

Holder::Holder(net::Loop& loop, const Options& options, const Roster& roster, Prober& prober, Annotator& annotator,
               Events& events)
    : loop_(loop), options_(options), roster_(roster), prober_(prober), annotator_(annotator), events_(events) {}

const Hold* Holder::find(const std::string& uid) const {
  const Held* held = find_in(pods_, uid);
  return held != nullptr ? &held->hold : nullptr;
}

void Holder::pod_changed(const Member& member) {
  const model::Pod& pod = member.pod;
  if (!pods_.contains(pod.uid)) {
    if (options_.dry_run || (member.settings.hold_for <= 0s && !pod.state.hold)) return;
    pods_.emplace(pod.uid, Held{Hold(pod, options_.failure_hold, wall_now(), Clock::now())});
    pods_.at(pod.uid).hold.configure(pod, member.settings, Clock::now());
    probed(member, *prober_.find(pod.uid));
  }
  pods_.at(pod.uid).hold.configure(pod, member.settings, Clock::now());
  act(member);
}

void Holder::pod_deleted(const Member& member) {
  Held* held = find_in(pods_, member.pod.uid);
  if (held == nullptr) return;
  held->hold.configure(member.pod, member.settings, Clock::now());
  if (const auto ended = held->hold.take_ended()) tell_of(member, *ended);
  for (net::Task& task : held->after_call) loop_.post(lifetime_, std::move(task));
  pods_.erase(member.pod.uid);
}

void Holder::probed(const Member& member, const Prober::Probed& probed) {
  Held* held = find_in(pods_, member.pod.uid);
  if (held == nullptr || !probed.last) return;
  const cost::LastValue& last = probed.valuation.last_value();
  held->hold.probed({.value = probed.valuation.value().value_or(0),
                     .began = probed.last->began,
                     .with_header = probed.last->drained,
                     .failing_since = last.failing_since(),
                     .nothing_listens = !last.has_any() && probed.valuation.outcome() == probes::Outcome::unreachable});
  // A question that waits for this probe makes a write to wake the controller needless.
  if (!held->hold.is_at_rest() && held->questions == 0) act(member);
}

void Holder::tick() {
  for (const auto& [uid, held] : pods_) {
    if (!held.hold.is_at_rest()) act(*roster_.find(uid));
  }
}

void Holder::act(const Member& member) {
  const Instant now = Clock::now();
  Held& held = pods_.at(member.pod.uid);
  Hold& hold = held.hold;
  hold.advance(now);
  if (!hold.is_held()) {
    held.at_stake.reset();
  } else if (const cost::Valuation& valuation = prober_.find(member.pod.uid)->valuation;
             !held.at_stake && valuation.value() > 0) {
    held.at_stake = valuation.cost();
  }
  if (const auto ended = hold.take_ended()) tell_of(member, *ended);
  prober_.set_pace(member, hold.is_draining()   ? Prober::Pace::draining
                           : hold.is_watching() ? Prober::Pace::every_second
                                                : Prober::Pace::usual);
  begin_call(member, held);
  annotator_.review(member);
  if (const auto wake = hold.next_wake(now)) {
    if (!held.wake) held.wake = std::make_unique<net::Timer>(loop_);
    held.wake->at(*wake, [this, &member] { act(member); });
  }
}

void Holder::begin_call(const Member& member, Held& held) {
  const Hold::Call call = held.hold.begin_call(Clock::now());
  if (call == Hold::Call::none) return;
  const auto done = [this, uid = member.pod.uid, call](const probes::Trouble& trouble) {
    loop_.post(lifetime_, [this, uid, call, trouble] { called(uid, call, trouble); });
  };
  held.call =
      prober_.call(member, call == Hold::Call::drain ? member.settings.drain_path : member.settings.resume_path, done);
  if (!held.call) done(probes::Failure{probes::Outcome::unreachable, "the pod has no address of its own"});
}

void Holder::called(const std::string& uid, Hold::Call call, const probes::Trouble& trouble) {
  const Member* member = roster_.find(uid);
  if (member == nullptr) return;
  Held& held = pods_.at(uid);
  held.hold.called(call, !trouble, Clock::now());
  if (trouble && member->pod.active()) {
    const char* key = call == Hold::Call::drain ? "drain-path" : "resume-path";
    events_.tell(
        member->pod,
        {"DrainFailed",
         fmt::format("the POST to {}{} failed, and is repeated: {}", model::kPrefix, key, trouble->message), key});
  }
  act(*member);
  for (const net::Task& task : std::exchange(held.after_call, {})) task();
}

std::string Holder::work_of(const Member& member) const {
  const Prober::Probed& probed = *prober_.find(member.pod.uid);
  const auto value = probed.valuation.value();
  if (!probed.last || !value) return "it has not answered yet";
  const std::string reading = fmt::format(
      "{} = {}", member.settings.cost ? printable(member.settings.cost->text(), 80) : "default-cost", *value);
  return probed.error.empty() ? reading : fmt::format("{} when it last answered; now {}", reading, probed.error);
}

void Holder::tell_of(const Member& member, const Hold::Ended& ended) {
  const char* ending = scaledown::kEndingNames.at(static_cast<size_t>(ended.ending));
  const std::string lasted = format_duration(std::chrono::round<std::chrono::seconds>(ended.lasted));
  ++endings_.at(static_cast<size_t>(ended.ending));
  durations_.Observe(to_seconds(ended.lasted));
  log::info("{}: its hold ended after {}: {}", member.pod.key(), lasted, ending);
  if (ended.ending != Hold::Ending::expired && ended.ending != Hold::Ending::unanswered) return;
  const std::string why = ended.ending == Hold::Ending::expired
                              ? fmt::format("hold-for is {}", format_duration(member.settings.hold_for))
                              : fmt::format("it has not answered for {}", format_duration(options_.failure_hold));
  events_.tell(member.pod, {"HoldExpired",
                            fmt::format("deleted after a hold of {}, since {}; the work that it had is lost, unless it "
                                        "ends within the grace period: {}",
                                        lasted, why, work_of(member)),
                            "hold"});
}

std::optional<protocol::HoldView> Holder::view(const Member& member) const {
  const Hold* hold = find(member.pod.uid);
  const auto since = hold != nullptr ? hold->since() : std::nullopt;
  if (!since) return std::nullopt;
  return protocol::HoldView{*since, *since + std::chrono::ceil<std::chrono::seconds>(member.settings.hold_for),
                            hold->is_draining(), work_of(member)};
}

void Holder::carry_out(const protocol::Order& order, const std::string& uid, Instant deadline, const OnResult& done) {
  using Action = protocol::Order::Action;
  const Member* member = roster_.find(uid);
  if (member == nullptr || !member->resolved) return done({.uid = uid, .error = "this agent does not know that pod"});
  Held* held = find_in(pods_, uid);
  const bool begins = order.action != Action::renew && order.action != Action::release;
  if (held == nullptr || (begins && !scaledown::can_be_held(member->pod, member->settings))) return done({.uid = uid});

  const Instant now = Clock::now();
  const WallTime wall = wall_now();
  Hold& hold = held->hold;
  if (order.action == Action::claim || order.action == Action::begin)
    hold.claim(order.evicted, order.since.value_or(wall), wall, now);
  if (order.action == Action::ask || order.action == Action::begin)
    hold.ask(order.evicted, order.since.value_or(wall), wall, now);
  if (order.action == Action::renew) hold.renew(now);
  if (order.action == Action::release) hold.call_off(now);
  if (order.action != Action::ask) return reply_once_stored(*member, order.mark, {.uid = uid}, done);

  act(*member);
  ++held->questions;
  const Question question{uid, order.mark, now, deadline, done};
  if (!hold.awaits_call()) return probe_for(question);
  held->after_call.emplace_back([this, question] { probe_for(question); });
}

void Holder::probe_for(const Question& question) {
  prober_.refresh({question.uid}, 0, question.deadline, [this, question] { answer(question); });
}

void Holder::answer(const Question& question) {
  const Member* member = roster_.find(question.uid);
  if (member != nullptr) --pods_.at(question.uid).questions;
  if (member == nullptr || !member->pod.active()) return question.done({.uid = question.uid});
  const Hold::Verdict verdict = pods_.at(question.uid).hold.answer(question.asked, Clock::now());
  if (verdict == Hold::Verdict::busy)
    return reply_once_stored(*member, question.mark, {question.uid, verdict}, question.done);
  std::optional<cost::Cost>& at_stake = pods_.at(question.uid).at_stake;
  const cost::Cost saved = verdict == Hold::Verdict::idle && at_stake ? std::exchange(*at_stake, 0) : 0;
  question.done({question.uid, verdict, view(*member), "", saved});
}

void Holder::reply_once_stored(const Member& member, std::optional<cost::Cost> mark, protocol::HoldResult result,
                               const OnResult& done) {
  if (mark && pods_.at(member.pod.uid).hold.is_draining()) annotator_.mark_held(member, *mark);
  act(member);
  result.hold = view(member);
  annotator_.await_pressing(member, [result, done](const Annotator::Settled& how) mutable {
    // A hold that can never be recorded would lose its clock, and could not wake its controller.
    if (how.refused) result.error = "the hold cannot be recorded on the pod: " + how.error;
    done(result);
  });
}

void Holder::expose(Exposition& page) const {
  page.family("podcost_holds_total", "Holds that have ended, by how.");
  for (size_t i = 0; i < endings_.size(); ++i) page.add(endings_.at(i), {{"ending", scaledown::kEndingNames.at(i)}});
  page.histogram("podcost_hold_duration_seconds", "How long holds lasted, from the first refusal.", durations_);
}

}  // namespace podcost::node
