// The one event loop, with timers and descriptor waits. Asio stays behind this header.
#pragma once

#include <functional>
#include <memory>

#include "agent/base/time.h"
#include "agent/net/lifetime.h"

namespace boost::asio {
class io_context;
}

namespace podcost::net {

using Task = std::function<void()>;

class Loop {
 public:
  Loop();
  ~Loop();

  // Runs until stop(), SIGTERM or SIGINT. Returns false after a signal.
  bool run();
  void stop();
  void post(const Lifetime& caller, Task task);
  void after(const Lifetime& caller, Duration delay, Task task);
  // For commands that wait for each step. Signals keep their default effect.
  void run_until(const std::function<bool()>& done);

  boost::asio::io_context& context() { return *context_; }

 private:
  std::unique_ptr<boost::asio::io_context> context_;
};

// Once it is set again, cancelled or destroyed, the earlier task never runs.
class Timer {
 public:
  explicit Timer(Loop& loop);
  ~Timer();

  void at(Instant time, Task task);
  void after(Duration delay, Task task) { at(Clock::now() + delay, std::move(task)); }
  // On whole multiples of the period, so that timers with related periods share their wake-ups.
  void every(Duration period, Task task);
  void cancel();
  bool pending() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

// Waits on a descriptor that it does not own.
class Readable {
 public:
  Readable(Loop& loop, int descriptor);
  ~Readable();

  // Runs the task once, as soon as there is something to read.
  void wait(Task task);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace podcost::net
