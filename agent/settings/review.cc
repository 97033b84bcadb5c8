#include "agent/settings/review.h"

#include <algorithm>
#include <set>

namespace podcost::settings {

std::vector<Problem> review(const model::Policy& policy) {
  std::set<std::string> containers{"app"};
  model::Pod annotated;
  for (const auto& [key, value] : policy.settings) {
    annotated.annotations[std::string(model::kPrefix) + key] = {value};
    if (key.starts_with("resize-") && key.find('.') != std::string::npos)
      containers.insert(key.substr(key.find('.') + 1));
  }
  std::map<std::string, std::string> problems;
  // Only annotations are looked at for unknown keys.
  for (const Problem& problem : resolve(annotated, nullptr).problems) {
    if (problem.message.starts_with("unknown key"))
      problems[fmt::format("{} in PodCostPolicy {}", problem.key.substr(model::kPrefix.size()), policy.name)] =
          problem.message;
  }
  // A pod for each container that it names, with the port that it names.
  for (const std::string& name : containers) {
    const model::Pod pod{.containers = {{.name = name, .ports = {{value_of(policy.settings, "port"), 80}}}}};
    for (const Problem& problem : resolve(pod, &policy).problems) problems.emplace(problem.key, problem.message);
  }
  std::vector<Problem> all;
  all.reserve(problems.size());
  for (const auto& [key, message] : problems) all.push_back({key, message});
  return all;
}

bool lacks_another_setting(const Problem& problem) {
  return problem.message.starts_with("has no effect without") || problem.message.ends_with("is expected too");
}

}  // namespace podcost::settings
