// Takes apart one line of a plain status page: `name: value`, `name=value` or `name value`.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace podcost::probes {

// No expression can spell a longer name.
inline constexpr size_t kMaxStatusNameBytes = 1024;

struct StatusPair {
  enum class Kind {
    number,
    time,
    text,
    unclear,  // starts as a number, which would be wrong on its own: `1,234`, `1.5M`, `3/8`, `1 hour 5 minutes`
  };
  std::string name;
  Kind kind = Kind::text;
  double value = 0;
};

// Calls `found` for each pair in the line. A unit after a number is dropped, and never converted.
void read_status_line(std::string_view line, const std::function<void(const StatusPair&)>& found);

}  // namespace podcost::probes
