#include "agent/cli/names.h"

namespace podcost::cli {

bool names(const std::string& object, const std::string& kind, const std::string& name) {
  static const StringMap kShortNames = {
      {"Pod", "po"},        {"Deployment", "deploy"}, {"StatefulSet", "sts"},          {"DaemonSet", "ds"},
      {"ReplicaSet", "rs"}, {"CronJob", "cj"},        {"ReplicationController", "rc"}, {"Node", "no"}};
  const size_t slash = object.find('/');
  if (slash == std::string::npos || slash == 0 || object.substr(slash + 1) != name) return false;
  const std::string type = lower_case(object.substr(0, std::min(slash, object.find('.'))));
  return type == lower_case(kind) || type == lower_case(kind) + "s" || type == value_of(kShortNames, kind);
}

bool names(const std::string& object, const model::Pod& pod) {
  return object.empty() || object == pod.name || names(object, "Pod", pod.name) ||
         names(object, pod.owner.kind, pod.owner.name) ||
         names(object, model::workload_kind(pod), model::workload_name(pod));
}

}  // namespace podcost::cli
