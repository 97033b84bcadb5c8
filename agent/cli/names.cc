#include "agent/cli/names.h"

namespace podcost::cli {

bool names(const std::string& object, const std::string& kind, const std::string& name) {
  const std::string_view short_name = kind == "Node" ? "no" : model::traits_of(kind).short_name;
  const size_t slash = object.find('/');
  if (slash == std::string::npos || slash == 0 || object.substr(slash + 1) != name) return false;
  const std::string type = lower_case(object.substr(0, std::min(slash, object.find('.'))));
  return type == lower_case(kind) || type == lower_case(kind) + "s" || (!type.empty() && type == short_name);
}

bool names(const std::string& object, const model::Pod& pod) {
  return object.empty() || object == pod.name || names(object, "Pod", pod.name) ||
         names(object, pod.owner.kind, pod.owner.name) ||
         names(object, model::workload_kind(pod), model::workload_name(pod));
}

}  // namespace podcost::cli
