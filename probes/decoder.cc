#include "probes/decoder.h"

#define ZLIB_CONST
#include <zlib.h>

#include <array>
#include <boost/locale/utf.hpp>
#include <iterator>

namespace podcost::probes {

using namespace std::string_view_literals;

void Utf8Writer::append(std::string& text, char32_t unit) {
  namespace utf = boost::locale::utf;
  using Utf16 = utf::utf_traits<char16_t>;
  if (unit <= 0xFFFF && Utf16::is_first_surrogate(unit)) {
    first_surrogate_ = unit;
    return;
  }
  if (unit <= 0xFFFF && Utf16::is_second_surrogate(unit)) unit = Utf16::combine_surrogate(first_surrogate_, unit);
  utf::utf_traits<char>::encode(utf::is_valid_codepoint(unit) ? unit : U'\uFFFD', std::back_inserter(text));
}

void Inflater::Close::operator()(z_stream* stream) const {
  inflateEnd(stream);
  delete stream;
}

Trouble Inflater::feed(std::string_view bytes) {
  if (decided_) return pass(bytes);
  while (head_.size() < 2 && !bytes.empty()) {
    head_ += bytes.front();
    bytes.remove_prefix(1);
  }
  if (head_.size() < 2) return {};
  decided_ = true;
  if (head_ == "\x1f\x8b" || head_ == "\x78\x01" || head_ == "\x78\x5e" || head_ == "\x78\x9c" || head_ == "\x78\xda") {
    stream_.reset(new z_stream{});
    constexpr int kEitherHeader = 32;
    if (inflateInit2(stream_.get(), MAX_WBITS + kEitherHeader) != Z_OK) {
      return Failure{Outcome::bad_reply, "there is no memory to decompress the reply"};
    }
  }
  if (auto trouble = pass(head_)) return trouble;
  return pass(bytes);
}

Trouble Inflater::pass(std::string_view bytes) {
  if (bytes.empty()) return {};
  if (!stream_) return sink_(bytes);
  stream_->next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream_->avail_in = bytes.size();
  std::array<char, 16384> buffer;
  do {
    if (ended_) inflateReset(stream_.get());  // gzip members may follow each other
    stream_->next_out = reinterpret_cast<Bytef*>(buffer.data());
    stream_->avail_out = buffer.size();
    const int code = inflate(stream_.get(), Z_NO_FLUSH);
    ended_ = code == Z_STREAM_END;
    if (!ended_ && code != Z_OK && code != Z_BUF_ERROR) {
      return Failure{Outcome::bad_reply, "the compressed reply is corrupt"};
    }
    if (auto trouble = sink_({buffer.data(), buffer.size() - stream_->avail_out})) return trouble;
  } while (stream_->avail_in > 0 || (stream_->avail_out == 0 && !ended_));
  return {};
}

Trouble Inflater::finish() {
  if (!decided_) return sink_(head_);
  if (stream_ && !ended_) return Failure{Outcome::bad_reply, "the compressed reply is cut short"};
  return {};
}

Trouble Transcoder::feed(std::string_view bytes) {
  while (width_ == 0 && !bytes.empty()) {
    head_ += bytes.front();
    bytes.remove_prefix(1);
    if (head_.size() < 4) continue;
    if (auto trouble = decide()) return trouble;
  }
  return bytes.empty() ? Trouble{} : convert(bytes);
}

Trouble Transcoder::decide() {
  struct Mark {
    std::string_view bytes;
    int width;
    bool big_endian;
  };
  static constexpr std::array<Mark, 5> kMarks = {{{"\xff\xfe\0\0"sv, 4, false},
                                                  {"\0\0\xfe\xff"sv, 4, true},
                                                  {"\xff\xfe", 2, false},
                                                  {"\xfe\xff", 2, true},
                                                  {"\xef\xbb\xbf", 1, false}}};
  for (const Mark& mark : kMarks) {
    if (!head_.starts_with(mark.bytes)) continue;
    width_ = mark.width;
    big_endian_ = mark.big_endian;
    return convert(std::string_view(head_).substr(mark.bytes.size()));
  }
  // Every form starts with an ASCII character, so UTF-16 shows itself even without a mark.
  width_ = head_.size() >= 2 && (head_[0] == '\0') != (head_[1] == '\0') ? 2 : 1;
  big_endian_ = head_.starts_with('\0');
  return convert(head_);
}

Trouble Transcoder::convert(std::string_view bytes) {
  if (width_ == 1) return sink_(bytes);
  std::string text;
  for (const unsigned char byte : bytes) {
    unit_ = big_endian_ ? unit_ << 8 | byte : unit_ | char32_t{byte} << (8 * filled_);
    if (++filled_ < width_) continue;
    writer_.append(text, unit_);
    unit_ = 0;
    filled_ = 0;
  }
  return sink_(text);
}

Trouble Transcoder::finish() {
  if (width_ == 0) {
    if (auto trouble = decide()) return trouble;
  }
  if (filled_ != 0) return Failure{Outcome::bad_reply, "the reply ends in the middle of a character"};
  return {};
}

}  // namespace podcost::probes
