// Lists and watches one kind of object, and passes each change to a listener as a decoded value.
#pragma once

#include "agent/kube/list_watch.h"

namespace podcost::kube {

template <typename T>
class Informer {
 public:
  using Decode = std::function<T(const Json&)>;

  struct Listener {
    std::function<void(const std::string& uid, T object)> changed;
    // `last` is empty if the deletion itself was missed.
    std::function<void(const std::string& uid, std::optional<T> last)> deleted;
    std::function<void()> listed;
  };

  Informer(Api& api, ListWatch::Options options, Decode decode, Listener listener)
      : decode_(std::move(decode)),
        listener_(std::move(listener)),
        source_(
            api, std::move(options),
            {.changed = [this](const std::string& uid, const Json& object) { listener_.changed(uid, decode_(object)); },
             .deleted =
                 [this](const std::string& uid, const Json* last) {
                   listener_.deleted(uid, last != nullptr ? std::optional(decode_(*last)) : std::nullopt);
                 },
             .listed = listener_.listed}) {}

  // The listener has seen a whole list.
  bool has_listed() const { return source_.has_listed(); }
  // The listener has seen a whole list, and the watch appears to be up to date.
  bool in_sync() const { return source_.in_sync(); }
  // What has failed; empty while in sync.
  const std::string& trouble() const { return source_.trouble(); }
  // For a caller who knows of a change that the watch has not shown.
  void list_again() { source_.list_again(); }

 private:
  Decode decode_;
  Listener listener_;
  ListWatch source_;
};

}  // namespace podcost::kube
