#include "probes/tally.h"

#include <algorithm>
#include <cmath>

namespace podcost::probes {

void Tally::add(double value) {
  matched_ = true;
  if (take_ == Take::count) value = 1;
  if (!std::isnan(value)) fold(numbers_, value);
}

void Tally::add_time(double seconds) {
  if (take_ == Take::count) return add(seconds);
  matched_ = true;
  fold(times_, seconds);
}

void Tally::add_null() { take_ == Take::count ? mark_present() : add(NAN); }

void Tally::merge(const Tally& other) {
  if (other.numbers_) fold(numbers_, *other.numbers_);
  if (other.times_) fold(times_, *other.times_);
  matched_ = matched_ || other.matched_;
  present_ = present_ || other.present_;
  filtered_out_ = filtered_out_ || other.filtered_out_;
  lacking_ = lacking_ || other.lacking_;
}

std::optional<double> Tally::value() const {
  if (matched_) return numbers_ ? numbers_ : times_;
  // A misspelt name after a filter must not read as 0 just because the filter also turned something away.
  if (present_ || (filtered_out_ && !lacking_)) return 0;
  return std::nullopt;
}

void Tally::fold(std::optional<double>& total, double value) const {
  if (take_ == Take::least) {
    total = std::min(total.value_or(value), value);
  } else if (take_ == Take::greatest) {
    total = std::max(total.value_or(value), value);
  } else {
    total = total.value_or(0) + value;
  }
}

}  // namespace podcost::probes
