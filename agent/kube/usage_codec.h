// The stored form of a node's report: the status of a NodeUsage.
#pragma once

#include "agent/base/json_fwd.h"
#include "agent/sample/report.h"

namespace podcost::kube {

inline constexpr int kReportFormat = 1;

// As text: built entry by entry, it never needs the memory of a whole JSON tree.
std::string encode_report(const sample::Report& report);
size_t encoded_size(const sample::WorkloadUsage& entry);
// Empty if the format is a later one.
sample::Report decode_report(const Json& status);
// From the whole object.
sample::Report decode_node_usage(const Json& object);
sample::LessonsByWorkload lessons_in_node_usage(const Json& object);

// A JSON list, as a report and the hub's ConfigMap both have it.
std::string encode_lessons(const sample::LessonsByWorkload& lessons);
sample::LessonsByWorkload decode_lessons(const Json& list);

}  // namespace podcost::kube
