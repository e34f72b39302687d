#pragma once

#include <cstdint>

namespace wick {

enum class Schedule {
  constant,
  step,    // a tenth from half way, and a hundredth from three quarters
  cosine,  // half a cosine wave, down to 0
  linear,  // a straight line, down to 0
};

// The learning rate for `step`, counted from 0, in a run of `total_steps`. During a warm-up of w
// steps, which may be a fraction, step t has (t + 1)/w of the schedule's rate.
double scheduled_lr(Schedule schedule, double initial_lr, int64_t step, int64_t total_steps,
                    double warmup_steps = 0);

}  // namespace wick
