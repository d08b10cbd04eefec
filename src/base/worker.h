#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "base/wakeup.h"

namespace walpost {

// A thread for slow side work. Destroying it raises its flag and waits for the work to return.
class Worker {
 public:
  explicit Worker(std::function<void(const StopFlag&)> work)
      : thread_([this, work = std::move(work)] { work(stop_); }) {}
  ~Worker() {
    stop_.Raise();
    thread_.join();
  }
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

 private:
  StopFlag stop_;
  std::thread thread_;
};

// Passes the newest value from one thread to another, and wakes the reader.
template <typename T>
class Mailbox {
 public:
  explicit Mailbox(const Wakeup& reader) : reader_(reader) {}

  void Put(T value) {
    {
      const std::scoped_lock lock(mutex_);
      value_ = std::move(value);
    }
    reader_.Notify();
  }
  std::optional<T> Take() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(value_, std::nullopt);
  }

 private:
  const Wakeup& reader_;
  std::mutex mutex_;
  std::optional<T> value_;
};

}  // namespace walpost
