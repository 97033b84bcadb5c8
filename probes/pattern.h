// A regular expression that matches whole texts, as PromQL's do, in linear time and bounded memory.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <tl/expected.hpp>

namespace re2 {
class RE2;
}

namespace podcost::probes {

// For the compiled pattern and its caches together. A choice among some dozens of names needs a tenth of it.
inline constexpr size_t kMaxPatternBytes = 32 << 10;

class Pattern {
 public:
  // The error says what is wrong with the pattern.
  static tl::expected<std::shared_ptr<const Pattern>, std::string> compile(const std::string& text);

  explicit Pattern(std::unique_ptr<re2::RE2> compiled);
  ~Pattern();

  bool matches(std::string_view text) const;
  // The most that a match can cost: every instruction, for every byte.
  size_t steps_for(std::string_view text) const;

 private:
  std::unique_ptr<re2::RE2> compiled_;
};

}  // namespace podcost::probes
