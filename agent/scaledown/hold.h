// One pod's hold, as its agent keeps it.
//
//   working ──deletion refused──> held, and draining if it can ──idle, or time is up──> wake the controller ──>
//   admitted
//      ^──────────── called off, or not renewed for a minute ─────────────────┘
#pragma once

#include <array>
#include <utility>

#include "agent/model/objects.h"
#include "agent/settings/settings.h"

namespace podcost::scaledown {

// A hold that nobody has asked about for this long is called off. Evictors try again every ten seconds at most.
inline constexpr Duration kHoldLease = 1min;

class Hold {
 public:
  // What the last probe amounts to.
  struct Work {
    double value = 0;  // the last one known, while probes fail
    Instant began;
    bool with_header = false;
    std::optional<Instant> failing_since;
    bool nothing_listens = false;  // and nothing has, as far as the agent knows
  };
  enum class Verdict { busy, idle, expired, unanswered };
  enum class Ending { idle, expired, unanswered, overridden, called_off, lapsed };
  struct Ended {
    Ending ending;
    Duration lasted;
    double value = 0;
  };
  // A POST that the program is owed.
  enum class Call { none, drain, resume };

  // Goes on with the hold that an earlier agent recorded on the pod. Probes may fail for `patience`.
  Hold(const model::Pod& pod, Duration patience, WallTime wall, Instant now);

  void configure(const model::Pod& pod, const settings::Settings& settings, Instant now);

  // The hub's orders. `since` is the first refusal, which may have been of another pod.
  // Records a hold, and drains nothing yet: the hub must see first that no other hub has taken the same place.
  void claim(bool evicted, WallTime since, WallTime wall, Instant now);
  // A deletion is waiting for a verdict.
  void ask(bool evicted, WallTime since, WallTime wall, Instant now);
  // The verdict for a deletion that has waited since `asked`. After `busy` the pod is held.
  Verdict answer(Instant asked, Instant now);
  // The deletion was refused without a verdict.
  void refused() {
    if (stretch_) stretch_->stored = true;
  }
  void renew(Instant now) {
    if (stretch_) stretch_->renewed = now;
  }
  void call_off(Instant now) { end(Ending::called_off, now); }

  void probed(const Work& work) { work_ = work; }
  // Returns what is owed now. called() must follow.
  Call begin_call(Instant now);
  void called(Call call, bool succeeded, Instant now);
  // To be called after any of the above, and each second.
  void advance(Instant now);
  // Each hold that was recorded, once.
  std::optional<Ended> take_ended() { return std::exchange(ended_, std::nullopt); }

  // Nothing is under way, or owed.
  bool is_at_rest() const { return !stretch_ && !resume_owed_ && !ended_; }
  // The pod is to be probed every second.
  bool is_watching() const { return stretch_ && (stretch_->draining || !deleted_); }
  bool is_held() const { return stretch_ && stretch_->stored && !deleted_; }
  bool is_draining() const { return stretch_ && stretch_->draining; }
  // A verdict now would only be a guess.
  bool awaits_call() const {
    return is_draining() && has_drain_path_ && !stretch_->drained_at && stretch_->failed_calls == 0;
  }
  // The first refusal.
  std::optional<WallTime> since() const { return stretch_ ? std::optional(stretch_->record.since) : std::nullopt; }
  // For podcost.dev/state.
  std::optional<model::Hold> stored() const;
  // If the controller is to be woken again within the second.
  std::optional<Instant> next_wake(Instant now) const;

 private:
  // How a controller is kept trying.
  enum class Controller {
    watched,   // the hub reads how many pods it wants
    steady,    // its asking again is all that renews the hold
    wavering,  // and it picks its victim at random
  };
  struct Stretch {
    model::Hold record;
    Instant began, renewed;
    bool stored = false;
    bool draining = false;
    std::optional<Instant> drained_at;  // when the program was told through its own route
    Instant call_not_before = kLongAgo;
    int failed_calls = 0;
    Instant woken = kLongAgo;
    int wakes_unheeded = 0;
    std::optional<Verdict> admitted;
  };
  struct Resumption {
    std::optional<model::Hold> record;
    Instant not_before;
    int tries = 0;
  };

  void begin(bool evicted, WallTime since, WallTime wall, Instant now);
  Verdict verdict(Instant asked, Instant now) const;
  Instant wake_time(Instant now) const;
  void end(Ending ending, Instant now);
  void stop_draining(Instant now);

  Duration patience_;
  Duration longest_{};
  bool obeys_header_ = false;
  bool has_drain_path_ = false;
  bool has_resume_path_ = false;
  Controller controller_ = Controller::watched;
  bool deleted_ = false;
  std::optional<Work> work_;
  std::optional<Stretch> stretch_;
  std::optional<Resumption> resume_owed_;
  bool calling_ = false;
  std::optional<Ended> ended_;
};

inline constexpr std::array<const char*, 4> kVerdictNames = {"busy", "idle", "expired", "unanswered"};
inline constexpr std::array<const char*, 6> kEndingNames = {"idle",       "expired",    "unanswered",
                                                            "overridden", "called_off", "lapsed"};

inline bool can_drain(const settings::Settings& settings) { return settings.drain || !settings.drain_path.empty(); }
// Whether its deletion can be put off at all.
bool can_be_held(const model::Pod& pod, const settings::Settings& settings);

}  // namespace podcost::scaledown
