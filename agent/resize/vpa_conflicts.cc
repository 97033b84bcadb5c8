#include "agent/resize/vpa_conflicts.h"

#include <algorithm>

namespace podcost::resize {
namespace {

// A conflicting VPA is read again this often, to notice when its owner has corrected it.
constexpr Duration kVpaRecheck = 2min;
// A list that fails is usually forbidden, and stays so until someone changes the RBAC rules.
constexpr Duration kVpaRetry = 10min;

}  // namespace

bool VpaConflicts::begin_lookup(Instant now) {
  if (now < due_) return false;
  due_ = now + kVpaRetry;
  awaits_lookup_ = true;
  return true;
}

void VpaConflicts::looked_up(const model::Autoscalers& autoscalers, const model::Pod& pod,
                             const settings::Settings& settings, Instant now) {
  vpas_ = autoscalers.foreign_to_podcost(pod);
  std::erase_if(vpas_, [&](const model::Vpa& vpa) {
    return std::none_of(settings.resize.begin(), settings.resize.end(), [&](const auto& entry) {
      return (entry.second.memory && vpa.scales_limit(entry.first, model::Resource::memory)) ||
             (entry.second.cpu && vpa.scales_limit(entry.first, model::Resource::cpu));
    });
  });
  due_ = vpas_.empty() ? Instant::max() : now + kVpaRecheck;
  awaits_lookup_ = false;
}

}  // namespace podcost::resize
