#include "health/connect_probes.h"

#include <nlohmann/json.hpp>

namespace walpost::health {
namespace {

using Json = nlohmann::ordered_json;

HttpResponse Reply(const Json& body, unsigned code = 200) {
  return {code, "application/json", body.dump(-1, ' ', true, Json::error_handler_t::replace)};
}

const char* TaskState(const report::RelayStatus& status) {
  if (status.ready()) return "RUNNING";
  if (status.state() == "paused") return "PAUSED";
  if (status.state() == "starting") return "UNASSIGNED";
  // Probes look for FAILED, and must not sleep through an outage.
  return "FAILED";
}

Json Task(const report::RelayStatus& status) {
  Json task = {{"id", 0},
               {"state", TaskState(status)},
               {"worker_id", status.host()},
               {"version", status.version()}};
  if (task["state"] == "FAILED") task["trace"] = status.diagnosis().message();
  return task;
}

Json Status(const std::string& connector, const report::RelayStatus& status) {
  return {{"name", connector},
          {"connector",
           {{"state", status.state() == "paused" ? "PAUSED" : "RUNNING"},
            {"worker_id", status.host()},
            {"version", status.version()}}},
          {"tasks", Json::array({Task(status)})},
          {"type", "source"}};
}

}  // namespace

HttpResponse AnswerAsConnect(const HttpRequest& request, const std::string& connector,
                             const report::RelayStatus& status) {
  const std::string& path = request.path;
  // The real settings stay out, since this port asks for no password.
  const Json config = {{"name", connector}, {"connector.class", "walpost"}, {"tasks.max", "1"}};
  const Json task_id = {{"connector", connector}, {"task", 0}};
  const Json info = {{"name", connector},
                     {"config", config},
                     {"tasks", Json::array({task_id})},
                     {"type", "source"}};

  if (path == "/") {
    return Reply({{"version", status.version()}, {"commit", "walpost"}, {"kafka_cluster_id", ""}});
  }
  if (path == "/health") return Reply({{"status", "healthy"}, {"message", "walpost is running."}});
  if (path == "/connectors") {
    if (request.expand.empty()) return Reply(Json::array({connector}));
    Json parts = Json::object();
    for (const std::string& part : request.expand) {
      if (part == "status") parts[part] = Status(connector, status);
      if (part == "info") parts[part] = info;
    }
    return Reply({{connector, parts}});
  }
  const std::string base = "/connectors/" + connector;
  if (path == base) return Reply(info);
  if (path == base + "/status") return Reply(Status(connector, status));
  if (path == base + "/config") return Reply(config);
  if (path == base + "/tasks") return Reply(Json::array({{{"id", task_id}, {"config", config}}}));
  if (path == base + "/tasks/0/status") return Reply(Task(status));
  return Reply({{"error_code", 404},
                {"message", "Not found; see /healthz, /readyz, /status, /metrics and /connectors"}},
               404);
}

}  // namespace walpost::health
