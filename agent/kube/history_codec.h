// Encodes and decodes the usage history that the recommender stores for a VerticalPodAutoscaler.
#pragma once

#include "agent/base/result.h"
#include "agent/recommend/history.h"

namespace podcost::kube {

inline constexpr int kHistoryFormat = 1;

// At most about 512 KiB. Entries whose cursors do not fit are taken up afresh after a restart, without their past.
std::string encode_history(const recommend::History& history);
Result<recommend::History> decode_history(std::string_view text);

}  // namespace podcost::kube
