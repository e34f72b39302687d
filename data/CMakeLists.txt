file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
target_sources(wick PRIVATE ${sources})
# stb's implementation is full of short file-local names, so it is compiled alone.
set_source_files_properties(codecs.cpp picture_files.cpp TARGET_DIRECTORY wick PROPERTIES
                            SKIP_UNITY_BUILD_INCLUSION ON)
set_source_files_properties(codec_libraries.cpp TARGET_DIRECTORY wick PROPERTIES
                            SKIP_UNITY_BUILD_INCLUSION ON COMPILE_DEFINITIONS "${WICK_CODECS}"
                            INCLUDE_DIRECTORIES "${WICK_CODEC_INCLUDE_DIRS}")
# Runs record a checksum of their pixels, so scaling must round alike on every processor.
set_source_files_properties(scaling.cpp legacy.cpp TARGET_DIRECTORY wick PROPERTIES
                            SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -ffp-contract=off)
target_link_libraries(wick PRIVATE wick_archive wick_csv wick_exif wick_pcre2-8 wick_stb wick_z
                      ${CMAKE_DL_LIBS})
