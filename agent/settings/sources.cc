#include "agent/settings/sources.h"

#include <algorithm>

namespace podcost::settings {
namespace {

const std::vector<std::string> kPlainKeys = {"port",          "path",          "scheme",       "interval", "timeout",
                                             "keep-alive",    "expression",    "default-cost", "publish",  "tie-break",
                                             "protect-above", "protect-for",   "hold-for",     "drain",    "drain-path",
                                             "resume-path",   "resize-memory", "resize-cpu",   "enabled",  "state"};
// Each takes a dot and a name.
constexpr std::array<std::string_view, 4> kStems = {"metric", "header", "resize-memory", "resize-cpu"};

bool is_known(const std::string& key) {
  const size_t dot = key.find('.');
  return dot == std::string::npos ? std::count(kPlainKeys.begin(), kPlainKeys.end(), key) > 0
                                  : std::count(kStems.begin(), kStems.end(), key.substr(0, dot)) > 0;
}

std::string suggestion(const std::string& name) {
  std::vector<std::string> candidates = kPlainKeys;
  if (const size_t dot = name.find('.'); dot != std::string::npos) {
    for (const std::string_view stem : kStems) candidates.push_back(std::string(stem) + name.substr(dot));
  }
  if (name == "multiplier") return "; only a PodCostPolicy can set the multiplier";
  const std::string nearest = nearest_word(name, candidates);
  return nearest.empty() ? "; expected one such as port, path or expression"
                         : fmt::format("; did you mean {}{}?", model::kPrefix, nearest);
}

}  // namespace

Sources::Sources(const model::Pod& pod, const model::Policy* policy, Settings& notes) : policy_(policy), notes_(notes) {
  for (const auto& [key, annotation] : pod.annotations) {
    const std::string name = key.substr(key.find('/') + 1);
    if (key.starts_with(model::kPrefix) && is_known(name)) {
      own_.emplace(name, trim(annotation.value));
    } else if (key.starts_with(model::kPrefix)) {
      notes_.problems.push_back({key, "unknown key" + suggestion(name)});
    } else if (is_known(name)) {
      notes_.problems.push_back({key, fmt::format("unknown prefix; did you mean {}{}?", model::kPrefix, name)});
    }
  }
  if (!pod.state.hold) return;
  for (const auto& [key, value] : pod.state.hold->settings) {
    // The pod's owner can write the record too, and may not say where on the node to probe.
    if (pod.host_network && key != "hold-for" && key != "enabled") continue;
    if (!in_policy(key) || value != without_query(key, trim(value_of(policy_->settings, key)))) recorded_[key] = value;
  }
}

std::string_view without_query(std::string_view key, std::string_view value) {
  return key.ends_with("path") ? value.substr(0, value.find('?')) : value;
}

std::set<std::string> Sources::keys_under(const std::string& prefix) const {
  std::set<std::string> keys;
  for (const StringMap* map : {&own_, policy_ != nullptr ? &policy_->settings : &own_}) {
    for (auto key = map->lower_bound(prefix); key != map->end() && key->first.starts_with(prefix); ++key)
      keys.insert(key->first);
  }
  return keys;
}

std::string Sources::shown(const std::string& key, std::string_view text) {
  return key.starts_with("header.") && lower_case(key) != "header.host" ? "(hidden)" : std::string(text);
}

void Sources::complain(const std::string& key, std::string message, bool of_annotation) {
  notes_.problems.push_back(
      {of_annotation ? std::string(model::kPrefix) + key : fmt::format("{} in PodCostPolicy {}", key, policy_->name),
       std::move(message)});
}

void Sources::refuse_annotation(const std::string& key, const std::string& message) {
  if (own_.erase(key) > 0) complain(key, message, true);
}

std::nullopt_t Sources::give_up() {
  if (notes_.unusable.empty()) notes_.unusable = notes_.problems.back().key + ": " + notes_.problems.back().message;
  return std::nullopt;
}

void Sources::note_default(const std::string& key, std::string value) {
  if (std::none_of(notes_.origins.begin(), notes_.origins.end(), [&](auto& o) { return o.key == key; })) {
    notes_.origins.push_back({key, std::move(value), "default"});
  }
}

void Sources::note_limit(const std::string& key, std::string value, const std::string& source) {
  std::erase_if(notes_.origins, [&](const Origin& origin) { return origin.key == key; });
  notes_.origins.push_back({key, std::move(value), source.empty() ? "limit of policy " + policy_->name : source});
}

}  // namespace podcost::settings
