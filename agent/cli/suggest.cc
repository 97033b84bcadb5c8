// `podcost suggest` and `podcost top containers`.
#include <cmath>

#include "agent/cli/kubectl.h"
#include "agent/cli/listing.h"
#include "agent/cli/names.h"
#include "agent/cli/sizing.h"
#include "agent/sample/buckets.h"

namespace podcost::cli {
namespace {

constexpr const char* kNoSamples = "No samples yet; agents report every five minutes by default.";

void add_samples(Listing& listing, const SizedWorkload& workload, const std::string& name,
                 const SizedContainer& sized) {
  const model::Sizes sizes = sized.present.value_or(model::Sizes{});
  const auto percentile = [&](double share) {
    return Millicores(std::llround(sample::cpu_percentile(sized.recent.cpu, 0, share)));
  };
  Bytes peak;
  for (const auto& [day, bytes] : sized.recent.daily_peaks) peak = std::max(peak, bytes);
  const model::Sizes to = recommend::suggest(sized.whole, sizes, sample::kDay, wall_now()).sizes;
  const auto cpu = unless_zero(to.cpu.request);
  const auto memory = unless_zero(to.memory.request);
  // A request that passes the limit is of no use without the limit that goes with it.
  const auto with_limit = [](const auto& now, const auto& then) {
    return then.limit != now.limit ? size_cell(then) : amount_cell(then.request);
  };
  listing.add(workload.spec.ns,
              {workload.label(), name.empty() ? "(pod)" : name, cpu_cell(percentile(0.5)), cpu_cell(percentile(0.9)),
               size_cell(sizes.cpu), memory_cell(peak), size_cell(sizes.memory), cell(sized.kills),
               with_limit(sizes.cpu, to.cpu) + "," + with_limit(sizes.memory, to.memory)},
              {{"namespace", workload.spec.ns},
               {"workload", workload.label()},
               {"container", name},
               {"cpuP50Millicores", percentile(0.5)},
               {"cpuP90Millicores", percentile(0.9)},
               {"cpuRequestMillicores", or_null(unless_zero(sizes.cpu.request))},
               {"cpuLimitMillicores", or_null(unless_zero(sizes.cpu.limit))},
               {"memoryPeakBytes", peak},
               {"memoryRequestBytes", or_null(unless_zero(sizes.memory.request))},
               {"memoryLimitBytes", or_null(unless_zero(sizes.memory.limit))},
               {"oomKills", sized.kills},
               {"suggestedCpuMillicores", or_null(cpu)},
               {"suggestedCpuLimitMillicores", or_null(unless_zero(to.cpu.limit))},
               {"suggestedMemoryBytes", or_null(memory)},
               {"suggestedMemoryLimitBytes", or_null(unless_zero(to.memory.limit))}});
}

// With less, a container has shown only its start-up. A kill is evidence at once.
constexpr Duration kShortestHistory = 30s;

class Suggestions {
 public:
  Suggestions(const ClusterOptions& options, Duration decrease_after)
      : options_(options),
        decrease_after_(decrease_after),
        listing_(options,
                 {"WORKLOAD", "PODS", "CONTAINER", "CPU", "SUGGESTED CPU", "MEMORY", "SUGGESTED MEMORY", "HISTORY"},
                 true) {}

  void add(const SizedWorkload& workload) {
    std::map<std::string, model::Sizes> suggested;
    for (const auto& [name, sized] : workload.containers) {
      if (!sized.present) continue;
      const auto suggestion = recommend::suggest(sized.whole, *sized.present, decrease_after_, wall_now());
      const bool is_too_early = suggestion.history < kShortestHistory && sized.kills == 0;
      waits_ = waits_ || is_too_early;
      if (is_too_early) continue;
      suggested[name] = suggestion.sizes;
      add_row(workload, name, *sized.present, suggestion);
    }
    if (options_.output != "patch" || suggested.empty()) return;
    if (workload.spec.api_version.empty()) {
      print_note(fmt::format("Warning: there is no patch for {}, since its template is not known", workload.label()));
    } else {
      patches_.push_back(kube::encode_template_patch(workload.spec, suggested));
    }
  }

  Result<> print() const {
    if (waits_)
      print_note(fmt::format("Containers with under {} of history are left out.", format_duration(kShortestHistory)));
    if (withholds_) {
      print_note(fmt::format("Decreases are withheld until there is {} of history.", format_duration(decrease_after_)));
    }
    if (options_.output == "patch") {
      if (patches_.empty()) return fail("there is nothing to patch: no workload with a template has samples yet");
      for (const std::string& patch : patches_) fmt::print("{}\n", patch);
      return {};
    }
    listing_.print(kNoSamples, {{"freed", {{"cpuMillicores", freed_.cpu}, {"memoryBytes", freed_.memory}}},
                                {"lacking", {{"cpuMillicores", lacking_.cpu}, {"memoryBytes", lacking_.memory}}}});
    if (is_data(options_.output) || listing_.empty()) return {};
    print_line("");
    print_line(fmt::format("Requests, over all pods: {} CPU and {} of memory freed; {} CPU and {} of memory lacking",
                           cpu_cell(freed_.cpu), memory_cell(freed_.memory), cpu_cell(lacking_.cpu),
                           memory_cell(lacking_.memory)));
    return {};
  }

 private:
  void add_row(const SizedWorkload& workload, const std::string& container, const model::Sizes& from,
               const recommend::Suggestion& suggestion) {
    const model::Sizes& to = suggestion.sizes;
    const int64_t pods = workload.spec.replicas;
    model::for_each_resource([&](auto resource) {
      (to[resource].request < from[resource].request ? freed_ : lacking_)[resource] +=
          difference(to[resource].request, from[resource].request) * pods;
    });
    withholds_ = withholds_ || suggestion.withheld;
    listing_.add(workload.spec.ns,
                 {workload.label(), cell(pods), container, size_cell(from.cpu), size_cell(to.cpu),
                  size_cell(from.memory), size_cell(to.memory),
                  age_cell(suggestion.history < 1min ? suggestion.history
                                                     : std::chrono::floor<std::chrono::minutes>(suggestion.history))},
                 {{"namespace", workload.spec.ns},
                  {"workload", workload.label()},
                  {"pods", pods},
                  {"container", container},
                  {"template", sizes_as_json(from)},
                  {"suggested", sizes_as_json(to)},
                  {"historySeconds", suggestion.history / 1s},
                  {"decreaseWithheld", suggestion.withheld}});
  }

  const ClusterOptions& options_;
  Duration decrease_after_;
  Listing listing_;
  std::vector<std::string> patches_;
  model::Amounts freed_, lacking_;
  bool withholds_ = false;
  bool waits_ = false;
};

}  // namespace

Result<> top_containers(kube::Api& api, const ClusterOptions& options, const std::string& ns,
                        const std::string& object) {
  return gather_sizes(api, options, ns).and_then([&](const std::vector<SizedWorkload>& workloads) {
    Listing listing(options,
                    {"WORKLOAD", "CONTAINER", "CPU(P50)", "CPU(P90)", "CPU(REQUEST/LIMIT)", "MEMORY(PEAK)",
                     "MEMORY(REQUEST/LIMIT)", "OOMS", "SUGGESTED"},
                    true);
    for (const SizedWorkload& workload : workloads) {
      if (!object.empty() && object != workload.spec.name && !names(object, workload.spec.kind, workload.spec.name))
        continue;
      for (const auto& [name, sized] : workload.containers) {
        if (sized.recent.last_seen != WallTime{}) add_samples(listing, workload, name, sized);
      }
    }
    return listing
        .sort({{"name", "workload"}, {"cpu", "cpuP90Millicores"}, {"memory", "memoryPeakBytes"}, {"ooms", "oomKills"}})
        .map([&] { listing.print(kNoSamples); });
  });
}

Result<> suggest(const ClusterOptions& options, const std::string& object, Duration decrease_after) {
  if (!object.empty() && object.find('/') == std::string::npos)
    return fail("suggest takes TYPE/NAME, as in deployment/web, not \"{}\"", object);
  return with_cluster(options, [&](kube::Api& api) -> Result<> {
    auto workloads = gather_sizes(api, options, chosen_namespace(options));
    if (!workloads) return tl::make_unexpected(workloads.error());
    std::erase_if(*workloads, [&](const SizedWorkload& workload) {
      return workload.spec.containers.empty() ||
             (!object.empty() && !names(object, workload.spec.kind, workload.spec.name));
    });
    if (workloads->empty() && !object.empty())
      return fail("there is no {} with samples; agents report every five minutes by default", object);
    Suggestions suggestions(options, decrease_after);
    for (const SizedWorkload& workload : *workloads) suggestions.add(workload);
    return suggestions.print();
  });
}

}  // namespace podcost::cli
