// Defines a reading: the part of an expression, such as `jobs{state="running"}`, that selects numbers from a reply.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "probes/pattern.h"
#include "probes/tally.h"

namespace podcost::probes {

// Scanners keep one bit for each reading that is asked for.
inline constexpr size_t kMaxReadings = 64;

// One test in a filter: `label="value"`, or the same with `!=`, `=~` or `!~`.
struct Matcher {
  std::string label;
  std::string value;
  bool equal = true;
  std::shared_ptr<const Pattern> pattern;  // for `=~` and `!~`
  // "a\-b" may mean a backslash, as in a Windows path, or be a needless escape. This is the value without it.
  std::optional<std::string> unescaped;

  // Whether the test holds for a label with this text, with `!=` and `!~` allowed for.
  bool matches(std::string_view text) const;
};

struct Step {
  enum class Kind { key, index, any };
  Kind kind = Kind::key;
  std::string key;
  size_t index = 0;
  std::vector<Matcher> matchers;  // the last step's are the reading's own
};

struct Reading {
  std::vector<Step> path;
  std::vector<Matcher> matchers;  // of the filter at its end
  std::string metric;             // the path as a name in text; empty if it has an index, or a filter before its end
  std::string text;               // spelt the same for equal readings, as in `max(jobs[*].age)`
  bool of_cgroup = false;         // measured by the agent, not sent by the pod
  Take take = Take::sum;

  // The filter that stands after so many steps, counted from 1.
  const std::vector<Matcher>& filter_after(size_t steps) const {
    return steps == path.size() ? matchers : path[steps - 1].matchers;
  }
};

// Receives every number in a reply, with the text of the reading that would select it.
using Listener = std::function<void(const std::string& reading, double value)>;

// `text` in the quotes of the expression language.
std::string quoted(std::string_view text);

// A label's name, in quotes if it needs them.
std::string spell_label(std::string_view label);

// Adds a step, without its filter, to the spelling of a path.
void spell(std::string& path, const Step& step);

}  // namespace podcost::probes
