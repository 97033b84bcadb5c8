// Lists a namespace's autoscalers, quotas and LimitRanges only when a resize depends on them, and caches them briefly.
#pragma once

#include "agent/model/autoscalers.h"
#include "agent/model/ceilings.h"
#include "agent/sample/answer.h"

namespace podcost::resize {

// A cluster without the VPA's CRD has no VPAs.
inline bool is_failure(const sample::Answer& answer) {
  return !answer.ok() && answer.kind != sample::Answer::Kind::missing;
}

// A look-up is kParts requests.
template <typename Found, int kParts>
class Lookups {
 public:
  // Null unless all parts have been read lately.
  const Found* find(const std::string& ns, Instant now) {
    std::erase_if(lookups_,
                  [&](const auto& entry) { return entry.second.outstanding == 0 && now >= entry.second.expires; });
    const Lookup* lookup = find_in(lookups_, ns);
    return lookup != nullptr && lookup->outstanding == 0 && !lookup->failed ? &lookup->found : nullptr;
  }

  // Returns whether to send the requests: not while they are under way, or have just failed.
  bool begin(const std::string& ns) { return lookups_.try_emplace(ns).second; }

  // The answer for one part. Returns whether the look-up has ended.
  bool listed(const std::string& ns, const sample::Answer& answer, const Found& found, Instant now) {
    Lookup& lookup = lookups_.at(ns);
    lookup.found.add(found);
    lookup.failed = lookup.failed || is_failure(answer);
    lookup.expires = now + (lookup.failed ? kRetry : kLife) + answer.retry_after;
    return --lookup.outstanding == 0;
  }

  // Drops the cached result, because it is out of date.
  void forget(const std::string& ns) {
    if (const Lookup* lookup = find_in(lookups_, ns); lookup != nullptr && lookup->outstanding == 0) lookups_.erase(ns);
  }

 private:
  // Long enough to serve a workload's pods, which want the same change together; too short to miss a new object.
  static constexpr Duration kLife = 30s;
  // The rescue of a Guaranteed pod waits for the answer.
  static constexpr Duration kRetry = 5s;

  struct Lookup {
    Found found;
    int outstanding = kParts;
    bool failed = false;
    Instant expires;
  };

  std::map<std::string, Lookup> lookups_;  // by namespace
};

using AutoscalerLookups = Lookups<model::Autoscalers, 2>;
using CeilingLookups = Lookups<model::Ceilings, 3>;

}  // namespace podcost::resize
