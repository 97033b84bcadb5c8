// Describes the result of an API request to the state machines in sample/, resize/ and recommend/.
#pragma once

#include <string>

#include "agent/base/time.h"

namespace podcost::sample {

struct Answer {
  // After `transient`, the same request may well succeed later.
  enum class Kind { ok, missing, conflict, transient, refused };
  Kind kind = Kind::ok;
  int status = 0;  // for messages
  std::string error;
  Duration retry_after{};
  bool maybe_applied = false;  // it failed, but the server may have acted on it

  bool ok() const { return kind == Kind::ok; }
  bool may_pass() const { return kind == Kind::transient || kind == Kind::conflict; }
};

// Randomises a delay. This is `jittered`, except in tests that must be repeatable.
using Jitter = Duration (*)(Duration mean);

}  // namespace podcost::sample
