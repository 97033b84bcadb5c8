// Decides when one autoscaler's stored history is read and written, and owns the history in memory.
//
// unread ──read──> kept ──another has written it──> unread
//    └──it cannot be decoded──> in memory only ──it is deleted or mended──> kept
#pragma once

#include "agent/base/result.h"
#include "agent/recommend/history.h"
#include "agent/sample/answer.h"

namespace podcost::recommend {

struct StoredHistory {
  std::string version;  // empty if there is no object
  // Nothing if there is no object, or it holds another workload's history.
  std::optional<Result<History>> history;
};

class HistoryKeeper {
 public:
  explicit HistoryKeeper(Duration interval) : interval_(interval) {}

  // Returns whether to read the stored one now.
  bool begin_read(Instant now);
  // Returns why it cannot be decoded, once for each version.
  std::optional<std::string> read(const sample::Answer& answer, StoredHistory stored, Instant now);

  // Null until it has been read.
  History* history() { return history_ ? &*history_ : nullptr; }

  // Whether it is time to encode it. `advice_changed` brings that time forward.
  bool write_is_due(bool advice_changed, Instant now) const;
  // Returns whether to write the text that has this hash, in place of version().
  bool begin_write(uint64_t hash, Instant now);
  const std::string& version() const { return version_; }
  void written(const sample::Answer& answer, std::string version);

 private:
  struct Written {
    uint64_t hash = 0;
    Instant at = kLongAgo;
  };

  Duration interval_;
  std::optional<History> history_;
  std::string version_;
  Written stored_, sent_;
  std::optional<Instant> undecodable_at_;  // when it was last read, if it is to be left as it is
  bool busy_ = false;
};

}  // namespace podcost::recommend
