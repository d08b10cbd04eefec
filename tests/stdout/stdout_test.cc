#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <thread>

#include "base/status.h"
#include "stdout/json_line.h"
#include "stdout/line_writer.h"

namespace walpost::standard_output {
namespace {

using std::string_view_literals::operator""sv;

std::string LineOf(const outbox::Record& record) {
  format::Buffer line;
  AppendJsonLine(record, line);
  return std::string(line.view());
}

TEST(JsonLineTest, TellsNullFromEmptyAndStaysOnOneLine) {
  EXPECT_EQ(
      LineOf({.topic = "t", .value = ""}),
      R"({"topic":"t","key":null,"value":"","headers":{},"partition":null,"timestamp_ms":null})"
      "\n");
  EXPECT_EQ(
      LineOf({.topic = "t",
              .key = "a\n\"\0"sv,
              .headers = {{"id", "é"}, {"none", {}}},
              .partition = 0,
              .timestamp_ms = 5}),
      R"({"topic":"t","key":"a\n\"\u0000","value":null,"headers":{"id":"é","none":null},"partition":0,"timestamp_ms":5})"
      "\n");
}

TEST(JsonLineTest, WritesOtherBytesAsBase64UnderAnotherName) {
  EXPECT_EQ(
      LineOf({.topic = "t", .key = "\xff", .value = "\xfb\xff", .headers = {{"h", "\x80"}}}),
      R"({"topic":"t","key_base64":"/w==","value_base64":"+/8=","headers":{"h_base64":"gA=="},"partition":null,"timestamp_ms":null})"
      "\n");
}

TEST(LineWriterTest, LeavesNoPartOfALongLineInAPipe) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe2(ends.data(), O_CLOEXEC), 0);
  const std::string line = std::string(300'000, 'x') + "\n";
  StopFlag stop;
  EXPECT_TRUE(
      Outage.Is(WriteLines(ends[1], line + line + line, stop, [&](size_t) { stop.Raise(); })));
  close(ends[1]);
  std::string received(3 * line.size(), '\0');
  received.resize(read(ends[0], received.data(), received.size()));
  close(ends[0]);
  EXPECT_TRUE(received == line);
}

TEST(LineWriterTest, FinishesAnInterruptedLineFirstAndNeverCountsIt) {
  std::array<int, 2> ends{};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
  const std::string start = "short\n" + std::string(1 << 20, 'x') + "\n";
  std::string received;
  std::array<char, 4096> block{};
  const auto receive = [&] {
    const ssize_t count = read(ends[0], block.data(), block.size());
    received.append(block.data(), count);
    return count > 0;
  };

  size_t lines = 0;
  const auto count = [&](size_t more) { lines += more; };
  StopFlag stop;
  std::thread impatient([&] {
    while (received.size() < 10'000) receive();
    stop.Raise();
  });
  EXPECT_TRUE(Outage.Is(WriteLines(ends[1], start + "never\n", stop, count)));
  impatient.join();
  EXPECT_EQ(lines, 1);

  std::thread patient([&] {
    while (receive()) continue;
  });
  EXPECT_EQ(WriteLines(ends[1], "next\n", StopFlag(), count), absl::OkStatus());
  close(ends[1]);
  patient.join();
  close(ends[0]);
  EXPECT_EQ(lines, 2);
  EXPECT_TRUE(received == start + "next\n");
}

}  // namespace
}  // namespace walpost::standard_output
