// The input is a quantity, a duration, a time, a selector, a path, a range, and any text.
#include "agent/settings/values.h"

#include "tests/fuzz/fuzz.h"

using namespace podcost;

void fuzz(std::string_view input) {
  constexpr int64_t kExact = int64_t{1} << 48;
  if (const auto bytes = parse_bytes(input); bytes && *bytes < Bytes(kExact)) {
    require(parse_bytes(format_bytes(*bytes)) == bytes, "bytes read back");
  }
  if (const auto millicores = parse_millicores(input); millicores && *millicores < Millicores(kExact)) {
    require(parse_millicores(format_millicores(*millicores)) == millicores, "millicores read back");
  }
  if (const auto duration = parse_duration(input)) {
    require(parse_duration(format_duration(*duration)) == *duration / 1ms * 1ms, "a duration reads back");
  }
  if (const auto time = parse_time(input)) require(parse_time(format_time(*time)) == time, "a time reads back");
  if (const auto selector = model::Selector::parse(input)) {
    const auto again = model::Selector::parse(selector->text());
    require(again && again->text() == selector->text(), "a selector reads back");
  }
  if (const auto path = settings::parse_path(input)) {
    require(path->starts_with('/') && path->find_first_of(" \r\n#\\") == std::string::npos, "a path stays a path");
  }
  if (const auto bounds = settings::parse_bounds(input, model::kMemory)) {
    require(bounds->upper > 0 && bounds->lower <= bounds->upper, "a range rises");
  }

  const std::string shown = printable(input, SIZE_MAX);
  require(std::none_of(shown.begin(), shown.end(), [](unsigned char c) { return c < 0x20; }), "no control is shown");
  require(printable(shown, SIZE_MAX) == shown, "what is shown is printable");
  require(url_unescape(url_escape(input)) == input, "escaping can be undone");
  require(url_unescape(input).size() <= input.size(), "unescaping adds nothing");
}
