// Builds the API requests for usage reports, resizing and recommendations, and decodes their replies. A failed reply
// decodes as empty.
#pragma once

#include "agent/kube/api.h"
#include "agent/model/autoscalers.h"
#include "agent/recommend/election.h"
#include "agent/recommend/history_keeper.h"
#include "agent/sample/report_keeper.h"

namespace podcost::kube {

sample::Answer answer_in(const Reply& reply);
std::string version_in(const Reply& reply);
std::string uid_in(const Reply& reply);

struct StoredReport {
  std::string version;
  sample::Report report;
};
StoredReport report_in(const Reply& reply);
Query write_node_usage(const std::string& node, const sample::ReportKeeper::Write& write);

// `cost_key` is the annotation that costs are written to.
model::Pod resized_pod_in(const Reply& reply, std::string_view cost_key);

inline const Kind kHorizontalAutoscalers{"/apis/autoscaling/v2", "horizontalpodautoscalers"};
model::Autoscalers vertical_autoscalers_in(const Reply& reply);
model::Autoscalers horizontal_autoscalers_in(const Reply& reply);

// Each autoscaler's history has a ConfigMap in podcost's namespace, `ns`.
std::string history_name(const std::string& vpa_uid);
recommend::StoredHistory history_in(const Reply& reply, const model::TargetRef& target);
// `version` is empty if there is no ConfigMap yet.
Query write_history(const std::string& ns, const model::Vpa& vpa, const std::string& text, const std::string& version);

struct HistoryPage {
  std::vector<std::string> vpa_uids;
  std::string next;  // empty on the last page
};
Query list_histories(const std::string& ns, const std::string& page);
HistoryPage histories_in(const Reply& reply);

// The lessons of all workloads have one ConfigMap there.
inline constexpr const char* kLessonsName = "podcost-sizes";
Result<sample::NeedsByWorkload> lessons_in(const Reply& reply);
Query write_lessons(const std::string& ns, const sample::NeedsByWorkload& lessons, const std::string& version);

Query read_lease(const std::string& ns);
recommend::Lease lease_in(const Reply& reply);
// Replaces the Lease in `read`, or makes one if that found none.
Query claim_lease(const std::string& ns, const Reply& read, const std::string& identity, Duration duration,
                  std::chrono::system_clock::time_point now);

}  // namespace podcost::kube
