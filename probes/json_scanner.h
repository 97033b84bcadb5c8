// Cuts JSON into tokens as it arrives. Library parsers either want the whole text first, which would let a node's pods
// together hold tens of megabytes of the agent's memory, or refuse the NaN that Python prints.
#pragma once

#include <string_view>

#include "probes/decoder.h"
#include "probes/json_selector.h"

namespace podcost::probes {

inline constexpr size_t kMaxJsonBytes = 256 << 10;
inline constexpr size_t kMaxJsonDepth = 64;
// Of a string that a pattern tests. No more of any string is kept.
inline constexpr size_t kMaxJsonStringBytes = 16 << 10;

class JsonScanner {
 public:
  JsonScanner(ReadingCollector& collector, Listener listener);
  Trouble feed(std::string_view text);
  Trouble finish();

 private:
  enum class State { value, value_or_close, key, key_or_close, colon, after_value, string, escape, unicode, word };

  bool step(char c);
  bool between_tokens(char c);
  bool begin_value(char c);
  bool in_string(char c);
  bool end_word();
  bool close(char c);
  bool end_string();
  void keep(char c);
  Failure syntax_error() const;

  ReadingCollector& collector_;
  JsonSelector selector_;
  State state_ = State::value;
  std::string token_;
  bool in_key_ = false;
  int hex_digits_ = 0;
  char32_t unit_ = 0;
  Utf8Writer writer_;
  size_t offset_ = 0;
};

}  // namespace podcost::probes
