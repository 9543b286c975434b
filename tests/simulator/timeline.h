#pragma once

#include <functional>
#include <map>
#include <memory>
#include <random>
#include <stdexcept>
#include <utility>

#include "common/clock.h"

namespace bobbin::sim {

// NOLINTBEGIN(misc-unused-using-decls): the check does not see literals use them.
using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""s;
using std::chrono_literals::operator""min;
// NOLINTEND(misc-unused-using-decls)
using Action = std::function<void()>;

/// An invariant that does not hold.
class Violation : public std::logic_error {
  using std::logic_error::logic_error;
};

inline void require(bool holds, const std::string& otherwise) {
  if (!holds) throw Violation(otherwise);
}

/// Simulated time and chance. Everything that happens follows from the seed.
class Timeline : public Clock {
 public:
  explicit Timeline(uint64_t seed) : random_(seed) {}

  TimePoint now() const override { return now_; }
  WallMicros wallTime() const override { return now_.time_since_epoch().count(); }

  void after(Duration delay, Action action) { agenda_.emplace(now_ + delay, std::move(action)); }

  void step() {
    auto next = agenda_.extract(agenda_.begin());
    now_ = next.key();
    next.mapped()();
  }

  /// A message over the network, which may be lost, late or repeated at `messageFaultRate`.
  void transmit(const Action& arrive) {
    if (chance(messageFaultRate)) return;
    after(chance(messageFaultRate) ? upTo(3s) : upTo(2ms), arrive);
    if (chance(messageFaultRate)) after(upTo(1s), arrive);
  }

  // The standard's distributions differ between libraries, and a seed must not.
  uint64_t draw() { return random_(); }
  uint32_t between(uint32_t least, uint32_t most) { return least + draw() % (most - least + 1); }
  Duration upTo(Duration limit) { return Duration(draw() % limit.count()); }
  bool chance(double probability) {
    return probability > 0 && static_cast<double>(draw() >> 11) * 0x1p-53 < probability;
  }

  double messageFaultRate = 0;

 private:
  std::mt19937_64 random_;
  TimePoint now_;
  std::multimap<TimePoint, Action> agenda_;
};

/// Holds back what a process would do while it is paused, and keeps it in order.
class Pausable {
 public:
  explicit Pausable(Timeline& time) : time_(time) {}

  void pauseFor(Duration duration) {
    ++held_->pauses;
    time_.after(duration, [weak = std::weak_ptr(held_)] {
      const auto held = weak.lock();
      if (!held || --held->pauses > 0) return;
      for (const Action& action : std::exchange(held->actions, {})) action();
    });
  }

  bool isPaused() const { return held_->pauses > 0; }
  void whenAwake(Action action) { isPaused() ? held_->actions.push_back(std::move(action)) : action(); }

 private:
  struct Held {
    int pauses = 0;
    std::vector<Action> actions;
  };

  Timeline& time_;
  const std::shared_ptr<Held> held_ = std::make_shared<Held>();
};

}  // namespace bobbin::sim
