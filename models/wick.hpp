#pragma once

// All of wick's public interface, included as <wick/wick.hpp>.

#include <wick/core/autograd.hpp>
#include <wick/core/device.hpp>
#include <wick/core/error.hpp>
#include <wick/core/formula.hpp>
#include <wick/core/gpu.hpp>
#include <wick/core/gradcheck.hpp>
#include <wick/core/ops.hpp>
#include <wick/core/random.hpp>
#include <wick/core/tensor.hpp>
#include <wick/data/dataset.hpp>
#include <wick/data/loader.hpp>
#include <wick/layers/gradcheck.hpp>
#include <wick/layers/inspect.hpp>
#include <wick/layers/layers.hpp>
#include <wick/layers/module.hpp>
#include <wick/layers/weights.hpp>
#include <wick/models/families.hpp>
#include <wick/models/generate.hpp>
#include <wick/models/resnet.hpp>
#include <wick/models/training/evaluate.hpp>
#include <wick/models/training/fit.hpp>
#include <wick/models/training/trainer.hpp>
#include <wick/optim/adam.hpp>
#include <wick/optim/muon.hpp>
#include <wick/optim/schedule.hpp>
#include <wick/optim/sgd.hpp>
