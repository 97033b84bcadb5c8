#include "probes/header.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "probes/number.h"

namespace podcost::probes {
namespace {

// Each changes where a message ends, how much of it is sent, or what becomes of the connection.
constexpr std::array<std::string_view, 11> kFramingHeaders = {
    "connection", "content-length",    "expect", "http2-settings", "keep-alive", "proxy-connection", "range", "te",
    "trailer",    "transfer-encoding", "upgrade"};

bool is_token_character(char c) {
  return is_letter(c) || is_digit(c) || std::string_view("!#$%&'*+-.^_`|~").find(c) != std::string_view::npos;
}

// CGI, WSGI and Rack give a program Podcost_Drain and Podcost-Drain under one name.
std::string as_programs_see(std::string_view name) {
  std::string seen;
  for (const char c : name) seen += is_letter(c) || is_digit(c) ? static_cast<char>(c | 0x20) : '-';
  return seen;
}

}  // namespace

std::optional<std::string> header_problem(std::string_view name, std::string_view value) {
  if (name.empty() || name.size() > kMaxHeaderNameBytes || !std::all_of(name.begin(), name.end(), is_token_character)) {
    return fmt::format("expected a header's name, such as Host, of at most {} characters", kMaxHeaderNameBytes);
  }
  const std::string seen = as_programs_see(name);
  if (seen == as_programs_see(kDrainHeader)) return "only podcost sets that header, while a pod drains";
  if (std::find(kFramingHeaders.begin(), kFramingHeaders.end(), seen) != kFramingHeaders.end()) {
    return "that header frames the request or its reply, so only podcost sets it";
  }
  if (value.size() > kMaxHeaderValueBytes) {
    return fmt::format("expected a header's value of at most {} KiB", kMaxHeaderValueBytes >> 10);
  }
  if (std::any_of(value.begin(), value.end(), [](char c) { return is_control(c) && c != '\t'; })) {
    return "expected a header's value on one line, with no control characters";
  }
  const std::string_view text = without_blanks(value);
  if (seen == "host" && (text.empty() || text.find_first_of(" \t/\\@?#") != std::string_view::npos)) {
    return "expected a host such as shop.example.com or shop.example.com:8080";
  }
  return std::nullopt;
}

}  // namespace podcost::probes
