#include "agent/kube/state_codec.h"

#include <algorithm>

#include "agent/base/json.h"

namespace podcost::kube {

std::optional<std::string> encode_state(const model::State& state) {
  if (state == model::State{}) return std::nullopt;
  Json json;
  json["v"] = 1;
  if (state.protected_since) json["protectedSince"] = format_time(*state.protected_since);
  for (const auto& [container, limit] : state.killed) json["killed"][container] = limit.count();
  if (state.mark) json["mark"] = {{"replaced", state.mark->replaced}, {"since", format_time(state.mark->since)}};
  if (state.hold) {
    json["hold"] = {{"since", format_time(state.hold->since)},
                    {"evicted", state.hold->evicted},
                    {"draining", state.hold->draining},
                    {"wakes", state.hold->wakes}};
  }
  if (!state.spares.empty()) json["spares"] = state.spares;
  if (state.cost) json["cost"] = *state.cost;
  return dump(json);
}

model::State decode_state(const model::Annotations& annotations) {
  const auto found = annotations.find(model::kStateKey);
  if (found == annotations.end() || found->second.writer != model::Annotation::Writer::podcost) return {};
  const Json json = parse_json(found->second.value);
  const auto int32_at = [&](std::string_view path) {
    return static_cast<int32_t>(std::clamp<int64_t>(integer_at(json, path), INT32_MIN, INT32_MAX));
  };
  model::State state{.protected_since = time_at(json, "protectedSince")};
  for (const auto& [container, limit] : members_at(json, "killed"))
    state.killed[container] = Bytes(integer_at(limit, ""));
  if (const auto since = time_at(json, "mark.since")) state.mark = {int32_at("mark.replaced"), *since};
  if (const auto since = time_at(json, "hold.since"))
    state.hold = {*since, flag_at(json, "hold.evicted"), flag_at(json, "hold.draining"), int32_at("hold.wakes")};
  for (const Json& key : items_at(json, "spares")) state.spares.insert(text_at(key, ""));
  if (at(json, "cost").is_string()) state.cost = text_at(json, "cost");
  return state;
}

void name_writers_by_state(model::Annotations& annotations, std::string_view cost_key, bool tracked) {
  using Writer = model::Annotation::Writer;
  const auto nameless = [&](std::string_view key) {
    const auto found = annotations.find(key);
    return found != annotations.end() && found->second.writer == Writer::unknown ? &found->second : nullptr;
  };
  model::Annotation* cost = nameless(cost_key);
  model::Annotation* unsafe = nameless(model::kSafeToEvictKey);
  model::Annotation* undisturbed = nameless(model::kDoNotDisruptKey);
  model::Annotation* own = nameless(model::kStateKey);
  if (own != nullptr) own->writer = Writer::podcost;
  if (cost == nullptr && unsafe == nullptr && undisturbed == nullptr) return;

  const model::State state = decode_state(annotations);
  // Where podcost's writes are tracked, what has no name came from a mutating webhook.
  if (tracked && own == nullptr && !state.cost) return;
  const auto was_set = [&](const char* key) { return state.protected_since && !state.spares.contains(key); };
  if (unsafe != nullptr && was_set(model::kSafeToEvictKey) && unsafe->value == "false")
    unsafe->writer = Writer::podcost;
  if (undisturbed != nullptr && was_set(model::kDoNotDisruptKey) && undisturbed->value != "false")
    undisturbed->writer = Writer::podcost;
  if (cost != nullptr && state.cost) cost->writer = cost->value == *state.cost ? Writer::podcost : Writer::other;
}

}  // namespace podcost::kube
