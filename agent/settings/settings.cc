#include "agent/settings/settings.h"

#include <algorithm>
#include <set>

#include "agent/settings/sources.h"
#include "agent/settings/values.h"
#include "probes/poller.h"

namespace podcost::settings {
namespace {

constexpr const char* kNeedsPort = "has no effect without podcost.dev/port";
constexpr const char* kNeedsValue = "has no effect without podcost.dev/port or podcost.dev/expression";
constexpr const char* kRecordedLimit = "limits.holdFor";

class Resolver : Sources {
 public:
  Resolver(const model::Pod& pod, const model::Policy* policy, Settings& result)
      : Sources(pod, policy, result), pod_(pod), policy_(policy), result_(result) {}

  void run(Duration longest_hold) {
    if (read("enabled", parse_switch) == false) return result_.problems.clear();
    endpoint();
    headers();
    cost();
    metrics();
    protection();
    hold(longest_hold);
    draining();
    resizing(model::kMemory);
    resizing(model::kCpu);
  }

 private:
  void endpoint() {
    if (pod_.host_network) {
      std::set<std::string> keys = keys_under("header.");
      keys.insert({"port", "path", "scheme", "drain", "drain-path", "resume-path"});
      for (const std::string& key : keys)
        refuse_annotation(key,
                          "a hostNetwork pod's IP is the node's, so only a PodCostPolicy can say where to probe it, "
                          "and what to send there");
    }
    result_.port = read(
                       "port", [&](auto text) { return parse_port(text, pod_); }, true)
                       .value_or(0);
    result_.path = read("path", parse_path, true).value_or(result_.path);
    result_.scheme = read(
                         "scheme",
                         [](auto text) {
                           return parse_choice(text, {"http", "https"});
                         },
                         true)
                         .value_or(result_.scheme);
    result_.interval = read("interval", [](auto text) { return parse_span(text, 1s, 24h); }).value_or(result_.interval);
    result_.timeout = read("timeout", [](auto text) { return parse_span(text, 10ms, 1min); }).value_or(result_.timeout);
    if (policy_ != nullptr && policy_->shortest_interval > result_.interval) {
      result_.interval = *policy_->shortest_interval;
      note_limit("interval", format_duration(result_.interval));
    }
    if (!given("port")) {
      for (const char* key : {"path", "keep-alive"}) refuse_annotation(key, kNeedsPort);
      return;
    }
    result_.keep_alive = read("keep-alive", parse_switch).value_or(false);
    note_default("path", result_.path);
    note_default("scheme", result_.scheme);
    note_default("interval", format_duration(result_.interval));
    note_default("timeout", format_duration(result_.timeout));
  }

  void headers() {
    std::set<std::string> names;
    std::vector<std::string> keys;
    for (const std::string& key : keys_under("header.")) keys.insert(annotated(key) ? keys.begin() : keys.end(), key);
    for (const std::string& key : keys) {
      const std::string name = key.substr(key.find('.') + 1);
      if (!given("port")) {
        refuse_annotation(key, kNeedsPort);
      } else if (!names.insert(lower_case(name)).second) {
        if (annotated(key)) complain(key, "another annotation sets the same header");
      } else if (result_.headers.size() == kMaxHeaders) {
        complain(key, fmt::format("a probe may have at most {} headers", kMaxHeaders));
      } else if (auto value = read(
                     key, [&](auto text) { return parse_header(name, text); }, true)) {
        result_.headers.emplace_back(name, std::move(*value));
      }
    }
  }

  bool can_evaluate(const std::string& key, const probes::Expression& expression) {
    if (!expression.needs_reply() || given("port")) return true;
    complain(key, "its readings come from the pod's endpoint, so podcost.dev/port is expected too");
    return false;
  }

  void cost() {
    result_.costed = given("port") || given("expression") || given("default-cost") || given("tie-break");
    result_.cost = read("expression", parse_expression, true);
    if (result_.cost && !can_evaluate("expression", *result_.cost)) give_up();
    if (!given("expression") && given("port")) {
      result_.cost = *probes::Expression::parse("cost");
      note_default("expression", "cost");
    }
    const auto default_cost = read("default-cost", parse_finite);
    result_.default_cost = default_cost.value_or(0);
    result_.default_cost_is_given = default_cost.has_value();
    if (const auto name = read("tie-break", [](auto text) {
          return parse_choice(text, {"SpreadZones", "EmptyNodes"});
        }))
      result_.tie_break = *name == "SpreadZones" ? TieBreak::spread_zones : TieBreak::empty_nodes;
    result_.on_scale_down = read("publish", [](auto text) {
                              return parse_choice(text, {"Continuous", "OnScaleDown"});
                            }) == "OnScaleDown";
    if (!result_.costed) return;
    note_default("default-cost", "0");
    note_default("publish", "Continuous");
    if (policy_ != nullptr && policy_->multiplier != 1) {
      result_.multiplier = policy_->multiplier;
      result_.origins.push_back({"multiplier", fmt::format("{}", result_.multiplier), "policy " + policy_->name});
    }
  }

  void metrics() {
    std::vector<probes::Expression> all;
    if (result_.cost) all.push_back(*result_.cost);
    const auto keys = keys_under("metric.");
    for (const std::string& key : keys) {
      const std::string name = key.substr(7);
      if (name == "cost" || result_.metrics.size() == kMaxMetrics) {
        complain(key, name == "cost" ? "the metric `cost` is the pod's cost; choose another name"
                                     : fmt::format("a pod may have at most {} metrics", kMaxMetrics));
        continue;
      }
      auto expression = read(key, parse_expression);
      if (!expression || !can_evaluate(key, *expression)) continue;
      all.push_back(*expression);
      if (probes::reply_readings(all).size() <= probes::kMaxReadings) {
        result_.metrics.emplace_back(name, std::move(*expression));
      } else {
        all.pop_back();
        complain(key, fmt::format("a pod's expressions may use at most {} readings", probes::kMaxReadings));
      }
    }
    result_.cost_is_optional = !keys.empty() && !given("expression");
  }

  void protection() {
    result_.protect_above = read("protect-above", parse_finite);
    result_.protect_for =
        read("protect-for", [](auto text) { return parse_span(text, 1s, kLongestSpan); }).value_or(result_.protect_for);
    if (!result_.protect_above) return;
    if (!result_.costed) {
      refuse_annotation("protect-above", kNeedsValue);
      result_.protect_above.reset();
      return;
    }
    if (policy_ != nullptr && policy_->longest_protection && *policy_->longest_protection < result_.protect_for) {
      result_.protect_for = *policy_->longest_protection;
      note_limit("protect-for", format_duration(result_.protect_for));
    }
    note_default("protect-for", format_duration(result_.protect_for));
  }

  void hold(Duration longest) {
    if (!result_.costed) return refuse_annotation("hold-for", kNeedsValue);
    // A pod can opt out of its policy's hold with 0s.
    result_.hold_for = read("hold-for", [](auto text) { return parse_span(text, 0s, kLongestSpan); }).value_or(0s);
    result_.hold_for_is_annotated = annotated("hold-for");
    // A hold keeps the limit that it began under.
    const auto& held = pod_.state.hold;
    const bool is_held = held && held->until;
    result_.hold_limit = is_held              ? parse_duration(value_of(held->settings, kRecordedLimit))
                         : policy_ != nullptr ? policy_->longest_hold
                                              : std::nullopt;
    if (result_.hold_limit && *result_.hold_limit < result_.hold_for) {
      result_.hold_for = *result_.hold_limit;
      note_limit("hold-for", format_duration(result_.hold_for), is_held ? "the pod's hold" : "");
    }
    if (longest < result_.hold_for) {
      result_.hold_for = longest;
      note_limit("hold-for", format_duration(longest), "hold.longest");
    }
  }

  void draining() {
    if (!given("port") || (!given("hold-for") && !pod_.state.hold)) {
      for (const char* key : {"drain", "drain-path", "resume-path"})
        refuse_annotation(key, given("port") ? "has no effect without podcost.dev/hold-for" : kNeedsPort);
      return;
    }
    result_.drain = read("drain", parse_switch).value_or(false);
    result_.drain_path = read("drain-path", parse_path).value_or("");
    if (result_.drain_path.empty())
      return refuse_annotation("resume-path", "has no effect without podcost.dev/drain-path");
    result_.resume_path = read("resume-path", parse_path).value_or("");
  }

  // The container that a resize key speaks of, or null.
  const model::Container* container_for(const std::string& key, const std::string& stem) {
    using Role = model::Container::Role;
    if (key == stem) {
      const auto mains =
          std::count_if(pod_.containers.begin(), pod_.containers.end(), [](auto& c) { return c.role == Role::main; });
      if (mains == 1) return &pod_.containers.front();
      complain(key, fmt::format("the pod has several containers, so one must be named: {}{}.CONTAINER", model::kPrefix,
                                stem));
      return nullptr;
    }
    const model::Container* container = pod_.container(key.substr(stem.size() + 1));
    if (container != nullptr && container->role != Role::init) return container;
    // A policy covers many pods, and may name containers that only some of them have.
    if (annotated(key)) complain(key, "expected the name of one of the pod's containers or sidecars after the dot");
    return nullptr;
  }

  template <typename Amount>
  void resizing(model::ResourceOf<Amount> resource) {
    const std::string stem = fmt::format("resize-{}", name_of(resource));
    std::set<std::string> set_by_annotation;
    for (const std::string& key : keys_under(stem)) {
      const model::Container* container = container_for(key, stem);
      if (container == nullptr || (!annotated(key) && set_by_annotation.contains(container->name))) continue;
      auto bounds = read(key, [&](auto text) { return parse_bounds(text, resource); });
      if (!bounds) continue;
      if (annotated(key)) set_by_annotation.insert(container->name);
      if (policy_ != nullptr && policy_->largest[resource] && *policy_->largest[resource] < bounds->upper) {
        bounds->upper = *policy_->largest[resource];
        if (bounds->lower) bounds->lower = std::min(*bounds->lower, bounds->upper);
        note_limit(key, (bounds->lower ? format_amount(*bounds->lower) + ".." : "") + format_amount(bounds->upper));
      }
      result_.resize[container->name][resource] = bounds;
    }
  }

  const model::Pod& pod_;
  const model::Policy* policy_;
  Settings& result_;
};

bool mentions(const model::Pod& pod, const model::Policy* policy, const std::string& stem) {
  const auto has = [](const auto& settings, const std::string& start) {
    const auto next = settings.lower_bound(start);
    return next != settings.end() && next->first.starts_with(start);
  };
  return has(pod.annotations, std::string(model::kPrefix) + stem) || (policy != nullptr && has(policy->settings, stem));
}

}  // namespace

Settings resolve(const model::Pod& pod, const model::Policy* policy, Duration longest_hold) {
  Settings settings;
  Resolver(pod, policy, settings).run(longest_hold);
  return settings;
}

StringMap needed_by_hold(const Settings& settings, bool handed_over) {
  static const std::set<std::string> kKeys = {"enabled",  "port",       "scheme",     "path",
                                              "timeout",  "keep-alive", "expression", "default-cost",
                                              "hold-for", "drain",      "drain-path", "resume-path"};
  StringMap needed{{"enabled", "true"}};
  if (settings.hold_limit) needed[kRecordedLimit] = format_duration(*settings.hold_limit);
  for (const Origin& origin : settings.origins) {
    // Removing the annotation hold-for calls off a hold in place.
    const bool can_be_removed = origin.key == "hold-for" && !handed_over && settings.hold_for_is_annotated;
    if (kKeys.contains(origin.key) && origin.source != "default" && !can_be_removed)
      needed[origin.key] = without_query(origin.key, origin.value);
  }
  return needed;
}

bool mentions_a_cost(const model::Pod& pod, const model::Policy* policy) {
  return mentions(pod, policy, "port") || mentions(pod, policy, "expression");
}

bool mentions_a_hold(const model::Pod& pod, const model::Policy* policy) {
  return pod.state.hold || mentions(pod, policy, "hold-for");
}

bool mentions_resizing(const model::Pod& pod, const model::Policy* policy) { return mentions(pod, policy, "resize-"); }

}  // namespace podcost::settings
