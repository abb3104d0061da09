libminimpi = shared_library('minimpi', library_sources, include_directories: library_includes,
  dependencies: library_deps, gnu_symbol_visibility: 'hidden', soversion: 0, install: true)
minimpi_dep = declare_dependency(link_with: libminimpi, include_directories: library_includes)
