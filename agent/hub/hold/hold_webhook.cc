#include "agent/hub/hold/hold_webhook.h"

#include "agent/base/log.h"

namespace podcost::hub {
namespace {

using Action = protocol::Order::Action;
using Asker = scaledown::Room::Asker;
using scaledown::Place;
using Verdict = scaledown::Hold::Verdict;

// The API server admits after 5 s. A refusal that comes later is lost, and with it the pod's work. Half is left for
// the way here and back, which in a burst of deletions includes hundreds of TLS handshakes.
constexpr Duration kAnswerDeadline = 2500ms;
// A pod that takes longer to answer is judged by its last value.
constexpr Duration kVerdictWait = 1500ms;
constexpr Duration kOrderTimeout = 3s;

std::string busy_message(const model::Pod& pod, const protocol::HoldView& hold) {
  return fmt::format("pod {} is busy ({}){}; its deletion is held since {}, until {} at most", pod.key(),
                     printable(hold.work, 300), hold.draining ? " and draining" : "", format_time(hold.since),
                     format_time(hold.until));
}

std::string no_place_message(const model::Pod& pod, bool evicted, std::span<const scaledown::Peer> peers,
                             Duration hold_for) {
  const auto first = std::min_element(peers.begin(), peers.end(), [](auto& a, auto& b) {
    return a.held_since.value_or(WallTime::max()) < b.held_since.value_or(WallTime::max());
  });
  std::string why =
      fmt::format("pod {} may be busy, and waits its turn: {}", pod.key(),
                  evicted ? "its disruption budget lets no more pods drain" : "as many pods are held as have to go");
  if (first == peers.end() || !first->held_since) return why;
  return fmt::format("{}; {} is held since {}, until {} at most", why, first->pod->name,
                     format_time(*first->held_since),
                     format_time(*first->held_since + std::chrono::ceil<std::chrono::seconds>(hold_for)));
}

}  // namespace

HoldWebhook::HoldWebhook(kube::Api& api, const Options& options, const PodCache& pods, const kube::Policies& policies,
                         Agents& agents, Savings& savings)
    : loop_(api.loop()),
      options_(options),
      pods_(pods),
      policies_(policies),
      agents_(agents),
      savings_(savings),
      rooms_(api, pods),
      upkeep_(loop_, options, pods, agents, rooms_, grants_) {
  for (const char* decision : {"not_held", "dry_run", "not_ready", "agent_gone", "unrecorded", "no_place", "undecided"})
    decisions_[decision] = 0;
  for (const char* verdict : scaledown::kVerdictNames) decisions_[verdict] = 0;
}

const model::Pod& HoldWebhook::newest(const model::Pod& pod) const {
  const model::Pod* watched = pods_.find(pod.uid);
  return watched != nullptr && watched->version >= pod.version ? *watched : pod;
}

void HoldWebhook::review(const kube::Deletion& deletion, bool dry_run, const Answer& answer) {
  const auto counted = [this, answer, began = Clock::now()](std::string_view decision, const std::string& refusal) {
    ++decisions_.at(decision);
    delays_.Observe(to_seconds(Clock::now() - began));
    answer(refusal);
  };
  if (dry_run) return counted("dry_run", "");
  if (!pods_.has_listed() || !policies_.known()) return counted("not_ready", "");
  const model::Pod* pod = deletion.pod ? &newest(*deletion.pod) : pods_.find(deletion.ns, deletion.name);
  if (pod == nullptr || (!deletion.uid.empty() && deletion.uid != pod->uid)) return counted("not_held", "");
  settings::Settings settings = settings::resolve(*pod, policies_.policy_for(*pod), options_.hold_longest);
  if (!scaledown::can_be_held(*pod, settings)) return counted("not_held", "");
  if (agents_.gone_for(pod->node) >= kAgentPatience) {
    log::complain("gone " + pod->node, fmt::format("{} is not held, since the agent on {} has been gone for {}",
                                                   pod->key(), pod->node, format_duration(kAgentPatience)));
    return counted("agent_gone", "");
  }

  const auto request = std::make_shared<Request>(loop_);
  request->pod = *pod;
  request->settings = std::move(settings);
  request->evicted = deletion.evicted;
  request->answer = counted;
  request->timer.after(kAnswerDeadline, [this, raw = request.get()] { undecided(*raw); });
  open_.emplace(pod->uid, request);
  // A controller's holder keeps its place whatever the room, unless it has only a claim, which may have lost. An
  // evicted pod that does not drain takes none.
  const auto since = grants_.held_since(*pod);
  const bool drains = scaledown::can_drain(request->settings);
  if (deletion.evicted ? !drains : since && (!drains || (pod->state.hold && pod->state.hold->draining))) {
    request->since = since.value_or(wall_now());
    grants_.grant(*pod, *request->since, Clock::now());
    return ask(request);
  }
  rooms_.read(*pod, deletion.evicted, [this, request](const Rooms::Found& found) { place(request, found); });
}

void HoldWebhook::place(const Shared& request, const Rooms::Found& found) {
  if (!request->answer) return;
  const model::Pod& pod = newest(request->pod);
  if (found.is_refused_anyway || !pod.active()) return finish(*request, "not_held");
  auto pods = found.pods(pods_);
  std::erase_if(pods, [&](const model::Pod* other) { return other->uid == pod.uid; });
  pods.push_back(&pod);
  const Place place =
      find_place(pod, request->settings, grants_.peers(pods), found.room, options_.cost_annotation, wall_now());
  if (place.kind == Place::Kind::none) return turn_away(request, found);
  if (place.given_up_by != nullptr) upkeep_.release(*place.given_up_by);
  request->since = place.since;
  grants_.grant(pod, place.since, Clock::now());
  // A ReplicaSet asks for no more pods at once than have to go, and waits for the answers. The others may be asking
  // another hub for the same place at this moment.
  const bool is_contested =
      found.room.kept && (found.room.asker == Asker::evictor || found.room.asker == Asker::daemon_set);
  const model::Pod* watched = pods_.find(pod.uid);
  const bool is_unproven = place.kind == Place::Kind::free ||
                           (place.kind == Place::Kind::own && (watched == nullptr || !watched->state.hold));
  if (is_contested && is_unproven && scaledown::can_drain(request->settings)) return claim(request, found);
  ask(request);
}

void HoldWebhook::turn_away(const Shared& request, const Rooms::Found& found) {
  const model::Pod& pod = newest(request->pod);
  if (grants_.held_since(pod) && (!pod.state.hold || pod.state.hold->evicted || !request->evicted))
    upkeep_.release(pod);
  const auto peers = grants_.peers(found.pods(pods_));
  // A controller that the hub does not read shows only by asking that it still wants some pod gone.
  if (!request->evicted && found.room.asker != Asker::replica_set)
    upkeep_.renew(holders_among(peers, options_.cost_annotation));
  const std::string refusal = no_place_message(pod, request->evicted, peers, request->settings.hold_for);
  if (scaledown::can_drain(request->settings)) return finish(*request, "no_place", refusal);
  agents_.order(pod.node, protocol::kProbeRoute, {.uids = {pod.uid}, .wait = kVerdictWait, .for_a_hold = true},
                kOrderTimeout, [this, request, refusal](const Agents::Reply& reply) {
                  const auto views = protocol::decode_views(reply.body);
                  if (!views.empty() && protocol::is_idle(views.front())) return finish(*request, "idle");
                  finish(*request, "no_place", refusal);
                });
}

// The watch shows claims in the order in which they were stored, so every hub sees the same winners.
void HoldWebhook::claim(const Shared& request, const Rooms::Found& found) {
  request->on_record = [this, request = std::weak_ptr(request), found](const model::Pod& pod) {
    claim_stands(pod, found.pods(pods_), found.room) ? ask(request.lock()) : turn_away(request.lock(), found);
  };
  order(request, Action::claim, [this, request](const protocol::HoldResult& result) {
    if (!result.hold || !result.error.empty()) answered(request, result);
  });
}

void HoldWebhook::ask(const Shared& request) {
  order(request, Action::ask, [this, request](const protocol::HoldResult& result) { answered(request, result); });
}

void HoldWebhook::order(const Shared& request, Action action,
                        const std::function<void(const protocol::HoldResult&)>& done) {
  const model::Pod& pod = request->pod;
  protocol::Order order{.uids = {pod.uid},
                        .wait = kVerdictWait,
                        .mark = upkeep_.mark_for(pod),
                        .action = action,
                        .evicted = request->evicted,
                        .since = request->since};
  agents_.order(pod.node, protocol::kHoldRoute, std::move(order), kOrderTimeout,
                [this, request, done](const Agents::Reply& reply) {
                  if (!request->answer) return;
                  const auto results = protocol::decode_hold_results(reply.body);
                  results.empty() || (!results.front().hold && !results.front().error.empty()) ? undecided(*request)
                                                                                               : done(results.front());
                });
}

void HoldWebhook::answered(const Shared& request, const protocol::HoldResult& result) {
  const model::Pod& pod = newest(request->pod);
  grants_.settle(pod.uid, Clock::now());
  if (!result.error.empty()) {
    log::complain("unrecorded", fmt::format("{} is not held: {}", pod.key(), printable(result.error, 300)));
    return finish(*request, "unrecorded");
  }
  if (!result.verdict) {
    grants_.revoke(pod, Clock::now());
    return finish(*request, "not_held");
  }
  if (result.saved > 0) savings_.by_hold(pod, result.saved);
  if (result.verdict != Verdict::busy)
    return finish(*request, scaledown::kVerdictNames.at(static_cast<size_t>(*result.verdict)));
  if (!result.hold) return undecided(*request);
  request->refusal = busy_message(pod, *result.hold);
  if (request->evicted || request->pod.state.hold) return finish(*request, "busy", request->refusal);
  // The controller tries again at once. By then its own watch, and every other hub's, should show the hold and the
  // mark.
  request->on_record = [this, raw = request.get()](const model::Pod& /*pod*/) {
    raw->timer.after(options_.gate_settle, [this, raw] { finish(*raw, "busy", raw->refusal); });
  };
  if (pod.state.hold || !pods_.in_sync()) std::exchange(request->on_record, {})(pod);
}

void HoldWebhook::undecided(Request& request) {
  if (!request.refusal.empty()) return finish(request, "busy", request.refusal);
  const WallTime wall = wall_now();
  const WallTime since = request.since.value_or(wall);
  const WallTime until = since + std::chrono::ceil<std::chrono::seconds>(request.settings.hold_for);
  if (wall > until) return finish(request, "expired");
  if (!request.evicted) grants_.owe(request.pod.uid, Clock::now());
  finish(request, "undecided",
         fmt::format("pod {} may be busy, and podcost's agent on {} cannot say yet; its deletion is held since {}, "
                     "until {} at most, and for no more than {} without an agent",
                     request.pod.key(), request.pod.node, format_time(since), format_time(until),
                     format_duration(kAgentPatience)));
}

void HoldWebhook::finish(Request& request, std::string_view decision, const std::string& refusal) {
  if (!request.answer) return;
  request.timer.cancel();
  std::exchange(request.answer, {})(decision, refusal);
  const auto [first, end] = open_.equal_range(request.pod.uid);
  open_.erase(std::find_if(first, end, [&](const auto& entry) { return entry.second.get() == &request; }));
}

void HoldWebhook::pod_changed(const model::Pod& pod) {
  grants_.seen(pod);
  std::vector<Shared> affected;
  for (auto [entry, end] = open_.equal_range(pod.uid); entry != end; ++entry) affected.push_back(entry->second);
  for (const Shared& request : affected) {
    if (!pod.active()) {
      finish(*request, "not_held");
    } else if (pod.state.hold && request->on_record) {
      std::exchange(request->on_record, {})(pod);
    }
  }
}

void HoldWebhook::expose(Exposition& page) const {
  page.family("podcost_hold_decisions_total",
              "Deletions and evictions that the hold has seen, by how each was answered.");
  for (const auto& [decision, count] : decisions_) page.add(count, {{"decision", std::string(decision)}});
  page.histogram("podcost_hold_delay_seconds", "How long calls of the hold took.", delays_);
}

}  // namespace podcost::hub
