#include "agent/base/json.h"
#include "agent/kube/decode.h"
#include "tests/unit/support.h"

namespace podcost::model {
namespace {

const StringMap kWebLabels = {{"app", "web"}, {"example.test/tier", "a"}, {"empty", ""}};

TEST(Selector, MatchesAsKubectlsNotationSays) {
  for (const bool matches : {true, false}) {
    const auto texts = matches ? std::vector{"",
                                             "app=web",
                                             "app == web",
                                             "app!=db",
                                             "absent!=x",
                                             "app",
                                             "!absent",
                                             "empty=",
                                             "empty in (a,)",
                                             "absent notin (a)",
                                             "app in (db, web),empty"}
                               : std::vector{"app=db", "app!=web", "absent",
                                             "!app",   "absent=",  "app=web,example.test/tier notin(a,b)"};
    for (const char* text : texts) {
      const Selector selector = Selector::parse(text).value();
      EXPECT_EQ(selector.matches(kWebLabels), matches) << text;
      EXPECT_EQ(Selector::parse(selector.text()).value().matches(kWebLabels), matches) << selector.text();
    }
  }
}

TEST(Selector, OtherTextIsRefused) {
  for (const char* text : {"=web", "!", "a b", "a in b", "a in (b", "a within (b)", "a=b=c", "a,,b", "a=b&c", "!a=b"}) {
    EXPECT_THAT(error_of(Selector::parse(text)), Says("not a label selector")) << text;
  }
}

TEST(Selector, IsDecodedFromEachFormThatTheApiUses) {
  const auto matches = [](const char* json) { return kube::decode_selector(parse_json(json)).matches(kWebLabels); };
  for (const char* json : {"null", "{}", R"("app=web")", R"({"app": "web"})",
                           R"({"matchLabels": {"app": "web"}, "matchExpressions": [
                                 {"key": "app", "operator": "NotIn", "values": ["db"]},
                                 {"key": "empty", "operator": "Exists"}, {"key": "x", "operator": "DoesNotExist"}]})"}) {
    EXPECT_TRUE(matches(json)) << json;
  }
  for (const char* json : {R"({"app": "db"})", R"({"matchLabels": {"app": "db"}})", R"("not a selector")",
                           R"({"matchExpressions": [{"key": "app", "operator": "In", "values": ["db"]}]})",
                           R"({"matchExpressions": [{"key": "app", "operator": "Unheard"}]})"}) {
    EXPECT_FALSE(matches(json)) << json;
  }
}

}  // namespace
}  // namespace podcost::model
