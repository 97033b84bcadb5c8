#include "probes/json_scanner.h"

#include <fmt/core.h>

#include <charconv>

#include "probes/expression.h"
#include "probes/number.h"

namespace podcost::probes {

JsonScanner::JsonScanner(ReadingCollector& collector, Listener listener)
    : collector_(collector), selector_(collector, std::move(listener)) {}

Trouble JsonScanner::feed(std::string_view text) {
  if (offset_ + text.size() > kMaxJsonBytes) {
    return Failure{Outcome::too_large, fmt::format("the JSON reply is larger than {} KiB", kMaxJsonBytes >> 10)};
  }
  for (const char c : text) {
    if (!step(c)) return syntax_error();
    if (selector_.depth() > kMaxJsonDepth) {
      return Failure{Outcome::too_large, fmt::format("the JSON reply nests deeper than {}", kMaxJsonDepth)};
    }
    ++offset_;
  }
  return collector_.trouble();
}

Trouble JsonScanner::finish() {
  if (state_ == State::word && selector_.depth() == 0 && !end_word()) return syntax_error();
  if (state_ == State::after_value && selector_.depth() == 0) return collector_.trouble();
  return Failure{Outcome::bad_reply, "the JSON reply is cut short"};
}

Failure JsonScanner::syntax_error() const {
  return {Outcome::bad_reply, fmt::format("the reply is not a number or valid JSON, at byte {}", offset_ + 1)};
}

bool JsonScanner::step(char c) {
  if (state_ == State::string || state_ == State::escape || state_ == State::unicode) return in_string(c);
  if (state_ == State::word) {
    if (continues_name(c) || c == '.' || c == '+' || c == '-') {
      keep(c);
      return true;
    }
    if (!end_word()) return false;
  }
  return is_blank(c) || between_tokens(c);
}

bool JsonScanner::between_tokens(char c) {
  switch (state_) {
    case State::value_or_close: return c == ']' ? close(c) : begin_value(c);
    case State::value: return begin_value(c);
    case State::key_or_close:
      if (c == '}') return close(c);
      [[fallthrough]];
    case State::key:
      token_.clear();
      in_key_ = true;
      state_ = State::string;
      return c == '"';
    case State::colon: state_ = State::value; return c == ':';
    default:
      if (selector_.depth() == 0) return false;
      if (c != ',') return close(c);
      state_ = selector_.in_array() ? State::value : State::key;
      return true;
  }
}

bool JsonScanner::begin_value(char c) {
  if (selector_.in_array()) selector_.begin_item();
  token_.clear();
  if (c == '{' || c == '[') {
    selector_.open(c == '[');
    state_ = c == '[' ? State::value_or_close : State::key_or_close;
  } else if (c == '"') {
    in_key_ = false;
    state_ = State::string;
  } else {
    keep(c);
    state_ = State::word;
  }
  return true;
}

bool JsonScanner::in_string(char c) {
  if (state_ == State::unicode) {
    unsigned digit = 0;
    if (std::from_chars(&c, &c + 1, digit, 16).ec != std::errc()) return false;
    unit_ = unit_ << 4 | digit;
    if (++hex_digits_ < 4) return true;
    state_ = State::string;
    if (token_.size() <= kMaxJsonStringBytes) writer_.append(token_, unit_);
  } else if (state_ == State::escape) {
    state_ = c == 'u' ? State::unicode : State::string;
    unit_ = 0;
    hex_digits_ = 0;
    if (c == 'u') return true;
    const size_t which = std::string_view("\"\\/bfnrt").find(c);
    if (which == std::string_view::npos) return false;
    keep("\"\\/\b\f\n\r\t"[which]);
  } else if (c == '\\') {
    state_ = State::escape;
  } else if (c != '"') {
    keep(c);
  } else if (in_key_) {
    // No expression can name a longer key, so one character more is enough to tell it from all that can be asked for.
    selector_.begin_member(std::string_view(token_).substr(0, kMaxExpressionLength + 1));
    state_ = State::colon;
  } else {
    return end_string();
  }
  return true;
}

bool JsonScanner::end_string() {
  JsonScalar scalar{.kind = JsonScalar::Kind::text, .text = token_, .cut = token_.size() > kMaxJsonStringBytes};
  const std::string_view readable = token_.size() <= kMaxExpressionLength ? scalar.text : "";
  if (const auto number = parse_scalar(readable)) {
    scalar.kind = JsonScalar::Kind::number;
    scalar.value = *number;
  } else if (const auto time = parse_rfc3339(readable)) {
    scalar.kind = JsonScalar::Kind::time;
    scalar.value = *time;
  } else if (selector_.depth() == 0) {
    return false;
  }
  state_ = State::after_value;
  selector_.scalar(scalar);
  return true;
}

// NaN and Infinity are not JSON, but Python prints them.
bool JsonScanner::end_word() {
  const bool is_null = token_ == "null";
  const auto value = is_null ? NAN : parse_scalar(token_);
  if (!value || token_.size() > kMaxExpressionLength) return false;
  state_ = State::after_value;
  selector_.scalar({is_null ? JsonScalar::Kind::null : JsonScalar::Kind::number, *value, token_});
  return true;
}

bool JsonScanner::close(char c) {
  if (c != (selector_.in_array() ? ']' : '}')) return false;
  state_ = State::after_value;
  selector_.close();
  return true;
}

void JsonScanner::keep(char c) {
  if (token_.size() <= kMaxJsonStringBytes) token_ += c;
}

}  // namespace podcost::probes
