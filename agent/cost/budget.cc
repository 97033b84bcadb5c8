#include "agent/cost/budget.h"

#include <algorithm>
#include <tuple>

namespace podcost::cost {
namespace {

constexpr Duration kWaitPerPriorityPoint = 10min;

// The priority that a rank adds to a claim's error. An Event ends up ahead of any new routine write, and behind a pod
// that has turned busy.
double head_start(Claim::Rank rank) { return rank == Claim::Rank::urgent ? 1 : rank == Claim::Rank::event ? 0.75 : 0; }

}  // namespace

std::optional<WallTime> last_run(const model::Pod* own, std::span<const model::Pod* const> pods) {
  std::optional<WallTime> last;
  for (const model::Pod* pod : pods) last = std::max(last, pod->written_at);
  if (own == nullptr) return last;
  for (const model::Container& container : own->containers) {
    for (const model::Termination& end : container.terminations) last = std::max(last, std::optional(end.time));
  }
  return last >= own->created ? last : std::nullopt;
}

void NodeBudget::resume(Duration since_last_run, Instant now) { bucket_.limit_to(since_last_run, now); }

std::optional<size_t> NodeBudget::grant(std::span<const Claim> claims, double spare, Instant now) {
  using Rank = Claim::Rank;
  const auto priority = [&](const Claim& claim) {
    const auto turn = last_turn_.find(claim.ns);
    const double merit =
        head_start(claim.rank) + claim.error + to_seconds(now - claim.since) / to_seconds(kWaitPerPriorityPoint);
    // For the last token, namespaces take turns whatever their ranks, so that urgent claims cannot starve the others.
    const bool jumps_queue = claim.rank == Rank::urgent && bucket_.tokens(now) >= 2;
    return std::tuple(claim.rank == Rank::deadline, jumps_queue, turns_ - (turn == last_turn_.end() ? 0 : turn->second),
                      merit);
  };
  const auto best =
      std::max_element(claims.begin(), claims.end(), [&](auto& a, auto& b) { return priority(a) < priority(b); });
  if (best == claims.end()) return std::nullopt;

  // While nothing urgent waits, a few tokens are reserved for the next pod that turns busy. The reserve delays routine
  // writes once, and does not lower their rate.
  constexpr double kReserve = 2;
  const bool calm =
      std::all_of(claims.begin(), claims.end(), [](const Claim& claim) { return claim.rank < Rank::urgent; });
  const double kept = best->rank == Rank::deadline ? 0 : spare + (calm ? kReserve : 0);
  if (bucket_.tokens(now) < std::min<double>(1 + kept, bucket_.burst()) || !bucket_.take(now)) return std::nullopt;

  last_turn_[best->ns] = ++turns_;
  constexpr uint64_t kRememberedTurns = 1000;
  std::erase_if(last_turn_, [&](const auto& turn) { return turns_ - turn.second > kRememberedTurns; });
  return best - claims.begin();
}

void NodeBudget::spend(std::vector<Write> writes, double spare, Instant now) {
  std::vector<Claim> claims;
  claims.reserve(writes.size());
  for (Write& write : writes) claims.push_back(std::move(write.claim));
  while (const auto turn = grant(claims, spare, now)) {
    const auto index = static_cast<ptrdiff_t>(*turn);
    if (claims[*turn].rank == Claim::Rank::deadline) spare = 0;  // the spare token was reserved for this write
    writes[*turn].action();
    writes.erase(writes.begin() + index);
    claims.erase(claims.begin() + index);
  }
  times_throttled_ +=
      std::count_if(claims.begin(), claims.end(), [&](const Claim& claim) { return claim.since > counted_through_; });
  counted_through_ = now;
}

}  // namespace podcost::cost
