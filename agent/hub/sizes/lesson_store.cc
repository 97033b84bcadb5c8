#include "agent/hub/sizes/lesson_store.h"

#include "agent/base/log.h"
#include "agent/kube/usage_requests.h"

namespace podcost::hub {
namespace {

// With the longest names, this many still fit in a ConfigMap.
constexpr size_t kMaxLearntNeeds = 1500;

}  // namespace

LessonStore::LessonStore(kube::Api& api, Duration interval)
    : api_(api), interval_(interval), lessons_(kMaxLearntNeeds), timer_(api.loop()) {
  synchronise();
  timer_.every(1s, [this] { synchronise(); });
}

void LessonStore::merge(const sample::NeedsByWorkload& reported) {
  if (lessons_.merge(reported, wall_now())) has_news_ = true;
}

void LessonStore::synchronise() {
  if (!has_news_ || Clock::now() < not_before_) return;
  has_news_ = false;
  not_before_ = Instant::max();
  api_.send(lifetime_, kube::Query::get(kube::kConfigMaps, api_.own_namespace(), kube::kLessonsName),
            [this](const kube::Reply& reply) { loaded(reply); });
}

void LessonStore::loaded(const kube::Reply& reply) {
  if (!reply.ok() && reply.status != 404) return retry(reply);
  const auto stored = kube::lessons_in(reply);
  if (!stored) {
    log::complain("sizes", fmt::format("ConfigMap {} is left as it is: {}; delete it to have learnt sizes stored again",
                                       kube::kLessonsName, stored.error()));
    has_news_ = true;
    not_before_ = Clock::now() + interval_;
    return;
  }
  lessons_.merge(*stored, wall_now());
  lessons_.expire(wall_now());
  if (lessons_.all() == *stored) {
    not_before_ = kLongAgo;
    return;
  }
  api_.send(lifetime_, kube::write_lessons(api_.own_namespace(), lessons_.all(), kube::version_in(reply)),
            [this](const kube::Reply& written) {
              if (!written.ok()) return retry(written);
              backoff_.reset();
              not_before_ = Clock::now() + interval_;
            });
}

void LessonStore::retry(const kube::Reply& reply) {
  if (reply.status != 409) log::complain("sizes", "cannot store the learnt sizes: " + reply.error);
  has_news_ = true;
  not_before_ = Clock::now() + backoff_.next(reply.retry_after);
}

}  // namespace podcost::hub
