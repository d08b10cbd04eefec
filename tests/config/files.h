#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

#include "base/status.h"
#include "config/loader.h"
#include "service/wiring.h"
#include "walpost/config.pb.h"

namespace walpost::config {

// A test that writes configuration files to a folder of its own.
class FilesTest : public testing::Test {
 protected:
  FilesTest() { EXPECT_NE(mkdtemp(folder_.data()), nullptr); }
  ~FilesTest() override { std::filesystem::remove_all(folder_); }

  std::string Write(const std::string& name, const std::string& text) {
    std::string path = folder_ + "/" + name;
    std::ofstream(path, std::ios::binary) << text;
    return path;
  }

  static absl::StatusOr<Config> Load(const Sources& sources) {
    ASSIGN_OR_RETURN(const auto loader, service::ReadConfig(sources));
    return loader->Resolve();
  }

  static Config Valid(const Sources& sources) {
    const absl::StatusOr<Config> config = Load(sources);
    EXPECT_TRUE(config.ok()) << OneLine(config.status());
    return config.value_or(Config());
  }

  // The whole error for sources that must be refused.
  static std::string Refusal(const Sources& sources) {
    const absl::Status status = Load(sources).status();
    EXPECT_EQ(ExitCode(status), 2);
    return OneLine(status);
  }

  static testing::AssertionResult Holds(const std::string& text, const std::string& part) {
    return testing::AssertionResult(text.find(part) != std::string::npos)
           << "looking for: " << part << "\nin: " << text;
  }

 private:
  std::string folder_ = testing::TempDir() + "walpost-config-XXXXXX";
};

}  // namespace walpost::config
