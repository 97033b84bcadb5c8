// Turns a reply's bytes into UTF-8 as they arrive, whatever its headers claim.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "probes/failure.h"

struct z_stream_s;

namespace podcost::probes {

using Sink = std::function<Trouble(std::string_view)>;

// Writes UTF-16 or UTF-32 as UTF-8, a code unit at a time. Half a surrogate pair never swallows the character after it,
// as it would in Boost's utf_to_utf: that could be a string's closing quote.
class Utf8Writer {
 public:
  void append(std::string& text, char32_t unit);

 private:
  char16_t first_surrogate_ = 0;
};

// Undoes gzip and zlib compression, and passes anything else on.
class Inflater {
 public:
  explicit Inflater(Sink sink) : sink_(std::move(sink)) {}
  Trouble feed(std::string_view bytes);
  Trouble finish();

 private:
  struct Close {
    void operator()(z_stream_s* stream) const;
  };
  Trouble pass(std::string_view bytes);

  Sink sink_;
  std::string head_;
  bool decided_ = false;
  bool ended_ = false;
  std::unique_ptr<z_stream_s, Close> stream_;
};

// Drops a byte-order mark, and converts UTF-16 and UTF-32.
class Transcoder {
 public:
  explicit Transcoder(Sink sink) : sink_(std::move(sink)) {}
  Trouble feed(std::string_view bytes);
  Trouble finish();

 private:
  Trouble decide();
  Trouble convert(std::string_view bytes);

  Sink sink_;
  std::string head_;
  int width_ = 0;  // of a code unit; 0 until known
  bool big_endian_ = false;
  int filled_ = 0;
  char32_t unit_ = 0;
  Utf8Writer writer_;
};

}  // namespace podcost::probes
