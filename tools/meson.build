fs = import('fs')

# The wrappers call the library's compiler, without a cache that Meson put before it, or its C++ twin:
# gcc-12 gives g++-12, and s390x-linux-gnu-gcc gives s390x-linux-gnu-g++.
c_command = []
cxx_command = []
foreach word : cc.cmd_array()
  name = fs.name(word)
  if name not in ['ccache', 'sccache']
    twin = name == 'cc' ? 'c++' : name.replace('gcc', 'g++').replace('clang', 'clang++')
    c_command += word
    twin = word.contains('/') ? fs.parent(word) / twin : twin
    cxx_command += word.startswith('-') ? word : twin
  endif
endforeach

# Values go between single quotes in the script, and the compiler's words through one eval as well.
quote = '\'\\\'\''
foreach name, wrapper : {'mpicc': [c_command, 'MINIMPI_CC'], 'mpicxx': [cxx_command, 'MINIMPI_CXX']}
  words = []
  foreach word : wrapper[0]
    words += '\'' + word.replace('\'', quote) + '\''
  endforeach
  configure_file(
    input: 'mpicc.in',
    output: name,
    configuration: {
      'name': name,
      'version': meson.project_version(),
      'variable': wrapper[1],
      'compiler': ' '.join(words).replace('\'', quote),
      'includedir': (get_option('prefix') / get_option('includedir')).replace('\'', quote),
      'libdir': (get_option('prefix') / get_option('libdir')).replace('\'', quote),
    },
    install_dir: get_option('bindir'),
    install_mode: 'rwxr-xr-x',
  )
endforeach
# Meson looks for this name first, and must not find another MPI's.
install_symlink('mpic++', pointing_to: 'mpicxx', install_dir: get_option('bindir'))

subdir('mpiexec')
subdir('minimpi-info')
