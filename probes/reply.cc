#include "probes/reply.h"

#include <fmt/core.h>

#include "probes/number.h"

namespace podcost::probes {
namespace {

// Enough to tell a number or an array from a page whose first line is `10.0.0.7` or `[pool]`.
constexpr size_t kHeadBytes = 256;

Failure oversized_reply() {
  return {Outcome::too_large, fmt::format("the reply is larger than {} MiB", kMaxReplyBytes >> 20)};
}

// Whether JSON can begin so.
bool begins_json(std::string_view text) {
  ReadingCollector nothing({});
  const Trouble trouble = JsonScanner(nothing, {}).feed(text);
  return !trouble || trouble->outcome != Outcome::bad_reply;
}

// A syntax error in an array is reported as such. Reading the remainder as a status page would hide it.
bool is_array(std::string_view head) {
  if (begins_json(head)) return true;
  const std::string_view line = without_blanks(head.substr(0, head.find_first_of("\r\n")));
  return line.find_first_of("{\"") != std::string_view::npos || (!line.ends_with(']') && begins_json(line));
}

bool is_bare_value(std::string_view head) {
  if (parse_scalar(head) || without_blanks(head) == "null") return true;
  const bool could_be =
      is_digit(head.front()) || std::string_view("+-.\"").find(head.front()) != std::string_view::npos;
  return could_be && begins_json(head);
}

}  // namespace

ReplyReader::ReplyReader(std::span<const Reading> wanted, Listener listener)
    : listener_(std::move(listener)),
      collector_(wanted),
      inflater_([this](std::string_view bytes) {
        inflated_ += bytes.size();
        return inflated_ > kMaxReplyBytes ? oversized_reply() : transcoder_.feed(bytes);
      }),
      transcoder_([this](std::string_view text) { return scan(text); }) {}

bool ReplyReader::feed(std::string_view bytes) {
  received_ += bytes.size();
  if (!trouble_) trouble_ = received_ > kMaxReplyBytes ? oversized_reply() : inflater_.feed(bytes);
  return !trouble_;
}

Trouble ReplyReader::finish() {
  if (!trouble_) trouble_ = inflater_.finish();
  if (!trouble_) trouble_ = transcoder_.finish();
  if (!trouble_ && format_.empty()) trouble_ = choose_scanner();
  if (trouble_) return trouble_;
  auto* json = std::get_if<JsonScanner>(&scanner_);
  if (json != nullptr) return trouble_ = json->finish();
  auto& text = std::get<TextScanner>(scanner_);
  trouble_ = text.finish();
  if (text.is_status_page()) format_ = "status";
  return trouble_;
}

std::vector<std::string> ReplyReader::notes() const {
  return format_ == "json" ? collector_.notes("object", "member") : collector_.notes("series", "label");
}

Trouble ReplyReader::scan(std::string_view text) {
  for (; format_.empty() && !text.empty(); text.remove_prefix(1)) {
    if (!head_.empty() || !is_blank(text.front())) head_ += text.front();
    if (head_.size() < kHeadBytes && !head_.starts_with('{')) continue;
    if (auto trouble = choose_scanner()) return trouble;
  }
  if (text.empty()) return {};
  auto* json = std::get_if<JsonScanner>(&scanner_);
  return json != nullptr ? json->feed(text) : std::get<TextScanner>(scanner_).feed(text);
}

Trouble ReplyReader::choose_scanner() {
  if (head_.empty()) return Failure{Outcome::bad_reply, "the reply is empty"};
  if (head_.starts_with('{') || (head_.starts_with('[') && is_array(head_))) {
    format_ = "json";
  } else if (is_bare_value(head_)) {
    format_ = "number";
  } else {
    format_ = "prometheus";
    return scanner_.emplace<TextScanner>(collector_, listener_).feed(head_);
  }
  return scanner_.emplace<JsonScanner>(collector_, listener_).feed(head_);
}

}  // namespace podcost::probes
