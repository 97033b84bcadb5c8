// Collects the values that one probe reply gives for the requested readings. Each format's scanner fills it.
#pragma once

#include <bit>
#include <cstdint>
#include <set>
#include <span>
#include <unordered_map>

#include "probes/failure.h"
#include "probes/reading.h"

namespace podcost::probes {

// Patterns take linear time, but a large one on a large reply could still hold up the agent's one thread for minutes.
// A step is one instruction of a pattern on one byte. This many take under a second at worst, and commonly 20 ms.
inline constexpr size_t kMaxFilterSteps = 50'000'000;

// One bit for each reading that is asked for.
using ReadingSet = uint64_t;

inline ReadingSet only_reading(size_t reading) { return ReadingSet{1} << reading; }

template <typename Visit>
void for_each_reading(ReadingSet readings, Visit visit) {
  for (; readings != 0; readings &= readings - 1) visit(static_cast<size_t>(std::countr_zero(readings)));
}

class ReadingCollector {
 public:
  // `wanted` must outlive the collector.
  explicit ReadingCollector(std::span<const Reading> wanted);

  std::span<const Reading> wanted() const { return wanted_; }
  Tally& tally(size_t reading) { return tallies_[reading]; }
  std::optional<double> value(size_t reading) const { return tallies_.at(reading).value(); }

  // As Matcher::matches, with a pattern's steps counted.
  bool test(const Matcher& matcher, std::string_view text);
  // Counts steps of filtering, and says whether they are within the limit.
  bool spend(size_t steps);
  // A filter was applied to something, which had the matcher's label or had not.
  void applied(const Matcher& matcher, bool had_label);

  // The reading is not simply absent: the reply has something else in its place. `why` is a literal.
  void mark_mismatch(size_t reading, std::string_view why) { mismatches_[reading] = why; }
  std::string_view mismatch(size_t reading) const { return mismatches_.at(reading); }

  void note(std::string text) { notes_.insert(std::move(text)); }
  // `holder` and `label` are the form's own words: "series" and "label", or "object" and "member".
  std::vector<std::string> notes(std::string_view holder, std::string_view label) const;

  // Only the first failure is kept.
  void fail(Failure failure);
  const Trouble& trouble() const { return trouble_; }

 private:
  std::span<const Reading> wanted_;
  std::vector<Tally> tallies_;
  std::vector<std::string_view> mismatches_;
  std::unordered_map<const Matcher*, bool> had_label_;
  std::set<std::string> notes_;
  size_t steps_ = 0;
  Trouble trouble_;
};

}  // namespace podcost::probes
