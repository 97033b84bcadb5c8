#include "agent/cli/listing.h"

namespace podcost::cli {

Listing::Listing(const ClusterOptions& options, Row header, bool namespaced)
    : options_(options), with_namespace_(namespaced && options.all_namespaces), header_(std::move(header)) {
  if (with_namespace_) header_.insert(header_.begin(), "NAMESPACE");
}

void Listing::add(const std::string& ns, Row row, Json item) {
  if (with_namespace_) row.insert(row.begin(), ns);
  entries_.emplace_back(std::move(row), std::move(item));
}

Result<> Listing::sort(const StringMap& aliases) {
  if (options_.sort_by.empty()) return {};
  const std::string* alias = find_in(aliases, lower_case(options_.sort_by));
  const std::string key =
      alias != nullptr ? *alias : options_.sort_by.substr(options_.sort_by.starts_with('.') ? 1 : 0);
  if (alias == nullptr && !empty() && !entries_.front().second.contains(key)) {
    std::vector<std::string> names;
    for (const auto& [name, meaning] : aliases) names.push_back(name);
    return fail("--sort-by takes {}, or a key of -o json, not \"{}\"", join(names, ", "), options_.sort_by);
  }
  std::stable_sort(entries_.begin(), entries_.end(), [&](const auto& first, const auto& second) {
    const Json &a = at(first.second, key), &b = at(second.second, key);
    return a.is_string() && b.is_string() ? a < b : b < a;
  });
  return {};
}

void Listing::print(const std::string& when_empty, Json more) const {
  std::vector<Row> rows{header_};
  more["items"] = Json::array();
  for (const auto& [row, item] : entries_) {
    rows.push_back(row);
    more["items"].push_back(item);
  }
  if (is_data(options_.output)) return print_data(options_.output, more);
  empty() ? print_note(when_empty) : print_table(rows);
}

}  // namespace podcost::cli
