#include "agent/model/problem.h"

#include "agent/model/objects.h"

namespace podcost::model {

std::string Problem::place() const {
  if (!policy.empty()) return setting + " in PodCostPolicy " + policy;
  // A key with a wrong prefix is given whole.
  return setting.empty() || setting.find('/') != std::string::npos ? setting : std::string(kPrefix) + setting;
}

}  // namespace podcost::model
