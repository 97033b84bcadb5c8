// Lists the ways in which a probe can fail.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

namespace podcost::probes {

enum class Outcome { ok, unreachable, timeout, http_error, bad_reply, too_large, no_value, misconfigured };

inline constexpr std::array<std::string_view, 8> kOutcomeNames = {
    "ok", "unreachable", "timeout", "http_error", "bad_reply", "too_large", "no_value", "misconfigured"};

inline std::string_view name_of(Outcome outcome) { return kOutcomeNames.at(static_cast<size_t>(outcome)); }

// The message never quotes the reply: anyone who can reach the agent may read it.
struct Failure {
  Outcome outcome;
  std::string message;
  bool unanswered_connect = false;  // as where a firewall drops packets
  bool turned_away = false;         // the connection broke, or the status was 403 or 503, as a mesh's proxy does it
};

// Empty when all is well.
using Trouble = std::optional<Failure>;

}  // namespace podcost::probes
