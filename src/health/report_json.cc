#include "health/report_json.h"

#include <google/protobuf/message.h>

#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"

namespace walpost::health {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using Json = nlohmann::ordered_json;

Json ToJson(const Message& message);

// `index` is negative for a field that is not repeated.
Json Value(const Message& message, const FieldDescriptor* field, int index) {
  const auto& fields = *message.GetReflection();
#define WALPOST_GET(Type) \
  (index < 0 ? fields.Get##Type(message, field) : fields.GetRepeated##Type(message, field, index))
  switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_INT32:
      return WALPOST_GET(Int32);
    case FieldDescriptor::CPPTYPE_INT64:
      return WALPOST_GET(Int64);
    case FieldDescriptor::CPPTYPE_UINT32:
      return WALPOST_GET(UInt32);
    case FieldDescriptor::CPPTYPE_UINT64:
      return WALPOST_GET(UInt64);
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return WALPOST_GET(Double);
    case FieldDescriptor::CPPTYPE_FLOAT:
      return WALPOST_GET(Float);
    case FieldDescriptor::CPPTYPE_BOOL:
      return WALPOST_GET(Bool);
    case FieldDescriptor::CPPTYPE_ENUM:
      return absl::AsciiStrToLower(WALPOST_GET(Enum)->name());
    case FieldDescriptor::CPPTYPE_STRING:
      return WALPOST_GET(String);
    case FieldDescriptor::CPPTYPE_MESSAGE:
      return ToJson(WALPOST_GET(Message));
  }
#undef WALPOST_GET
  return nullptr;
}

Json ToJson(const Message& message) {
  const auto& fields = *message.GetReflection();
  Json object = Json::object();
  for (int i = 0; i < message.GetDescriptor()->field_count(); ++i) {
    const FieldDescriptor* field = message.GetDescriptor()->field(i);
    Json& member = object[field->name()];
    if (field->is_repeated()) {
      member = Json::array();
      for (int n = 0; n < fields.FieldSize(message, field); ++n)
        member.push_back(Value(message, field, n));
    } else if (!field->has_presence() || fields.HasField(message, field)) {
      member = Value(message, field, -1);
    }
  }
  return object;
}

}  // namespace

std::string ReportJson(const Message& report) {
  // Escaping all but ASCII keeps the output harmless on a terminal.
  return ToJson(report).dump(-1, ' ', true, Json::error_handler_t::replace);
}

}  // namespace walpost::health
