// Takes apart one line of Prometheus or OpenMetrics text.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace podcost::probes {

struct Label {
  std::string name;
  std::string text;
  // `\/` and `\'` may mean a backslash, or come from a JSON encoder or addslashes(). This is the text without theirs.
  std::optional<std::string> unescaped;
};

struct SampleLine {
  std::string name;
  std::vector<Label> labels;
  double value = 0;
  std::optional<double> timestamp;

  // Says whether the line is a valid sample. Parsing into the same object again saves its allocations.
  bool parse(std::string_view line);
  // The same for all points of a series, in whatever order they have their labels.
  uint64_t series() const;
  // The reading that selects it.
  std::string spelling() const;
};

// These skip blanks, and take what they return off the front of `text`.
std::string_view take_word(std::string_view& text);
std::string_view take_name(std::string_view& text);
bool take_char(std::string_view& text, char c);

}  // namespace podcost::probes
