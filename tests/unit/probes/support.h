// Evaluates an expression on one reply, as the agent's poller does.
#pragma once

#include "probes/poller.h"
#include "tests/unit/support.h"

namespace podcost::probes {

// time() is kNoon. The reply arrives in pieces of at most `piece` bytes.
inline Poll poll_of(std::string_view reply, std::string_view expression, size_t piece = SIZE_MAX) {
  Poll result;
  std::function<void(Trouble)> finish;
  const Fetch fetch = [&](const Plan& /*plan*/, const auto& body, auto done) {
    std::string_view rest = reply;
    while (!rest.empty() && body(rest.substr(0, piece))) rest.remove_prefix(std::min(piece, rest.size()));
    finish = std::move(done);
    return nullptr;
  };
  Poller poller({.url = "http://pod/", .interval = 5s, .expressions = {Expression::parse(expression).value()}}, 0,
                {.fetch = fetch,
                 .cgroup = [](const Reading& /*reading*/) { return std::nullopt; },
                 .now = [] { return kStart; },
                 .done = [&](const Poll& poll) { result = poll; },
                 .wall_now = [] { return kNoon; }});
  poller.poll_now();
  if (finish) finish({});
  return result;
}

inline std::string refusal_of(std::string_view reply, std::string_view expression) {
  const Poll poll = poll_of(reply, expression);
  return poll.trouble ? poll.trouble->message : "";
}

// The reply is accepted, and each expression has that value, whole or byte by byte.
inline void expect_of(std::string_view reply,
                      std::initializer_list<std::pair<std::string_view, std::optional<double>>> cases) {
  for (const auto& [expression, value] : cases) {
    for (const size_t piece : {SIZE_MAX, size_t{1}}) {
      const Poll poll = poll_of(reply, expression, piece);
      EXPECT_EQ(poll.trouble ? poll.trouble->message : "", "") << expression << " of " << reply;
      EXPECT_EQ(poll.values.at(0), value) << expression << " of " << reply;
    }
  }
}

}  // namespace podcost::probes
