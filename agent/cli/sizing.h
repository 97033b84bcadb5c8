// What the nodes have reported of each workload, beside its template.
#pragma once

#include "agent/cli/options.h"
#include "agent/kube/template_codec.h"
#include "agent/recommend/suggestion.h"

namespace podcost::cli {

struct SizedContainer {
  recommend::ContainerHistory recent;  // from the nodes' counters and their last hour
  recommend::ContainerHistory whole;   // with their days
  int64_t kills = 0;
  std::optional<model::Sizes> present;  // nothing if neither a template nor a pod has this container
};

struct SizedWorkload {
  // Without an API version it is no template, but stands for one by the newest pod, or has no containers at all.
  kube::Template spec;
  std::map<std::string, SizedContainer> containers;  // those with samples

  std::string label() const { return lower_case(spec.kind) + "/" + spec.name; }
};

// By namespace, kind and name. An empty namespace stands for all.
Result<std::vector<SizedWorkload>> gather_sizes(kube::Api& api, const ClusterOptions& options, const std::string& ns);

// `object` is TYPE/NAME, a workload's name, or empty for all.
Result<> top_containers(kube::Api& api, const ClusterOptions& options, const std::string& ns,
                        const std::string& object);

}  // namespace podcost::cli
