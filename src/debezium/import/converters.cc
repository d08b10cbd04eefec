#include "absl/strings/ascii.h"
#include "debezium/import/translation.h"

namespace walpost::debezium {
namespace {

// Connect also takes a class without its package, and without "Converter".
bool Is(const std::string& type, const std::string& package, const std::string& name) {
  return type == package + "." + name + "Converter" || type == name + "Converter" || type == name;
}

// The format that the converter `name` of `options` writes. Sets its other keys under `key`.
std::string FormatOf(Translation& t, const Options& options, const std::string& name,
                     const std::string& key, bool is_delegate = false) {
  const Option* option = t.Take(options, name);
  const std::string type = t.Text(option);
  // Debezium Server names formats, not classes.
  const std::string format = t.deployment().is_server ? absl::AsciiStrToLower(type) : "";
  if (Is(type, "org.apache.kafka.connect.json", "Json") || format == "json" ||
      format == "jsonbytearray") {
    t.Set(key + ".decimals_as_numbers", t.Choose(t.Take(options, name + ".decimal.format"),
                                                 {{"base64", "false"}, {"numeric", "true"}}));
    return t.Flag(t.Take(options, name + ".schemas.enable"), true) ? "json_with_schema" : "json";
  }
  if (Is(type, "org.apache.kafka.connect.storage", "String") || format == "simplestring") {
    t.Choose(t.Take(options, name + ".converter.encoding"), {{"UTF-8", ""}, {"UTF8", ""}});
    return "string";
  }
  if (Is(type, "org.apache.kafka.connect.storage", "SimpleHeader")) return "simple";
  if (Is(type, "org.apache.kafka.connect.converters", "ByteArray") || format == "binary") {
    return "bytes";
  }
  const bool raw = Is(type, "io.debezium.converters", "BinaryData") ||
                   Is(type, "io.debezium.converters", "ByteBuffer");
  if (!is_delegate && (raw || type == "io.debezium.converters.ByteArrayConverter")) {
    const std::string delegate = name + ".delegate.converter.type";
    if (t.Take(options, delegate) == nullptr) return "bytes";
    t.Set(key + ".bytea", raw ? "raw" : "formatted_unless_null");
    return FormatOf(t, options, delegate, key, /*is_delegate=*/true);
  }
  t.RefuseValue(*option,
                "walpost has the String, JSON and byte converters, and uses no schema registry.",
                "Payloads that the application serialises pass through BinaryDataConverter.");
  for (const auto& [suffix, unused] : Under(options, name + "."))
    t.Take(options, name + "." + suffix);
  return "bytes";
}

std::string TranslateConverter(Translation& t, const std::string& part, const std::string& key) {
  const Deployment& deployment = t.deployment();
  const std::string name = part + ".converter";
  if (t.Connector(name) != nullptr) {
    // The connector's replaces the worker's, which needs no remark.
    for (const auto& [suffix, unused] : Under(deployment.worker, name)) t.Worker(name + suffix);
    return FormatOf(t, deployment.connector, name, key);
  }
  for (const auto& [suffix, option] : Under(deployment.connector, name + ".")) {
    t.Warn(t.Connector(name + "." + suffix),
           "ignored, as Kafka Connect ignores it where the connector does not set " + name);
  }
  if (t.Worker(name) != nullptr) return FormatOf(t, deployment.worker, name, key);
  if (part == "header") return "simple";
  t.Warn(nullptr, "no file sets " + name +
                      ", so walpost assumes JsonConverter with schemas; pass the worker's "
                      "properties with another --debezium to be sure");
  return "json_with_schema";
}

}  // namespace

bool TranslateConverters(Translation& t) {
  const std::string encoding = "outbox.encoding.";
  bool with_schemas = false;
  for (const auto& [part, section] :
       {std::pair("key", "key"), std::pair("value", "value"), std::pair("header", "headers")}) {
    const std::string format = TranslateConverter(t, part, encoding + section);
    t.Set(encoding + section + ".format", format);
    with_schemas = with_schemas || format == "json_with_schema";
  }
  t.Set(encoding + "decimals",
        t.Choose(t.Connector("decimal.handling.mode"),
                 {{"precise", "precise"}, {"double", "double"}, {"string", "string"}}));
  t.Set(encoding + "binary",
        t.Choose(t.Connector("binary.handling.mode"), {{"bytes", "bytes"},
                                                       {"base64", "base64"},
                                                       {"base64-url-safe", "base64_url_safe"},
                                                       {"hex", "hex"}}));
  t.Set(encoding + "times", t.Choose(t.Connector("time.precision.mode"),
                                     {{"adaptive", "adaptive"},
                                      {"adaptive_time_microseconds", "adaptive_time_microseconds"},
                                      {"connect", "connect"},
                                      {"isostring", "isostring"},
                                      {"microseconds", "microseconds"},
                                      {"nanoseconds", "nanoseconds"}}));
  t.Set(encoding + "intervals", t.Choose(t.Connector("interval.handling.mode"),
                                         {{"numeric", "numeric"}, {"string", "iso8601"}}));
  return with_schemas;
}

}  // namespace walpost::debezium
