#pragma once

#include <string>

namespace google::protobuf {
class Message;
}

namespace walpost::health {

// A report on one line, under its fields' own names. Unlike protobuf's own mapping, numbers are
// never quoted and enum values are in lower case. A field that can be unset is null when it is.
std::string ReportJson(const google::protobuf::Message& report);

}  // namespace walpost::health
