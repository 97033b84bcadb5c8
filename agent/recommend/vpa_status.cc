#include "agent/recommend/vpa_status.h"

#include <algorithm>

namespace podcost::recommend {
namespace {

template <typename Amount>
bool is_outside(const std::optional<Advice<Amount>>& advice, Amount least, Amount most) {
  if (most == 0) most = Amount::max();
  return advice && (advice->upper > most || advice->lower < std::min(least, most));
}

}  // namespace

bool is_material(const VpaStatus& published, const VpaStatus& fresh) {
  const auto same_condition = [](const auto& a, const auto& b) {
    return a.first == b.first && a.second.holds == b.second.holds && a.second.reason == b.second.reason;
  };
  const auto near_enough = [](const auto& a, const auto& b) {
    return a.first == b.first && !is_material(a.second, b.second);
  };
  return published.observed_generation != fresh.observed_generation ||
         !std::equal(published.conditions.begin(), published.conditions.end(), fresh.conditions.begin(),
                     fresh.conditions.end(), same_condition) ||
         !std::equal(published.containers.begin(), published.containers.end(), fresh.containers.begin(),
                     fresh.containers.end(), near_enough);
}

bool breaks_policy(const VpaStatus& published, const model::Vpa& vpa) {
  for (const auto& [container, advice] : published.containers) {
    const model::ContainerPolicy policy = vpa.policy_for(container);
    if (is_outside(advice.cpu, policy.least.cpu, policy.most.cpu) ||
        is_outside(advice.memory, policy.least.memory, policy.most.memory))
      return true;
  }
  return false;
}

}  // namespace podcost::recommend
