// Reads a file of any length line by line, a piece at a time.
#pragma once

#include <functional>

#include "cgroups/file.h"

namespace podcost::cgroups {

class Lines {
 public:
  using Visit = std::function<void(std::string_view line)>;

  explicit Lines(File file) : file_(std::move(file)) {}

  // One read, and the lines that it completes. Returns its length: 0 at the end, and nothing on an error.
  std::optional<size_t> read_piece(const Visit& visit);
  // Returns false on an error.
  bool read_all(const Visit& visit);

 private:
  File file_;
  std::string unfinished_;
};

}  // namespace podcost::cgroups
