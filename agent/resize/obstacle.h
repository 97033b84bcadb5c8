// Says why a resize that a pod needs is not made, and what the user can do about it.
#pragma once

#include <string>

namespace podcost::resize {

struct Obstacle {
  std::string message;
  std::string fix;

  // Both parts on one line, as an Event shows them.
  std::string text() const { return message + "; " + fix; }
};

}  // namespace podcost::resize
