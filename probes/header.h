// Checks the HTTP headers that a pod's settings add to its probe.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace podcost::probes {

inline constexpr std::string_view kDrainHeader = "Podcost-Drain";

// Common servers refuse a header line of more than 8 KiB.
inline constexpr size_t kMaxHeaderNameBytes = 128;
inline constexpr size_t kMaxHeaderValueBytes = 4 << 10;

// Why a probe cannot carry this header; nothing if it can. The text quotes neither name nor value.
std::optional<std::string> header_problem(std::string_view name, std::string_view value);

}  // namespace podcost::probes
