#include "probes/reading_collector.h"

#include <fmt/core.h>

namespace podcost::probes {

ReadingCollector::ReadingCollector(std::span<const Reading> wanted) : wanted_(wanted), mismatches_(wanted.size()) {
  tallies_.reserve(wanted.size());
  for (const Reading& reading : wanted) tallies_.emplace_back(reading.take);
}

bool ReadingCollector::test(const Matcher& matcher, std::string_view text) {
  return (!matcher.pattern || spend(matcher.pattern->steps_for(text))) && matcher.matches(text);
}

bool ReadingCollector::spend(size_t steps) {
  steps_ += steps;
  if (steps_ > kMaxFilterSteps && !trouble_) {
    fail({Outcome::too_large, fmt::format("the filters take more than {} million steps on this reply; use fewer or "
                                          "simpler patterns",
                                          kMaxFilterSteps / 1'000'000)});
  }
  return !trouble_;
}

void ReadingCollector::applied(const Matcher& matcher, bool had_label) {
  bool& ever = had_label_[&matcher];
  ever = ever || had_label;
}

std::vector<std::string> ReadingCollector::notes(std::string_view holder, std::string_view label) const {
  std::set<std::string> all = notes_;
  for (const Reading& reading : wanted_) {
    for (size_t steps = 1; steps <= reading.path.size(); ++steps) {
      for (const Matcher& matcher : reading.filter_after(steps)) {
        const auto found = had_label_.find(&matcher);
        if (found == had_label_.end() || found->second) continue;
        all.insert(fmt::format("no {} has the {} {} that {} filters on", holder, label, spell_label(matcher.label),
                               reading.text));
      }
    }
  }
  return {all.begin(), all.end()};
}

void ReadingCollector::fail(Failure failure) {
  if (!trouble_) trouble_ = std::move(failure);
}

}  // namespace podcost::probes
