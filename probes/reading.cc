#include "probes/reading.h"

#include <algorithm>

#include "probes/number.h"

namespace podcost::probes {
namespace {

bool is_name(std::string_view text) {
  return !text.empty() && starts_name(text[0]) && std::all_of(text.begin(), text.end(), continues_name);
}

}  // namespace

bool Matcher::matches(std::string_view text) const {
  return (pattern ? pattern->matches(text) : text == value || text == unescaped) == equal;
}

std::string quoted(std::string_view text) {
  std::string result = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\' || c == '\n') result += '\\';
    result += c == '\n' ? 'n' : c;
  }
  return result + '"';
}

std::string spell_label(std::string_view label) { return is_name(label) ? std::string(label) : quoted(label); }

void spell(std::string& path, const Step& step) {
  if (step.kind == Step::Kind::any) {
    path += "[*]";
  } else if (step.kind == Step::Kind::index) {
    path += '[' + std::to_string(step.index) + ']';
  } else if (is_name(step.key) && (!path.empty() || step.key != "cgroup")) {
    path += path.empty() ? step.key : '.' + step.key;
  } else {
    path += '[' + quoted(step.key) + ']';
  }
}

}  // namespace podcost::probes
