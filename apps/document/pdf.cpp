#include <wick/apps/document/plot.hpp>

#ifdef WICK_RSVG_LIBRARY

#include <cairo-pdf.h>
#include <dlfcn.h>
#include <librsvg/rsvg.h>

#ifdef __SANITIZE_ADDRESS__
// fontconfig keeps what it knows of the fonts for as long as the process lives.
extern "C" const char* __lsan_default_suppressions() { return "leak:libfontconfig\n"; }
extern "C" const char* __lsan_default_options() { return "print_suppressions=0"; }
#endif

namespace wick::apps {

// librsvg brings Cairo and some forty other libraries. Linking them would add a third to the start
// of every command, so they are loaded with the first figure.
std::optional<std::string> svg_to_pdf(const std::string& svg) {
  static void* const library = dlopen(WICK_RSVG_LIBRARY, RTLD_LAZY);
  if (library == nullptr || dlsym(library, "rsvg_handle_render_document") == nullptr)
    return std::nullopt;
#define WICK_LOADED(function) reinterpret_cast<decltype(&(function))>(dlsym(library, #function))

  RsvgHandle* picture = WICK_LOADED(rsvg_handle_new_from_data)(
      reinterpret_cast<const guint8*>(svg.data()), svg.size(), nullptr);
  if (picture == nullptr) return std::nullopt;
  RsvgLength width{};
  RsvgLength height{};
  WICK_LOADED(rsvg_handle_get_intrinsic_dimensions)(picture, nullptr, &width, nullptr, &height,
                                                    nullptr, nullptr);
  constexpr double points_per_pixel = 0.75;
  const RsvgRectangle page{0, 0, points_per_pixel * width.length, points_per_pixel * height.length};

  std::string pdf;
  const auto append = [](void* text, const unsigned char* bytes, unsigned int count) {
    static_cast<std::string*>(text)->append(bytes, bytes + count);
    return CAIRO_STATUS_SUCCESS;
  };
  cairo_surface_t* surface =
      WICK_LOADED(cairo_pdf_surface_create_for_stream)(append, &pdf, page.width, page.height);
  // pdfLaTeX warns of a later version than its own, and a date would change the file each time.
  WICK_LOADED(cairo_pdf_surface_restrict_to_version)(surface, CAIRO_PDF_VERSION_1_5);
  WICK_LOADED(cairo_pdf_surface_set_metadata)(surface, CAIRO_PDF_METADATA_CREATE_DATE, "");
  cairo_t* pen = WICK_LOADED(cairo_create)(surface);
  const bool is_drawn = WICK_LOADED(rsvg_handle_render_document)(picture, pen, &page, nullptr) != 0;
  WICK_LOADED(cairo_destroy)(pen);
  WICK_LOADED(cairo_surface_destroy)(surface);  // which writes the page
  WICK_LOADED(g_object_unref)(picture);
  return is_drawn ? std::optional(pdf) : std::nullopt;
}

}  // namespace wick::apps

#else

std::optional<std::string> wick::apps::svg_to_pdf(const std::string& /*svg*/) {
  return std::nullopt;
}

#endif
