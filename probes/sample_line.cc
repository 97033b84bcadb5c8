#include "probes/sample_line.h"

#include <fmt/core.h>

#include <algorithm>

#include "probes/number.h"
#include "probes/reading.h"

namespace podcost::probes {
namespace {

void skip_blanks(std::string_view& text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
}

template <typename Predicate>
std::string_view take_while(std::string_view& text, Predicate belongs) {
  skip_blanks(text);
  const std::string_view taken = text.substr(0, std::find_if_not(text.begin(), text.end(), belongs) - text.begin());
  text.remove_prefix(taken.size());
  return taken;
}

// The format has three escapes. Any other backslash is text, as in `C:\work`.
std::optional<std::string> take_string(std::string_view& text, bool unescape_punctuation = false) {
  if (!take_char(text, '"')) return std::nullopt;
  std::string value;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"') {
      text.remove_prefix(i + 1);
      return value;
    }
    const char next = i + 1 < text.size() ? text[i + 1] : '\0';
    const bool is_escape = next == '\\' || next == '"' || next == 'n';
    const bool escaped = text[i] == '\\' && (is_escape || (unescape_punctuation && !continues_name(next)));
    if (escaped) ++i;
    value += escaped && next == 'n' ? '\n' : text[i];
  }
  return std::nullopt;
}

// A name that needs quotes stands among the labels: {"my.metric",label="x"}.
bool take_labels(std::string_view& line, SampleLine& sample) {
  while (!take_char(line, '}')) {
    if (take_char(line, ',')) continue;  // templates leave commas where labels were empty
    auto label = line.starts_with('"') ? take_string(line) : std::string(take_name(line));
    if (!label || label->empty()) return false;
    if (take_char(line, '=')) {
      std::string_view again = line;
      auto value = take_string(line);
      if (!value) return false;
      auto unescaped = value->find('\\') == std::string::npos ? std::nullopt : take_string(again, true);
      sample.labels.push_back({std::move(*label), std::move(*value), std::move(unescaped)});
    } else if (sample.name.empty()) {
      sample.name = std::move(*label);
    } else {
      return false;
    }
  }
  return true;
}

}  // namespace

std::string_view take_word(std::string_view& text) {
  return take_while(text, [](char c) { return !is_blank(c); });
}

// Hand-written exporters use dots and dashes, though the format does not allow them.
std::string_view take_name(std::string_view& text) {
  return take_while(text, [](char c) { return continues_name(c) || c == '.' || c == '-'; });
}

bool take_char(std::string_view& text, char c) {
  skip_blanks(text);
  if (!text.starts_with(c)) return false;
  text.remove_prefix(1);
  return true;
}

bool SampleLine::parse(std::string_view line) {
  name = take_name(line);
  labels.clear();
  if (take_char(line, '{') && !take_labels(line, *this)) return false;
  const auto number = parse_number(take_word(line));
  if (name.empty() || !number) return false;
  value = *number;
  const std::string_view after = take_word(line);
  timestamp = parse_number(after);
  return timestamp || after.empty() || after.starts_with('#');
}

uint64_t SampleLine::series() const {
  const std::hash<std::string> hash;
  uint64_t sum = hash(name);
  for (const Label& label : labels) {
    if (!label.text.empty()) sum += hash(label.name + '\0' + label.text);  // empty is the same as absent
  }
  return sum;
}

std::string SampleLine::spelling() const {
  std::string text;
  spell(text, {.key = name});
  for (size_t i = 0; i < labels.size(); ++i) {
    text += fmt::format("{}{}={}", i == 0 ? '{' : ',', spell_label(labels[i].name), quoted(labels[i].text));
  }
  return labels.empty() ? text : text + '}';
}

}  // namespace podcost::probes
