// Provides small string functions, including those that make untrusted text safe to print.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace podcost {

using StringMap = std::map<std::string, std::string, std::less<>>;

// The value under `key`, or an empty string.
const std::string& value_of(const StringMap& map, std::string_view key);

// Null if the map has no such key.
template <typename Map>
auto* find_in(Map& map, const std::string& key) {
  const auto found = map.find(key);
  return found == map.end() ? nullptr : &found->second;
}

template <typename T>
void append(std::vector<T>& list, std::vector<T> more) {
  list.insert(list.end(), std::make_move_iterator(more.begin()), std::make_move_iterator(more.end()));
}

std::string_view trim(std::string_view text);
std::string lower_case(std::string_view text);
// Leaves out empty parts.
std::vector<std::string> split(std::string_view text, char separator);
std::string join(std::span<const std::string> parts, std::string_view separator);

// Valid UTF-8 on one line, with control and direction characters spelt out, cut after `limit` bytes.
std::string printable(std::string_view text, size_t limit = 1000);

// Percent-encodes all but letters, digits, "-._~" and the characters in `keep`.
std::string url_escape(std::string_view text, std::string_view keep = "");
// A "%" that starts no escape stays, and so does "+", which is a space only in a query.
std::string url_unescape(std::string_view text);

// "HOST:PORT", with brackets round an IPv6 address.
std::string host_port(std::string_view host, int port);
bool is_ip_address(const std::string& text);

// The candidate that `word` is most likely a misspelling of, or an empty string.
std::string nearest_word(std::string_view word, std::span<const std::string> candidates);

// The same in every run and release, since it names Events.
uint64_t stable_hash(std::string_view text);

}  // namespace podcost
