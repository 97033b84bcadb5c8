// Combines all the values that a reading matches into one number: their sum, count, minimum or maximum.
#pragma once

#include <optional>

namespace podcost::probes {

enum class Take { sum, count, least, greatest };

class Tally {
 public:
  explicit Tally(Take take) : take_(take) {}

  // NaN is a match that has no number.
  void add(double value);
  // Times count only where no number does, so that `queue[*]` is not swamped by a member that says when it was updated.
  void add_time(double seconds);
  void add_null();
  // The metric or the array is there, even if nothing in it matches.
  void mark_present() { present_ = true; }
  // A filter rejected a value.
  void mark_filtered_out() { filtered_out_ = true; }
  // A filter let an object through, and the rest of the path is not in it.
  void mark_lacking() { lacking_ = true; }
  void merge(const Tally& other);

  bool is_blank() const { return !matched_ && !present_ && !filtered_out_ && !lacking_; }
  std::optional<double> value() const;

 private:
  void fold(std::optional<double>& total, double value) const;

  Take take_;
  std::optional<double> numbers_;
  std::optional<double> times_;
  bool matched_ = false;
  bool present_ = false;
  bool filtered_out_ = false;
  bool lacking_ = false;
};

}  // namespace podcost::probes
