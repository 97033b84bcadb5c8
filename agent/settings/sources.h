// Where one pod's settings come from: its annotations, then what its hold has recorded, then its policy. Notes each
// origin and problem.
#pragma once

#include <set>

#include "agent/base/result.h"
#include "agent/settings/settings.h"

namespace podcost::settings {

// A path's query may hold a secret.
std::string_view without_query(std::string_view key, std::string_view value);

// Keys are named as the annotations are, without their prefix.
class Sources {
 public:
  // Origins and problems go to `notes`.
  Sources(const model::Pod& pod, const model::Policy* policy, Settings& notes);

  bool annotated(const std::string& key) const { return own_.contains(key); }
  bool given(const std::string& key) const { return annotated(key) || recorded_.contains(key) || in_policy(key); }
  std::set<std::string> keys_under(const std::string& prefix) const;

  // The annotation's value, or else the policy's. A bad value of a vital key makes the pod's probes fail.
  template <typename Parse, typename T = typename std::invoke_result_t<Parse, std::string_view>::value_type>
  std::optional<T> read(const std::string& key, Parse parse, bool vital = false) {
    for (const bool of_annotation : {true, false}) {
      if (!of_annotation && recorded_.contains(key)) {
        if (auto parsed = parse(recorded_.at(key))) {
          notes_.origins.push_back({key, recorded_.at(key), "the pod's hold"});
          return std::move(*parsed);
        }
      }
      if (of_annotation ? !annotated(key) : !in_policy(key)) continue;
      const std::string_view text = trim(value_of(of_annotation ? own_ : policy_->settings, key));
      auto parsed = parse(text);
      if (parsed) {
        notes_.origins.push_back({key, shown(key, text), of_annotation ? "annotation" : "policy " + policy_->name});
        return std::move(*parsed);
      }
      complain(key, fmt::format("\"{}\" is not valid: {}", printable(shown(key, text), 80), parsed.error()),
               of_annotation);
      if (vital) return give_up();
    }
    return std::nullopt;
  }

  void complain(const std::string& key, std::string message) { complain(key, std::move(message), annotated(key)); }
  // Complains of the annotation, if there is one, and passes over it from now on.
  void refuse_annotation(const std::string& key, const std::string& message);
  // The last problem keeps the pod from being probed.
  std::nullopt_t give_up();
  void note_default(const std::string& key, std::string value);
  // The value was capped, by default by the policy's limit.
  void note_limit(const std::string& key, std::string value, const std::string& source = "");

 private:
  // Settings are served to whoever can reach the agent, and a header may hold a credential.
  static std::string shown(const std::string& key, std::string_view text);
  bool in_policy(const std::string& key) const { return policy_ != nullptr && policy_->settings.contains(key); }
  void complain(const std::string& key, std::string message, bool of_annotation);

  const model::Policy* policy_;
  Settings& notes_;
  StringMap own_;
  StringMap recorded_;  // only where the policy now says something else
};

}  // namespace podcost::settings
