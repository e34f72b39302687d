#include <wick/apps/export/export.hpp>
#include <wick/apps/export/trace.hpp>
#include <wick/core/require.hpp>
#include <wick/core/support/files.hpp>
#include <wick/core/support/text.hpp>

namespace wick::apps {

void export_model(const std::filesystem::path& path, Module& network,
                  const ExportOptions& options) {
  using namespace exporting;
  const std::string extension = lower_case(path.extension().string());
  require(extension == ".py" || extension == ".onnx",
          "{} must end in .py for a PyTorch module, or in .onnx", path.string());
  const Trace trace = trace_forward(network, options);
  const auto write = extension == ".py" ? python_source : onnx_model;
  write_output(path, write(trace, network, options));
}

std::string exporting::string_literal(std::string_view text) {
  std::string literal = "\"";
  while (!text.empty()) {
    const auto [code, bytes] = take_character(text);
    if (code == '"' || code == '\\') literal += '\\';
    const bool is_control = code <= 0xFFFF && printable(bytes) != bytes;
    literal += is_control ? fmt::format("\\u{:04x}", uint32_t{code}) : std::string(bytes);
  }
  return literal + '"';
}

}  // namespace wick::apps
