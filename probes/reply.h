// Reads one reply in any of the contract's forms, keeping only the readings asked for.
#pragma once

#include <variant>

#include "probes/decoder.h"
#include "probes/json_scanner.h"
#include "probes/text_scanner.h"

namespace podcost::probes {

// Both as sent and once decompressed.
inline constexpr size_t kMaxReplyBytes = 8 << 20;

class ReplyReader {
 public:
  // `wanted` must outlive the reader, and hold at most kMaxReadings.
  explicit ReplyReader(std::span<const Reading> wanted, Listener listener = {});
  ReplyReader(const ReplyReader&) = delete;
  ReplyReader& operator=(const ReplyReader&) = delete;

  // Returns false once there is no point in sending more.
  bool feed(std::string_view bytes);
  Trouble finish();

  const Trouble& trouble() const { return trouble_; }
  std::optional<double> value(size_t reading) const { return collector_.value(reading); }
  // For a reading with no value: what the reply has in its place. Empty if the reading is simply absent, or null.
  std::string_view mismatch(size_t reading) const { return collector_.mismatch(reading); }
  // Where a reading may not mean what its author thinks. They never quote the reply.
  std::vector<std::string> notes() const;
  // Once finished: "json", "number", "prometheus" or "status". Without a listener, a status page whose wanted lines are
  // also samples may pass for "prometheus".
  std::string_view format() const { return format_; }

 private:
  Trouble scan(std::string_view text);
  Trouble choose_scanner();

  Listener listener_;
  ReadingCollector collector_;
  Inflater inflater_;
  Transcoder transcoder_;
  std::variant<std::monostate, JsonScanner, TextScanner> scanner_;
  std::string head_;
  std::string_view format_;
  size_t received_ = 0;
  size_t inflated_ = 0;
  Trouble trouble_;
};

}  // namespace podcost::probes
