// Amounts of memory and CPU, in types that do not mix, and Kubernetes' notation for them, such as "128Mi" and "250m".
#pragma once

#include <compare>
#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace podcost {

// The literal 0: the only bare number that an amount compares with, since it is the same in every unit.
struct Zero {
  consteval Zero(int literal) {
    if (literal != 0) only_zero_needs_no_unit();
  }
  template <typename Other>
  Zero(Other) = delete;

 private:
  static void only_zero_needs_no_unit();
};

template <typename Tag>
class Quantity {
 public:
  constexpr Quantity() noexcept = default;  // g++ 12 crashes if it must work out the noexcept
  constexpr explicit Quantity(std::integral auto count) : count_(static_cast<int64_t>(count)) {}
  static constexpr Quantity truncated(double count) { return Quantity(static_cast<int64_t>(count)); }
  static constexpr Quantity max() { return Quantity(INT64_MAX); }

  constexpr int64_t count() const { return count_; }

  constexpr auto operator<=>(const Quantity&) const = default;  // NOLINT(modernize-use-nullptr): its own 0
  constexpr bool operator==(const Quantity&) const = default;
  constexpr std::strong_ordering operator<=>(Zero /*zero*/) const { return count_ <=> 0; }
  constexpr bool operator==(Zero /*zero*/) const { return count_ == 0; }

  constexpr Quantity operator-() const { return Quantity(-count_); }
  constexpr Quantity operator+(Quantity other) const { return Quantity(count_ + other.count_); }
  constexpr Quantity operator-(Quantity other) const { return Quantity(count_ - other.count_); }
  constexpr Quantity& operator+=(Quantity other) { return *this = *this + other; }
  // Whole factors only; scaled() takes the others.
  constexpr Quantity operator*(std::integral auto factor) const { return Quantity(count_ * factor); }
  constexpr Quantity operator/(std::integral auto divisor) const { return Quantity(count_ / divisor); }
  constexpr int64_t operator/(Quantity other) const { return count_ / other.count_; }

 private:
  int64_t count_ = 0;
};

using Bytes = Quantity<struct BytesTag>;
using Millicores = Quantity<struct MillicoresTag>;

template <typename Tag>
constexpr Quantity<Tag> operator*(std::integral auto factor, Quantity<Tag> amount) {
  return amount * factor;
}

inline constexpr Bytes kMiB{1 << 20};
inline constexpr Millicores kMillicore{1};

// For statistics, whose means and percentiles are not whole.
template <typename Tag>
constexpr double to_double(Quantity<Tag> amount) {
  return static_cast<double>(amount.count());
}
template <typename Tag>
constexpr double ratio(Quantity<Tag> part, Quantity<Tag> whole) {
  return to_double(part) / to_double(whole);
}
template <typename Tag>
constexpr Quantity<Tag> scaled(Quantity<Tag> amount, double factor) {
  return Quantity<Tag>::truncated(to_double(amount) * factor);
}
template <typename Tag>
constexpr Quantity<Tag> round_up(Quantity<Tag> amount, Quantity<Tag> step) {
  return (amount + step - Quantity<Tag>(1)) / step * step;
}
template <typename Tag>
constexpr Quantity<Tag> difference(Quantity<Tag> a, Quantity<Tag> b) {
  return a < b ? b - a : a - b;
}

// From the plain numbers of cgroups/ and of stored objects.
template <typename Amount>
constexpr std::optional<Amount> as_amount(std::optional<int64_t> count) {
  return count ? std::optional(Amount(*count)) : std::nullopt;
}

// These round up, and refuse what is negative or past 2^56.
std::optional<Bytes> parse_bytes(std::string_view text);
std::optional<Millicores> parse_millicores(std::string_view text);

// Exact, in the largest unit that divides the amount.
std::string format_bytes(Bytes bytes);
std::string format_millicores(Millicores millicores);
inline std::string format_amount(Bytes bytes) { return format_bytes(bytes); }
inline std::string format_amount(Millicores millicores) { return format_millicores(millicores); }

// Any finite number, to a thousandth.
std::string format_quantity(double value);

}  // namespace podcost
