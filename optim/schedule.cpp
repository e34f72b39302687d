#include <cmath>
#include <numbers>

#include <wick/core/require.hpp>
#include <wick/optim/schedule.hpp>

namespace wick {

double scheduled_lr(Schedule schedule, double initial_lr, int64_t step, int64_t total_steps,
                    double warmup_steps) {
  require(step >= 0 && total_steps > 0, "scheduled_lr: there is no step {} in a run of {}", step,
          total_steps);
  require(initial_lr >= 0, "scheduled_lr: the learning rate {} must not be negative", initial_lr);
  require(warmup_steps >= 0, "scheduled_lr: there is no warm-up of {} steps", warmup_steps);
  if (const auto done = static_cast<double>(step + 1); done < warmup_steps) {
    return scheduled_lr(schedule, initial_lr, step, total_steps) * done / warmup_steps;
  }
  const double progress =
      std::fmin(static_cast<double>(step) / static_cast<double>(total_steps), 1);
  if (schedule == Schedule::cosine) {
    return initial_lr * (1 + std::cos(std::numbers::pi * progress)) / 2;
  }
  if (schedule == Schedule::linear) return initial_lr * (1 - progress);
  if (schedule == Schedule::step && progress >= 0.5) {
    return initial_lr / (progress >= 0.75 ? 100 : 10);
  }
  return initial_lr;
}

}  // namespace wick
