#include "cgroups/parse.h"

#include <algorithm>
#include <charconv>

namespace podcost::cgroups {
namespace {

// Takes the next word, and those to be skipped before it, off the front.
std::string_view take_word(std::string_view& text, int skipped = 0) {
  std::string_view word;
  for (int i = 0; i <= skipped; ++i) {
    text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
    word = text.substr(0, text.find(' '));
    text.remove_prefix(word.size());
  }
  return word;
}

// Consumes the text through the next line with this prefix, and returns that line without the prefix.
std::string_view take_line(std::string_view& text, std::string_view start) {
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (line.starts_with(start)) return line.substr(start.size());
  }
  return {};
}

}  // namespace

std::optional<int64_t> parse_count(std::string_view text) {
  int64_t value = 0;
  const char* const last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), last, value);
  if (error != std::errc() || value < 0 || value > (int64_t{1} << 60) || (end != last && *end != '\n')) {
    return std::nullopt;
  }
  return value;
}

// v2 says "max", and v1 a number near 2^63: neither is a count.
std::optional<Bytes> parse_limit(std::string_view text) { return parse_count(text); }

void parse_fields(std::string_view text, std::initializer_list<Field> fields) {
  for (size_t missing = fields.size(); missing > 0 && !text.empty();) {
    const size_t end = text.find('\n');
    const std::string_view line = text.substr(0, end);
    for (const Field& field : fields) {
      const size_t length = field.key.size();
      if (line.size() <= length || line[length] != ' ' || !line.starts_with(field.key)) continue;
      *field.value = parse_count(line.substr(length + 1));
      --missing;
      break;
    }
    text.remove_prefix(end == std::string_view::npos ? text.size() : end + 1);
  }
}

std::optional<std::chrono::microseconds> parse_stall(std::string_view text) {
  const size_t at = text.substr(0, text.find('\n')).find("total=");
  if (!text.starts_with("some ") || at == std::string_view::npos) return std::nullopt;
  const auto total = parse_count(text.substr(at + 6));
  return total ? std::optional(std::chrono::microseconds(*total)) : std::nullopt;
}

std::optional<int64_t> parse_start_ticks(std::string_view text) {
  const size_t name_end = text.rfind(')');  // the name may hold anything
  if (name_end == std::string_view::npos) return std::nullopt;
  text.remove_prefix(name_end + 1);
  constexpr int kFieldsBeforeStart = 19;
  return parse_count(take_word(text, kFieldsBeforeStart));
}

std::optional<TcpCounters> parse_tcp_counters(std::string_view text) {
  std::string_view names = take_line(text, "Tcp:");
  std::string_view values = take_line(text, "Tcp:");
  std::optional<int64_t> established, active, passive, segments;
  while (!names.empty()) {
    const std::string_view name = take_word(names);
    const auto value = parse_count(take_word(values));
    if (name == "CurrEstab") established = value;
    if (name == "ActiveOpens") active = value;
    if (name == "PassiveOpens") passive = value;
    if (name == "InSegs") segments = value;
  }
  if (!established || !active || !passive || !segments) return std::nullopt;
  return TcpCounters{*established, *active + *passive, *segments};
}

std::optional<int64_t> parse_tcp_in_use(std::string_view text) {
  std::string_view line = take_line(text, "TCP");
  return take_word(line, 1) == "inuse" ? parse_count(take_word(line)) : std::nullopt;
}

std::optional<uint16_t> parse_established_port(std::string_view row) {
  const std::string_view local = take_word(row, 1);
  const size_t colon = local.rfind(':');
  if (take_word(row, 1) != "01" || colon == std::string_view::npos) return std::nullopt;
  uint16_t port = 0;
  const char* const last = local.data() + local.size();
  const auto [end, error] = std::from_chars(local.data() + colon + 1, last, port, 16);
  return error == std::errc() && end == last ? std::optional(port) : std::nullopt;
}

std::optional<int64_t> parse_interface_bytes(std::string_view line) {
  const size_t colon = line.find(':');
  std::string_view name = line.substr(0, colon);
  if (colon == std::string_view::npos || take_word(name) == "lo") return std::nullopt;
  line.remove_prefix(colon + 1);
  constexpr int kOtherReceiveFields = 7;
  const auto received = parse_count(take_word(line));
  const auto sent = parse_count(take_word(line, kOtherReceiveFields));
  return received && sent ? std::optional(*received + *sent) : std::nullopt;
}

}  // namespace podcost::cgroups
