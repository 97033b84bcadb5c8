// The one way in which a callback is kept from outliving what it points to: whatever calls back later takes the
// caller's Lifetime, and stays silent once that has ended. A Timer, a Readable and a Call are lifetimes of their own.
#pragma once

#include <memory>
#include <utility>

namespace podcost::net {

// A member of the object that the callbacks point to.
class Lifetime {
 public:
  Lifetime() = default;
  Lifetime(const Lifetime&) = delete;
  Lifetime& operator=(const Lifetime&) = delete;

  template <typename Callback>
  auto guard(Callback callback) const {
    return [owner = std::weak_ptr(token_), then = std::move(callback)](auto&&... arguments) mutable {
      if (!owner.expired()) then(std::forward<decltype(arguments)>(arguments)...);
    };
  }

 private:
  std::shared_ptr<char> token_ = std::make_shared<char>();
};

}  // namespace podcost::net
