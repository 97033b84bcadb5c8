#include "agent/kube/splitter.h"

#include "tests/unit/property.h"
#include "tests/unit/support.h"

namespace podcost::kube {
namespace {

using Objects = std::vector<std::string>;

const Objects kObjects = {R"({"a":{"b":[1,{"c":2}]},"d":3})", R"({"text":"}]\",{[\\"})", "{}"};

struct Splitting {
  explicit Splitting(Splitter::Stream stream)
      : splitter(stream, [this](std::string_view object) {
          objects.emplace_back(object);
          return object != R"({"stop":1})";
        }) {}
  Objects objects;
  Splitter splitter;
};

RC_GTEST_PROP(Splitter, AWatchGivesItsEventsHoweverItArrives, ()) {
  Splitting watch(Splitter::Stream::watch);
  const std::string text = join(kObjects, "\n") + "\n";
  for (const std::string_view piece : pick_pieces(text)) RC_ASSERT(watch.splitter.feed(piece));
  RC_ASSERT(watch.objects == kObjects);
  RC_ASSERT(watch.splitter.complete());
}

RC_GTEST_PROP(Splitter, AListGivesItsItemsAndKeepsAllOfItsMetadata, ()) {
  const std::string metadata = R"("metadata":{"continue":"a,b","resourceVersion":"7","more":{"a":[1,2]}})";
  const bool metadata_first = pick(0, 1) == 1;  // as in built-in kinds; custom resources have their keys sorted
  const auto list_of = [&](const std::string& items) {
    return metadata_first ? "{" + metadata + R"(,"items":[)" + items + "]}"
                          : R"({"items":[)" + items + "]," + metadata + "}";
  };
  Splitting list(Splitter::Stream::list);
  const std::string text = list_of(join(kObjects, ","));
  for (const std::string_view piece : pick_pieces(text)) RC_ASSERT(list.splitter.feed(piece));
  RC_ASSERT(list.objects == kObjects);
  RC_ASSERT(list.splitter.envelope() == list_of(""));
}

TEST(Splitter, AStreamThatIsCutShortIsNotComplete) {
  Splitting watch(Splitter::Stream::watch);
  EXPECT_TRUE(watch.splitter.feed(R"({} {"type":"ADD)"));
  EXPECT_EQ(watch.objects, Objects{"{}"});
  EXPECT_FALSE(watch.splitter.complete());
}

TEST(Splitter, StopsWhenToldToOrAtMalformedOrEndlessText) {
  for (const std::string& text : Objects{R"({"stop":1}{})", "}{}", "{" + std::string(kMaxObjectBytes, ' ')}) {
    Splitting watch(Splitter::Stream::watch);
    EXPECT_FALSE(watch.splitter.feed(text));
    EXPECT_EQ(std::count(watch.objects.begin(), watch.objects.end(), "{}"), 0);
  }
}

}  // namespace
}  // namespace podcost::kube
