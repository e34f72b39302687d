file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
target_sources(wick PRIVATE ${sources})
target_link_libraries(wick PRIVATE wick_archive wick_exif wick_stb)
