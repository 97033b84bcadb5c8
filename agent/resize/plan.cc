#include "agent/resize/plan.h"

#include <fmt/core.h>

#include <array>

namespace podcost::resize {
namespace {

constexpr std::array<std::pair<std::string_view, std::string_view>, 8> kReasons = {{
    {"rescue", "it was about to run out of memory"},
    {"oom_kill", "it was killed for lack of memory"},
    {"learnt", "its predecessors needed more"},
    {"stale_cgroup", "the kubelet had left the pod's cgroup at its old limit"},
    {"starved", "it was starved of CPU"},
    {"lasting_use", "its use has stayed above its request"},
    {"give_back", "its use has stayed low"},
    {"withdrawn", "the kubelet could not apply the change that was pending"},
}};

std::string describe_change(const Change& change) {
  std::vector<std::string> parts;
  const auto note = [&](const char* what, auto from, auto to) {
    if (from == to) return;
    parts.push_back(
        fmt::format("{} {} from {} to {}", name_of(change.resource()), what, format_amount(from), format_amount(to)));
  };
  std::visit(
      [&](const auto& step) {
        note("limit", step.from.limit, step.to.limit);
        note("request", step.from.request, step.to.request);
      },
      change.step);
  return fmt::format("container {}: {}, because {}", change.container, join(parts, " and "),
                     explanation_of(change.reason));
}

}  // namespace

std::string_view label_of(ResizeReason reason) { return kReasons.at(static_cast<size_t>(reason)).first; }
std::string_view explanation_of(ResizeReason reason) { return kReasons.at(static_cast<size_t>(reason)).second; }

std::map<std::string, model::Sizes> ResizePlan::sizes(const model::Pod& pod) const {
  std::map<std::string, model::Sizes> result;
  for (const model::Container& container : pod.containers) result[container.name] = container.sizes;
  for (const Change& change : changes)
    std::visit([&](const auto& step) { result[change.container][step.kResource] = step.to; }, change.step);
  return result;
}

std::string ResizePlan::describe() const {
  std::vector<std::string> parts;
  parts.reserve(changes.size());
  for (const Change& change : changes) parts.push_back(describe_change(change));
  return join(parts, "; ");
}

}  // namespace podcost::resize
