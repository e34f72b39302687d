#include <algorithm>

#include <wick/core/require.hpp>
#include <wick/models/families.hpp>
#include <wick/models/images/weights.hpp>
#include <wick/models/transformer_block.hpp>

// The vision transformer of Dosovitskiy et al. (2021), for small images. A token is one patch of
// the image, and tensors are (N, tokens, width).

namespace wick {
namespace {

constexpr int64_t head_width = 32;

// The image is cut into at most 8×8 patches, and the last in each direction is filled up with
// zeros. The classifier reads the mean of the tokens.
class VisionTransformer : public Module {
 public:
  VisionTransformer(int64_t depth, int64_t width, bool gated, const ModelOptions& options)
      : image_(options.image_shape),
        patch_(std::min({(std::max(image_[0], image_[1]) + 7) / 8, image_[0], image_[1]})),
        below_(padding_for(image_[0], options)),
        right_(padding_for(image_[1], options)),
        patches_(add<Conv2d>("patches", image_[2], width, patch_, {.stride = patch_})),
        positions_(register_parameter(
            "positions",
            0.02 * Tensor::randn({((image_[0] + below_) / patch_) * ((image_[1] + right_) / patch_),
                                  width}))),
        blocks_(add<Sequential>("blocks")),
        norm_(add<LayerNorm>("norm", width)),
        fc_(add<Linear>("fc", width, options.classes)) {
    const BlockOptions block = {.width = width,
                                .head_width = head_width,
                                .activation = options.activation,
                                .gated = gated || options.activation.is_gated(),
                                .dropout = options.dropout};
    for (int64_t i = 0; i < depth; ++i) blocks_.append<TransformerBlock>(block);
  }

  Tensor forward(const Tensor& images) override {
    require(images.dim() == 4 && images.size(1) == image_[0] && images.size(2) == image_[1],
            "this transformer has positions for images of {}×{}, and the input is {}", image_[0],
            image_[1], images.shape());
    const Tensor whole = below_ + right_ > 0 ? pad(images, {0, 0, 0, right_, 0, below_}) : images;
    const Tensor tokens = reshape(patches_(whole), {images.size(0), -1, positions_.size(1)});
    return fc_(mean(norm_(blocks_(tokens + positions_)), 1));
  }

 private:
  int64_t padding_for(int64_t side, const ModelOptions& options) const {
    return keeps_patches_inside(options.framing) ? 0 : (patch_ - side % patch_) % patch_;
  }

  Shape image_;
  int64_t patch_, below_, right_;
  Conv2d& patches_;
  Tensor positions_;
  Sequential& blocks_;
  LayerNorm& norm_;
  Linear& fc_;
};

std::vector<int64_t> depth_and_width(const std::string& name) {
  return numbers_in(name, name.ends_with("-glu") ? "vit#x#-glu" : "vit#x#");
}

}  // namespace

Family vision_transformer_family() {
  const auto spell = [](const std::string& name) -> std::string {
    const std::vector<int64_t> n = depth_and_width(name);
    if (n.empty()) return "";
    require(n[0] >= 1 && n[0] <= 1000, "{}: the depth must be from 1 to 1,000", name);
    require(n[1] >= head_width && n[1] <= 65'536 && n[1] % head_width == 0,
            "{}: the width must be a multiple of 32, up to 65,536", name);
    return fmt::format("vit{}x{}{}", n[0], n[1], name.ends_with("-glu") ? "-glu" : "");
  };
  const auto build = [](const ModelOptions& options) {
    const std::vector<int64_t> n = depth_and_width(options.name);
    return std::make_unique<VisionTransformer>(n[0], n[1], options.name.ends_with("-glu"), options);
  };
  const auto title = [](const std::string& name) {
    const std::vector<int64_t> n = depth_and_width(name);
    return ModelTitle{"ViT-", n[0],
                      fmt::format("×{}{}", n[1], name.ends_with("-glu") ? "-GLU" : "")};
  };
  return {
      .names =
          "vitDxW (a transformer of D blocks and width W), vitDxW-glu (gated by the activation)",
      .spell = spell,
      .build = build,
      .recipe = {.optimizer = "adamw",
                 .weight_decay = 0.05,
                 .schedule = "cosine",
                 .warmup = 0.5,
                 .label_smoothing = 0.1,
                 .clip_grad = 1},
      .title = title,
      .first_weights = "PyTorch’s defaults, and a deviation of 0.02 for the positions"};
}

}  // namespace wick
