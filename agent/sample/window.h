// Turns one cgroup's readings into samples, and remembers the last five minutes of them.
#pragma once

#include <array>
#include <optional>

#include "agent/base/quantity.h"
#include "agent/base/time.h"
#include "cgroups/usage.h"

namespace podcost::sample {

// What happened between two readings.
struct Sample {
  Duration span{};
  double millicores = 0;
  int64_t periods = 0;
  int64_t throttled_periods = 0;
  Duration cpu_stall{};
  Duration memory_stall{};
  Bytes peak_need;
};

class Window {
 public:
  // For a cgroup that was seen being made, so that its first moments count too.
  void begin_at_creation(Instant now);

  // Nothing for the first reading, nor where a counter ran backwards.
  std::optional<Sample> observe(const cgroups::Usage& usage, Instant now);
  // A reading between samples. It adds only to the next sample's memory peak.
  void check_memory(const cgroups::Usage& usage);

  const std::optional<cgroups::Usage>& latest() const { return latest_; }
  // Over the last five samples.
  std::optional<double> millicores() const;
  double cpu_percentile(double share) const;
  Bytes peak_need() const;

 private:
  void remember(const Sample& sample, Instant now);

  std::optional<cgroups::Usage> sampled_, latest_;
  Instant sampled_at_;
  Bytes pending_peak_;
  size_t samples_ = 0;
  std::array<uint8_t, 300> buckets_{};
  std::array<float, 5> rates_{};
  std::array<Bytes, 6> minute_peaks_{};
  int64_t minute_ = 0;
};

}  // namespace podcost::sample
