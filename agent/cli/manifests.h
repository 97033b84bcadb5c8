// `podcost check` on manifests: finds bad annotations and policies with no cluster.
#pragma once

#include <vector>

#include "agent/base/result.h"

namespace podcost::cli {

struct Source {
  std::string name;
  std::string text;
};

// By its name, or else by having Kubernetes objects in it.
bool is_manifest(const Source& source);
// Prints what it found, and fails if anything is wrong. A policy among them applies to the others.
Result<> check_manifests(const std::vector<Source>& sources, const std::string& output);

}  // namespace podcost::cli
