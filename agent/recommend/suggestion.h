// Computes the requests and limits that `podcost suggest` proposes for a workload's template.
#pragma once

#include "agent/recommend/recommend.h"

namespace podcost::recommend {

struct Suggestion {
  model::Sizes sizes;
  Duration history{};     // from the first sample until now
  bool withheld = false;  // something would be lower, if the history were longer
};

// One container's history: the last hour's in detail, with the nodes' days behind it.
ContainerHistory with_days(ContainerHistory recent, const std::vector<sample::DailyUsage>& nodes, WallTime now);

// The result can be applied as it is: no request is above its limit, and one that equalled its limit still does. A
// limit is otherwise never lowered, since that frees nothing.
Suggestion suggest(const ContainerHistory& history, const model::Sizes& present, Duration decrease_after, WallTime now);

}  // namespace podcost::recommend
