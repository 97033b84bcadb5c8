// Samples, and the way that they take to their readers.
#pragma once

#include <numeric>

#include "agent/base/json.h"
#include "agent/kube/usage_codec.h"
#include "agent/sample/answer.h"
#include "agent/sample/usage_accumulator.h"

namespace podcost::sample {

inline const Workload kWeb{"shop", "ReplicaSet", "web-5d8f", "app"};

inline Sample sample_of(double millicores, int64_t mib, Duration span = 1s) {
  return {.span = span, .millicores = millicores, .peak_need = mib * kMiB};
}

inline UsageAccumulator new_accumulator(std::string epoch = "epoch") { return {std::move(epoch), kube::encoded_size}; }

inline Duration no_jitter(Duration mean) { return mean; }
inline const Answer kMissing{Answer::Kind::missing, 404};
inline const Answer kConflict{Answer::Kind::conflict, 409};
inline const Answer kLostReply{.kind = Answer::Kind::transient, .error = "timed out", .maybe_applied = true};

// Makes a report, and reads it back as it is stored.
inline Report stored_report(UsageAccumulator& ledger, WallTime now) {
  const std::string text = kube::encode_report(ledger.report({}, now));
  ledger.stored(now);
  return kube::decode_report(parse_json(text));
}

inline double sum_of(const std::vector<double>& seconds) {
  return std::accumulate(seconds.begin(), seconds.end(), 0.0);
}

}  // namespace podcost::sample
