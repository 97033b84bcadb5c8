// Computes a counter's rate per second over the last 30 s.
#pragma once

#include <chrono>
#include <optional>
#include <vector>

namespace podcost::probes {

using Instant = std::chrono::steady_clock::time_point;

class Rate {
 public:
  void observe(double value, Instant now);
  std::optional<double> per_second() const;

 private:
  struct Point {
    Instant time;
    double total;  // goes on rising across resets
  };
  std::vector<Point> points_;
  double last_ = 0;
};

}  // namespace podcost::probes
