#include "agent/settings/review.h"

#include <set>

#include "agent/settings/table.h"

namespace podcost::settings {

std::vector<Problem> review(const model::Policy& policy) {
  std::set<std::string> containers{"app"};
  model::Pod annotated;
  for (const auto& [key, value] : policy.settings) {
    annotated.annotations[std::string(model::kPrefix) + key] = {value};
    const Definition* definition = find_definition(key);
    if (definition != nullptr && definition->form == Definition::Form::per_container && key != definition->key)
      containers.insert(key.substr(key.find('.') + 1));
  }
  std::map<std::string, Problem> by_setting;
  // Only annotations are looked at for unknown keys.
  for (Problem& problem : resolve(annotated, nullptr).problems) {
    problem.policy = policy.name;
    if (problem.code == Problem::Code::unknown_setting) by_setting[problem.setting] = problem;
  }
  // A pod for each container that the policy names, with the port that it names.
  for (const std::string& name : containers) {
    const model::Pod pod{.containers = {{.name = name, .ports = {{value_of(policy.settings, "port"), 80}}}}};
    for (const Problem& problem : resolve(pod, &policy).problems) by_setting.emplace(problem.setting, problem);
  }
  std::vector<Problem> all;
  all.reserve(by_setting.size());
  for (const auto& [setting, problem] : by_setting) all.push_back(problem);
  return all;
}

}  // namespace podcost::settings
