#include "cgroups/lines.h"

#include <unistd.h>

namespace podcost::cgroups {

std::optional<size_t> Lines::read_piece(const Visit& visit) {
  Buffer buffer;
  const ssize_t length = ::read(file_.descriptor(), buffer.data(), buffer.size());
  if (length < 0) return std::nullopt;
  std::string_view text(buffer.data(), length);
  for (size_t end = 0; (end = text.find('\n')) != std::string_view::npos; text.remove_prefix(end + 1)) {
    visit(unfinished_.empty() ? text.substr(0, end) : unfinished_.append(text.substr(0, end)));
    unfinished_.clear();
  }
  unfinished_ += text;
  return length;
}

bool Lines::read_all(const Visit& visit) {
  for (;;) {
    const auto length = read_piece(visit);
    if (length.value_or(0) == 0) return length.has_value();
  }
}

}  // namespace podcost::cgroups
