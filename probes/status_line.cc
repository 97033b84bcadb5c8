#include "probes/status_line.h"

#include <algorithm>
#include <array>

#include "probes/number.h"

namespace podcost::probes {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

// A bare K, M or G is no unit: it multiplies the number, and changes as the number grows.
constexpr std::array<std::string_view, 18> kUnitSymbols = {"%", "/s", "ns", "us", "µs",  "ms", "s",   "sec", "h",
                                                           "d", "B",  "kB", "KB", "KiB", "MB", "MiB", "GB",  "GiB"};
// These may as well begin the next pair's name.
constexpr std::array<std::string_view, 12> kUnitWords = {"bytes", "second", "seconds", "min",  "minute", "minutes",
                                                         "hour",  "hours",  "day",     "days", "week",   "weeks"};

bool is_unit_symbol(std::string_view text) { return std::count(kUnitSymbols.begin(), kUnitSymbols.end(), text) > 0; }

bool is_unit(std::string_view text) {
  return is_unit_symbol(text) || std::count(kUnitWords.begin(), kUnitWords.end(), text) > 0;
}

bool is_capital(char c) { return c >= 'A' && c <= 'Z'; }

bool starts_as_number(std::string_view text) {
  const size_t digit = text.find_first_not_of("+-.");
  return digit <= 2 && is_digit(text[digit]);
}

// Keeps markup, broken JSON, URLs and binary data from passing for a status page.
bool could_be_name(std::string_view text) {
  if (text.ends_with('?')) text.remove_suffix(1);
  const auto is_foreign = [](char c) {
    return (is_control(c) && c != '\t') || std::string_view("\"{}<>?").find(c) != kNowhere;
  };
  const auto is_wordy = [](char c) { return is_letter(c) || static_cast<unsigned char>(c) >= 0x80; };
  return text.size() <= kMaxStatusNameBytes && !text.starts_with('\'') && !text.ends_with('\'') &&
         std::any_of(text.begin(), text.end(), is_wordy) && std::none_of(text.begin(), text.end(), is_foreign);
}

struct Word {
  std::string_view gap;  // what parts it from the word before
  std::string_view text;

  bool follows_blanks() const { return without_blanks(gap).empty(); }
};

// Blanks, commas and semicolons part words, but a comma between digits does not.
Word next_word(std::string_view& line) {
  const auto parts_words = [&](size_t at) {
    if (line[at] != ',') return is_blank(line[at]) || line[at] == ';';
    return at == 0 || at + 1 == line.size() || !is_digit(line[at - 1]) || !is_digit(line[at + 1]);
  };
  size_t begin = 0;
  while (begin < line.size() && parts_words(begin)) ++begin;
  size_t end = begin;
  while (end < line.size() && !parts_words(end)) ++end;
  const Word word{line.substr(0, begin), line.substr(begin, end - begin)};
  line.remove_prefix(end);
  return word;
}

Word peek_word(std::string_view line) { return next_word(line); }

// Where a name ends in this word. Names may have colons of their own, as in `listener.[::]_80.active: 3`, and those in
// a time of day end nothing.
size_t separator_in(std::string_view word) {
  if (word.ends_with(':')) return word.size() - 1;
  size_t first_colon = kNowhere;
  bool after_letter = false;
  for (size_t at = 0; at < word.size(); ++at) {
    if (word[at] == '=') return at;
    after_letter = after_letter || is_letter(word[at]);
    if (word[at] != ':' || (at > 0 && !after_letter)) continue;
    if (starts_as_number(word.substr(at + 1, 3))) return at;
    first_colon = std::min(first_colon, at);
  }
  return first_colon;
}

// A number, with or without a unit attached.
std::optional<double> amount_in(std::string_view word) {
  if (const auto number = parse_scalar(word)) return number;
  const size_t unit = word.find_last_of("0123456789") + 1;
  return is_unit_symbol(word.substr(unit)) ? parse_number(word.substr(0, unit)) : std::nullopt;
}

// Whether the number goes on in the words after it, as in `1 234`, `1.5 M`, `2d 4h` and `1 hour 5 minutes`.
bool goes_on(std::string_view number, std::string_view rest) {
  Word next = next_word(rest);
  if (!next.follows_blanks()) return false;
  if (next.text == "k" || next.text == "K" || next.text == "M" || next.text == "G") return true;
  const bool has_unit = is_unit(next.text) || !parse_scalar(number);
  if (is_unit(next.text)) next = next_word(rest);
  if (!starts_as_number(next.text) || separator_in(next.text) != kNowhere) return false;
  return has_unit || parse_number(next.text).has_value();
}

// Takes from `rest` what belongs to the value that starts with `word`.
StatusPair pair_of(std::string name, std::string_view word, std::string_view& rest) {
  using Kind = StatusPair::Kind;
  if (word.size() > 2 && (word.front() == '"' || word.front() == '\'') && word.back() == word.front()) {
    word = word.substr(1, word.size() - 2);
  }
  if (const auto amount = amount_in(word)) {
    if (goes_on(word, rest)) return {std::move(name), Kind::unclear};
    std::string_view after_unit = rest;
    const Word unit = next_word(after_unit);
    const bool is_next_name = separator_in(peek_word(after_unit).text) == 0;
    if (unit.follows_blanks() && is_unit_symbol(unit.text) && !is_next_name) rest = after_unit;
    return {std::move(name), Kind::number, *amount};
  }
  if (!starts_as_number(word)) return {std::move(name), Kind::text};
  if (const auto time = parse_rfc3339(word)) return {std::move(name), Kind::time, *time};
  if (const auto time = parse_rfc3339(std::string(word).append(" ").append(peek_word(rest).text))) {
    next_word(rest);
    return {std::move(name), Kind::time, *time};
  }
  return {std::move(name), Kind::unclear};
}

// In `Jobs: 3 running Workers: 4` the capitals show where one value ends and the next name begins.
std::string_view from_first_capital(std::string_view name) {
  for (std::string_view rest = name; !rest.empty();) {
    const std::string_view word = next_word(rest).text;
    if (!word.empty() && is_capital(word.front())) return name.substr(word.data() - name.data());
  }
  return name;
}

// Takes words up to the next separator, and returns the name that ends there. After a line's first pair, the words may
// begin with the remains of the value before.
std::optional<std::string_view> next_name(std::string_view& rest, bool is_first) {
  const char* const line_end = rest.data() + rest.size();
  const char* begin = nullptr;
  for (Word word = next_word(rest); !word.text.empty(); word = next_word(rest)) {
    const size_t separator = separator_in(word.text);
    const bool stands_apart = word.gap != " " || (separator != kNowhere && word.text[separator] == '=');
    if (begin == nullptr || (!is_first && separator != 0 && stands_apart)) begin = word.text.data();
    if (separator != kNowhere) {
      const char* const end = word.text.data() + separator;
      rest = {end + 1, line_end};
      return without_blanks({begin, end});
    }
    if (!is_first && (word.text == "|" || word.text == "-" || word.text.ends_with(')'))) begin = nullptr;
  }
  return std::nullopt;
}

// Nothing if the next word is already another pair, as in `Workers: busy=3 idle=2`.
std::string_view next_value(std::string_view& rest) {
  const Word word = peek_word(rest);
  const bool is_pair = word.text.ends_with(':') || word.text.find('=') != kNowhere;
  if (!word.follows_blanks() || (is_pair && !word.gap.empty())) return {};
  return next_word(rest).text;
}

// Says whether the line is of this kind.
bool read_separated_pairs(std::string_view rest, const std::function<void(const StatusPair&)>& found) {
  bool is_pairs = false;
  std::string_view first;
  std::string_view group;  // `db0:` in Redis's `db0:keys=1,expires=0`
  while (auto name = next_name(rest, first.empty())) {
    if (!first.empty() && is_capital(first.front())) name = from_first_capital(*name);
    // Memcached's `STAT items:1:number 5` has colons, and yet is a name and a value.
    const bool is_glued = *(rest.data() - 1) == ':' && !rest.empty() && !is_blank(rest.front());
    is_pairs = is_pairs || !is_glued;
    // As in `404: 2`, but not in `10:30`.
    const bool is_code = !is_glued && !name->empty() && std::all_of(name->begin(), name->end(), is_digit);
    if (!is_code && !could_be_name(*name)) break;
    if (first.empty() || *(name->data() - 1) != ',') group = {};
    const std::string_view value = next_value(rest);
    const StatusPair pair = pair_of(std::string(group).append(*name), value, rest);
    is_pairs = is_pairs || pair.kind == StatusPair::Kind::number || pair.kind == StatusPair::Kind::time;
    found(pair);
    if (group.empty()) group = name->substr(0, name->rfind(':') + 1);
    if (first.empty()) first = *name;
  }
  return is_pairs;
}

// The value is the last word, or the last before a unit. A line that ends otherwise has no clear value.
void read_name_and_value(std::string_view line, const std::function<void(const StatusPair&)>& found) {
  std::string_view rest = line;
  const std::string_view first = next_word(rest).text;
  const std::string_view second = peek_word(rest).text;
  Word value;
  for (Word word = next_word(rest); !word.text.empty(); word = next_word(rest)) {
    if (value.text.empty() || !is_unit(word.text) || !peek_word(rest).text.empty()) value = word;
  }
  if (value.text.empty()) return;
  const std::string_view name = without_blanks({line.data(), value.gap.data()});
  if (value.follows_blanks() && could_be_name(name)) found(pair_of(std::string(name), value.text, rest));
  if (name != first && starts_as_number(second) && could_be_name(first)) {
    found({std::string(first), StatusPair::Kind::unclear});
  }
}

}  // namespace

void read_status_line(std::string_view line, const std::function<void(const StatusPair&)>& found) {
  line = without_blanks(line);
  if (line.starts_with("* ") || line.starts_with("- ")) line = without_blanks(line.substr(2));
  if (!read_separated_pairs(line, found)) read_name_and_value(line, found);
}

}  // namespace podcost::probes
