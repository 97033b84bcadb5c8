#include "agent/recommend/history_keeper.h"

#include <algorithm>
#include <utility>

namespace podcost::recommend {
namespace {

// What led to a new recommendation is stored soon, so that the next leader does not take it back.
constexpr Duration kIntervalAfterNewAdvice = 30s;
// Whoever deletes a corrupt history waits to see it stored again.
constexpr Duration kUndecodableRecheck = 1min;

}  // namespace

bool HistoryKeeper::begin_read(Instant now) {
  const bool rechecks = undecodable_at_ && now - *undecodable_at_ >= std::min(interval_, kUndecodableRecheck);
  if (busy_ || (history_ && !rechecks)) return false;
  if (rechecks) undecodable_at_ = now;
  busy_ = true;
  return true;
}

std::optional<std::string> HistoryKeeper::read(const sample::Answer& answer, StoredHistory stored, Instant now) {
  busy_ = false;
  if (!answer.ok() && answer.kind != sample::Answer::Kind::missing) return std::nullopt;
  const bool is_new = std::exchange(version_, stored.version) != stored.version;
  undecodable_at_.reset();
  if (stored.history && *stored.history) {
    history_ = std::move(**stored.history);
    stored_.at = now;
    return std::nullopt;
  }
  // What has been gathered in memory meanwhile stays.
  if (!history_) history_.emplace();
  stored_ = {};
  if (!stored.history) return std::nullopt;
  undecodable_at_ = now;
  return is_new ? std::optional(stored.history->error()) : std::nullopt;
}

bool HistoryKeeper::write_is_due(bool advice_changed, Instant now) const {
  if (!history_ || busy_ || undecodable_at_ || history_->containers().empty()) return false;
  return now - stored_.at >= (advice_changed ? std::min(interval_, kIntervalAfterNewAdvice) : interval_);
}

bool HistoryKeeper::begin_write(uint64_t hash, Instant now) {
  if (hash == stored_.hash) return false;
  sent_ = {hash, now};
  busy_ = true;
  return true;
}

void HistoryKeeper::written(const sample::Answer& answer, std::string version) {
  busy_ = false;
  if (answer.ok()) {
    version_ = std::move(version);
    stored_ = sent_;
  } else if (answer.kind == sample::Answer::Kind::conflict) {
    history_.reset();  // the stored one is read again; the reports are cumulative, so nothing is lost by that
  } else if (answer.kind == sample::Answer::Kind::missing) {
    version_.clear();
  }
}

}  // namespace podcost::recommend
