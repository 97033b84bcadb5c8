// The syntax of single settings. Errors say what was expected.
#pragma once

#include "agent/base/result.h"
#include "agent/settings/settings.h"

namespace podcost::settings {

Result<int> parse_port(std::string_view text, const model::Pod& pod);
Result<std::string> parse_path(std::string_view text);
// One of `choices`, in any case, returned as it is spelt there.
Result<std::string> parse_choice(std::string_view text, std::initializer_list<std::string> choices);
Result<bool> parse_switch(std::string_view text);
Result<std::string> parse_header(std::string_view name, std::string_view value);
Result<Duration> parse_span(std::string_view text, Duration least, Duration most);
Result<double> parse_finite(std::string_view text);
Result<probes::Expression> parse_expression(std::string_view text);
template <typename Amount>
Result<Bounds<Amount>> parse_bounds(std::string_view text, model::ResourceOf<Amount> resource);

}  // namespace podcost::settings
