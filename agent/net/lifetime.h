// Keeps a callback from running after the object that it points to has been destroyed.
//
// Every function that calls back later takes the caller's Lifetime, and skips the callback once that has ended. A
// Timer, a Readable and a Call each act as their own lifetime.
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
