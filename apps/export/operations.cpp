#include <algorithm>

#include <wick/apps/export/trace.hpp>
#include <wick/core/require.hpp>

namespace wick::apps::exporting {

const Exportable& exportable(std::string_view name) {
  using enum Exportable::Kind;
  static constexpr Exportable table[] = {
      {"add", elementwise, "Add", "{a} + {b}"},
      {"subtract", elementwise, "Sub", "{a} - {b}"},
      {"multiply", elementwise, "Mul", "{a} * {b}"},
      {"divide", elementwise, "Div", "{a} / {b}"},
      {"negate", elementwise, "Neg", "-{a}"},
      {"pow", elementwise, "Pow", "{a} ** {b}"},
      // floor_divide corrects this quotient by further operations.
      {"floor_divide", elementwise, "Div", R"(torch.div({a}, {b}, rounding_mode="trunc"))"},
      {"minimum", elementwise, "Min", "torch.minimum({a}, {b})"},
      {"maximum", elementwise, "Max", "torch.maximum({a}, {b})"},
      {"clamp", elementwise, "Clip", "torch.clamp({a}, {b}, {c})"},
      // A comparison gives booleans here, and is always followed by a conversion to uint8.
      {"less", elementwise, "Less", "{a} < {b}"},
      {"less_equal", elementwise, "LessOrEqual", "{a} <= {b}"},
      {"greater", elementwise, "Greater", "{a} > {b}"},
      {"greater_equal", elementwise, "GreaterOrEqual", "{a} >= {b}"},
      {"equal", elementwise, "Equal", "{a} == {b}"},
      {"not_equal", elementwise, "Equal", "{a} != {b}"},
      {"where", elementwise, "Where", "torch.where({c} > 0, {a}, {b})"},
      {"abs", elementwise, "Abs", "torch.abs({a})"},
      {"sqrt", elementwise, "Sqrt", "torch.sqrt({a})"},
      {"rsqrt", elementwise, "", "torch.rsqrt({a})"},
      {"exp", elementwise, "Exp", "torch.exp({a})"},
      {"log", elementwise, "Log", "torch.log({a})"},
      {"log1p", elementwise, "", "torch.log1p({a})"},
      {"sin", elementwise, "Sin", "torch.sin({a})"},
      {"cos", elementwise, "Cos", "torch.cos({a})"},
      {"tanh", elementwise, "Tanh", "torch.tanh({a})"},
      {"erf", elementwise, "Erf", "torch.erf({a})"},
      {"relu", elementwise, "Relu", "torch.relu({a})"},
      {"sigmoid", elementwise, "Sigmoid", "torch.sigmoid({a})"},
      {"softplus", elementwise, "Softplus", "F.softplus({a})"},
      {"activation", elementwise, "", ""},
      {"to", elementwise, "Cast", "{a}.to({dtype})"},
      {"detach", elementwise, "Identity", "{a}.detach()"},
      {"dropout", elementwise, "Identity", "F.dropout({a}, {p}, self.training)", "nn.Dropout({p})"},

      {"conv2d", on_images, "Conv",
       "F.conv2d({a}, {b}, {c}, stride={stride}, padding={padding}, groups={groups})",
       "nn.Conv2d({channels}, {out}, {window}, stride={stride}, padding={padding}, "
       "groups={groups}{no_bias})"},
      {"max_pool2d", on_images, "MaxPool",
       "F.max_pool2d({a}, {size}, stride={stride}, padding={padding})",
       "nn.MaxPool2d({size}, stride={stride}, padding={padding})"},
      {"avg_pool2d", on_images, "AveragePool",
       "F.avg_pool2d({a}, {size}, stride={stride}, padding={padding})",
       "nn.AvgPool2d({size}, stride={stride}, padding={padding})"},
      {"batch_norm", on_images, "BatchNormalization",
       "F.batch_norm({a}, {d}, {e}, {b}, {c}, self.training, momentum={momentum}, eps={eps})",
       "nn.BatchNorm{spatial}d({out}, eps={eps}, momentum={momentum})"},
      {"downsample", on_images, "Pad", "F.pad({a}[:, :, ::2, ::2], (0, 0, 0, 0, 0, {channels}))"},

      {"softmax", along_axis, "Softmax", "torch.softmax({a}, {axis})"},
      {"log_softmax", along_axis, "LogSoftmax", "torch.log_softmax({a}, {axis})"},
      {"argmax", along_axis, "ArgMax", "torch.argmax({a}, {axis}, keepdim=True)"},
      {"argmin", along_axis, "ArgMin", "torch.argmin({a}, {axis}, keepdim=True)"},
      {"gather", along_axis, "GatherElements", "torch.gather({a}, {axis}, {b})"},
      {"cat", along_axis, "Concat", "torch.cat([{inputs}], {axis})"},
      {"slice", along_axis, "Slice", "{a}[{slice}]"},
      {"sum", reduction, "ReduceSum", "{a}.sum({reduced})"},
      {"mean", reduction, "ReduceMean", "{a}.mean({reduced})"},

      {"reshape", other, "Reshape", "{a}.reshape({shape})"},
      {"broadcast_to", other, "Expand", "{a}.expand({shape})"},
      {"transpose", other, "Transpose", "{a}.transpose({axes})"},
      {"permute", other, "Transpose", "{a}.permute({axes})"},
      {"matmul", other, "MatMul", "{a} @ {b}"},
      {"linear", other, "MatMul", "F.linear({a}, {b}, {c})", "nn.Linear({in}, {out}{no_bias})"},
      {"embedding", other, "Gather", "F.embedding({a}, {b})", "nn.Embedding({out}, {in})"},
      {"layer_norm", other, "LayerNormalization", "F.layer_norm({a}, [{sizes}], {b}, {c}, {eps})",
       "nn.LayerNorm({sizes}, eps={eps}{no_bias})"},
      {"rms_norm", other, "", "F.rms_norm({a}, [{sizes}], {b}, {eps})",
       "nn.RMSNorm({sizes}, {eps})"},
      {"rotary_positions", other, "", "rotary_positions({a}, {first_position})"},
      {"scaled_dot_product_attention", other, "",
       "F.scaled_dot_product_attention({a}, {b}, {c}{attention})"}};

  const auto* found = std::ranges::find(table, name, &Exportable::name);
  require(found != std::end(table), "the operation {} cannot be exported", name);
  return *found;
}

}  // namespace wick::apps::exporting
