#include "agent/net/loop.h"

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <csignal>
#include <utility>

namespace podcost::net {

using boost::system::error_code;

Loop::Loop() : context_(std::make_unique<boost::asio::io_context>(1)) { std::signal(SIGPIPE, SIG_IGN); }
Loop::~Loop() = default;

bool Loop::run() {
  const auto signalled = std::make_shared<bool>(false);
  boost::asio::signal_set signals(*context_, SIGTERM, SIGINT);
  signals.async_wait([this, signalled](const error_code& error, int /*signal*/) {
    if (error) return;
    *signalled = true;
    stop();
  });
  context_->restart();
  context_->run();
  return !*signalled;
}

void Loop::stop() { context_->stop(); }
void Loop::post(const Lifetime& caller, Task task) { boost::asio::post(*context_, caller.guard(std::move(task))); }

void Loop::after(const Lifetime& caller, Duration delay, Task task) {
  const auto timer = std::make_shared<boost::asio::steady_timer>(*context_, delay);
  timer->async_wait([timer, then = Task(caller.guard(std::move(task)))](const error_code& /*error*/) { then(); });
}

void Loop::run_until(const std::function<bool()>& done) {
  context_->restart();
  while (!done() && context_->run_one() > 0) {
  }
}

struct Timer::State {
  explicit State(Loop& loop) : timer(loop.context()) {}
  boost::asio::steady_timer timer;
  uint64_t generation = 0;
  Task task;
};

Timer::Timer(Loop& loop) : state_(std::make_shared<State>(loop)) {}
Timer::~Timer() = default;

void Timer::at(Instant time, Task task) {
  state_->task = std::move(task);
  state_->timer.expires_at(time);
  // Asio still calls a handler that was due when its timer was cancelled, hence the generation.
  state_->timer.async_wait([weak = std::weak_ptr(state_), generation = ++state_->generation](const error_code& error) {
    const auto state = weak.lock();
    if (!error && state && state->generation == generation) std::exchange(state->task, {})();
  });
}

void Timer::every(Duration period, Task task) {
  const Instant now = Clock::now();
  at(now + period - now.time_since_epoch() % period, [this, period, task = std::move(task)] {
    every(period, task);
    task();
  });
}

void Timer::cancel() {
  ++state_->generation;
  state_->task = {};
  state_->timer.cancel();
}

bool Timer::pending() const { return static_cast<bool>(state_->task); }

struct Readable::State {
  State(Loop& loop, int number) : descriptor(loop.context(), number) {}
  boost::asio::posix::stream_descriptor descriptor;
};

Readable::Readable(Loop& loop, int descriptor) : state_(std::make_shared<State>(loop, descriptor)) {}
Readable::~Readable() { state_->descriptor.release(); }

void Readable::wait(Task task) {
  state_->descriptor.async_wait(boost::asio::posix::descriptor_base::wait_read,
                                [weak = std::weak_ptr(state_), task = std::move(task)](const error_code& error) {
                                  if (!error && !weak.expired()) task();
                                });
}

}  // namespace podcost::net
