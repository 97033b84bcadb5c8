#include "probes/pattern.h"

#include <fmt/core.h>
#include <re2/re2.h>

namespace podcost::probes {

tl::expected<std::shared_ptr<const Pattern>, std::string> Pattern::compile(const std::string& text) {
  RE2::Options options;
  options.set_max_mem(kMaxPatternBytes);
  options.set_log_errors(false);
  options.set_never_capture(true);
  options.set_dot_nl(true);
  auto compiled = std::make_unique<RE2>(text, options);
  if (compiled->error_code() == RE2::ErrorPatternTooLarge) {
    return tl::make_unexpected(fmt::format("it needs more than {} KiB", kMaxPatternBytes >> 10));
  }
  if (!compiled->ok()) return tl::make_unexpected(compiled->error());
  return std::make_shared<const Pattern>(std::move(compiled));
}

Pattern::Pattern(std::unique_ptr<RE2> compiled) : compiled_(std::move(compiled)) {}
Pattern::~Pattern() = default;

bool Pattern::matches(std::string_view text) const { return RE2::FullMatch({text.data(), text.size()}, *compiled_); }

size_t Pattern::steps_for(std::string_view text) const { return (text.size() + 1) * compiled_->ProgramSize(); }

}  // namespace podcost::probes
