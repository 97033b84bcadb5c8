// Watches one container for resizing: how fast its memory grows, whether it lacks CPU, and its sustained use.
#pragma once

#include <deque>

#include "agent/model/objects.h"
#include "agent/sample/window.h"

namespace podcost::resize {

// Whether a container with this memory need is so near this limit that the limit must be raised.
bool calls_for_more(Bytes need, Bytes limit);

class ContainerMonitor {
 public:
  struct Lasting {
    double mean = 0;
    double peak = 0;
  };

  // Takes every reading, including the quick memory checks between samples.
  void check_memory(const cgroups::Usage& usage, Instant now);
  void add(const sample::Sample& sample, Duration settle, Instant now);
  // The container was past its start-up when it was first read.
  void join_late() {
    began_ = kLongAgo;
    is_starting_ = false;
  }
  // The container has ended.
  void stop();
  // Discards the use that was measured under the old size, because it says little about the new size.
  void resized(model::Resource resource, bool was_short, Instant now);

  const std::optional<cgroups::Usage>& latest() const { return latest_; }
  // Bytes per second, over about the last second or an earlier one.
  double growth(int spans_ago = 0) const;
  // Whether use is so near the limit that memory must be checked every 100 ms.
  bool is_near_limit() const;
  // Whether the limit will be reached in about the time that a resize takes.
  // Growth up to `usual` is expected, and no danger.
  bool is_in_danger(Bytes limit, Bytes usual) const;
  Bytes expected_need() const;

  // Over the last five seconds.
  bool is_throttled() const { return throttled_; }
  bool is_stalled() const { return stalled_; }
  double millicores() const { return millicores_; }

  // Use since the start of the last whole settling period, if there has been one.
  std::optional<Lasting> lasting(model::Resource resource) const;
  // About the largest CPU limit that has proved too small, once the container had started up. Bursts can be throttled
  // at far more than their mean.
  Millicores starved_at() const { return starved_at_; }
  Instant last_short(model::Resource resource) const { return tracks_[resource].last_short; }

 private:
  struct Period {
    double seconds = 0, sum = 0, peak = 0;
  };
  struct Track {
    Period current;
    std::optional<Period> whole;
    Instant last_short = kLongAgo;
  };

  std::optional<cgroups::Usage> latest_;
  Instant began_;  // the first reading of this run
  bool is_starting_ = true;
  std::deque<std::pair<Instant, Bytes>> needs_;
  model::PerResource<Track> tracks_;
  sample::Sample recent_;  // with millicore-seconds in place of millicores
  Instant cpu_resized_ = kLongAgo;
  bool throttled_ = false;
  bool stalled_ = false;
  double millicores_ = 0;
  Millicores starved_at_;
};

}  // namespace podcost::resize
