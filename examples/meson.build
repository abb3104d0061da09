foreach name : ['cpi', 'ring', 'halo']
  executable(name, name + '.c', dependencies: [minimpi_dep, cc.find_library('m')])
endforeach
