#pragma once

#include <wick/wick.hpp>

// A small convolutional network for grey images of 28×28.
struct Classifier : wick::Module {
  wick::Conv2d& conv1 = add<wick::Conv2d>("conv1", 1, 16, 3, {.padding = 1});
  wick::Conv2d& conv2 = add<wick::Conv2d>("conv2", 16, 32, 3, {.padding = 1});
  wick::Linear& hidden = add<wick::Linear>("hidden", 7 * 7 * 32, 128);
  wick::Dropout& dropout = add<wick::Dropout>("dropout", 0.25);
  wick::Linear& output = add<wick::Linear>("output", 128, 10);

  // images: (N, 28, 28, 1) → logits: (N, 10)
  wick::Tensor forward(const wick::Tensor& images) override {
    wick::Tensor x = relu(max_pool2d(conv1(images), 2));
    x = relu(max_pool2d(conv2(x), 2));
    return output(dropout(relu(hidden(reshape(x, {x.size(0), -1})))));
  }

  wick::Tensor loss(const wick::Tensor& images, const wick::Tensor& labels) {
    return cross_entropy((*this)(images), labels, {.label_smoothing = 0.1});
  }
};
