#include "agent/kube/usage_requests.h"

#include "agent/base/json.h"
#include "agent/kube/autoscaler_codec.h"
#include "agent/kube/decode.h"
#include "agent/kube/history_codec.h"
#include "agent/kube/usage_codec.h"

namespace podcost::kube {
namespace {

constexpr std::string_view kHistoryPrefix = "podcost-history-";
constexpr const char* kHistoryLabel = "podcost.dev/history";
// A page of so many is parsed in about a slice of the recommender's time.
constexpr int kHistoriesPerPage = 100;

constexpr const char* kLessonsFormat = "1";

const Kind kLeases{"/apis/coordination.k8s.io/v1", "leases"};
constexpr const char* kLeaseName = "podcost-hub";
// Whatever a Lease says, a dead holder is replaced within the hour.
constexpr int64_t kLongestLeaseSeconds = 3600;

Json object_in(const Reply& reply) { return reply.ok() ? parse_json(reply.body) : Json(); }

std::string target_label(const model::TargetRef& target) { return target.kind + "/" + target.name; }

Query create_or_update(const Kind& kind, const std::string& ns, const std::string& name, const std::string& version,
                       Json object) {
  object["metadata"]["name"] = name;
  if (!version.empty()) object["metadata"]["resourceVersion"] = version;
  Query query = version.empty() ? Query::create(kind, ns, object) : Query::update(kind, ns, name, object);
  query.metadata_only = true;
  return query;
}

// A Lease has its times in microseconds.
std::string format_micro_time(std::chrono::system_clock::time_point time) {
  std::string text = format_time(std::chrono::floor<std::chrono::seconds>(time));
  return text.insert(text.size() - 1, fmt::format(".{:06}", time.time_since_epoch() / 1us % 1'000'000));
}

}  // namespace

sample::Answer answer_in(const Reply& reply) {
  using Outcome = sample::Answer::Kind;
  Outcome kind = Outcome::refused;
  if (reply.ok()) kind = Outcome::ok;
  if (reply.transient()) kind = Outcome::transient;
  if (reply.status == 404) kind = Outcome::missing;
  if (reply.status == 409) kind = Outcome::conflict;
  return {kind, reply.status, reply.error, reply.retry_after, reply.maybe_applied};
}

std::string version_in(const Reply& reply) { return text_at(object_in(reply), "metadata.resourceVersion"); }
std::string uid_in(const Reply& reply) { return text_at(object_in(reply), "metadata.uid"); }

StoredReport report_in(const Reply& reply) {
  const Json object = object_in(reply);
  return {text_at(object, "metadata.resourceVersion"), decode_node_usage(object)};
}

Query write_node_usage(const std::string& node, const sample::ReportKeeper::Write& write) {
  Json object = {{"apiVersion", "podcost.dev/v1alpha1"}, {"kind", "NodeUsage"}};
  object["metadata"]["ownerReferences"].push_back(
      {{"apiVersion", "v1"}, {"kind", "Node"}, {"name", node}, {"uid", write.node_uid}});
  Query query = create_or_update(kNodeUsages, "", node, write.version, std::move(object));
  query.body.back() = ',';
  query.body += fmt::format(R"("status":{}}})", encode_report(write.report));
  return query;
}

model::Pod resized_pod_in(const Reply& reply, std::string_view cost_key) {
  return decode_pod(object_in(reply), cost_key);
}

model::Autoscalers vertical_autoscalers_in(const Reply& reply) {
  model::Autoscalers found;
  const Json list = object_in(reply);
  for (const Json& item : items_at(list, "items")) found.vertical.push_back(decode_vpa(item));
  return found;
}

model::Autoscalers horizontal_autoscalers_in(const Reply& reply) {
  model::Autoscalers found;
  const Json list = object_in(reply);
  for (const Json& item : items_at(list, "items")) found.horizontal.push_back(decode_hpa(item));
  return found;
}

std::string history_name(const std::string& vpa_uid) { return std::string(kHistoryPrefix) + vpa_uid; }

recommend::StoredHistory history_in(const Reply& reply, const model::TargetRef& target) {
  const Json object = object_in(reply);
  recommend::StoredHistory stored{.version = text_at(object, "metadata.resourceVersion")};
  if (text_at(object, "data.target") == target_label(target))
    stored.history.emplace(decode_history(text_at(object, "data.history")));
  return stored;
}

Query write_history(const std::string& ns, const model::Vpa& vpa, const std::string& text, const std::string& version) {
  Json object;
  object["metadata"]["labels"] = {{kHistoryLabel, "true"}, {"app.kubernetes.io/name", "podcost"}};
  object["data"] = {{"autoscaler", vpa.ns + "/" + vpa.name}, {"target", target_label(vpa.target)}, {"history", text}};
  return create_or_update(kConfigMaps, ns, history_name(vpa.uid), version, std::move(object));
}

Query list_histories(const std::string& ns, const std::string& page) {
  Query query = Query::list(kConfigMaps, ns, kHistoryLabel);
  query.path += fmt::format("&limit={}", kHistoriesPerPage);
  if (!page.empty()) query.path += "&continue=" + url_escape(page);
  query.metadata_only = true;
  return query;
}

HistoryPage histories_in(const Reply& reply) {
  const Json list = object_in(reply);
  HistoryPage page{.next = text_at(list, "metadata.continue")};
  for (const Json& item : items_at(list, "items")) {
    const std::string name = text_at(item, "metadata.name");
    if (name.starts_with(kHistoryPrefix)) page.vpa_uids.push_back(name.substr(kHistoryPrefix.size()));
  }
  return page;
}

Result<sample::NeedsByWorkload> lessons_in(const Reply& reply) {
  if (!reply.ok()) return {};
  const Json object = object_in(reply);
  const Json list = parse_json(text_at(object, "data.needs"));
  if (text_at(object, "data.format") != kLessonsFormat || !list.is_array())
    return fail("it holds no needs of format {}", kLessonsFormat);
  return decode_lessons(list);
}

Query write_lessons(const std::string& ns, const sample::NeedsByWorkload& lessons, const std::string& version) {
  Json object;
  object["metadata"]["labels"] = {{"app.kubernetes.io/name", "podcost"}};
  object["data"] = {{"format", kLessonsFormat}, {"needs", encode_lessons(lessons)}};
  return create_or_update(kConfigMaps, ns, kLessonsName, version, std::move(object));
}

Query read_lease(const std::string& ns) {
  Query query = Query::get(kLeases, ns, kLeaseName);
  query.urgent = true;
  return query;
}

recommend::Lease lease_in(const Reply& reply) {
  const Json lease = object_in(reply);
  return {text_at(lease, "metadata.resourceVersion"), text_at(lease, "spec.holderIdentity"),
          std::clamp<int64_t>(integer_at(lease, "spec.leaseDurationSeconds"), 1, kLongestLeaseSeconds) * 1s};
}

Query claim_lease(const std::string& ns, const Reply& read, const std::string& identity, Duration duration,
                  std::chrono::system_clock::time_point now) {
  Json lease = object_in(read);
  lease["metadata"]["name"] = kLeaseName;
  Json& spec = lease["spec"];
  if (text_at(spec, "holderIdentity") != identity) {
    spec["acquireTime"] = format_micro_time(now);
    spec["leaseTransitions"] = integer_at(spec, "leaseTransitions", -1) + 1;
  }
  spec["holderIdentity"] = identity;
  spec["renewTime"] = format_micro_time(now);
  spec["leaseDurationSeconds"] = std::chrono::ceil<std::chrono::seconds>(duration).count();
  Query query = read.ok() ? Query::update(kLeases, ns, kLeaseName, lease) : Query::create(kLeases, ns, lease);
  query.urgent = true;
  return query;
}

}  // namespace podcost::kube
