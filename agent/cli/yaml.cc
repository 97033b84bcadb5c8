#include "agent/cli/yaml.h"

#include <yaml-cpp/yaml.h>

#include "agent/base/json.h"

namespace podcost::cli {
namespace {

// Aliases let a small file stand for any number of values.
constexpr int kMaxValues = 1'000'000;

Json scalar_of(const YAML::Node& node) {
  if (node.Tag() != "?") return node.Scalar();
  if (bool flag = false; YAML::convert<bool>::decode(node, flag)) return flag;
  if (int64_t whole = 0; YAML::convert<int64_t>::decode(node, whole)) return whole;
  if (double number = 0; YAML::convert<double>::decode(node, number)) return number;
  return node.Scalar();
}

Json json_of(const YAML::Node& node, int depth, int& values) {
  if (depth > kMaxDocumentDepth || ++values > kMaxValues)
    throw YAML::Exception(node.Mark(),
                          fmt::format("it has over {} values or {} levels", kMaxValues, kMaxDocumentDepth));
  if (node.IsScalar()) return scalar_of(node);
  Json json = node.IsSequence() ? Json::array() : node.IsMap() ? Json::object() : Json();
  for (const auto& item : node) {
    Json value = json_of(node.IsMap() ? item.second : YAML::Node(item), depth + 1, values);
    if (node.IsSequence()) {
      json.push_back(std::move(value));
    } else if (item.first.Scalar() != "<<") {
      json[item.first.Scalar()] = std::move(value);
    } else {
      for (const Json& merged : value.is_array() ? value : Json::array({value})) {
        for (const auto& [key, member] : members_at(merged, "")) json.emplace(key, member);
      }
    }
  }
  return json;
}

// YAML takes a carriage return alone as the end of a line, and yaml-cpp does not.
std::string with_line_feeds(std::string text) {
  if (text.find('\n') == std::string::npos) std::replace(text.begin(), text.end(), '\r', '\n');
  return text;
}

void emit(YAML::Emitter& out, const Json& json) {
  if (json.is_string()) {
    out << YAML::DoubleQuoted << json.get<std::string>();
  } else if (!json.is_structured()) {
    json.is_null() ? out << YAML::Null : out << dump(json);
  } else {
    if (json.empty()) out << YAML::Flow;
    out << (json.is_array() ? YAML::BeginSeq : YAML::BeginMap);
    for (const auto& item : json.items()) {
      if (json.is_object()) out << YAML::Key << item.key() << YAML::Value;
      emit(out, item.value());
    }
    out << (json.is_array() ? YAML::EndSeq : YAML::EndMap);
  }
}

}  // namespace

Result<std::vector<Json>> parse_yaml(const std::string& text) try {
  std::vector<Json> documents;
  int values = 0;
  for (const YAML::Node& node : YAML::LoadAll(with_line_feeds(text))) {
    if (!node.IsNull()) documents.push_back(json_of(node, 0, values));
  }
  return documents;
} catch (const YAML::Exception& error) {
  return fail("line {}: {}", error.mark.line + 1, error.msg);
}

std::string to_yaml(const Json& json) {
  YAML::Emitter out;
  emit(out, json);
  return out.c_str();
}

}  // namespace podcost::cli
